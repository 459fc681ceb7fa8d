"""Reads the plain arrays of an .npz file. Pickled ones are passed over, and never run."""

import contextlib
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array

LARGEST = 2**30  # bytes, unpacked
# What `zipfile` raises for a damaged file.
ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    OverflowError,
)
_DAMAGE = (*ZIP_DAMAGE, MemoryError, TokenError, SyntaxError)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Read each plain array, by name."""
    names = read_shapes(path)
    with _archive(path) as archive:
        arrays = {}
        for name in names:
            with archive.open(f"{name}.npy") as entry:
                arrays[name] = np.lib.format.read_array(entry, allow_pickle=False)
        return arrays


def read_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each plain array, with none of them unpacked."""
    shapes = {}
    with _archive(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
            raise CharfaceError(f"{path} unpacks to over {LARGEST >> 30} GB, the limit.")
        for info in (each for each in archive.infolist() if each.filename.endswith(".npy")):
            with archive.open(info) as entry:
                if (shape := _checked_shape(entry, info.file_size)) is not None:
                    shapes[info.filename.removesuffix(".npy")] = shape
    return shapes


def length_of(shapes: dict[str, tuple[int, ...]], key: str) -> int:
    """The rows of the array called `key`, or 0 if there is none."""
    return (shapes.get(key) or (0,))[0]


@contextlib.contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except _DAMAGE as error:
            raise CharfaceError(f"{path} is damaged, or is not an .npz file ({error}).") from None


def _checked_shape(file: IO[bytes], size: int) -> tuple[int, ...] | None:
    """The shape that an .npy of `size` bytes states, if its data fit that. None if pickled."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, kind = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, kind = np.lib.format.read_array_header_2_0(file)
    if kind.hasobject:
        return None
    stated, stored = math.prod(shape) * kind.itemsize, size - file.tell()
    if stated != stored:
        raise ValueError(
            f"an array of the shape {shape} needs {stated:,} bytes, and has {stored:,}"
        )
    return tuple(shape)


def read_array(path: Path) -> NDArray[Any]:
    """The one array of an .npy file."""
    with path.open("rb") as file:
        try:
            _checked_shape(file, os.fstat(file.fileno()).st_size)
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)
        except _DAMAGE as error:
            raise CharfaceError(f"{path} is damaged, or is not a plain array ({error}).") from None


def numbers(
    arrays: dict[str, NDArray[Any]], key: str, shape: tuple[int, ...], path: Path
) -> Float64Array:
    """The array called `key`, which must have this `shape`. A size of -1 is free."""
    wanted = ", ".join("n" if size < 0 else str(size) for size in shape)
    if key not in arrays or arrays[key].dtype.kind not in "fiu":
        raise CharfaceError(f"{path} has no plain array of numbers called {key!r}, ({wanted}).")
    found = arrays[key].shape
    if len(found) != len(shape) or any(b not in (a, -1) for a, b in zip(found, shape, strict=True)):
        raise CharfaceError(f"In {path}, {key!r} has the shape {found}, but needs ({wanted}).")
    if arrays[key].size > LARGEST // 8:  # as floats
        raise CharfaceError(f"In {path}, {key!r} unpacks to over {LARGEST >> 30} GB, the limit.")
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return arrays[key].astype(float)
