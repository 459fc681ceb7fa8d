"""Plays a recording or the demo in real time."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator

from charface.edges import Input
from charface.engine.events import NEVER, SECOND, Event, Packet, Restore

log = logging.getLogger("charface")

_ASLEEP = 5 * SECOND


class Playback(Input):
    """Events keep their spacing to the nanosecond, however late the loop collects them."""

    def __init__(self, events: Iterable[Event], start: int, name: str) -> None:
        """The first packet is due at `start`, and what comes before it is due earlier.

        `name` goes in front of each event's origin, which keeps its performers from the live ones.
        """
        self._name = name
        self._events = iter(events)
        self._waiting: deque[Event] = deque()
        for event in self._events:
            self._waiting.append(event)
            if isinstance(event, Packet):
                break
        self._shift = start - self._waiting[-1].time if self._waiting else 0
        self.due = self._waiting[0].time + self._shift if self._waiting else start

    def tend(self, now: int) -> Iterator[Event]:
        if now - self.due > _ASLEEP:  # the machine slept, and catching up could take minutes
            self._shift += now - self.due
        while self._waiting:
            self.due = self._waiting[0].time + self._shift
            if self.due > now:
                return
            yield self._relabelled(self._waiting.popleft())
            if not self._waiting and (following := next(self._events, None)):
                self._waiting.append(following)
        log.info("The replay has ended. Still running; Ctrl-C stops the daemon.")
        self.due = NEVER

    def _relabelled(self, event: Event) -> Event:
        def ours(origin: object) -> str:
            return f"{self._name} {origin}".strip()

        if isinstance(event, Restore):
            performers, memories = (
                [state | {"origin": ours(state.get("origin", ""))} for state in states]
                for states in (event.performers, event.memories)
            )
            return Restore(self.due, performers, memories)
        return event._replace(time=self.due, origin=ours(event.origin))
