"""A performer's landmarks at rest: who they are, as against what they do."""

from collections.abc import Sequence

import numpy as np

from charface.channels import SIDES, SLOT, WEIGHTS, Floats
from charface.geometry.align import align
from charface.sources.webcam import Picture, eye_span, lip_gap, picture_channels

# High scores for these are an expression on any face.
MOUTH_SHAPES = [SLOT[n] for n in WEIGHTS if n.startswith(("JawOpen", "MouthPuck", "MouthSmile"))]

_SECONDS, _MOST_SECONDS = 1.0, 4.0
_WIDE_GAP = 0.15  # eye spans between the lips that count as an effort of 1
_RELAXED, _AS_CALM = 0.25, 0.1
_BLINKS, _BLINKING = [SLOT[f"EyeBlink{side}"] for side in SIDES], 0.15
_EVERY = 1 / 40  # seconds


def typical_shape(frames: Sequence[Floats]) -> Floats:
    """The median of (478, 3) frames, turned as the middle one is, about 0 and in eye spans."""
    middle = frames[len(frames) // 2]
    middle = (middle - middle.mean(axis=0)) / eye_span(middle)
    evenly = np.ones(len(middle))
    return np.asarray(np.median([align(frame, middle, evenly)[0] for frame in frames], axis=0))


class RestFinder:
    """With no calibration, rest is the first second. With a busy mouth, it looks on."""

    def __init__(self) -> None:
        self.done = False
        self._frames: list[tuple[float, float, Floats, Floats]] = []

    def add(self, picture: Picture) -> None:
        seconds, points, raw = picture.seconds, picture.points(), picture_channels(picture)
        if self.done or points is None or raw is None:
            return
        if self._frames and 0 <= seconds - self._frames[-1][0] < _EVERY:
            return
        effort = lip_gap(points) / _WIDE_GAP + raw[MOUTH_SHAPES].max()
        self._frames.append((seconds, effort, points, raw))
        waited = abs(seconds - self._frames[0][0]) + 2 * _EVERY
        relaxed = sum(frame[1] < _RELAXED for frame in self._frames) >= 3
        self.done = waited >= (_SECONDS if relaxed else _MOST_SECONDS) or len(self._frames) > 200

    def rest(self) -> tuple[Floats, Floats]:
        """The shape and the raw channels, from the frames with the calmest mouth and open eyes."""
        _, efforts, points, raw = map(np.array, zip(*self._frames, strict=True))
        calm = efforts <= max(efforts.min() + _AS_CALM, _RELAXED)
        blinks = raw[:, _BLINKS].max(axis=1)
        calm &= blinks <= np.median(blinks[calm]) + _BLINKING
        return typical_shape(list(points[calm])), np.median(raw[calm], axis=0)
