"""Reads a recording through for its length and performers.

As a program, it does that for the daemon: it reads a path and the take's listed name in msgpack on
standard input, and writes a reply with the `details` to standard output.
"""

import contextlib
import sys
from pathlib import Path

import msgpack

from charface.engine.events import SECOND
from charface.errors import CharfaceError
from charface.offline.summary import summarise
from charface.recording.recordings import open_recording
from charface.recording.sound import SoundRecording
from charface.recording.take_index import TakeDetails, entry_of, list_takes, remember
from charface.wire.messages import refusal, success

# A list asks for one take after another, and starting a process costs more than a short take.
_READ_AHEAD_TAKES, _READ_AHEAD_BYTES = 20, 3 * 10**6


def read_details(path: Path, input_fps: float | None = None) -> TakeDetails:
    """Read a recording's details. `input_fps` is for a table that states no rate."""
    recording = open_recording(path, rate=input_fps)
    if recording.needs_tracking:
        return TakeDetails("video", _stated_length(path), input_fps=input_fps)
    if isinstance(recording, SoundRecording):
        seconds = max((block.time for block in recording.audio()), default=0) / SECOND
        return TakeDetails("sound", seconds, (recording.performer,), input_fps=input_fps)
    summary = summarise(recording)
    return TakeDetails(
        kind="performance",
        seconds=float(summary.seconds),
        performers=tuple(each.names[-1] for each in summary.performers),
        with_body=tuple(each.names[-1] for each in summary.performers if each.has_body),
        warning=next(iter(recording.warnings), ""),
        input_fps=input_fps,
    )


def details_of(path: Path) -> TakeDetails:
    """Return a recording's details: from the cache, or else read, and then cached."""
    entry = entry_of(path)
    if known := entry.details_at():
        return known
    details = read_details(path)
    remember(path.parent, {path: entry._replace(details=details)})
    return details


def _stated_length(video: Path) -> float | None:
    import av  # FFmpeg is slow to load

    from charface.audio.containers import open_container

    with contextlib.suppress(av.FFmpegError), video.open("rb") as file, open_container(file) as box:
        return box.duration / av.time_base if box.duration else None
    return None


def _read_ahead(path: Path) -> None:
    """Cache the details of a few small recordings, from `path` to older ones."""
    entries = list_takes(path.parent)
    newest_first = sorted(entries, key=lambda each: entries[each].date, reverse=True)
    following = newest_first[newest_first.index(path) + 1 :] if path in entries else []
    learned, room = {}, _READ_AHEAD_BYTES
    for each in following[:_READ_AHEAD_TAKES]:
        entry = entries[each]
        if entry.details is None and entry.size <= room and each.is_file():
            room -= entry.size
            with contextlib.suppress(CharfaceError, OSError):
                learned[each] = entry._replace(details=read_details(each))
    remember(path.parent, learned)


def main() -> None:
    """Answer one request of the daemon."""
    path, name = msgpack.unpackb(sys.stdin.buffer.read())
    try:
        reply = success({"details": details_of(Path(path))})
        _read_ahead(Path(path))
    except (CharfaceError, OSError) as error:
        reply = refusal(str(error).replace(path, name))
    # The daemon may have stopped meanwhile.
    with contextlib.suppress(OSError), sys.stdout.buffer as pipe:
        pipe.write(msgpack.packb(reply, unicode_errors="replace"))


if __name__ == "__main__":
    main()
