"""The take folder, as requests see it. All of this runs outside the daemon's loop."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

import msgpack

from charface import children
from charface.documents import Document
from charface.errors import CharfaceError
from charface.paths import nearest_existing
from charface.takes.recordings import recordings_in

T = TypeVar("T")

_one_bake_at_a_time = threading.Lock()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Not an executor: its threads would hold up the daemon's exit on a stalled disk."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def take_names(folder: Path) -> list[str]:
    """Newest first. A link could lead out of the folder, so it is not a take."""
    paths = recordings_in(folder) if folder.is_dir() else []
    return [
        path.name for path in reversed(paths) if not path.is_symlink() and path.name.isprintable()
    ]


def describe(folder: Path) -> Document:
    free = shutil.disk_usage(nearest_existing(folder)).free
    return {"takes": take_names(folder), "folder": str(folder), "free": free}


def bake(folder: Path, name: str, job: Document) -> bytes:
    """The whole reply, packed."""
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
