"""The take folder, as requests see it. All of this runs outside the daemon's loop."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import msgpack

from charface import children
from charface.documents import Document
from charface.errors import CharfaceError
from charface.paths import nearest_existing
from charface.takes.marks import Mark, Trim, mark_of, set_mark
from charface.takes.names import safe_slate
from charface.takes.recordings import recordings_in

_one_bake_at_a_time, _one_outline_at_a_time = threading.Lock(), threading.Lock()


def _takes(folder: Path, rescued: dict[str, Path]) -> dict[str, Path]:
    """The recordings by name, newest first. A link could lead elsewhere, so it is no take."""
    paths = [*(recordings_in(folder) if folder.is_dir() else []), *rescued.values()]
    found = [path for path in paths if path.exists() and not path.is_symlink()]
    found.sort(key=lambda path: path.stat().st_mtime)
    newest = {path.name: path for path in found if path.name.isprintable()}
    return dict(reversed(newest.items()))


def describe(folder: Path, rescued: dict[str, Path]) -> Document:
    free = 0
    with contextlib.suppress(OSError):  # its drive is unplugged
        free = shutil.disk_usage(nearest_existing(folder)).free
    takes = _takes(folder, rescued)
    marks = {name: _told(mark) for name, path in takes.items() if str(mark := mark_of(path))}
    return {"takes": list(takes), "marks": marks, "folder": str(folder), "free": free}


def mark(path: Path, good: bool | None, note: str | None, trim: Trim | None) -> Document:
    return _told(set_mark(path, good, note, trim))


def _told(mark: Mark) -> Document:
    return mark.model_dump(exclude={"version"} if any(mark.trim) else {"version", "trim"})


def find(folder: Path, rescued: dict[str, Path], name: str) -> Path:
    if not (path := _takes(folder, rescued).get(name)):
        raise CharfaceError(f"The daemon's take folder has no {name!r:.80}")
    return path


def bake_upload(name: str, content: bytearray, job: Document) -> bytes:
    """Bake a file that a client sent. Its name says whose take it is."""
    stem, _, suffix = name.rpartition(".")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{safe_slate(stem)}.{safe_slate(suffix)[:8]}")
        if os.name == "nt" and path.is_reserved():  # such as NUL.csv
            path = path.with_stem(f"{path.stem}_")
        path.write_bytes(content)
        return bake(path, job)


def bake(path: Path, job: Document) -> bytes:
    with _one_bake_at_a_time:
        return _process(path, job)


def outline(path: Path, job: Document) -> bytes:
    with _one_outline_at_a_time:
        return _process(path, job)


def _process(path: Path, job: Document) -> bytes:
    """Process a take in a child of low priority, and give its whole reply, packed."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS
    with subprocess.Popen(
        children.command("offline.bake"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        creationflags=flags,
    ) as worker:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, worker.pid, 15)
        reply, _ = worker.communicate(msgpack.packb(job | {"path": str(path)}))
    if worker.returncode:
        raise CharfaceError(f"Processing {path.name} failed. The daemon's console may say why.")
    return reply
