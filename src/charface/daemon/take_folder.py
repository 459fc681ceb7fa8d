"""The take folder, as requests see it. All of this runs outside the daemon's loop."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import msgpack

from charface import children
from charface.documents import Document
from charface.errors import CharfaceError
from charface.paths import nearest_existing
from charface.takes.recordings import recordings_in

_one_bake_at_a_time = threading.Lock()


def take_names(folder: Path) -> list[str]:
    """The names of the recordings, newest first. A link could lead elsewhere, so it is no take."""
    paths = recordings_in(folder) if folder.is_dir() else []
    return [
        path.name for path in reversed(paths) if not path.is_symlink() and path.name.isprintable()
    ]


def describe(folder: Path) -> Document:
    free = shutil.disk_usage(nearest_existing(folder)).free
    return {"takes": take_names(folder), "folder": str(folder), "free": free}


def bake(folder: Path, name: str, job: Document) -> bytes:
    """Process a take in a child of low priority, and give its whole reply, packed."""
    if name not in take_names(folder):
        raise CharfaceError(f"The daemon's take folder has no {name!r:.80}")
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS
    with (
        _one_bake_at_a_time,
        subprocess.Popen(
            children.command("offline.bake"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=flags,
        ) as worker,
    ):
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, worker.pid, 15)
        reply, _ = worker.communicate(msgpack.packb(job | {"path": str(folder / name)}))
    if worker.returncode:
        raise CharfaceError(f"Processing {name} failed. The daemon's console may say why.")
    return reply
