"""VMC's face and body: OSC messages in Unity's axes. See docs/reference/protocol.md."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from charface.body.observation import BodyObservation
from charface.character.humanoid import HIPS
from charface.face.channels import CHANNEL_INDEX, HEAD, SIDES, WEIGHTS
from charface.face.observation import BadPacket, Observation
from charface.face.source import Amount, Source, State
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import angles_between
from charface.inputs import arkit, osc
from charface.inputs.vmc_body import BONE_INDEX, BONE_VALUES, ROOT, Bones, is_body

_LABEL = "VMC"
# What a preset of VRM 0 or 1 stands for, from a sender that has no ARKit weights.
_PRESETS: dict[str, dict[str, float]] = {
    "a aa": {"JawOpen": 0.55},
    "i ih": {"JawOpen": 0.1, "MouthStretch": 0.5, "MouthLowerDown": 0.3},
    "u ou": {"JawOpen": 0.08, "MouthPucker": 0.85},
    "e ee": {"JawOpen": 0.3, "MouthStretch": 0.5},
    "o oh": {"JawOpen": 0.35, "MouthFunnel": 0.7},
    "blink": {"EyeBlink": 1},
    "blink_l blinkleft": {"EyeBlinkLeft": 1},
    "blink_r blinkright": {"EyeBlinkRight": 1},
    "joy happy": {"MouthSmile": 0.9, "CheekSquint": 0.5},
    "fun relaxed": {"MouthSmile": 0.6},
    "angry": {"BrowDown": 0.9},
    "sorrow sad": {"MouthFrown": 0.7, "BrowInnerUp": 0.7},
    "surprised": {"EyeWide": 0.8, "BrowInnerUp": 0.8, "BrowOuterUp": 0.8},
    "lookup": {"EyeLookUp": 1},
    "lookdown": {"EyeLookDown": 1},
    "lookleft": {"EyeLookOutLeft": 1, "EyeLookInRight": 1},
    "lookright": {"EyeLookInLeft": 1, "EyeLookOutRight": 1},
}


def _preset_matrix() -> Float64Array:
    """The (52, presets) matrix from the presets' values to ARKit's weights."""
    matrix = np.zeros((len(WEIGHTS), len(_PRESETS)))
    for column, preset in enumerate(_PRESETS.values()):
        for prefix, weight in preset.items():
            matrix[[name.startswith(prefix) for name in WEIGHTS], column] += weight
    return matrix


_FROM_PRESETS = _preset_matrix()
_BEYOND_PRESETS = tuple(n for n, row in zip(WEIGHTS, _FROM_PRESETS, strict=True) if not row.any())
# The state's values are the weights, the presets, and each bone's x, y, z and w.
_PRESET_VALUES = slice(len(WEIGHTS), len(WEIGHTS) + len(_PRESETS))
_VALUE_INDEX = arkit.INDEX_BY_SPELLING | {
    name: index for index, names in enumerate(_PRESETS, len(WEIGHTS)) for name in names.split()
}
_BONES = {
    n: _PRESET_VALUES.stop + 4 * at for at, n in enumerate(("neck", "head", "lefteye", "righteye"))
}
_WIDTH = _PRESET_VALUES.stop + 4 * len(_BONES)
_GAZE = [
    [CHANNEL_INDEX[f"EyeLook{way}{side}"] for way in ("Out", "In", "Up", "Down")] for side in SIDES
]
_TO_CHANNELS = arkit.conversion_matrix(1, swapped=False)[:, : len(WEIGHTS)].copy()
_IDENTITY_WXYZ = (1.0, 0.0, 0.0, 0.0)


class VmcState(State):
    """A sender's latest values, which hold until it sends others."""

    values: Annotated[list[Amount], Field(min_length=_WIDTH, max_length=_WIDTH)] = [0.0] * _WIDTH
    tracking: bool = True
    perfect_sync: bool = False  # it has sent an ARKit weight, so its presets would only double them
    bones: Bones = Field(default_factory=Bones)


class _Batch(NamedTuple):
    """The messages up to an Apply, or up to the bones of another frame."""

    copies: list[tuple[int, int]]  # to an index of the state's values, from one of the floats
    tracking: bool | None = None
    applies: bool = False
    bones: tuple[tuple[int, int], ...] = ()  # as `copies`, for the first value of each bone
    bits: int = 0  # those bones, as in `Bones`


def _bone_of(address: str, name: str) -> int | None:
    if address == "/VMC/Ext/Root/Pos":
        return ROOT
    return BONE_INDEX.get(name) if address == "/VMC/Ext/Bone/Pos" else None


def _prepare(messages: list[osc.OscMessage]) -> list[_Batch]:
    batches = [_Batch([])]
    for address, type_tags, arguments in messages:
        name = str(arguments[0]).lower() if arguments else ""
        if type_tags[:8] == "sfffffff" and (bone := _bone_of(address, name)) is not None:
            if batches[-1].bits and (bone in (ROOT, HIPS) or batches[-1].bits >> bone & 1):
                batches.append(_Batch([]))
            batch, copy = batches[-1], (BONE_VALUES * bone, int(arguments[1]))
            batches[-1] = batch._replace(bones=(*batch.bones, copy), bits=batch.bits | 1 << bone)
        batch = batches[-1]
        if address == "/VMC/Ext/Blend/Val" and type_tags[:2] == "sf" and name in _VALUE_INDEX:
            batch.copies.append((_VALUE_INDEX[name], int(arguments[1])))
        elif address == "/VMC/Ext/Bone/Pos" and type_tags[:8] == "sfffffff" and name in _BONES:
            batch.copies.extend(enumerate(map(int, arguments[4:8]), _BONES[name]))
        elif address == "/VMC/Ext/OK" and type_tags[:1] == "i":
            batches[-1] = batch._replace(tracking=type_tags[:4] != "iiii" or arguments[3] == 1)
        elif address == "/VMC/Ext/Blend/Apply":
            batches[-1:] = batch._replace(applies=True), _Batch([])
    if messages and not any(each.address.startswith("/VMC/") for each in messages):
        raise BadPacket("junk", f"it is OSC, but not {_LABEL}")
    return [batch for batch in batches if batch != _Batch([])]


_read = osc.CachingOscParser(_prepare).read


def decode(data: bytes, memory: VmcState) -> list[Observation | BodyObservation]:
    """Decode a datagram into a face for each Blend/Apply in it, after that frame's body.

    A sender of a body alone may never apply. Its frame ends when a bone comes again.
    """
    batches, floats = _read(data)
    values, bones = memory.values, memory.bones
    frames: list[Observation | BodyObservation] = []
    for copies, tracking, applies, bone_copies, bits in batches:
        if bits and (is_body(bits | bones.sent) or bits >> ROOT):
            if bits & bones.fresh:
                frames += _body(memory)
            bones.store(bits, bone_copies, floats)
        for index, number in copies:
            values[index] = floats[number]
        if tracking is not None and tracking != memory.tracking:
            memory.tracking = tracking
        if applies:
            if bones.fresh:
                frames += _body(memory)
            frames.append(_face(memory) if memory.tracking else Observation(b"", _LABEL, None))
    return frames


def _body(memory: VmcState) -> list[BodyObservation]:
    """End a frame of bones, and return its body, if it has one."""
    if (skeleton := memory.bones.end_frame()) is None:
        return []
    return [BodyObservation(b"", _LABEL, skeleton if memory.tracking else None)]


def _face(memory: VmcState) -> Observation:
    values = memory.values
    weights = values[: len(WEIGHTS)]
    if not memory.perfect_sync and any(weights):
        memory.perfect_sync = True
    if not memory.perfect_sync:
        weights = _FROM_PRESETS.dot(values[_PRESET_VALUES]).tolist()
    if not any(weights[index] for eye in _GAZE for index in eye):
        for indices, bone, sign in zip(_GAZE, ("lefteye", "righteye"), (1, -1), strict=True):
            left, up, _ = angles_between(_IDENTITY_WXYZ, _rotation_wxyz(values, bone))
            out, up = sign * left / arkit.EYE_YAW, up / arkit.EYE_PITCH
            for index, weight in zip(indices, (out, -out, up, -up), strict=True):
                weights[index] = max(weight, 0.0)
    channels = _TO_CHANNELS.dot(weights)
    w, x, y, z = _rotation_wxyz(values, "neck")  # from its inverse, the head's includes it
    channels[HEAD] = angles_between((w, -x, -y, -z), _rotation_wxyz(values, "head"))
    return Observation(b"", _LABEL, channels, absent=() if memory.perfect_sync else _BEYOND_PRESETS)


def _rotation_wxyz(values: list[float], bone: str) -> tuple[float, float, float, float]:
    """A bone's rotation as a unit quaternion, from Unity's axes into character space."""
    start = _BONES[bone]
    x, y, z, w = values[start : start + 4]
    length = (x * x + y * y + z * z + w * w) ** 0.5
    return (w / length, x / length, z / length, -y / length) if length > 1e-6 else _IDENTITY_WXYZ


# Its observations come from the packets of `SOURCE`.
BODY_SOURCE = Source(
    "vmc_body",
    "VMC's body",
    lambda *_: (),
    clockless=True,
    part="body",
    joins="same sender",
    is_enabled=lambda tuning: tuning.vmc_body,
)
SOURCE = Source(
    "vmc",
    _LABEL,
    decode,
    port=39539,
    signature=rb"(#bundle\0.{12})*/VMC/",
    memory=VmcState,
    clockless=True,
    unsure_sides=True,
    body=BODY_SOURCE,
)
