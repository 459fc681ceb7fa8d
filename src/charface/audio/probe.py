"""Reads what a media file's header says that it holds."""

import io
import re
import struct
from typing import IO, NamedTuple

import av

from charface.audio.containers import open_container, video_stream
from charface.errors import CannotOpen

# For these FFmpeg guesses a length from the bit rate, which may vary.
_GUESSED_LENGTHS = ("mp3", "aac")
_UNKNOWN_SIZE = 0x7FFF_0000  # a program that streams a WAV states this many bytes, or more
_HEADER = 2**16  # bytes


class Media(NamedTuple):
    """The streams of a media file."""

    has_pictures: bool  # other than cover art
    sound: str | None  # its codec, rate and channels, in words. None if there is none to decode
    seconds: float  # the sound's stated length, or 0 if it states none


def probe(file: IO[bytes], name: str) -> Media:
    """Read a file's header. Raises `CannotOpen` if FFmpeg cannot."""
    header, size = file.read(_HEADER), file.seek(0, io.SEEK_END)
    file.seek(0)
    if _overstates_tags(header, size):
        raise CannotOpen(f"{name} is damaged: its header states tags that it does not hold")
    try:
        with open_container(file) as container:
            has_pictures = video_stream(container) is not None
            stream = next((each for each in container.streams.audio if each.codec_context), None)
            if stream is None or not stream.codec_context.sample_rate:
                return Media(has_pictures, None, 0.0)
            codec = stream.codec_context
            channels = {1: "mono", 2: "stereo"}.get(codec.channels, f"{codec.channels} channels")
            sound = f"{codec.codec.canonical_name}, {codec.sample_rate} Hz, {channels}"
            seconds = float((stream.duration or 0) * (stream.time_base or 0))
            kind = container.format.name
    except (av.FFmpegError, OSError):  # the last: a seek that a damaged header asks for
        raise CannotOpen(f"{name} is damaged, or holds neither sound nor video") from None
    if kind == "wav":
        seconds = _stated_wav_length(header) or seconds
    return Media(has_pictures, sound, 0.0 if kind in _GUESSED_LENGTHS else seconds)


def _overstates_tags(header: bytes, size: int) -> bool:
    """Whether a WAV's or AVI's tags are longer than the file. FFmpeg would allocate them whole."""
    stated = re.findall(rb"LIST(....)INFO", header, re.DOTALL) if header[:4] == b"RIFF" else []
    return any(int.from_bytes(each, "little") > size for each in stated)


def _stated_wav_length(header: bytes) -> float:
    """Seconds by a WAV's header, or 0. FFmpeg gives those that are left of one that was cut."""
    format_at, data_at = header.find(b"fmt "), header.find(b"data")
    if not 0 < format_at < data_at - 20 or data_at + 8 > len(header):
        return 0.0
    (bytes_a_second,) = struct.unpack_from("<I", header, format_at + 16)
    (size,) = struct.unpack_from("<I", header, data_at + 4)
    return size / bytes_a_second if bytes_a_second and size < _UNKNOWN_SIZE else 0.0
