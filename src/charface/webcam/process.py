"""One run of the tracker, as its parent sees it."""

import contextlib
import io
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

import msgpack

from charface import children
from charface.errors import CharfaceError
from charface.webcam.job import Job


class TrackerProcess:
    def __init__(self, job: Job) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
        # Ctrl-C is for the parent, which then closes the pipe; the video ends properly.
        self._process = subprocess.Popen(
            children.command("webcam.worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            creationflags=flags,
            start_new_session=True,
        )
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._deliver, daemon=True).start()
        self.tell(job)

    def tell(self, message: object) -> None:
        """It never waits, not even for a tracker that has stopped reading."""
        self._outbox.put(message)

    def _deliver(self) -> None:
        assert self._process.stdin
        # `messages` reports its death.
        with contextlib.suppress(OSError), io.BufferedWriter(self._process.stdin) as pipe:
            for message in iter(self._outbox.get, None):
                pipe.write(msgpack.packb(message, unicode_errors="replace"))
                pipe.flush()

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
        self._outbox.put(None)
        try:
            self._process.wait(4)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
