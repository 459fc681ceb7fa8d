"""How much time passed between two packets, and whether a packet is stale.

A phone's clock is better than arrival times, which Wi-Fi bunches up. Other senders' clocks run
backwards, stand still or jump about. So a clock earns trust by ticking steadily, and only a
trusted clock can have a packet dropped. Times are in seconds.
"""

from dataclasses import dataclass, field

_TRUSTED = 3  # steady steps
_PENALTY, _WORST = 5, -30  # what a false step costs in steady ones, and the most that it adds up to
_LONGEST_PERIOD = 1 / 22
_LONGEST_UNCHECKED_STEP = 1.0  # a longer one must agree with the arrival times
_LONGEST_STALL = 2.0  # no network delivers packets later than this
_RECENT = 0.5  # a packet this little behind is stale; one further back may start a new count
_PATIENCE = 0.25  # when only stale packets come for this long, the sender has started again
_MEMORY = 256  # packets
_SHORTEST_STEP = 0.001


@dataclass(slots=True)
class SenderClock:
    newest: float | None = None
    seen: dict[float, int] = field(default_factory=dict)  # stamp -> checksum, oldest first
    trust: int = 0
    last_step: float = 0.0
    period: float = _LONGEST_PERIOD
    stale_for: float = 0.0
    lost: int = 0  # packets that the stamps say are missing

    def step(self, stamp: float | None, checksum: int, waited: float) -> float | None:
        """Seconds since the last accepted packet, or None for a duplicate or late one.

        `checksum` is of the packet's content, and `waited` is the same step by arrival times.
        """
        seconds = None
        if stamp is not None and self.newest is not None:
            step = stamp - self.newest
            if step > 0:
                seconds = self._forward(step, waited)
            elif self.trust >= _TRUSTED and self._is_stale(stamp, step, checksum, waited):
                return None
            elif self.seen.get(stamp) != checksum or step < 0:
                self.trust = max(min(self.trust, 0) - _PENALTY, _WORST)
                self.seen.clear()
        self.newest, self.stale_for = stamp, 0.0
        if stamp is not None:
            self.seen[stamp] = checksum
            if len(self.seen) > _MEMORY:
                del self.seen[next(iter(self.seen))]
        return max(waited if seconds is None else seconds, _SHORTEST_STEP)

    def exact_step(self, stamp: float, waited: float) -> float:
        """The same step by a clock that is always right, but may start anew, as a camera's does."""
        step = waited if self.newest is None else stamp - self.newest
        self.newest = stamp
        return max(step if 0 < step < waited + _LONGEST_UNCHECKED_STEP else waited, _SHORTEST_STEP)

    def _forward(self, step: float, waited: float) -> float | None:
        """Judge a forward `step`, and return it if it can be believed."""
        if self.trust < _TRUSTED:
            one_frame = step < _LONGEST_PERIOD
            self.trust += one_frame and abs(step - self.last_step) < 0.2 * step
            self.last_step = step
            self.period = min(step, _LONGEST_PERIOD)
            return step if one_frame and self.trust >= 0 else None
        if step > waited + _LONGEST_UNCHECKED_STEP or waited > step + _LONGEST_STALL:
            self.seen.clear()
            return None
        if abs(step - self.last_step) < 0.2 * step and step < _LONGEST_PERIOD:
            self.period = step  # a hot phone halves its rate
        elif step < _LONGEST_UNCHECKED_STEP:  # a longer gap is a pause
            self.lost += max(round(step / max(self.period, _SHORTEST_STEP)) - 1, 0)
        self.last_step = step
        return step

    def _is_stale(self, stamp: float, step: float, checksum: int, waited: float) -> bool:
        if self.seen.get(stamp, checksum) != checksum:
            return False  # a new face under an old stamp: the clock is wrong, not the packet
        if step == 0:
            return True
        if step < -_RECENT and stamp <= next(iter(self.seen)):
            return False  # it wrapped or restarted
        self.stale_for = self.stale_for or waited or _SHORTEST_STEP
        return waited - self.stale_for < _PATIENCE
