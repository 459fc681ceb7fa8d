"""Renames, deletes and restores a recording, with its mark and its saved video.

Nothing is ever erased or overwritten. A deleted recording lies in `BIN/KEY/` within its folder,
and `BIN/KEY.json` names it. KEY is the time of the deletion, in nanoseconds since 1970.
"""

import contextlib
import itertools
import json
import os
import re
import time
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from charface.errors import CharfaceError
from charface.recording import marks
from charface.recording.names import BIN, FORBIDDEN
from charface.recording.reader import TakeReader
from charface.util import paths
from charface.util.documents import Model, read_json, validate

_MAX_NAME_BYTES = 200  # leaves room for a mark's suffixes, within every file system's 255
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]|CON(IN|OUT)\$) *(\..*)?", re.IGNORECASE)
_RECORDING_WITHIN = 5.0  # seconds; a daemon touches its open take every second


class _Deletion(Model, extra="ignore"):
    version: Literal[1] = 1
    take: Annotated[str, Field(pattern=r"^[^/\\]*[^/\\.][^/\\]*$")]  # a name, and no path


class DeletedTake(NamedTuple):
    """A recording in a bin."""

    key: str
    path: Path  # where it lies now

    @property
    def time(self) -> float:
        """When it was deleted, in seconds since 1970."""
        return int(self.key) / 1e9

    @property
    def bin(self) -> Path:
        """The folder that keeps it. Only the user empties that."""
        return self.path.parents[1]


def rename_take(path: Path, name: str, being_recorded: Collection[Path] = ()) -> Path:
    """Give a recording another name, to which its suffix is added if need be. Return its path."""
    with marks.changing:
        _require_idle(path, being_recorded)
        target = path.with_name(_checked_name(path, name))
        if taken := _in_the_way(path, target):
            raise CharfaceError(f"There is a {taken} already. Choose another name.")
        _move(path, target)
    return target


def delete_take(path: Path, being_recorded: Collection[Path] = ()) -> DeletedTake:
    """Move a recording to its folder's bin."""
    with marks.changing:
        _require_idle(path, being_recorded)
        latest = max(map(int, _keys_in(path.parent)), default=0)  # a clock may be set back
        key = str(max(time.time_ns(), latest + 1))
        slot = path.parent / BIN / key
        slot.mkdir(parents=True)
        try:
            slot.with_suffix(".json").write_text(json.dumps(dict(_Deletion(take=path.name))))
            _move(path, slot / path.name)
        finally:
            _remove_if_empty(slot)
    return DeletedTake(key, slot / path.name)


def deleted_takes(*folders: Path) -> list[DeletedTake]:
    """List what the bins of these folders hold, the last to be deleted first."""
    found = []
    for folder in dict.fromkeys(folders):
        for key in _keys_in(folder):
            with contextlib.suppress(CharfaceError):
                note = folder / BIN / f"{key}.json"
                path = folder / BIN / key / validate(_Deletion, read_json(note), note).take
                if os.path.lexists(path):
                    found.append(DeletedTake(key, path))
    return sorted(found, key=lambda each: int(each.key), reverse=True)


def restore_take(deleted: DeletedTake) -> Path:
    """Move a recording back from the bin, as "NAME (2)" if its name is taken. Return its path."""
    path = deleted.path
    folder, suffix = deleted.bin.parent, _suffix(path)
    stem = path.name.removesuffix(suffix)
    names = itertools.chain([path.name], (f"{stem} ({n}){suffix}" for n in itertools.count(2)))
    with marks.changing:
        target = next(folder / name for name in names if not _in_the_way(path, folder / name))
        _move(path, target)
        _remove_if_empty(path.parent)
    return target


def _keys_in(folder: Path) -> list[str]:
    stems = (note.stem for note in (folder / BIN).glob("*.json"))
    return [stem for stem in stems if re.fullmatch("[0-9]{1,19}", stem)]


def _remove_if_empty(slot: Path) -> None:
    with contextlib.suppress(OSError):
        slot.rmdir()
        slot.with_suffix(".json").unlink()
        slot.parent.rmdir()


def _suffix(path: Path) -> str:
    return "" if path.is_dir() else path.suffix


def _checked_name(path: Path, typed: str) -> str:
    """The file name for what the user typed. It must be one that Windows allows, on any system."""
    stem, suffix = typed.strip(), _suffix(path)
    if suffix and stem.lower().endswith(suffix.lower()):
        stem = stem[: -len(suffix)].rstrip()
    name = stem + suffix
    if not stem:
        raise CharfaceError("A take needs a name")
    if bad := [each for each in stem if each in FORBIDDEN or not each.isprintable()]:
        raise CharfaceError(f"A take's name cannot contain {bad[0]!r}")
    if stem.startswith(".") or stem.endswith("."):
        raise CharfaceError("A take's name cannot begin or end with a dot")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise CharfaceError(f"That name is over the limit of {_MAX_NAME_BYTES} bytes")
    if _DEVICE.fullmatch(name):
        raise CharfaceError(f"Windows keeps the name {stem!r} for itself. Choose another.")
    if name == "frame_log.csv" or name.endswith(".mark") or paths.is_partial(Path(name)):
        raise CharfaceError(f"A take called {name} would not be listed. Choose another name.")
    return name


def _require_idle(path: Path, being_recorded: Collection[Path]) -> None:
    """Refuse a take that this daemon or another is writing, and that take's video."""
    take = path.with_suffix(".mcap") if path.suffix == ".mkv" else path
    is_open = take in being_recorded
    with contextlib.suppress(OSError, CharfaceError):
        if take.suffix == ".mcap" and abs(time.time() - take.stat().st_mtime) < _RECORDING_WITHIN:
            is_open = is_open or not TakeReader(take).ended_cleanly
    if is_open:
        raise CharfaceError(f"{take.name} is being recorded. Stop it first.")


def _with_video(path: Path) -> list[Path]:
    """A recording's path and, for a take, where its saved video would lie."""
    return [path, path.with_suffix(".mkv")] if _suffix(path).lower() == ".mcap" else [path]


def _folded(name: str) -> str:
    """Two names are one file on Windows or macOS if these are equal."""
    return unicodedata.normalize("NFC", name).casefold()


def _in_the_way(path: Path, target: Path) -> str | None:
    """The name of another file that `target` or its video would replace, on any system."""
    own, own_names = _with_video(path), set()
    if path.parent == target.parent:  # it must not pass for the take of another's video, either
        own_names = {each.name for each in own}
    else:
        own = [each for each in own if os.path.lexists(each)]
    wanted = {_folded(target.name), *(_folded(target.stem + each.suffix) for each in own[1:])}
    names = (each.name for each in target.parent.iterdir())
    return next((name for name in names if name not in own_names and _folded(name) in wanted), None)


def _move(path: Path, target: Path) -> None:
    """Move a recording with all that belongs to it, or else nothing."""
    moves = {path: target}
    for video in filter(paths.names_a_file, _with_video(path)[1:]):
        moves[video] = target.with_suffix(video.suffix)
    for recording, destination in list(moves.items()):
        mark = marks.file_of(recording)
        place = marks.make_room(destination, mark)
        if mark:
            moves[mark] = place
    done: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves.items():
            source.rename(destination)
            done.append((source, destination))
    except OSError as error:
        for original, moved in reversed(done):
            moved.rename(original)
        advice = " Is another program using it?" if isinstance(error, PermissionError) else ""
        raise CharfaceError(f"Cannot move {source.name}: {error.strerror}.{advice}") from None
