"""One run of the tracker, as its parent sees it."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import msgpack

from charface.errors import CharfaceError
from charface.webcam.job import Job


class TrackerProcess:
    def __init__(self, job: Job) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
        # Ctrl-C is for the parent, which then closes the pipe; the video ends properly.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "charface.webcam.tracker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            creationflags=flags,
            start_new_session=True,
        )
        self.tell(job)

    def tell(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # `messages` reports its death
            self._process.stdin.write(msgpack.packb(message, unicode_errors="replace"))

    def messages(self) -> Iterator[tuple[str, Any]]:
        """Until a file has ended. Anything else that ends it is an error."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            for kind, value in msgpack.Unpacker(pipe):
                if kind == "ended":
                    return
                if kind == "error":
                    raise CharfaceError(value)
                yield kind, value
        raise CharfaceError(f"The tracker crashed (exit status {self._process.wait()})")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(4)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
