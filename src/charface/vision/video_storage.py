"""The saved video's file. It moves when its disk fills or leaves, or when it is removed."""

import contextlib
import errno
import os
import shutil
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import IO

from charface.util import paths
from charface.util.rescue import open_spare, rescue_folder, sync_to_disk, write_at
from charface.vision.config import VideoState

_CHECK_EVERY = 0.1  # seconds
_HEADER_BYTES = 2**13  # more than the muxer's header, without which nothing plays
_COPY_BYTES = 2**20
_ROOM_TO_GO_ON = 2**22  # bytes that must be free beyond a copy
_ROOM_FOR_OTHERS = 2**30  # bytes that a spare copy leaves free at home


class RescuableFile:
    """A file for the muxer, whose methods never wait or fail: a thread does the writing.

    While no disk takes them, bytes wait in memory. `report` hears of each change of state.
    """

    def __init__(self, path: Path, take_start: int, report: Callable[[VideoState], None]) -> None:
        self._state = VideoState(id=os.urandom(8).hex(), take_start=take_start, name=path.name)
        self._report = report
        self._wanted = path  # beside the take
        self._position = 0
        self._pending: deque[tuple[int, bytes]] = deque()  # each with its offset
        self._queued = self._written = 0  # bytes; each is counted by one thread only
        self._losses: dict[str, str] = {}  # by kind
        self._closing, self._giving_up = threading.Event(), threading.Event()
        self._disk = _Disk(path)
        report(self._state)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> int:
        """Queue bytes for the current position, and return their count."""
        self._pending.append((self._position, bytes(data)))
        self._position += len(data)
        self._queued += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Set the position, from the start only."""
        assert whence == os.SEEK_SET
        self._position = offset
        return offset

    def tell(self) -> int:
        """Return the position."""
        return self._position

    def backlog(self) -> int:
        """The bytes that wait in memory."""
        return self._queued - self._written

    def follow(self, path: Path) -> None:
        """Go on at `path`, beside a take that was rescued."""
        self._wanted = path

    def note_loss(self, kind: str, text: str) -> None:
        """Add a sentence to the reported problem. It replaces an earlier one of its `kind`."""
        self._losses = self._losses | {kind: text}

    def finish(self) -> None:
        """Close the file once all is written."""
        self._closing.set()

    def is_done(self) -> bool:
        """Whether the writing thread has ended."""
        return not self._thread.is_alive()

    def abandon(self, seconds: float) -> None:
        """Wait for `finish`, but not for a disk that refuses."""
        self._giving_up.set()
        self._thread.join(seconds)

    def _run(self) -> None:
        followed, done = self._wanted, False
        while not done:
            closing, fault = self._closing.wait(_CHECK_EVERY), None
            giving_up = self._giving_up.is_set()
            if (wanted := self._wanted) != followed:
                followed = wanted
                with contextlib.suppress(OSError):  # it may stay where it is
                    self._disk.move(wanted, "its take was rescued")
            try:
                self._save(closing)
            except OSError as error:
                fault = error.strerror or str(error)
            done = closing and (fault is None or giving_up)
            if done:
                self._disk.close()
            state = self._state._replace(problem=self._problem(fault, done), done=done)
            if state != self._state:
                self._state = state
                self._report(state)

    def _save(self, closing: bool) -> None:
        try:
            self._disk.keep_in_place()
            self._flush(closing)
        except OSError as error:
            self._disk.move_home(f"its disk failed: {error.strerror}", error)
            self._flush(closing)

    def _flush(self, closing: bool) -> None:
        while self._pending:
            self._disk.write(*self._pending[0])
            self._written += len(self._pending.popleft()[1])
        if closing:
            self._disk.sync()

    def _problem(self, fault: str | None, done: bool) -> str | None:
        disk, losses = self._disk, list(self._losses.values())
        if disk.has_hole:
            losses.append("Its start could not be read back, and is lost")
        if fault and done:
            saved = (
                f"Its end is lost, and the start is in {disk.path}" if disk.size else "It is lost"
            )
            sentences = [f"could not be written ({fault})", saved]
        elif fault:
            sentences = [f"cannot be written ({fault})", "It is kept in memory until a disk works"]
        elif disk.moved_because:
            whole = "" if losses else " whole"
            sentences = [f"was rescued{whole} as {disk.path}, since {disk.moved_because}"]
        elif losses:
            sentences = ["is not whole"]
        else:
            return None
        return f"The video {self._state.name} " + ". ".join(sentences + losses)


class _Disk:
    """The file itself. Any method may wait or raise OSError, and can then be called again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.moved_because: str | None = None
        self.has_hole = False
        self._file: IO[bytes] | None = None
        self._spare: IO[bytes] | None = None  # a copy at home, if the file is on another disk
        self._identity: os.stat_result | None = None
        self._header = bytearray()

    def write(self, offset: int, data: bytes) -> None:
        assert self._file
        write_at(self._file, offset, data)
        self.size = max(self.size, offset + len(data))
        if offset < _HEADER_BYTES:
            self._header[offset : offset + len(data)] = data[: _HEADER_BYTES - offset]
        if self._spare:
            try:
                write_at(self._spare, offset, data)
            except OSError:
                self._drop_spare()

    def sync(self) -> None:
        assert self._file
        sync_to_disk(self._file)

    def keep_in_place(self) -> None:
        """Create the file, or create it again if its path no longer leads to it."""
        if self._identity is None:
            path, file = _create(self.path)
            self._adopt(path, file)
            self._spare = open_spare(path.stat().st_dev)
        elif not self._is_in_place():
            if paths.nearest_existing(self.path).stat().st_dev != self._identity.st_dev:
                raise OSError(errno.ENODEV, "it was unplugged")
            self.move(self.path, "it was removed or changed while it was recorded")
        # A rescue needs as much room again.
        if self._spare and _free_at(paths.home()) < self.size + _ROOM_FOR_OTHERS:
            self._drop_spare()

    def move_home(self, because: str, error: OSError) -> None:
        """Move to the folder of rescued takes. Raises `error` if that does not help."""
        wanted = rescue_folder() / self.path.name
        if self.path.parent == wanted.parent:
            raise error
        if wanted.with_suffix(".mcap").exists():  # it may be another day's take
            wanted = wanted.with_stem(f"{wanted.stem}-video")
        try:
            self.move(wanted, because)
        except OSError:
            raise error from None

    def move(self, wanted: Path, because: str) -> None:
        """Go on in a copy. The old file is deleted only once the copy is whole and on its disk."""
        in_place = self._is_in_place()
        if in_place and wanted == self.path:
            return
        if _free_at(wanted.parent) < self.size + _ROOM_TO_GO_ON:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        wanted.parent.mkdir(parents=True, exist_ok=True)
        path, file = _create(wanted)
        try:
            whole = self._copy_to(file)
        except OSError:
            file.close()
            path.unlink()
            raise
        old_path = self.path
        self._adopt(path, file)
        self.moved_because = self.moved_because or because
        self.has_hole = self.has_hole or not whole
        if in_place and whole:
            with contextlib.suppress(OSError):  # the take may need the room
                self.sync()
                old_path.unlink()

    def close(self) -> None:
        self._drop_spare()
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def _adopt(self, path: Path, file: IO[bytes]) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self.path, self._file, self._identity = path, file, path.stat()

    def _is_in_place(self) -> bool:
        if not (self._file and self._identity):
            return False
        try:
            found, own = self.path.stat(), os.fstat(self._file.fileno())
        except OSError:
            return False
        # A network share may number a file anew.
        ours = os.path.samestat(found, self._identity) or found.st_size == own.st_size
        return ours and own.st_size >= self.size

    def _copy_to(self, target: IO[bytes]) -> bool:
        """Whether all could be read. A player skips the zeros that stand for the rest."""
        offset = 0
        while data := self._read_back(offset, min(_COPY_BYTES, self.size - offset)):
            write_at(target, offset, data)
            offset += len(data)
        write_at(target, 0, bytes(self._header))
        target.truncate(self.size)
        # Another program that empties the file between two writes leaves zeros at its start.
        return offset == self.size and self._read_back(0, len(self._header)) == self._header

    def _read_back(self, offset: int, size: int) -> bytes:
        """What was written there, or as much of it as can be read."""
        if source := self._spare or self._file:
            with contextlib.suppress(OSError):
                source.seek(offset)
                return source.read(size)
        return b""

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.close()


def _create(wanted: Path) -> tuple[Path, IO[bytes]]:
    """A new file under a free name: a tracker that restarts in mid-take makes a second."""
    path, number = wanted, 1
    while True:
        try:
            return path, path.open("x+b", buffering=0)
        except FileExistsError:
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")


def _free_at(folder: Path) -> int:
    return shutil.disk_usage(paths.nearest_existing(folder)).free
