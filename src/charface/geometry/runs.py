"""Finds the runs of consecutive frames in a mask."""

import numpy as np

from charface.geometry.arrays import Mask


def runs(mask: Mask) -> list[slice]:
    """Return the stretches in which `mask`, (frames,), is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
