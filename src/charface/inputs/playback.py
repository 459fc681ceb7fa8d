"""Plays a recording or the demo in real time."""

from collections.abc import Iterable

from charface.engine.events import SECOND, Event, Input, Restore

_ASLEEP = 5 * SECOND


class Playback:
    """Events keep their spacing to the nanosecond, however late the loop collects them."""

    def __init__(self, events: Iterable[Event], start: int, name: str) -> None:
        """The first datagram is due at `start`, and what comes before it is due earlier.

        `name` stands in for the senders' addresses: no phone may be cued because of a replay.
        """
        self._name = name
        self._events = iter(events)
        self._waiting: list[Event] = []
        for event in self._events:
            self._waiting.append(event)
            if isinstance(event, Input):
                break
        self._shift = start - self._waiting[-1].time if self._waiting else 0

    @property
    def due(self) -> int | None:
        """The time of the next event, or None at the end."""
        return self._waiting[0].time + self._shift if self._waiting else None

    def resume(self, now: int) -> None:
        """After the machine has slept, go on from there: catching up could take minutes."""
        if self.due is not None and now - self.due > _ASLEEP:
            self._shift += now - self.due

    def pop(self) -> Event:
        event = self._waiting.pop(0)
        if not self._waiting and (following := next(self._events, None)):
            self._waiting.append(following)
        if isinstance(event, Restore):
            performers = [state | {"sender": self._name} for state in event.performers]
            event = event._replace(performers=performers)
        elif isinstance(event, Input):
            event = event._replace(sender=self._name)
        return event._replace(time=event.time + self._shift)
