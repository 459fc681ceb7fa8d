"""Loads a network's weights from an .npz file, and refuses those that it could not run on."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from charface.errors import CharfaceError
from charface.formats.npz import read_arrays
from charface.util.documents import require_version

Arrays = dict[str, NDArray[Any]]
Network = TypeVar("Network")
_LARGEST_HALF = 0x7BFF  # the bits of the largest finite half-precision float, 65504


def are_weights(array: NDArray[Any]) -> bool:
    """Whether it holds only real numbers that half precision, in which most are stored, could."""
    if array.dtype == "f2":  # NumPy is slow with these, so they are compared as bits
        return bool((array.view("u2") & 0x7FFF).max(initial=0) <= _LARGEST_HALF)
    return array.dtype.kind in "fiu" and bool((np.abs(array) <= 65504).all())


def load_weights(
    path: Path, newest_version: int, build: Callable[[Arrays, str], Network], fault: str
) -> Network:
    """Return what `build` makes of the file's arrays and its SHA-256.

    `build` should run the network once, so that a missing or misshapen array shows here. Then
    the error says `fault`, after the path.
    """
    refusal = CharfaceError(f"{path} {fault}")
    try:
        arrays, sha256 = read_arrays(path), hashlib.sha256(path.read_bytes()).hexdigest()
    except (OSError, CharfaceError):
        raise refusal from None
    if not all(map(are_weights, arrays.values())):
        raise refusal
    try:
        require_version({"version": int(arrays["version"].item())}, newest_version, path)
        with np.errstate(all="raise", under="ignore"):
            return build(arrays, sha256)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise refusal from None
