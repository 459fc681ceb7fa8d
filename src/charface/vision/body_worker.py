"""The process that tracks the body and fits its skeleton, on frames from the webcam's worker.

It is a process, and one of lower priority, so that neither its load nor its crash reaches the face.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from charface.body.landmarks import HAND_POINTS, POSE_POINTS, BodyLandmarks
from charface.util import windows
from charface.util.processes import lower_priority
from charface.util.workers import Failed, Finished, Message, Send, connect_to_parent
from charface.vision.body_messages import (
    BODY_WORKER,
    BodyConfig,
    BodyImage,
    BodyReady,
    BodyTracked,
)
from charface.vision.body_source import BodyFrame
from charface.vision.diagnose import explain

_VISIBLE = 0.5  # a point's least visibility, to be shown in the preview


def _track(config: BodyConfig, images: Iterator[Message], send: Send) -> None:
    # These load here, where a failure can be reported.
    import scipy.spatial.transform  # noqa: F401  # or the first frame would wait for it

    from charface.bodyfit.live import LiveFit
    from charface.vision.body.models import FINGERPRINT
    from charface.vision.body.person import FaceBox
    from charface.vision.body.tracker import BodyTracker

    tracker = BodyTracker(Path(config.models))
    send(BodyReady())
    fit, last = None, None
    for image in images:
        assert isinstance(image, BodyImage)
        if fit is None or last is None or image.mode != last.mode:
            fit, last = LiveFit(image.mode), image
        pixels = np.frombuffer(image.pixels, np.uint8).reshape(image.height, image.width, 3)
        seen = tracker.find(pixels, image.seconds, FaceBox(*image.face) if image.face else None)
        skeleton, last = fit.step(seen, image.seconds - last.seconds), image
        frame = BodyFrame(
            config.performer, image.seconds, image.mode, seen, skeleton, image.skipped, FINGERPRINT
        )
        points = _preview_points(seen) if seen else None
        send(BodyTracked(frame.pack(), image.seconds, image.skipped, points))


def _preview_points(seen: BodyLandmarks) -> bytes:
    pose, hands = np.full((POSE_POINTS, 2), np.nan), np.full((2, HAND_POINTS, 2), np.nan)
    if seen.pose:
        visible = seen.pose.visibility >= _VISIBLE
        pose[visible] = seen.pose.picture[visible]
    for side, hand in enumerate(seen.hands):
        if hand is not None:
            hands[side] = hand[:, :2]
    return np.asarray(np.vstack([pose, *hands]) / (seen.width, seen.height), "<f4").tobytes()


def main() -> None:
    """Track until the parent goes, or something fails."""
    commands, send = connect_to_parent(BODY_WORKER)
    config = next(commands)
    assert isinstance(config, BodyConfig)
    windows.run_at_full_speed()
    lower_priority()
    try:
        _track(config, commands, send)
        send(Finished())
    except Exception as error:
        send(Failed(explain(error)))


if __name__ == "__main__":
    main()
