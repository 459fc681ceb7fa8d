"""Lists a folder's recordings, with a cache of what has been read from each.

The cache lies in charface's home, and is safe to delete. An entry counts only while its file's
size, times and inode are unchanged, and only for the charface that wrote it.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from charface import __version__
from charface.engine.events import SECOND
from charface.errors import CharfaceError
from charface.recording.identity import RecordingIdentity, identify, tables_in
from charface.recording.marks import TakeMark, marks_of
from charface.recording.reader import TakeReader
from charface.recording.recordings import looks_like_a_recording
from charface.util import paths

INDEX_VERSION = 1
_VERSION = f"{INDEX_VERSION}, charface {__version__}"


class TakeDetails(NamedTuple):
    """What is known of a recording once it has been read through."""

    kind: Literal["performance", "video", "sound"]
    seconds: float | None  # from Record to the last frame; None if a video states none
    performers: tuple[str, ...] = ()  # none for a video, which is not tracked for this
    with_body: tuple[str, ...] = ()
    warning: str = ""  # the first
    input_fps: float | None = None  # with which it was read


class TakeEntry(NamedTuple):
    """One recording in a list."""

    stamp: tuple[int, ...]  # changes whenever its content may have
    size: int  # bytes
    modified: float  # seconds since 1970
    date: float  # likewise: when a take was recorded, and else `modified`
    slate: str
    identity: RecordingIdentity | None  # None if it cannot be opened just now
    details: TakeDetails | None = None

    def details_at(self, input_fps: float | None = None) -> TakeDetails | None:
        """Return the details, if they were read with this rate for a table that states none."""
        return self.details if self.details and self.details.input_fps == input_fps else None


_CACHE = TypeAdapter(tuple[str, dict[str, TakeEntry]])  # the version, and entries by file name


def list_takes(folder: Path) -> dict[Path, TakeEntry]:
    """List the recordings directly inside `folder`, least recently modified first."""
    cached, entries = _load(folder), {}
    for path in folder.iterdir():
        with contextlib.suppress(OSError):  # it has just gone
            if path.name.endswith(".mark"):
                continue
            known = cached.get(path.name)
            if known and known.stamp == _stamp(path):
                entries[path] = known
            elif looks_like_a_recording(path):
                entries[path] = _read_entry(path)
    if (current := _storable(entries)) != cached:
        _save(folder, current)
    return dict(sorted(entries.items(), key=lambda item: (item[1].modified, item[0].name)))


def entry_of(path: Path) -> TakeEntry:
    """Return one recording's entry."""
    known = _load(path.parent).get(path.name)
    return known if known and known.stamp == _stamp(path) else _read_entry(path)


def remember(folder: Path, entries: dict[Path, TakeEntry]) -> None:
    """Store entries of `folder` that have gained their details."""
    if entries:
        _save(folder, _load(folder) | _storable(entries))


def marks_of_listed(entries: dict[Path, TakeEntry]) -> dict[Path, TakeMark]:
    """Load the marks of listed recordings, without opening those again for their ids."""

    def identity_of(path: Path) -> RecordingIdentity:
        return (entries[path].identity if path in entries else None) or identify(path)

    return marks_of(entries, identity_of)


def _stamp(path: Path) -> tuple[int, ...]:
    statuses: Iterable[os.stat_result] = [status := path.stat()]
    if stat.S_ISDIR(status.st_mode):
        statuses = [status, *(table.stat() for table in sorted(tables_in(path)))]
    return tuple(
        number
        for each in statuses
        for number in (each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino)
    )


def _read_entry(path: Path) -> TakeEntry:
    stamp, status = _stamp(path), path.stat()  # first, so that a change meanwhile is noticed
    identity, date, slate = None, status.st_mtime, ""
    with contextlib.suppress(OSError, CharfaceError):
        identity = identify(path)
        if path.suffix.lower() == ".mcap" and (opening := TakeReader(path).opening):
            date, slate = opening.time / SECOND, opening.slate
    return TakeEntry(stamp, status.st_size, status.st_mtime, date, slate, identity)


def _storable(entries: dict[Path, TakeEntry]) -> dict[str, TakeEntry]:
    return {
        path.name: entry
        for path, entry in entries.items()
        if entry.identity and path.name.isprintable()
    }


def _cache_path(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    return paths.home() / "cache" / "takes" / f"{name}.json"


def _load(folder: Path) -> dict[str, TakeEntry]:
    with contextlib.suppress(OSError, ValueError):
        version, entries = _CACHE.validate_json(_cache_path(folder).read_bytes())
        if version == _VERSION:
            return entries
    return {}


def _save(folder: Path, entries: dict[str, TakeEntry]) -> None:
    """Write the cache if it can be. What two writers lose to each other is just read again."""
    with (
        contextlib.suppress(OSError, ValueError, CharfaceError),
        paths.replacing(_cache_path(folder)) as partial,
    ):
        partial.write_bytes(_CACHE.dump_json((_VERSION, entries)))
