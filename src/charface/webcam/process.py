"""One run of the worker process, as its parent sees it."""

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
from charface.webcam.job import CannotOpen, Job, Orders


class Worker:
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
        self._outbox.put(job.model_dump())

    def tell(self, orders: Orders) -> None:
        """Send new orders. This never waits, not even for a worker that has stopped reading."""
        self._outbox.put(orders)

    def _deliver(self) -> None:
        assert self._process.stdin
        # `messages` reports its death.
        with contextlib.suppress(OSError), io.BufferedWriter(self._process.stdin) as pipe:
            for message in iter(self._outbox.get, None):
                pipe.write(msgpack.packb(message, unicode_errors="replace"))
                pipe.flush()

    def messages(self) -> Iterator[tuple[str, Any]]:
        """Each kind and value that the worker sends, until a file ends. Any other end raises."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            for kind, value in msgpack.Unpacker(pipe):
                if kind == "ended":
                    return
                if kind in ("error", "cannot open"):
                    raise (CharfaceError if kind == "error" else CannotOpen)(value)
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
