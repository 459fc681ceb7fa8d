"""The format "vmc": the finished face and body as the VMC protocol's OSC bundles."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from charface.body import unity
from charface.body.pose import SkeletonPose
from charface.body.proportions import REST
from charface.character import humanoid
from charface.engine.events import SECOND
from charface.engine.pose import Pose
from charface.face.channels import SIDES, WEIGHTS
from charface.face.speech import SPEECH, speech
from charface.geometry.arrays import Float32Array, Float64Array, Indices
from charface.geometry.rotations import quaternion, quaternion_root
from charface.outputs.format import Format
from charface.targets.bone_rotations import DRAWN_EYE_ANGLE
from charface.targets.names import arkit_name

_LARGEST_BUNDLE = 1400  # bytes: within one Ethernet frame
_PLACEHOLDER = 12345.678  # stands for a float, until a pose fills it in
_ROW = {name: at for at, name in enumerate((*WEIGHTS, *SPEECH))}
# A preset's name in VRM 0 and VRM 1, and what it is the mean of.
_PRESETS = [
    ("A", "aa", "VisemeAA"),
    ("I", "ih", "VisemeIH"),
    ("U", "ou", "VisemeOU"),
    ("E", "ee", "VisemeEE"),
    ("O", "oh", "VisemeOH"),
    ("Blink_L", "blinkLeft", "EyeBlinkLeft"),
    ("Blink_R", "blinkRight", "EyeBlinkRight"),
    ("LookUp", "lookUp", "EyeLookUpLeft EyeLookUpRight"),
    ("LookDown", "lookDown", "EyeLookDownLeft EyeLookDownRight"),
    ("LookLeft", "lookLeft", "EyeLookOutLeft EyeLookInRight"),
    ("LookRight", "lookRight", "EyeLookInLeft EyeLookOutRight"),
]
_TO_PRESETS = np.array([[name in row[2].split() for name in _ROW] for row in _PRESETS], float)
_TO_PRESETS /= _TO_PRESETS.sum(axis=1, keepdims=True)
# Some viewers move a bone to its position, so zeros would shorten the neck. These are guesses.
_POSITIONS = {"Neck": (0.0, 0.12, -0.02), "Head": (0.0, 0.07, 0.01)}
_EYE_POSITIONS = {"LeftEye": (-0.02, 0.06, 0.02), "RightEye": (0.02, 0.06, 0.02)}
# A body's bones lie as in our own skeleton, from their parents. The hips lie from the floor.
_OFFSETS = REST - np.vstack([np.zeros(3), REST[humanoid.PARENTS[1 : humanoid.JOINTS]]])
_GAZE = np.array([[_ROW[f"EyeLook{way}{s}"] for way in ("Out", "In", "Up", "Down")] for s in SIDES])


@functools.lru_cache(64)
def _bundles(
    shapes: str, case: str, vrm: str, eyes: bool, tracked: bool, joints: tuple[int, ...]
) -> tuple[Float32Array, Indices, list[int]]:
    """Return a frame's bundles as 32-bit words, the indices of its floats, and their ends.

    `joints` are those of a body, if there is one.
    """
    names = [] if shapes == "presets" else list(WEIGHTS)
    names = [arkit_name(name) if case == "lower" else name for name in names]
    if shapes != "arkit":
        names += [row[int(vrm)] for row in _PRESETS]
    messages = [
        build_msg("/VMC/Ext/OK", [1, 3, 0, int(tracked)]),
        build_msg("/VMC/Ext/T", [_PLACEHOLDER]),
    ]
    bones = {unity.BONE_NAMES[joint]: (_PLACEHOLDER,) * 3 for joint in joints} or _POSITIONS
    for bone, position in (bones | _EYE_POSITIONS if eyes else bones).items():
        messages.append(build_msg("/VMC/Ext/Bone/Pos", [bone, *position, *[_PLACEHOLDER] * 4]))
    messages += [build_msg("/VMC/Ext/Blend/Val", [name, _PLACEHOLDER]) for name in names]
    builders, size = [OscBundleBuilder(IMMEDIATELY)], 16
    for message in [*messages, build_msg("/VMC/Ext/Blend/Apply", [])]:
        size += 4 + message.size
        if size > _LARGEST_BUNDLE:
            builders.append(OscBundleBuilder(IMMEDIATELY))
            size = 20 + message.size
        builders[-1].add_content(message)
    bundles = [builder.build().dgram for builder in builders]
    words = np.frombuffer(b"".join(bundles), ">f4")
    float_indices = np.flatnonzero(words.view(">u4") == np.array(_PLACEHOLDER, ">f4").view(">u4"))
    return words, float_indices, np.cumsum([0, *map(len, bundles)]).tolist()


def _eye_rotations(weights: Float64Array) -> list[float]:
    """The left eye's quaternion and then the right's, as Unity's x, y, z, w in the head's space."""
    rotations = []
    for leftward, (out, inward, up, down) in zip((1, -1), weights[_GAZE].tolist(), strict=True):
        yaw, pitch = leftward * (out - inward), up - down
        w, x, y, z = quaternion(DRAWN_EYE_ANGLE * yaw, DRAWN_EYE_ANGLE * pitch, 0)
        rotations += [x, -z, y, w]
    return rotations


def _body_bones(body: SkeletonPose) -> tuple[tuple[int, ...], list[float]]:
    """The joints that are driven, and for each its position and its quaternion, in Unity's axes."""
    driven, positions = body.confidence > 0, _OFFSETS.copy()
    driven[[humanoid.NECK, humanoid.HEAD]] = True
    positions[humanoid.HIPS] += body.root
    table = [unity.to_unity_position(positions), unity.to_unity_xyzw(body.rotations_wxyz)]
    return tuple(np.flatnonzero(driven).tolist()), np.hstack(table)[driven].ravel().tolist()


def _encode(
    pose: Pose, shapes: str = "both", case: str = "upper", vrm: str = "0", gaze: str = "auto"
) -> Iterator[bytes]:
    # A VRM looks by bones or by presets, never both. Perfect sync has weights for it besides.
    eyes = gaze == "bones" or (gaze == "auto" and shapes != "arkit")
    if pose.has_body:
        joints, bones = _body_bones(pose.skeleton)
    else:
        w, x, y, z = quaternion_root(pose.head, len(_POSITIONS))
        joints, bones = (), [x, -z, y, w] * len(_POSITIONS)
    tracked = pose.tracked or bool(joints)
    words, float_indices, ends = _bundles(shapes, case, vrm, eyes, tracked, joints)
    gained = (pose.channels * pose.recipe.gains).clip(0, 1)
    weights = gained[: len(WEIGHTS)]
    floats = [[pose.time / SECOND % 86400], bones]
    if eyes:
        floats.append(_eye_rotations(weights))
    if gaze == "bones":
        weights[_GAZE] = 0
    if shapes != "presets":
        floats.append(weights.tolist())
    if shapes != "arkit":
        floats.append(_TO_PRESETS.dot([*weights, *speech(gained)]).tolist())
    words = words.copy()
    words[float_indices] = [value for part in floats for value in part]
    data = words.tobytes()
    return (data[start:end] for start, end in itertools.pairwise(ends))


FORMAT = Format(
    encode=_encode,
    options={
        "shapes": ("both", "arkit", "presets"),
        "case": ("upper", "lower"),
        "vrm": ("0", "1"),
        "gaze": ("auto", "bones", "shapes"),
    },
    one_face=True,
)
