"""Face Cap's OSC messages. docs/apps.md describes them."""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from charface.face.channels import SIDES, SLOT
from charface.face.observation import BadPacket, Observation
from charface.face.source import Amount, Source, State
from charface.geometry.rotations import angles_between
from charface.inputs import arkit, osc

_LABEL = "Face Cap"
# In the order of their indices. A star stands for a pair.
_ORDER = """BrowInnerUp BrowDown* BrowOuterUp* EyeLookUp* EyeLookDown* EyeLookIn* EyeLookOut*
EyeBlink* EyeSquint* EyeWide* CheekPuff CheekSquint* NoseSneer* JawOpen JawForward Jaw* MouthFunnel
MouthPucker Mouth* MouthRollUpper MouthRollLower MouthShrugUpper MouthShrugLower MouthClose
MouthSmile* MouthFrown* MouthDimple* MouthUpperUp* MouthLowerDown* MouthPress* MouthStretch*
TongueOut"""
_SLOTS = [
    SLOT[name.replace("*", side)] for name in _ORDER.split() for side in SIDES[: 1 + ("*" in name)]
]
_LAST, _ALL = len(_SLOTS) - 1, 2 ** len(_SLOTS) - 1
_ENDING = _ALL >> _LAST - 8 << _LAST - 8
_QUATERNION = range(arkit.WIDTH, arkit.WIDTH + 4)  # x, y, z, w
_ANGLES = (arkit.PITCH, arkit.YAW, arkit.ROLL)
_TO_CHANNELS = arkit.conversion(1, swapped=True)


class Memory(State):
    values: Annotated[list[Amount], Field(min_length=59, max_length=59)] = [0.0] * 59
    pending: Annotated[int, Field(ge=0, le=_ALL)] = 0  # a bit for each index that is not yet shown


class _Run(NamedTuple):
    """Messages in which no index repeats."""

    moves: list[tuple[int, int]]  # into the memory, from the datagram's floats
    indices: int  # a bit for each


def _prepare(messages: list[osc.Message]) -> list[_Run]:
    runs = [_Run([], 0)]
    for address, kinds, arguments in messages:
        if address == "/W" and kinds[:2] == "if" and 0 <= (index := int(arguments[0])) <= _LAST:
            if runs[-1].indices >> index & 1:
                runs.append(_Run([], 0))
            moves, indices = runs[-1]
            runs[-1] = _Run([*moves, (_SLOTS[index], int(arguments[1]))], indices | 1 << index)
        elif (address, kinds) in (("/HR", "fff"), ("/HRQ", "ffff")):
            slots = _ANGLES if address == "/HR" else _QUATERNION
            runs[-1].moves.extend(zip(slots, map(int, arguments), strict=True))
    if not any(each.address in ("/W", "/HR", "/HRQ", "/HT", "/ELR", "/ERR") for each in messages):
        raise BadPacket("junk", f"it is OSC, but not {_LABEL}'s")
    return runs


_read = osc.Reader(_prepare).read


def decode(data: bytes, memory: Memory) -> list[Observation]:
    """The protocol marks no frame. One ends with its last index, or else when an index repeats."""
    runs, floats = _read(data)
    state, faces = memory.__dict__, []  # setting a model's attribute is slow
    values, pending = state["values"], state["pending"]
    for moves, indices in runs:
        if pending & indices:
            faces.append(_face(values))
            pending = 0
        for slot, number in moves:
            values[slot] = floats[number]
        pending |= indices
        # After a loss, or when we join midway, the last few indices still show a frame's end.
        if pending == _ALL or (indices >> _LAST and pending & _ENDING == _ENDING):
            faces.append(_face(values))
            pending = 0
    state["pending"] = pending
    return faces


def _face(values: list[float]) -> Observation:
    row, (x, y, z, w) = values[: arkit.WIDTH], values[arkit.WIDTH :]
    # The quaternion leaves no doubt about the order of the angles.
    if 0.9 < x * x + y * y + z * z + w * w < 1.1:
        yaw, up, roll = map(math.degrees, angles_between((1, 0, 0, 0), (w, x, -z, y)))
        row[arkit.YAW :] = yaw, -up, roll
    return Observation(b"", _LABEL, _TO_CHANNELS.dot(row))


SOURCE = Source(
    "facecap",
    _LABEL,
    decode,
    port=9000,
    signature=rb"(#bundle\0.{12})?/(W|HT|HRQ?|ELR|ERR)\0",
    memory=Memory,
    clockless=True,
    unsure_sides=True,
)
