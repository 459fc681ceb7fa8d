"""What a take's file and its video's both need to outlive a disk that fails."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path
from typing import IO

from charface.util import paths


def rescue_folder() -> Path:
    """Return the folder in which a take continues when its own disk fails."""
    return paths.home() / "rescued"


def open_spare(device: int) -> IO[bytes] | None:
    """Open a nameless file at home for a second copy, unless home is on that `device` too."""
    with contextlib.suppress(OSError):
        home = paths.nearest_existing(paths.home())
        if home.stat().st_dev != device and not paths.why_unwritable(home):
            return tempfile.TemporaryFile(buffering=0, dir=home)
    return None


def write_at(file: IO[bytes], offset: int, data: bytes) -> None:
    """Write all of `data` to an unbuffered file, which may take only a part at a time."""
    file.seek(offset)
    while data:
        data = data[file.write(data) :]


def sync_to_disk(file: IO[bytes]) -> None:
    """Have the system put what was written on the disk, if its file system can."""
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
