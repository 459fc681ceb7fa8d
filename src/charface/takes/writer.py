"""Writes one take from a thread of its own, so that no disk can hold up the stream."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from io import FileIO
from pathlib import Path

from charface.engine.events import Event, Packet
from charface.errors import CharfaceError
from charface.takes.encoder import HEADER, TakeEncoder
from charface.takes.format import Opening
from charface.takes.names import create_take

# A kill loses what came since the last write. Shorter chunks would compress worse.
_WRITE_EVERY = 0.15
_STALLED_AFTER = 2.0
MAX_BACKLOG_BYTES = 100 * 2**20


class TakeWriter:
    """Writes one take. While the disk is full or stalled, input waits in memory."""

    def __init__(self, folder: Path, opening: Opening, clock_offset: int) -> None:
        self.opened: Future[tuple[Path, int]] = Future()  # the file and the take's number
        self.finished: Future[None] = Future()
        self.dropped = 0  # packets that found the backlog full
        self._queue: deque[tuple[int, Event]] = deque()
        self._numbered = 0
        self._bytes_in = self._bytes_out = 0  # each is written by one thread only
        self._closing = threading.Event()
        self._error: str | None = None
        self._progressed = time.monotonic()
        arguments = folder, opening, TakeEncoder(clock_offset)
        threading.Thread(target=self._run, args=arguments, name="take", daemon=True).start()

    def put(self, event: Event) -> None:
        self._numbered += 1
        if isinstance(event, Packet) and self._bytes_in - self._bytes_out > MAX_BACKLOG_BYTES:
            self.dropped += 1
            return
        self._bytes_in += cost(event)
        self._queue.append((self._numbered, event))

    def close(self) -> None:
        """Ask for the take to be finished. `finished` tells when it is."""
        self._closing.set()

    def wait(self) -> Path:
        """Wait a few seconds for the take to be finished, and give its file."""
        if wait([self.finished], _STALLED_AFTER + 1).not_done:
            raise CharfaceError(f"Recording has stopped. {self.problem() or 'The disk is slow'}.")
        return self.opened.result()[0]

    def problem(self) -> str | None:
        """What is wrong with the disk just now."""
        stalled = time.monotonic() - self._progressed > _STALLED_AFTER
        cause = self._error or ("the disk does not answer" if stalled else None)
        if cause is None or self.finished.done():
            return None
        if self._bytes_in - self._bytes_out > MAX_BACKLOG_BYTES:
            return f"The take cannot be written ({cause}), and new input is being lost"
        return f"The take cannot be written ({cause}). It is kept in memory until the disk works"

    def _run(self, folder: Path, opening: Opening, encoder: TakeEncoder) -> None:
        try:
            path, number, file = create_take(folder, opening.slate)
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            self.opened.set_exception(CharfaceError(f"Cannot record in {folder}: {cause}"))
            self.finished.set_result(None)
            return
        header = HEADER
        with contextlib.suppress(OSError):  # at once, so that a kill leaves no empty file
            header = HEADER[file.write(HEADER) :]
        self.opened.set_result((path, number))
        with contextlib.suppress(OSError), file:  # not every file system can sync
            self._write(file, header + encoder.start(opening._replace(number=number)))
            closing = False
            while not closing:
                closing = self._closing.wait(_WRITE_EVERY)
                self._progressed = time.monotonic()
                while chunk := encoder.chunk(self._waiting()):
                    self._write(file, chunk)
                    if len(self._queue) < 100 and not closing:
                        break  # the rest came during the write; it waits for the next chunk
            self._write(file, encoder.finish())
            os.fsync(file.fileno())
        self.finished.set_result(None)

    def _waiting(self) -> Iterator[tuple[int, Event]]:
        while self._queue:
            numbered = self._queue.popleft()
            self._bytes_out += cost(numbered[1])
            yield numbered

    def _write(self, file: FileIO, data: bytes) -> None:
        while data:
            try:
                data = data[file.write(data) :]
            except OSError as error:
                self._error = error.strerror
                time.sleep(_WRITE_EVERY)
        self._error, self._progressed = None, time.monotonic()


def cost(event: Event) -> int:
    """Roughly the bytes that `event` takes in memory."""
    return 250 + len(event.data) if isinstance(event, Packet) else 20_000
