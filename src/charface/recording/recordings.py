"""The table of recording formats, and opening a file by what it holds."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from charface.errors import CannotOpen, CharfaceError
from charface.face.tuning import TrackedMode
from charface.recording import sound
from charface.recording.app_export import DESCRIPTION, table_in
from charface.recording.base import Recording
from charface.recording.format import MAGIC
from charface.recording.input_file import InputFile
from charface.recording.names import BIN
from charface.recording.reader import TakeReader
from charface.recording.tables.table import TableRecording
from charface.recording.video import VideoRecording
from charface.util.overwriting import was_written_by_charface
from charface.util.paths import is_partial
from charface.vision import video
from charface.vision.config import WebcamSettings
from charface.vision.time_range import WHOLE, TimeRange


class ReadOptions(NamedTuple):
    """What a reader may need besides its file."""

    webcam: WebcamSettings | None  # how to track a video
    rate: float | None  # frames a second, for a table that states none
    body: TrackedMode | None  # whether to track a video's body too
    wanted: TimeRange  # the part of a video that is worth tracking


class RecordingFormat(NamedTuple):
    """A row of `FORMATS`: how to recognise a kind of file, and how to open it."""

    suffixes: tuple[str, ...]  # lower case
    has_signature: Callable[[bytes], bool]  # given the file's first 4 KiB
    open: Callable[[Path, ReadOptions], Recording]


def _is_pcap(start: bytes) -> bool:
    magics = (b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
    return start[:4] in magics or start[3::-1] in magics  # in either byte order


def _open_pcap(path: Path, options: ReadOptions) -> Recording:
    from charface.recording.pcap import Pcap  # dpkt is slow to import

    return Pcap(path)


def _open_app_export(path: Path, rate: float | None) -> Recording:
    file, subject = table_in(path)
    return TableRecording(file, rate, subject)


def _open_media(path: Path, options: ReadOptions) -> Recording:
    """Open a video or a sound by its streams, since most containers can hold either."""
    from charface.audio.probe import probe  # FFmpeg is slow to load

    file = InputFile.on_disk(path)
    try:
        with file.open() as opened:
            media = probe(opened, str(path))
    except CannotOpen:
        if path.suffix.lower() not in sound.SUFFIXES and not sound.has_signature(file.start()):
            return VideoRecording(path, options.webcam, options.body)  # which says what is wrong
        with contextlib.suppress(CharfaceError):
            return TableRecording(file, options.rate)
        raise
    if media.has_pictures or (media.sound is None and path.suffix.lower() in video.SUFFIXES):
        return VideoRecording(path, options.webcam, options.body, options.wanted)
    return sound.SoundRecording(path)


# The first row that matches a file's suffix or signature opens it. Any other file is a table.
FORMATS = {
    "take": RecordingFormat(
        (".mcap",), lambda start: start.startswith(MAGIC), lambda path, _: TakeReader(path)
    ),
    "pcap": RecordingFormat((".pcap", ".pcapng"), _is_pcap, _open_pcap),
    "video": RecordingFormat(video.SUFFIXES, lambda start: start[4:8] == b"ftyp", _open_media),
    "zip": RecordingFormat(
        (),
        lambda start: start.startswith(b"PK\x03\x04"),
        lambda path, options: _open_app_export(path, options.rate),
    ),
    "sound": RecordingFormat(sound.SUFFIXES, sound.has_signature, _open_media),
}
_AMBIGUOUS_SUFFIXES = (".zip", ".json", ".txt", ".tsv")  # most such files are something else


def open_recording(
    path: Path,
    webcam: WebcamSettings | None = None,
    rate: float | None = None,
    body: TrackedMode | None = None,
    wanted: TimeRange = WHOLE,
) -> Recording:
    """Open a file, or a Live Link Face take folder, with the reader for its format.

    `webcam`, `body` and `wanted` say how to track a video. `rate` is for a table that states none.
    """
    if path.is_dir():
        return _open_app_export(path, rate)
    file = InputFile.on_disk(path)
    start = file.start()
    if not start:
        raise CharfaceError(f"Cannot read {path}: it is empty")
    for row in FORMATS.values():
        if path.suffix.lower() in row.suffixes or row.has_signature(start):
            return row.open(path, ReadOptions(webcam, rate, body, wanted))
    return TableRecording(file, rate)


def recordings_in(folder: Path) -> list[Path]:
    """List what looks like a recording directly inside `folder`, oldest first."""
    found = filter(looks_like_a_recording, folder.iterdir())
    return sorted(found, key=lambda path: (path.stat().st_mtime, path.name))


def looks_like_a_recording(path: Path) -> bool:
    """Return whether a list of takes should show this file or folder."""
    suffix = path.suffix.lower()
    with contextlib.suppress(OSError, CharfaceError):
        if path.is_dir() and path.name != BIN:
            return (path / DESCRIPTION).is_file() or len(list(path.glob(f"*/{DESCRIPTION}"))) == 1
        if not path.is_file() or path.name == "frame_log.csv":
            return False
        if suffix in sound.SUFFIXES:
            # Unless it is the soundtrack of a CSV, a shot or an app's take.
            is_ours = was_written_by_charface(path) or is_partial(path)
            return not (is_ours or (path.parent / DESCRIPTION).is_file())
        if suffix in _AMBIGUOUS_SUFFIXES:
            open_recording(path, rate=1)  # raises if it is none
            return True
        return suffix == ".csv" or any(suffix in row.suffixes for row in FORMATS.values())
    return False
