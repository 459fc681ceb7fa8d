"""Starts charface's own modules as child processes, and sets their priority."""

import contextlib
import ctypes
import os
import subprocess
import sys
from typing import Any, BinaryIO


def command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `charface.<module>`. -P keeps a user's files from shadowing it."""
    return [sys.executable, "-P", "-m", f"charface.{module}", *arguments]


def start(module: str, *arguments: str, flags: int = 0, **options: Any) -> subprocess.Popen[bytes]:
    """Start a child in a process group of its own, so that Ctrl-C is for the parent alone.

    `flags` are Windows' creation flags, and `options` are `Popen`'s.
    """
    if sys.platform == "win32":
        flags |= subprocess.CREATE_NEW_PROCESS_GROUP
    line = command(module, *arguments)
    return subprocess.Popen(line, creationflags=flags, start_new_session=True, **options)


def take_stdin() -> BinaryIO:
    """Move standard input to a private handle, and return that.

    On Windows, a pending read of handle 0 stalls the loading of some DLLs.
    """
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def lower_priority() -> None:
    """Have this process give way to the daemon and its other workers."""
    if sys.platform == "win32":
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.SetPriorityClass(
            this_process, subprocess.BELOW_NORMAL_PRIORITY_CLASS
        )
    else:
        os.nice(5)


def run_at_low_priority(module: str, request: bytes) -> bytes | None:
    """Run a module with `request` as its standard input. Return its output, or None if it fails.

    The output is not decoded, since that would hold the interpreter's lock for a large reply.
    """
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS
    with start(module, flags=flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, 15)
        reply, _ = process.communicate(request)
    return None if process.returncode else reply
