"""Smoothing without lag, for frames that may be unevenly spaced or missing."""

from math import tau

import numpy as np
from scipy import linalg, sparse

from charface.geometry.arrays import Float64Array, Mask


def smoothed(
    values: Float64Array, times: Float64Array, cutoff: float, weights: Float64Array | None = None
) -> Float64Array:
    """Low-pass `values`, (frames, ...), at `cutoff` Hz. Frames of weight 0 are interpolated.

    It is Whittaker's smoother: least squares, with a penalty on the acceleration.
    """
    weights = np.ones(len(times)) if weights is None else weights
    pulls = weights[:, None] * values.reshape(len(times), -1)
    return solve_smooth(sparse.diags_array(weights), pulls, times, cutoff).reshape(values.shape)


def solve_smooth(
    hessian: sparse.sparray, pulls: Float64Array, times: Float64Array, cutoff: float
) -> Float64Array:
    """Solve tridiagonal normal equations, one unknown a frame, with the acceleration's penalty."""
    if len(times) > 2:
        accelerations = derivative((times[1:] + times[:-1]) / 2) @ derivative(times)
        hessian = hessian + accelerations.T @ accelerations / (tau * cutoff) ** 4
    bands = [np.pad(hessian.diagonal(k), (k, 0)) for k in reversed(range(min(len(times), 3)))]
    return np.asarray(linalg.solveh_banded(bands, pulls))


def derivative(times: Float64Array) -> sparse.sparray:
    """Return the matrix, (frames - 1, frames), that gives the speeds between frames."""
    rates = 1 / np.diff(times)
    return sparse.diags_array([-rates, rates], offsets=[0, 1], shape=(len(rates), len(times)))


def speeds(values: Float64Array, times: Float64Array) -> Float64Array:
    """Return the derivative of `values`, (frames, ...), at each frame."""
    if len(times) < 2:
        return np.zeros_like(values)
    return np.asarray(np.gradient(values, times, axis=0))


def frames_in(seconds: float, times: Float64Array) -> int:
    """Return the odd number of frames that usually spans `seconds`."""
    return 2 * int(seconds / np.median(np.diff(times)) / 2) + 1 if len(times) > 1 else 1


def since_and_until(known: Mask, times: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each frame's seconds since an earlier `known` frame, and until one that is no earlier.

    Where there is none, they are infinite.
    """
    marks = np.array([-np.inf, *times[known], np.inf])
    after = np.searchsorted(marks, times)
    return times - marks[after - 1], marks[after] - times
