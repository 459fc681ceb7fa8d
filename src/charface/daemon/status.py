"""What the daemon tells clients and its log about itself."""

import logging
from collections import deque

from charface import __version__
from charface.engine.engine import Stage
from charface.engine.events import SECOND
from charface.errors import printable
from charface.wire.messages import VERSION, PerformerStatus, RecordingStatus, Status

log = logging.getLogger("charface")

_COMPLAINT_SHOWN_FOR = 3 * SECOND
_RATE_OVER = 10  # reports
_HINT_AFTER = 10 * SECOND


class Reporter:
    def __init__(self, stage: Stage, livelink: list[str], now: int) -> None:
        self._stage = stage
        self._livelink = livelink
        self._counts: deque[tuple[int, dict[str, int]]] = deque(maxlen=_RATE_OVER)
        self._logged_causes: set[str] = set()
        self._disk_problems: list[str] = []
        self._names: set[str] = set()
        self._hint_due: int | None = now + _HINT_AFTER if livelink else None

    def status(self, now: int, recording: RecordingStatus | None, faults: list[str]) -> Status:
        stage = self._stage
        complaints = stage.complaints.values()
        return {
            "v": VERSION,
            "charface": __version__,
            "time": now / SECOND,
            "layout": stage.recipe.layout,
            "controls": list(stage.recipe.controls),
            "ranges": list(stage.recipe.axes.values()),
            "performers": self._performers(now),
            "livelink": self._livelink,
            "dropped": dict(stage.dropped),
            "recording": recording,
            "problems": faults + [why for at, why in complaints if now - at < _COMPLAINT_SHOWN_FOR],
        }

    def _performers(self, now: int) -> list[PerformerStatus]:
        performers: list[PerformerStatus] = []
        for one in self._stage.performers.values():
            earlier = ((at, counts[one.name]) for at, counts in self._counts if one.name in counts)
            since, before = next(earlier, (now, 0))
            performers.append(
                {
                    "name": one.name,
                    "source": one.source,
                    "calibrated": bool(self._stage.recipe.profile_for(one.name, one.source)),
                    "solving": bool(self._stage.recipe.setup(one.name, one.source).merger),
                    "sender": one.sender,
                    "state": "silent" if one.eased else "tracking" if one.tracked else "no face",
                    "rate": max(one.packets - before, 0) * SECOND / (now - since or float("inf")),
                    "packets": one.packets,
                    "lost": one.clock.lost,
                }
            )
        return performers

    def note(self, now: int, disk: list[str]) -> None:
        """Call this at a steady pace. It counts packets for the rates, and logs what is new."""
        performers = {one.name: one for one in self._stage.performers.values()}
        self._counts.append((now, {name: one.packets for name, one in performers.items()}))
        for name in performers.keys() - self._names:
            log.info("Performer '%s' joined from %s", printable(name, 60), performers[name].sender)
        for name in self._names - performers.keys():
            log.info("Performer '%s' left", printable(name, 60))
        self._names = set(performers)
        for cause in self._stage.complaints.keys() - self._logged_causes:
            log.warning("%s", self._stage.complaints[cause][1])
            self._logged_causes.add(cause)
        if disk != self._disk_problems:
            log.warning("%s", "; ".join(disk) or "The disk works again")
            self._disk_problems = disk
        if performers or self._stage.dropped:
            self._hint_due = None
        elif self._hint_due is not None and now > self._hint_due:
            self._hint_due = None
            log.info(
                "No phone yet; still listening. Check that its target is %s, that it is on this "
                "network with no VPN, and that the firewall lets that UDP port in.",
                " or ".join(self._livelink),
            )
