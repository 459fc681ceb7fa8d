"""Every kind of recording, read as the same events."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from charface.engine.events import Event
from charface.errors import CharfaceError
from charface.takes.app_csv import AppCsv
from charface.takes.app_folder import DESCRIPTION, open_take_folder
from charface.takes.format import MAGIC
from charface.takes.reader import TakeReader
from charface.webcam import video
from charface.webcam.job import WebcamSettings

_SUFFIXES = (".mcap", ".csv", ".pcap", ".pcapng", *video.SUFFIXES)
_CAPTURE_MAGICS = {
    magic[::order]
    for magic in (b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
    for order in (1, -1)
}


class Recording(Protocol):
    path: Path
    warnings: list[str]  # what is missing; complete once `events` has run to its end
    progress: float  # how much of the file `events` has read, from 0 to 1

    def events(self) -> Iterator[Event]: ...


def open_recording(path: Path, webcam: WebcamSettings | None = None) -> Recording:
    """Open `path` by what it holds. `webcam` says how a video is to be tracked."""
    if path.is_dir():
        return open_take_folder(path)
    with path.open("rb") as file:
        start = file.read(len(MAGIC))
    if not start:
        raise CharfaceError(f"Cannot read {path}: it is empty")
    if start == MAGIC or path.suffix.lower() == ".mcap":
        return TakeReader(path)
    if start[:4] in _CAPTURE_MAGICS or path.suffix.lower().startswith(".pcap"):
        from charface.takes.pcap import Pcap  # dpkt is slow to import

        return Pcap(path)
    if path.suffix.lower() in video.SUFFIXES or start[4:] == b"ftyp":
        return video.Video(path, webcam)
    if start.startswith(b"PK\x03\x04"):
        raise CharfaceError(f"{path} is a zip or a workbook. Unzip the take, or save it as CSV.")
    return AppCsv(path)


def recordings_in(folder: Path) -> list[Path]:
    """What looks like a recording, directly inside `folder`, oldest first."""
    found = [
        path
        for path in folder.iterdir()
        if (path.is_file() and path.suffix.lower() in _SUFFIXES and path.name != "frame_log.csv")
        or (path / DESCRIPTION).is_file()
    ]
    return sorted(found, key=lambda path: (path.stat().st_mtime, path.name))
