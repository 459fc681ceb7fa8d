"""The VMC protocol's face: OSC messages in Unity's axes. docs/apps.md describes it."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from charface.face.channels import HEAD, SIDES, SLOT, WEIGHTS
from charface.face.observation import BadPacket, Observation
from charface.face.source import Amount, Source, State
from charface.geometry.rotations import angles_between
from charface.inputs import arkit, osc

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
_FROM_PRESETS = np.array(
    [
        [sum(v for k, v in each.items() if n.startswith(k)) for each in _PRESETS.values()]
        for n in WEIGHTS
    ],
    float,
)
_BEYOND_PRESETS = tuple(n for n, row in zip(WEIGHTS, _FROM_PRESETS, strict=True) if not row.any())
# The memory has the weights, the presets, and each bone's x, y, z and w.
_PRESET_SLOTS = slice(len(WEIGHTS), len(WEIGHTS) + len(_PRESETS))
_SLOTS = arkit.SLOTS | {
    name: slot for slot, names in enumerate(_PRESETS, len(WEIGHTS)) for name in names.split()
}
_BONES = {
    n: _PRESET_SLOTS.stop + 4 * at for at, n in enumerate(("neck", "head", "lefteye", "righteye"))
}
_WIDTH = _PRESET_SLOTS.stop + 4 * len(_BONES)
_GAZE = [[SLOT[f"EyeLook{way}{side}"] for way in ("Out", "In", "Up", "Down")] for side in SIDES]
_TO_CHANNELS = arkit.conversion(1, swapped=False)[:, : len(WEIGHTS)].copy()
_UNTURNED = (1.0, 0.0, 0.0, 0.0)


class Memory(State):
    values: Annotated[list[Amount], Field(min_length=_WIDTH, max_length=_WIDTH)] = [0.0] * _WIDTH
    tracking: bool = True
    perfect_sync: bool = False  # it has sent an ARKit weight, so its presets would only double them


class _Run(NamedTuple):
    """The messages up to an Apply."""

    moves: list[tuple[int, int]]  # into the memory, from the datagram's floats
    tracking: bool | None = None
    applies: bool = False


def _prepare(messages: list[osc.Message]) -> list[_Run]:
    runs = [_Run([])]
    for address, kinds, arguments in messages:
        name, run = str(arguments[0]).lower() if arguments else "", runs[-1]
        if address == "/VMC/Ext/Blend/Val" and kinds[:2] == "sf" and name in _SLOTS:
            run.moves.append((_SLOTS[name], int(arguments[1])))
        elif address == "/VMC/Ext/Bone/Pos" and kinds[:8] == "sfffffff" and name in _BONES:
            run.moves.extend(enumerate(map(int, arguments[4:8]), _BONES[name]))
        elif address == "/VMC/Ext/OK" and kinds[:1] == "i":
            runs[-1] = run._replace(tracking=kinds[:4] != "iiii" or arguments[3] == 1)
        elif address == "/VMC/Ext/Blend/Apply":
            runs[-1:] = run._replace(applies=True), _Run([])
    if messages and not any(each.address.startswith("/VMC/") for each in messages):
        raise BadPacket("junk", f"it is OSC, but not {_LABEL}")
    return [run for run in runs if run != _Run([])]


_read = osc.Reader(_prepare).read


def decode(data: bytes, memory: Memory) -> list[Observation]:
    runs, floats = _read(data)
    values, faces = memory.values, []
    for moves, tracking, applies in runs:
        for slot, number in moves:
            values[slot] = floats[number]
        if tracking is not None and tracking != memory.tracking:
            memory.tracking = tracking
        if applies:
            faces.append(_face(memory) if memory.tracking else Observation(b"", _LABEL, None))
    return faces


def _face(memory: Memory) -> Observation:
    values = memory.values
    weights = values[: len(WEIGHTS)]
    if not memory.perfect_sync and any(weights):
        memory.perfect_sync = True
    if not memory.perfect_sync:
        weights = _FROM_PRESETS.dot(values[_PRESET_SLOTS]).tolist()
    if not any(weights[slot] for eye in _GAZE for slot in eye):
        for slots, bone, sign in zip(_GAZE, ("lefteye", "righteye"), (1, -1), strict=True):
            left, up, _ = angles_between(_UNTURNED, _turn(values, bone))
            out, up = sign * left / arkit.EYE_YAW, up / arkit.EYE_PITCH
            for slot, amount in zip(slots, (out, -out, up, -up), strict=True):
                weights[slot] = max(amount, 0.0)
    channels = _TO_CHANNELS.dot(weights)
    w, x, y, z = _turn(values, "neck")
    channels[HEAD] = angles_between((w, -x, -y, -z), _turn(values, "head"))  # neck, then head
    return Observation(b"", _LABEL, channels, absent=() if memory.perfect_sync else _BEYOND_PRESETS)


def _turn(values: list[float], bone: str) -> tuple[float, float, float, float]:
    """A bone's rotation, in character space."""
    x, y, z, w = values[(at := _BONES[bone]) : at + 4]
    length = (x * x + y * y + z * z + w * w) ** 0.5
    return (w / length, x / length, z / length, -y / length) if length > 1e-6 else _UNTURNED


SOURCE = Source(
    "vmc",
    _LABEL,
    decode,
    port=39539,
    signature=rb"(#bundle\0.{12})*/VMC/",
    memory=Memory,
    clockless=True,
    unsure_sides=True,
)
