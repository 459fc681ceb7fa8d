"""Estimates clock drift and offset from the minimum one-way delay in each 10 s window.

This aligns audio. Whether to believe a phone's clock at all is decided in `engine/clock.py`.

A block or packet is stamped on its sender's clock and arrives, a little late, on ours. Nothing
arrives early, so the minimum delays show how the two clocks relate. Times are in seconds.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.runs import runs

_WINDOW = 10.0  # each gives one knot
_MIN_WINDOW = 2.0
_DROPOUT_CONTEXT = 50  # blocks on either side of a dropout: about a second
_MIN_DROPOUT = 0.015


class ClockMap(NamedTuple):
    """A piecewise linear map from one clock to another. Beyond its knots they run alike."""

    knots: Float64Array
    offsets: Float64Array  # of the other clock, at each knot

    def __call__(self, times: Float64Array) -> Float64Array:
        return times + np.interp(times, self.knots, self.offsets)

    def inverse(self) -> "ClockMap":
        """Return the map in the other direction."""
        return ClockMap(np.maximum.accumulate(self.knots + self.offsets), -self.offsets)


class MinDelayTracker:
    """Tracks clock drift by the minimum delay of each window, so its memory hardly grows."""

    def __init__(self) -> None:
        self._windows: list[list[float]] = []  # each one's start, best stamp and minimum delay
        self._newest = 0.0

    def add(self, stamp: float, arrival: float) -> None:
        """Add one stamp on the sender's clock, with its arrival on ours."""
        self._newest, delay = stamp, arrival - stamp
        if not self._windows or stamp >= self._windows[-1][0] + _WINDOW:
            self._windows.append([stamp, stamp, delay])
        elif delay < self._windows[-1][2]:
            self._windows[-1][1:] = stamp, delay

    def warp(self) -> ClockMap:
        """Return the map from stamps to the arrivals that they would have had with no jitter."""
        short = len(self._windows) > 1 and self._newest - self._windows[-1][0] < _MIN_WINDOW
        windows = self._windows[:-1] if short else self._windows
        _, stamps, delays = np.array(windows).T
        # Knots that lie close would turn their jitter into a change of pitch.
        kept = np.diff(stamps, prepend=-np.inf) > _MIN_WINDOW
        return ClockMap(stamps[kept], delays[kept])


def find_dropouts(delays: Float64Array) -> Indices:
    """Index the blocks before which a driver lost samples: from there on, all are late."""
    if len(delays) < 2 * _DROPOUT_CONTEXT:
        return np.empty(0, np.intp)
    minimum = sliding_window_view(delays, _DROPOUT_CONTEXT).min(axis=1)
    rise = minimum[_DROPOUT_CONTEXT:] - minimum[:-_DROPOUT_CONTEXT]
    firsts = []
    for run in runs(rise > _MIN_DROPOUT):
        near_peak = rise[run] > 0.8 * rise[run].max()
        firsts.append(run.start + near_peak.argmax())
    return np.array(firsts, np.intp) + _DROPOUT_CONTEXT
