"""The channels that describe a face, in Live Link Face's wire order.

Raw input has the first 61: 52 weights in 0..1, then nine angles in radians.
A *pose* has seven more, derived from those, also in 0..1. While a performer is solved, their
pose goes on with *extras*: an amount to add to each face-board control.
"""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Source = Literal["livelink", "webcam"]

SIDES = ("Left", "Right")


def _both(*stems: str) -> list[str]:
    return [stem + side for stem in stems for side in SIDES]


_EYE = ("Blink", "LookDown", "LookIn", "LookOut", "LookUp", "Squint", "Wide")
_ANGLES = ("Yaw", "Pitch", "Roll")

WEIGHTS = (
    *(f"Eye{part}{side}" for side in SIDES for part in _EYE),
    *("JawForward", "JawLeft", "JawRight", "JawOpen", "MouthClose", "MouthFunnel", "MouthPucker"),
    *_both("Mouth", "MouthSmile", "MouthFrown", "MouthDimple", "MouthStretch"),
    *("MouthRollLower", "MouthRollUpper", "MouthShrugLower", "MouthShrugUpper"),
    *_both("MouthPress", "MouthLowerDown", "MouthUpperUp", "BrowDown"),
    *("BrowInnerUp", *_both("BrowOuterUp"), "CheekPuff", *_both("CheekSquint", "NoseSneer")),
    "TongueOut",
)
RAW = (*WEIGHTS, *(part + angle for part in ("Head", "LeftEye", "RightEye") for angle in _ANGLES))
DERIVED = (
    "LipsTogether",
    *(stem + side for side in SIDES for stem in ("LidsUp", "LidsDown", "LidPress")),
)
POSE = (*RAW, *DERIVED)
SLOT = {name: slot for slot, name in enumerate(POSE)}

GAZE_PAIRS = tuple(
    (f"EyeLook{one}{side}", f"EyeLook{other}{side}")
    for side in SIDES
    for one, other in (("Up", "Down"), ("In", "Out"))
)

# Yaw toward the performer's left, pitch up, roll toward the right shoulder.
HEAD = slice(SLOT["HeadYaw"], SLOT["HeadRoll"] + 1)

# The first prefix that fits decides.
_REGION_BY_PREFIX = {
    **dict.fromkeys(("EyeLook", "LeftEye", "RightEye"), "gaze"),
    **dict.fromkeys(("Eye", "Lid"), "eyes"),
    **dict.fromkeys(("Mouth", "Lips"), "mouth"),
    "Jaw": "jaw",
    "Tongue": "tongue",
    "Brow": "brows",
    "Cheek": "cheeks",
    "Nose": "nose",
    "Head": "head",
}
_REGION_BY_AXIS = {
    "[sS]ticky|pupil|parallelLook|lashes|_ear_|_neck_|_tongue_|_teeth": None,
    r"_eye\.": "gaze",
    "cheekRaise|faceScrunch|Blow": "cheeks",
    "_eye_": "eyes",
    "_brow_": "brows",
    "_nose": "nose",
    "_mouth|_[cC]hin": "mouth",
    "_jaw": "jaw",
}

# MediaPipe's scores for these never move.
WEBCAM_DEAD = ("CheekPuff", "CheekSquint", "NoseSneer", "JawForward")


def region(channel: str) -> str:
    """The part of the face whose gain applies to `channel`."""
    return next(name for prefix, name in _REGION_BY_PREFIX.items() if channel.startswith(prefix))


def smoothing_group(channel: str) -> str:
    """The channels that move at a like speed and share a filter setting."""
    if channel.startswith(("EyeBlink", "Lid")):
        return "blink"
    groups = {"jaw": "mouth", "mouth": "mouth", "gaze": "gaze", "head": "head"}
    return groups.get(region(channel), "brows")


def opposite(channel: str) -> str:
    """The channel that `channel` becomes in a mirror."""
    if "Left" in channel:
        return channel.replace("Left", "Right")
    return channel.replace("Right", "Left")


def axis_region(axis: str) -> str | None:
    """The region of a face-board axis. None for one that landmarks cannot show."""
    return next((name for sign, name in _REGION_BY_AXIS.items() if re.search(sign, axis)), None)


def widened(pose: NDArray[Any], width: int) -> Floats:
    """One pose or rows of them, cut or filled with zeros to `width`."""
    if pose.shape[-1] >= width:
        return pose[..., :width]
    return np.concatenate([pose, np.zeros((*pose.shape[:-1], width - pose.shape[-1]))], axis=-1)
