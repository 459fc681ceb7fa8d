"""A convex quadratic, minimised inside the unit box."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from charface.geometry.arrays import Floats

_ROUNDS, _HASTY_ROUNDS = 60, 6
_NEWCOMERS = 24  # variables let in at once; most of the rest lose their reason to come


def minimise(curvature: Floats, pull: Floats, start: Floats, allowed: NDArray[np.bool_]) -> Floats:
    """The x in 0..1 with the least  x curvature x / 2 - pull x,  and 0 where it is not `allowed`.

    An active-set method. SciPy's have no warm start, and here most of the answer is known.
    """
    x, scale = start * allowed, np.sqrt(np.diag(curvature))
    for number in range(_ROUNDS):
        free = (x > 0) & (x < 1)
        urge = (pull - curvature @ x) / scale * np.where(x < 1, 1, -1) * (allowed & ~free)
        keenest = np.argsort(-urge)[:_NEWCOMERS]
        keenest = keenest[urge[keenest] > 1e-6 * scale[keenest]]
        if number and not len(keenest):
            break
        free[keenest] = True
        _settle(curvature, pull, x, np.flatnonzero(free), hasty=number < _HASTY_ROUNDS)
    return x


def _settle(
    curvature: Floats, pull: Floats, x: Floats, free: NDArray[np.intp], hasty: bool
) -> None:
    """Move the `free` variables to their best, leaving at a bound each that would pass it.

    Stopping at the first bound on the way always descends. Clipping all at once is quicker.
    """
    rows = curvature[free]
    block, slope, inside = rows[:, free], pull[free] - rows @ x, np.arange(len(free))
    while len(inside):
        _, step, failed = lapack.dposv(block[inside][:, inside], slope[inside])
        if failed:
            raise np.linalg.LinAlgError("the fit has no single best answer")
        now = x[free[inside]]
        room = np.where(step < 0, now, 1 - now) / np.maximum(np.abs(step), 1e-300)
        share = 1 if hasty else min(room.min(), 1)
        stopped = room <= share
        x[free[inside]] = moved = np.where(stopped, step > 0, now + share * step)
        if not stopped.any():
            return
        slope -= block[:, inside] @ (moved - now)
        inside = inside[~stopped]
