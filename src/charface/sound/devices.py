"""Lists and opens microphones, by miniaudio."""

import queue
import time
from collections.abc import Generator, Iterator
from typing import Any

import miniaudio

from charface.errors import CannotOpen, CharfaceError
from charface.sound.blocks import RATE

_BLOCK_MS = 20
_PATIENCE = 2.0  # seconds without a block


def microphones() -> list[dict[str, Any]]:
    """Each has a `name` and an `id`."""
    try:
        devices = miniaudio.Devices()
        return [] if devices.backend == "Null" else list(devices.get_captures())
    except miniaudio.MiniaudioError as error:
        raise CannotOpen(
            f"the system lists no microphones ({error.args[0]}). Plug one in, and check the "
            "system's microphone permission"
        ) from None


def choose(wanted: str, found: list[dict[str, Any]]) -> dict[str, Any]:
    """By its number, by its name or a part of that, or "default" for the system's choice."""
    typed = wanted.strip().casefold()
    if typed == "default" and found:
        return {"name": wanted, "id": None}
    named = [each for each in found if each["name"].casefold() == typed][:1]
    named = named or [each for each in found if typed in each["name"].casefold()]
    if typed.isdecimal():
        named = found[int(typed) :][:1]
    if len(named) > 1:
        names = " and ".join(repr(each["name"]) for each in named[:2])
        raise CannotOpen(f"{wanted!r} fits several, such as {names}. Give more of its name")
    if not named and typed.endswith((".wav", ".flac", ".mp3", ".m4a", ".ogg", ".mp4", ".mov")):
        raise CannotOpen(f"there is no file {wanted!r}")
    if not named:
        raise CannotOpen(
            f"{wanted!r} is not plugged in, and is no file. 'charface microphones' lists them"
        )
    return named[0]


def listen(microphone: dict[str, Any]) -> Iterator[tuple[int, bytes]]:
    """Its samples as they come, each block with the daemon's clock at that moment."""
    heard: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()

    def receive() -> Generator[None, Any, None]:
        while True:
            samples = yield
            heard.put((time.perf_counter_ns(), bytes(samples)))

    next(receiver := receive())
    try:
        device = miniaudio.CaptureDevice(
            nchannels=1, sample_rate=RATE, buffersize_msec=_BLOCK_MS, device_id=microphone["id"]
        )
        device.start(receiver)
        yield heard.get(timeout=3 * _PATIENCE)
        while True:
            yield heard.get(timeout=_PATIENCE)
    except miniaudio.MiniaudioError:
        raise CannotOpen(
            f"{microphone['name']!r} does not open. Another program may have it, or the system's "
            "privacy settings may forbid it"
        ) from None
    except queue.Empty:
        raise CharfaceError(f"{microphone['name']!r} gives no sound. It may be unplugged") from None
