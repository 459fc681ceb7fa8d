"""Live Link Face's ARKit packet, version 6. docs/iphone.md gives the layout."""

import math
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from charface.face.channels import RAW, Floats
from charface.face.observation import Solved

VERSION = 6

_LENGTH = struct.Struct(">I")
_TIME = struct.Struct(">ifii")
_FLOAT = np.dtype(">f4")
_CHANNEL_BYTES = len(RAW) * _FLOAT.itemsize


class FrameTime(NamedTuple):
    """The sender's clock, just as it was sent: it may make no sense."""

    frame: int
    subframe: float
    numerator: int  # of the frame rate
    denominator: int

    def seconds(self) -> float | None:
        frame, subframe, numerator, denominator = self
        if numerator <= 0 or denominator <= 0:
            return None
        return (frame + subframe) * denominator / numerator

    def timecode(self) -> str | None:
        """HH:MM:SS:FF.fff as the app writes it, where the fraction is of a frame."""
        frame, subframe, numerator, denominator = self
        if not (0 < denominator <= numerator and frame >= 0 and 0 <= subframe <= 1):
            return None
        seconds, frame = divmod(frame, round(numerator / denominator))
        thousandths = 999 if subframe > 0.999 else int(subframe * 1000 + 0.5)
        return "%s:%02d.%03d" % (_time_of_day(seconds), frame, thousandths)  # noqa: UP031 (faster)


@lru_cache(maxsize=128)
def _time_of_day(seconds: int) -> str:
    return f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"


class Packet(NamedTuple):
    device: bytes
    subject: str
    time: FrameTime
    channels: Floats | None  # in the order of `channels.RAW`; None with no face in view
    camera_time: tuple[float, int] | None = None  # a webcam's: seconds, and pictures skipped
    landmarks: Floats | None = None  # a webcam's: (478, 3)
    solved: Solved | None = None


class BadPacket(Exception):
    """`cause` is one of a few fixed words, to count by. The message is for the user."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def decode(data: bytes) -> Packet:
    try:
        return _decode(data)
    except BadPacket as fault:
        if _is_animator(data):
            raise BadPacket(
                "animator",
                "the app is in MetaHuman Animator mode: set Capture Mode to ARKit in its settings",
            ) from None
        try:
            # PyLiveLinkFace and its copies give a name's length in characters, not bytes.
            return _decode(data, in_characters=True)
        except BadPacket:
            raise fault from None


def _decode(data: bytes, in_characters: bool = False) -> Packet:
    if data and data[0] != VERSION:
        if data[0] < 16:
            raise BadPacket("version", f"it has packet version {data[0]}; charface reads {VERSION}")
        raise BadPacket("junk", "it is not Live Link Face data")
    try:
        device_end = 5 + _LENGTH.unpack_from(data, 1)[0]
        (length,) = _LENGTH.unpack_from(data, device_end)
        start = device_end + 4
        if in_characters:
            name = data[start:].decode(errors="surrogateescape")[:length]
            length = len(name.encode(errors="surrogateescape"))
        time = FrameTime(*_TIME.unpack_from(data, start + length))
    except struct.error:
        raise _cut_short(data) from None
    if not math.isfinite(time.subframe):
        raise not_finite()
    end = start + length + _TIME.size
    channels = _channels(data, end) if len(data) > end else None
    subject = data[start : start + length].decode("utf-8", "replace")
    return Packet(data[5:device_end], subject, time, channels)


def _channels(data: bytes, start: int) -> Floats:
    if data[start] != len(RAW):
        raise BadPacket("count", f"it has {data[start]} channels instead of {len(RAW)}")
    # Bytes after the channels are left for later versions of the app.
    block = data[start + 1 : start + 1 + _CHANNEL_BYTES]
    if len(block) < _CHANNEL_BYTES:
        raise _cut_short(data)
    # NaN and infinity begin with one of these bytes, and no other float under 1e38 does.
    first_bytes = block[:: _FLOAT.itemsize]
    if 0x7F in first_bytes or 0xFF in first_bytes:
        raise not_finite()
    return np.frombuffer(block, _FLOAT).astype(float)


def _cut_short(data: bytes) -> BadPacket:
    return BadPacket("short", f"it is cut short, at {len(data)} bytes")


def not_finite() -> BadPacket:
    return BadPacket("not_finite", "it holds NaN or infinity")


def _is_animator(data: bytes) -> bool:
    """That protocol has no signature, but its two little-endian lengths must add up."""
    id_length = int.from_bytes(data[2:4], "little")
    count = int.from_bytes(data[20 + id_length : 22 + id_length], "little")
    return count > 0 and len(data) == 46 + id_length + 2 * count


def encode(packet: Packet) -> bytes:
    subject = packet.subject.encode()
    parts = [bytes([VERSION]), _LENGTH.pack(len(packet.device)), packet.device]
    parts += [_LENGTH.pack(len(subject)), subject, _TIME.pack(*packet.time)]
    if packet.channels is not None:
        parts += [bytes([len(RAW)]), packet.channels.astype(_FLOAT).tobytes()]
    return b"".join(parts)
