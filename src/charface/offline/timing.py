"""Finds when each of a performer's packets was sent, with hindsight. Times are in seconds.

The rule and its words are those of `engine/clock.py`. A *run* is a series of packets whose stamps
ticked. Within a run the stamps give the spacing, and its floor places it among the arrivals.

What happened                        The poses go by
Stalls, bursts, loss or reordering   The stamps' spacing
The clock wraps, jumps or pauses     That spacing, with the gap from the arrivals
It runs fast or slow                 The arrivals, unless the sender plays ahead
There is no steady clock             The arrivals, with a burst spread over the silence before it
A backlog at an end, or one burst    The stamps

All but the first are reported.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from charface.engine.clock import (
    FASTEST_CLOCK,
    LONGEST_UNCHECKED_STEP,
    MAX_ACTIVE_WAIT,
    MIN_DELAY_WINDOW,
    SHORTEST_STEP,
    drift,
)
from charface.engine.events import SECOND
from charface.engine.pose import Pose
from charface.face.source import SILENCE_SECONDS
from charface.geometry.arrays import Float64Array

_WINDOW = 4000  # poses. The last quarter of them is only looked at, and waits for the next window
_CRYSTAL_DRIFT = 3e-4  # fraction of the time by which two good clocks may part
_DELAY_CHANGE = 0.25  # a smaller lasting change of the floor is taken to be the network's
_LEAST_OUTRUN = 0.008
_LEAST_PACE_ERROR = 0.005
_MIN_ACTIVE_SECONDS = 1.0  # of steady arrivals, to tell a clock that races from a backlog
_SHORTEST_RUN = 10  # packets, for a run to show anything about its clock


class Timing:
    """Holds one performer's poses for a while, and gives each its time from the first."""

    def __init__(self, exact: bool, plays_ahead: bool = False) -> None:
        """With `exact`, the times come from a file or a camera, and need no judging.

        A sender that `plays_ahead` sends a finished performance faster than real time.
        """
        self.assumed: dict[str, str] = {}  # by kind; each completes "the clock of NAME ..."
        self.exact, self._plays_ahead = exact, plays_ahead
        self.joins = 0.0  # the first pose's time in the take, for the wording of `assumed`
        self._held: list[Pose] = []  # the first came from a packet
        self._start = 0.0  # its time
        self._surplus = 0.0  # how much longer the arrivals have taken than the timeline

    @property
    def off_rate(self) -> bool:
        """Whether the sender's clock was found to run at the wrong rate."""
        return "rate" in self.assumed

    def add(self, pose: Pose) -> bool:
        """Hold a pose, and say whether it is time to `release`."""
        self._held.append(pose)
        return len(self._held) >= _WINDOW

    def release(self, last: bool = False) -> Iterator[tuple[float, Pose]]:
        """Give the older poses with their times, or all if no more will come."""
        held = self._held
        measured = [index for index, pose in enumerate(held) if pose.observation]
        arrivals = np.array([(pose.time - held[0].time) / SECOND for pose in held])
        ticks = np.array([held[index].tick for index in measured], float)  # None becomes NaN
        ticks[0] = np.nan
        waits = np.diff(arrivals[measured], prepend=0)
        if self.exact:
            sent = np.cumsum(np.maximum(np.where(np.isnan(ticks), waits, ticks), SHORTEST_STEP))
        else:
            sent = self._judge(waits, ticks)
        delays = arrivals[measured] - (sent - sent[0])
        # A made-up pose shares the delay of the packet before it.
        times = self._start + arrivals - np.repeat(delays, np.diff([*measured, len(held)]))
        end = len(held)
        if last:
            self._conclude(self._surplus + delays[-1], times[measured[-1]])
        else:  # the next window starts from a packet that came on time
            cut = len(measured) // 2
            by_delay = delays[cut : len(measured) * 3 // 4 + 1].argsort(kind="stable")
            cut += int(by_delay[len(by_delay) // 3])
            end, self._surplus = measured[cut], self._surplus + delays[cut]
            self._start = times[end]
        self._held = held[end:]
        return zip(times[:end].tolist(), held, strict=False)

    def _judge(self, waits: Float64Array, ticks: Float64Array) -> Float64Array:
        """Each packet's time of sending, from any origin."""
        if _runs_far_too_fast(waits, ticks):
            if self._plays_ahead:
                return np.cumsum(np.where(np.isnan(ticks), _least_steps(waits), ticks))
            self.assumed.setdefault(
                "rate",
                f"runs about {1 + _pace_error(waits, ticks):.1f} times too fast, so arrival times "
                "were used. If it plays ahead on purpose, convert with --sender-clock",
            )
            return _align_runs(waits, np.full_like(ticks, np.nan), False, self._start > 0)[0]
        hurried = np.nansum(ticks) > FASTEST_CLOCK * waits.sum()
        ticks = _without_jumps(waits, ticks, LONGEST_UNCHECKED_STEP if hurried else _DELAY_CHANGE)
        sent, breaks = _align_runs(waits, ticks, hurried, self._start > 0)
        unknown = int(np.isnan(ticks[_SHORTEST_RUN:]).sum())
        error = _rate_error(waits, ticks)
        if unknown and not hurried:  # a break in a burst can hide a drift, or feign one
            pace = _pace_error(waits, ticks)
            borne_out = (
                self.off_rate
                or pace * error > 0
                or (pace > 0 and _ends_ahead_of_arrivals(waits, sent))
            )
            error = pace if borne_out else 0
        if error:
            size = abs(_pace_error(waits, ticks) or error)
            how = f"about {size:.{int(size < 0.02)}%} {'fast' if error > 0 else 'slow'}"
            self.assumed.setdefault("rate", f"runs {how}, so arrival times were used")
            return _align_runs(waits, np.full_like(ticks, np.nan), hurried, self._start > 0)[0]
        if unknown > len(ticks) / 4:
            self.assumed["none"] = "is missing, unsteady or under 22 Hz, so arrival times were used"
        elif breaks:
            at = self.joins + self._start + sent[min(breaks)] - sent[0]
            note = f"stops, jumps or starts anew, first at {at:.2f} s: arrival times give the gap"
            self.assumed.setdefault("break", note)
        return sent

    def _conclude(self, surplus: float, length: float) -> None:
        """Keep only the broadest assumption, and add one if the length is in doubt."""
        broadest = next((k for k in ("rate", "none", "break") if k in self.assumed), None)
        self.assumed = {kind: text for kind, text in self.assumed.items() if kind == broadest}
        if not self.exact and abs(surplus) > _DELAY_CHANGE + _CRYSTAL_DRIFT * length:
            self.assumed["length"] = (
                f"was believed: it gives {length:.2f} s, though the packets took "
                f"{length + surplus:.2f} s to arrive"
            )


def _align_runs(
    waits: Float64Array, ticks: Float64Array, hurried: bool, anchored: bool
) -> tuple[Float64Array, list[int]]:
    """Put each run on its floor. Gives the times, and the packets after which the clock broke.

    If `anchored`, the first packet is known to have come on time.
    """
    stamps = np.cumsum(np.where(np.isnan(ticks), _least_steps(waits), ticks))
    lags, starts = np.cumsum(waits) - stamps, np.flatnonzero(np.isnan(ticks))
    floors = np.repeat(np.minimum.reduceat(lags, starts), np.diff([*starts, len(lags)]))
    paced = np.cumsum(waits * (waits < MAX_ACTIVE_WAIT))
    breaks, following = [], np.inf  # the next run's first floor
    for start, end in reversed(list(pairwise([*starts.tolist(), len(lags)]))):
        run, is_long = slice(start, end), end - start >= _SHORTEST_RUN
        if is_long and end < len(lags):
            breaks.append(end - 1)
        shows_floor = is_long and paced[end - 1] - paced[start] >= MIN_DELAY_WINDOW
        if hurried or not (shows_floor or (anchored and start == 0)):
            # It may have come wholly in a burst. The next run then shows how late it was.
            floors[run] = min(floors[start], following)
        elif shows_floor and _stood_still(waits[run], lags[run]):
            floors[run] = _rising_floor(waits[run], lags[run])
            breaks.append(start + int(np.diff(floors[run]).argmax()))
        elif end < len(lags) and (stalls := np.flatnonzero(waits[run][1:] > SILENCE_SECONDS)).size:
            # The stamps that lead up to a break in a burst may be part of the break.
            burst = start + 1 + stalls[-1]
            if paced[end - 1] - paced[burst] < MIN_DELAY_WINDOW:
                floors[run] = lags[start:burst].min()
        following = floors[start]
    least = SHORTEST_STEP * np.arange(len(stamps))
    return least + np.maximum.accumulate(stamps + floors - least), breaks


def _runs_far_too_fast(waits: Float64Array, ticks: Float64Array) -> bool:
    """Whether the stamps steadily run at over twice the pace of the arrivals.

    A backlog is over too soon for that. A file that is sent whole leaves no time between packets.
    """
    ticked = ~np.isnan(ticks)
    listened = np.minimum(waits[ticked], MAX_ACTIVE_WAIT).sum()
    if listened < max(_MIN_ACTIVE_SECONDS, 1.25 * SHORTEST_STEP * ticked.sum()):
        return False
    return _pace_error(waits, ticks) > 1


def _without_jumps(waits: Float64Array, ticks: Float64Array, least: float) -> Float64Array:
    """`ticks`, less any long one after which the floor is lower by over `least`."""
    lags = np.nancumsum(waits - ticks)
    fall = np.roll(np.minimum.accumulate(lags), 1) - _least_from_here(lags)
    return np.where((ticks - waits > least) & (fall > least), np.nan, ticks)


def _ends_ahead_of_arrivals(waits: Float64Array, sent: Float64Array) -> bool:
    """Whether, by these times of sending, the last packets came sooner than the first could."""
    listened, delays = _active_seconds(waits), np.cumsum(waits) - sent
    first, last = listened <= 2 * MIN_DELAY_WINDOW, listened >= listened[-1] - 2 * MIN_DELAY_WINDOW
    return bool(delays[first].min() - delays[last].min() > _LEAST_OUTRUN)


def _pace_error(waits: Float64Array, ticks: Float64Array) -> float:
    """The median fraction by which the stamps outpace the arrivals. 0 if within their noise."""
    spans = (_active_seconds(waits) // MIN_DELAY_WINDOW).astype(int)
    known = ~np.isnan(ticks)
    ticked, waited = (np.bincount(spans[known], each[known]) for each in (ticks, waits))
    paces = ticked[waited > MIN_DELAY_WINDOW / 4] / waited[waited > MIN_DELAY_WINDOW / 4]
    if not len(paces):
        return 0.0
    error = float(np.median(paces)) - 1
    noise = 3 * np.median(np.abs(paces - 1 - error)) / len(paces) ** 0.5
    return error if abs(error) > max(_LEAST_PACE_ERROR, noise) else 0.0


def _rate_error(waits: Float64Array, ticks: Float64Array) -> float:
    """The fraction by which the clock runs fast, or slow if negative. 0 if that cannot be told."""
    waits, ticks = waits[~np.isnan(ticks)], ticks[~np.isnan(ticks)]
    listened = _active_seconds(waits)
    if len(waits) < _SHORTEST_RUN or listened[-1] < 4 * MAX_ACTIVE_WAIT:
        return 0.0
    parts = np.clip(int(listened[-1] / MIN_DELAY_WINDOW), 4, 8)
    starts = np.unique(listened.searchsorted(np.arange(parts) * listened[-1] / parts))
    floors = np.minimum.reduceat(np.cumsum(waits - ticks), starts)
    error = drift(floors.tolist(), ticks.sum(), waits.sum())
    # Packets that travel in bunches move the floor by up to a frame.
    if abs(error) < 1.25 * np.median(ticks) + _CRYSTAL_DRIFT * waits.sum():
        return 0.0
    return float(-error * parts / (parts - 1) / waits.sum())


def _stood_still(waits: Float64Array, lags: Float64Array) -> bool:
    """Whether a run ends behind its floor for good, and not with a backlog that is draining."""
    before, last = (lags[part].min(initial=np.inf) for part in _last_two_spans(waits))
    return bool(
        min(before, last) - lags.min() > _DELAY_CHANGE and before - last < MIN_DELAY_WINDOW / 4
    )


def _rising_floor(waits: Float64Array, lags: Float64Array) -> Float64Array:
    """The floor at each packet of a run whose clock stood still at times."""
    before, last = _last_two_spans(waits)
    return _least_from_here(lags).clip(max=float(lags[before.start : last.stop].min()))


def _last_two_spans(waits: Float64Array) -> tuple[slice, slice]:
    listened = _active_seconds(waits)
    first, second = listened.searchsorted(listened[-1] - np.array([2, 1]) * MIN_DELAY_WINDOW)
    return slice(first, second), slice(second, len(waits))


def _least_steps(waits: Float64Array) -> Float64Array:
    """The least time between packets with no stamps. A burst fills the silence before it."""
    steps = np.full_like(waits, SHORTEST_STEP)
    paced = waits[(waits > 5 * SHORTEST_STEP) & (waits < SILENCE_SECONDS)]
    if len(paced):
        period = np.median(paced)
        firsts = np.flatnonzero(waits > period / 2)
        sizes, spans = np.diff([*firsts, len(waits)]), np.add.reduceat(waits, firsts)
        spread = np.minimum(spans / sizes, period) * (waits[firsts] > SILENCE_SECONDS)
        steps[firsts[0] :] = np.repeat(np.maximum(spread, SHORTEST_STEP), sizes)
    return steps


def _active_seconds(waits: Float64Array) -> Float64Array:
    return np.cumsum(np.minimum(waits, MAX_ACTIVE_WAIT))


def _least_from_here(values: Float64Array) -> Float64Array:
    return np.minimum.accumulate(values[::-1])[::-1]
