"""The take folder, as requests see it. All of this runs outside the daemon's loop."""

import contextlib
import os
import shutil
import tempfile
import threading
from pathlib import Path

import msgpack

from charface.errors import CharfaceError
from charface.offline.bake_job import BakeJob
from charface.recording.identity import identify
from charface.recording.marks import MarkChange, TakeMark, set_mark
from charface.recording.names import safe_slate
from charface.recording.recordings import looks_like_a_recording
from charface.recording.take_index import (
    TakeDetails,
    TakeEntry,
    entry_of,
    list_takes,
    marks_of_listed,
)
from charface.recording.take_moves import DeletedTake, deleted_takes, restore_take
from charface.util import processes
from charface.util.documents import Document
from charface.util.paths import nearest_existing
from charface.util.rescue import rescue_folder
from charface.wire.ops import (
    DeleteTakeReply,
    ListedTake,
    MarkReply,
    MovedTakeReply,
    TakeReply,
    TakesReply,
)

_one_bake_at_a_time, _one_outline_at_a_time = threading.Lock(), threading.Lock()


def _locations(folder: Path) -> list[Path]:
    """The take folder and that of rescued takes, if they exist."""
    return [each for each in dict.fromkeys([folder, rescue_folder()]) if each.is_dir()]


def _is_offered(path: Path) -> bool:
    """A link could lead elsewhere, so it is no take."""
    return path.name.isprintable() and not path.is_symlink()


def _takes(folder: Path) -> dict[Path, TakeEntry]:
    """The folder's recordings and the rescued ones, newest first."""
    found = [
        (path, entry)
        for location in _locations(folder)
        for path, entry in list_takes(location).items()
        if _is_offered(path)
    ]
    return dict(sorted(found, key=lambda item: (item[1].modified, item[0].name), reverse=True))


def listed_name(folder: Path, path: Path) -> str:
    """The file's name. A rescued take's also has its folder's, if `folder` has a namesake."""
    if path.parent != folder and os.path.lexists(folder / path.name):
        return f"{path.parent.name}/{path.name}"
    return path.name


def describe(folder: Path, video_performer: str) -> TakesReply:
    """List the takes with all that is known of them, the deleted ones, and the free bytes."""
    free = 0
    with contextlib.suppress(OSError):  # its drive is unplugged
        free = shutil.disk_usage(nearest_existing(folder)).free
    entries = _takes(folder)
    stored = marks_of_listed(entries)
    takes = {listed_name(folder, path): path for path in entries}
    ids, marks, details = {}, {}, {}
    for name, path in takes.items():
        entry = entries[path]
        if entry.identity:
            ids[name] = entry.identity.id
        if str(stored[path]):
            marks[name] = _mark_reply(stored[path])
        details[name] = ListedTake(date=entry.date, slate=entry.slate, folder=str(path.parent))
        if known := entry.details_at():
            details[name]["seconds"] = known.seconds
            details[name]["performers"] = _performers(known, video_performer)
    binned = deleted_takes(folder, rescue_folder())
    return TakesReply(
        takes=list(takes),
        ids=ids,
        marks=marks,
        details=details,
        deleted=[deleted_reply(each) for each in binned if each.path.name.isprintable()],
        folder=str(folder),
        free=free,
    )


def deleted_reply(deleted: DeletedTake) -> DeleteTakeReply:
    """Describe a take in the bin."""
    return DeleteTakeReply(take=deleted.path.name, key=deleted.key, time=deleted.time)


def restore(folder: Path, key: str | None) -> MovedTakeReply:
    """Bring back the deleted take with this key, or else the last to be deleted."""
    for deleted in deleted_takes(folder, rescue_folder()):
        if key in (None, deleted.key):
            return {"take": listed_name(folder, restore_take(deleted))}
    raise CharfaceError("That take is no longer in the bin" if key else "No take has been deleted")


def outline(path: Path, video_performer: str) -> TakeReply:
    """Say who is in a take, and how long it is."""
    details = _details(path)
    performers = _performers(details, video_performer)
    return TakeReply(id=identify(path).id, performers=performers, seconds=details.seconds)


def _performers(details: TakeDetails, video_performer: str) -> list[str]:
    """A video is not tracked for a list: its performer is the webcam's."""
    return [video_performer] if details.kind == "video" else list(details.performers)


def _details(path: Path) -> TakeDetails:
    """A take's details: from the cache, or else from a child that reads it, one at a time."""
    if known := entry_of(path).details_at():
        return known
    with _one_outline_at_a_time:
        if known := entry_of(path).details_at():  # the child before has read ahead
            return known
        reply = msgpack.unpackb(_process("offline.take_details", path, path.name), use_list=False)
    if "error" in reply:
        raise CharfaceError(reply["error"])
    return TakeDetails(*reply["details"])


def mark(path: Path, change: MarkChange) -> MarkReply:
    """Change a take's mark, and return the new one."""
    change.require_within(lambda: _details(path).seconds)
    return _mark_reply(set_mark(path, change))


def _mark_reply(mark: TakeMark) -> MarkReply:
    reply = MarkReply(good=mark.good, note=mark.note)
    if any(mark.trim):
        reply["trim"] = mark.trim
    return reply


def find(folder: Path, name: str, expected_id: str | None) -> Path:
    """The recording that is listed as `name`. With `expected_id`, it must still be that one."""
    files = (each for location in _locations(folder) for each in location.iterdir())
    named = (
        each for each in files if name.endswith(each.name) and listed_name(folder, each) == name
    )
    path = next(named, None)
    if not (path and _is_offered(path) and looks_like_a_recording(path)):
        raise CharfaceError(f"The daemon's take folder has no {name!r:.80}")
    if expected_id and identify(path).id != expected_id:
        raise CharfaceError(f"{name!r:.80} is now another recording. List the takes again.")
    return path


def bake_upload(name: str, content: bytearray, job: BakeJob) -> bytes:
    """Bake a file that a client sent. Its name says whose take it is."""
    stem, _, suffix = name.rpartition(".")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{safe_slate(stem)}.{safe_slate(suffix)[:8]}")
        if os.name == "nt" and path.is_reserved():  # such as NUL.csv
            path = path.with_stem(f"{path.stem}_")
        path.write_bytes(content)
        return bake(path, job)


def bake(path: Path, job: BakeJob) -> bytes:
    """Bake a take, one at a time, and return the packed reply."""
    with _one_bake_at_a_time:
        return _process("offline.bake", path, dict(job))


def _process(module: str, path: Path, job: Document | str) -> bytes:
    """Process a take in a child of low priority, and give its whole reply, packed."""
    reply = processes.run_at_low_priority(module, msgpack.packb([str(path), job]))
    if reply is None:
        raise CharfaceError(f"Processing {path.name} failed. The daemon's console may say why.")
    return reply
