"""Channels that ARKit does not measure, worked out from those that it does."""

from collections.abc import MutableSequence

import numpy as np
from numpy.typing import NDArray

from charface.face.channels import CHANNEL_INDEX, POSE, SIDES, WEIGHTS
from charface.geometry.arrays import Float64Array

# MouthClose / JawOpen is mostly noise when the jaw is nearly shut.
_LIP_FADE_JAW = 0.05
_FIRM_BLINK = 0.8

_JAW, _CLOSE, _LIPS = (
    CHANNEL_INDEX["JawOpen"],
    CHANNEL_INDEX["MouthClose"],
    CHANNEL_INDEX["LipsTogether"],
)
_EYE_PARTS = ("EyeBlink", "EyeLookUp", "EyeLookDown", "LidsUp", "LidsDown", "LidPress")
_EYES = [[CHANNEL_INDEX[part + side] for part in _EYE_PARTS] for side in SIDES]


def smoothstep(x: float) -> float:
    """Ease from 0 at x = 0 to 1 at x = 1, with no kink at either end."""
    # Python compares and multiplies two floats much faster than a float and an int.
    return 0.0 if x <= 0.0 else 1.0 if x >= 1.0 else x * x * (3.0 - 2.0 * x)


def derive(pose: MutableSequence[float], gains: list[float]) -> None:
    """Fill in the derived channels of `pose`, before their own strengths."""
    jaw, close = pose[_JAW], pose[_CLOSE]
    # Epic's rule. Gains stay out of it: a smaller jaw must not seal the lips.
    pose[_LIPS] = (close / jaw if 0.0 <= close < jaw else 1.0) * smoothstep(jaw / _LIP_FADE_JAW)
    for blink, up, down, lids_up, lids_down, press in _EYES:
        shut = pose[blink] * gains[blink]
        gaze = pose[up] * gains[up] - pose[down] * gains[down]
        # Fading with the blink keeps a raised lid from holding a closing eye open.
        follow = gaze * (1.0 - shut) if shut < 1.0 else 0.0
        pose[lids_up], pose[lids_down] = (follow, 0.0) if follow > 0.0 else (0.0, -follow)
        firm = shut - _FIRM_BLINK
        pose[press] = smoothstep(firm / (1.0 - _FIRM_BLINK)) if firm > 0.0 else 0.0


def poses_of(weights: NDArray[np.floating], gains: list[float]) -> Float64Array:
    """Return poses, (frames, 68), with no angles, of ARKit's weights, (frames, 52)."""
    poses = np.pad(weights.astype(float), ((0, 0), (0, len(POSE) - len(WEIGHTS))))
    for pose in poses:
        derive(pose.data, gains)
    return poses
