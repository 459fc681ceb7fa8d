"""Finds each channel's rest value and peak in a performance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from charface.errors import CharfaceError
from charface.face.channels import HEAD, SLOT, WEIGHTS, Floats, region
from charface.face.profile import Calibration, HeadPose, Profile, pack_shape
from charface.inputs.livelink import Packet
from charface.webcam.rest import typical_shape

# Gaze keeps its scale, so that the eyes cannot cross. MouthClose is a ratio.
SCALED = tuple(name for name in WEIGHTS if region(name) != "gaze" and name != "MouthClose")

_LEAST_REST_FRAMES = 5
_SIGNAL_TO_NOISE = 8
_LEAST_RANGE = 0.1  # less than this is another motion leaking in, however clean
_SURE_RANGE = 0.35  # and this much is a motion, even if it fills the recording
_WEBCAM_BLINK_SHARE = 0.9  # MediaPipe reads each closure differently, and all must shut the eye


class Learnt(NamedTuple):
    profile: Profile
    weak: list[str]  # channels that were not performed, and so were not scaled


def learn(
    base: Profile, rest: Floats, motions: dict[str, Floats], shape: str | None = None
) -> Learnt:
    """`rest` is (frames, 61) raw channels. `motions` gives, for a channel, the frames to look in.

    Channels with no motion keep their peak, and all keep what the user set by hand. `shape` is
    a webcam's landmarks at rest, from `rest_shape`.
    """
    if len(rest) < _LEAST_REST_FRAMES:
        raise CharfaceError("No face was in view while the rest pose was taken")
    calibration = Calibration(base, base.source)
    resting = _measure(calibration, rest)
    measured = {id(frames): _measure(calibration, frames) for frames in _distinct(motions)}
    responses, weak = dict(calibration.responses), []
    for name in WEIGHTS:
        if name == "MouthClose":
            continue
        slot, before = SLOT[name], responses[name]
        level = float(np.median(resting[:, slot]))  # a blink at rest does not count
        travel = None
        if name in motions and name in SCALED:
            travel = _travel(resting[:, slot] - level, measured[id(motions[name])][:, slot] - level)
            weak += [name] * (travel is None)
        if travel is None:
            # An eye must still shut at its old peak. The rest are only shifted, never amplified.
            shuts = name.startswith("EyeBlink") and before.peak - level > _SURE_RANGE
            travel = before.peak - level if shuts else before.peak - before.rest
        elif name.startswith("EyeBlink") and calibration.corrects_webcam:
            travel *= _WEBCAM_BLINK_SHARE
        limits = {"rest": round(level, 4), "peak": min(round(level + travel, 4), 2.0)}
        responses[name] = before.model_copy(update=limits)
    yaw, pitch, roll = np.degrees(np.median(resting[:, HEAD], axis=0)).clip(-180, 180).round(2)
    head = HeadPose(yaw=yaw, pitch=pitch, roll=roll)
    learnt = {"channels": responses, "head_rest": head, "rest_shape": shape or base.rest_shape}
    return Learnt(base.model_copy(update=learnt), weak)


def rest_shape(packets: Iterable[Packet]) -> str | None:
    frames = [packet.landmarks for packet in packets if packet.landmarks is not None]
    return pack_shape(typical_shape(frames)) if frames else None


def _distinct(motions: dict[str, Floats]) -> list[Floats]:
    return list({id(frames): frames for frames in motions.values()}.values())


def _measure(calibration: Calibration, frames: Floats) -> Floats:
    return np.array([calibration.measure(frame) for frame in frames]).reshape(frames.shape)


def _travel(resting: Floats, moving: Floats) -> float | None:
    """How far above rest the channel was taken, or None if that may be noise."""
    if len(moving) < 3:
        return None
    # The median of three keeps a quick blink, and drops any one bad frame.
    travel = float(np.median(sliding_window_view(moving, 3), axis=1).max())
    # Both are standard deviations, from quantiles that the motions themselves do not reach.
    noise = np.median(np.abs(resting)) / 0.674
    if travel < _SURE_RANGE:
        noise = max(noise, np.quantile(np.abs(moving), 0.2) / 0.253 if len(moving) > 150 else 0)
    return travel if travel > max(_SIGNAL_TO_NOISE * noise, _LEAST_RANGE) else None
