"""Reads OSC datagrams that repeat their layout, as face trackers' do.

Parsing a face's fifty messages takes many times as long as all else that is done with them. So a
datagram is parsed once, by python-osc. One that differs from it only in its floats and time tags is
then read in one step.
"""

import struct
from collections.abc import Callable, Iterator
from math import hypot
from typing import Generic, NamedTuple, TypeVar

from pythonosc.parsing import osc_types

from charface.face.observation import BadPacket, not_finite
from charface.inputs.arkit import check_size

MAX_BYTES = 32_768
_MOST_LAYOUTS = 2000
_DEEPEST = 8  # bundles within bundles
_BUNDLE = b"#bundle\0"
_FLOAT_SIZES = {"f": 4, "d": 8}
Plan = TypeVar("Plan")


class Message(NamedTuple):
    address: str
    kinds: str  # its arguments' type tags, up to the first that is no int, string or float
    arguments: list[int | str]  # for a float, its number among the datagram's floats


class Reader(Generic[Plan]):
    """`prepare` works out, once for each layout, what its messages mean."""

    def __init__(self, prepare: Callable[[list[Message]], Plan]) -> None:
        self._prepare, self._count = prepare, 0
        # By a datagram's length, by the mask of its fixed bytes, and by those bytes.
        self._known: dict[int, dict[int, dict[int, tuple[struct.Struct, Plan]]]] = {}
        # The commonest kind ends with its only float, and goes by all that comes before.
        self._single: dict[bytes, tuple[struct.Struct, Plan]] = {}

    def read(self, data: bytes) -> tuple[Plan, tuple[float, ...]]:
        """The plan for the datagram's layout, and its floats."""
        known = self._single.get(data[:-4]) or self._find(data)
        floats = known[0].unpack_from(data)
        if not hypot(*floats) < 1e9:
            raise not_finite()
        return known[1], floats

    def _find(self, data: bytes) -> tuple[struct.Struct, Plan]:
        number = int.from_bytes(data)
        for mask, layouts in self._known.get(len(data), {}).items():
            if known := layouts.get(number & mask):
                return known
        return self._learn(data)

    def _learn(self, data: bytes) -> tuple[struct.Struct, Plan]:
        check_size(data, MAX_BYTES)
        fixed, places = bytearray(b"\xff" * len(data)), list[tuple[int, str]]()
        try:
            messages = list(_messages(data, 0, len(data), fixed, places, _DEEPEST))
        except (osc_types.ParseError, ValueError, IndexError):
            raise BadPacket("junk", "it is not OSC data, or is cut short") from None
        layout, end = ">", 0
        for place, kind in places:
            layout, end = f"{layout}{place - end}x{kind}", place + _FLOAT_SIZES[kind]
        known, mask = (struct.Struct(layout), self._prepare(messages)), int.from_bytes(fixed)
        self._count += 1 + len(data) // 200
        if self._count > _MOST_LAYOUTS:
            self._known, self._single, self._count = {}, {}, 0
        if places == [(len(data) - 4, "f")]:
            self._single[data[:-4]] = known
        masks = self._known.setdefault(len(data), {})
        masks.setdefault(mask, {})[int.from_bytes(data) & mask] = known
        return known


def _messages(
    data: bytes, at: int, end: int, fixed: bytearray, floats: list[tuple[int, str]], depth: int
) -> Iterator[Message]:
    """Those from `at` to `end`. It notes the `floats`' places, and clears what is not `fixed`."""
    if not (depth and at < end <= len(data)):
        raise ValueError
    if data.startswith(_BUNDLE, at) and at + 16 <= end:
        fixed[at + 8 : at + 16], at = bytes(8), at + 16
        while at < end:
            size, at = osc_types.get_int(data, at)
            yield from _messages(data, at, at := at + size, fixed, floats, depth - 1)
        return
    address, at = osc_types.get_string(data, at)
    tags, at = osc_types.get_string(data, at) if at < end else (",", at)
    arguments: list[int | str] = []
    for kind in tags[1:]:
        value: int | str
        if size := _FLOAT_SIZES.get(kind, 0):
            floats.append((at, kind))
            value, fixed[at : at + size], at = len(floats) - 1, bytes(size), at + size
        elif kind in "is":
            value, at = (osc_types.get_int if kind == "i" else osc_types.get_string)(data, at)
        else:
            break
        arguments.append(value)
    if at > end or address[:1] + tags[:1] != "/,":
        raise ValueError
    yield Message(address, tags[1 : 1 + len(arguments)].replace("d", "f"), arguments)
