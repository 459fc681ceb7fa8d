"""A take's file while it is written, and its rescue when the file or its disk fails."""

import contextlib
import errno
import os
from io import FileIO
from pathlib import Path
from typing import IO

from charface.recording.encoder import ENDING, HEADER, UNFINISHED
from charface.recording.names import create_take, highest_number
from charface.util import paths
from charface.util.rescue import open_spare, rescue_folder, sync_to_disk, write_at

_COPY_BYTES = 2**20
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_FILE_GONE = "was removed, changed or unplugged while it was recorded"


class TakeFile:
    """A take's open file, which is a valid MCAP file after every write.

    Any method may block on a disk, and raise OSError. It can then be called again.
    """

    def __init__(self, folder: Path, slate: str, min_number: int = 1) -> None:
        """`min_number` is the lowest number that the take may get."""
        self.rescued: str | None = None  # why, as the words that follow the take's name
        # An earlier take may have left only its video.
        min_number = max(min_number, highest_number(folder, slate, ".mkv") + 1)
        try:
            self.path, self.number, self._file = create_take(folder, slate, min_number)
        except OSError as error:
            if error.errno not in _NO_SPACE or not _is_apart_from_home(folder):
                raise
            self.path, self.number, self._file = create_take(rescue_folder(), slate, min_number)
            self.rescued = _unwritable(error.strerror)
        self.first_path = self.path
        self.whole = True  # False if a rescue could not read all that had been written
        self.opening = b""  # what a file that lost its start needs after `HEADER`
        self._slate = slate
        self._size = 0  # without the ending
        self._length: int | None = 0  # with it; None after a write that failed
        self._identity = self.path.stat()
        self._spare = open_spare(self._identity.st_dev)

    def append(self, data: bytes) -> None:
        """Write `data` after what is there, followed by the footer of an unfinished take."""
        self._length = None
        write_at(self._file, self._size, data + UNFINISHED)
        self._length = self._size + len(data) + len(UNFINISHED)
        if self._spare:
            try:
                write_at(self._spare, self._size, data)
            except OSError:
                self._spare.close()
                self._spare = None
        self._size += len(data)

    def sync(self) -> None:
        """Have the system put what was written on the disk. Any thread may call this."""
        with contextlib.suppress(OSError):  # tells other programs that even a silent take is open
            os.utime(self.path)
        with contextlib.suppress(OSError, ValueError):  # `finish` reports a disk's errors
            os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Write the final footer, and sync the file to its disk."""
        self._length = None
        write_at(self._file, self._size, ENDING)
        self._file.truncate()
        try:
            sync_to_disk(self._file)
        except OSError as error:
            if self.path.parent != rescue_folder():  # what was held for this disk may be gone
                self._move_to(rescue_folder(), _unwritable(error.strerror))
            raise

    def fail_over(self, error: OSError) -> bool:
        """After a failed write, go on at home if that is another disk. Say whether it did."""
        if not _is_apart_from_home(self.path):
            return False
        left, intact = self.path, self._is_untouched()
        try:
            self._move_to(rescue_folder(), _unwritable(error.strerror))
        except OSError:  # home has no room either
            return False
        if self.whole and intact:  # the part that is left would pass for the take
            with contextlib.suppress(OSError):
                left.unlink()
        return True

    def finish_at_home(self, rest: bytes) -> Path | None:
        """Write the spare copy and then `rest` at home, while a write hangs in another thread."""
        spare, self._spare = self._spare, None
        if spare is None:
            return None
        path, _, file = create_take(rescue_folder(), self._slate, self.number)
        try:
            with spare, file:
                write_at(file, _copy(spare, self._size, file), rest + ENDING)
        except OSError:
            path.unlink()
            raise
        return path

    def rescue_if_missing(self) -> None:
        """Rescue the take if its path no longer leads to it."""
        with contextlib.suppress(OSError):
            found, own = self.path.stat(), os.fstat(self._file.fileno())
            # A network share may number a file anew, so the sizes have the last word.
            same = os.path.samestat(found, self._identity) or found.st_size == own.st_size
            if same and self._is_untouched():
                return
        self._rescue()

    def _is_untouched(self) -> bool:
        """Whether the open file is as long as we left it: else another program wrote to it."""
        with contextlib.suppress(OSError):
            length = os.fstat(self._file.fileno()).st_size
            return length >= self._size if self._length is None else length == self._length
        return False

    def close(self) -> None:
        """Close the file and its spare copy, ignoring errors."""
        for file in filter(None, [self._file, self._spare]):
            with contextlib.suppress(OSError):
                file.close()

    def _rescue(self) -> None:
        """Go on in a copy: where the take was if that disk is still there, and else at home."""
        with contextlib.suppress(OSError):
            folder = self.path.parent
            if paths.nearest_existing(folder).stat().st_dev == self._identity.st_dev:
                return self._move_to(folder, _FILE_GONE)
        return self._move_to(rescue_folder(), _FILE_GONE)

    def _move_to(self, folder: Path, cause: str) -> None:
        path, _, file = create_take(folder, self._slate, self.number)
        try:
            trusted = self._size if self._spare or self._is_untouched() else 0
            size = _copy(self._spare or self._file, trusted, file)
            damaged = size < self._size
            if damaged:
                if self._spare:  # it no longer matches the file
                    self._spare.close()
                    self._spare = None
                restart = self.opening if size else HEADER + self.opening
                write_at(file, size, restart)
                size += len(restart)
            write_at(file, size, UNFINISHED)
            self._identity = path.stat()
        except OSError:
            file.close()
            path.unlink()
            raise
        with contextlib.suppress(OSError):
            self._file.close()
        self.path, self._file = path, file
        self._size, self._length = size, size + len(UNFINISHED)
        self.rescued, self.whole = cause, self.whole and not damaged


def _unwritable(reason: str | None) -> str:
    return f"could not be written in the take folder ({reason})"


def _is_apart_from_home(path: Path) -> bool:
    """Whether `path` is on another disk than charface's home, or on one that does not answer."""
    try:
        devices = {paths.nearest_existing(each).stat().st_dev for each in (path, rescue_folder())}
    except OSError:
        return True
    return len(devices) > 1


def _copy(source: IO[bytes], size: int, target: FileIO) -> int:
    """Copy up to `size` bytes, and say how many could be read."""
    done = 0
    while done < size:
        try:
            source.seek(done)
            data = source.read(min(_COPY_BYTES, size - done))
        except OSError:
            break
        if not data:
            break
        write_at(target, done, data)
        done += len(data)
    return done
