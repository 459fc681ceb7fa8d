"""Reads the plain arrays of an .npz file. Pickled ones are passed over, and never run."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charface.errors import CharfaceError
from charface.geometry.arrays import Floats

LARGEST = 2**30  # bytes, unpacked
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, TokenError, OSError)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    arrays = {}
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
                    raise CharfaceError(f"{path} unpacks to over {LARGEST >> 30} GB, the limit.")
                for name in archive.namelist():
                    with archive.open(name) as entry:
                        if name.endswith(".npy") and b"'|O'" not in entry.read(128):
                            entry.seek(0)
                            arrays[name[:-4]] = np.lib.format.read_array(entry, allow_pickle=False)
        except (*_DAMAGE, ValueError, SyntaxError) as error:
            raise CharfaceError(f"{path} is damaged, or is not an .npz file ({error}).") from None
    return arrays


def read_array(path: Path) -> NDArray[Any]:
    """The one array of an .npy file."""
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (*_DAMAGE, ValueError, SyntaxError) as error:
            raise CharfaceError(f"{path} is damaged, or is not a plain array ({error}).") from None


def numbers(
    arrays: dict[str, NDArray[Any]], key: str, shape: tuple[int, ...], path: Path
) -> Floats:
    """The array called `key`, which must have this `shape`. A size of -1 is free."""
    wanted = ", ".join("n" if size < 0 else str(size) for size in shape)
    if key not in arrays or arrays[key].dtype.kind not in "fiu":
        raise CharfaceError(f"{path} has no plain array of numbers called {key!r}, ({wanted}).")
    found = arrays[key].shape
    if len(found) != len(shape) or any(b not in (a, -1) for a, b in zip(found, shape, strict=True)):
        raise CharfaceError(f"In {path}, {key!r} has the shape {found}, but needs ({wanted}).")
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return arrays[key].astype(float)
