"""Starts and stops takes, and keeps the last moments of input for their pre-roll."""

import concurrent.futures
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from charface.daemon.phones import PhoneRemote
from charface.engine.engine import Stage
from charface.engine.events import SECOND, Event
from charface.errors import CharfaceError
from charface.settings import Takes
from charface.takes.format import Opening
from charface.takes.names import DEFAULT_SLATE, safe_slate
from charface.takes.writer import TakeWriter, cost
from charface.wire.messages import RecordingStatus

PRE_ROLL = 2 * SECOND
_PRE_ROLL_BYTES = 32 * 2**20
_PATIENCE_AT_EXIT = 5.0  # seconds


@dataclass(slots=True)
class _Mark:
    opening: Opening
    events: list[Event] = field(default_factory=list)  # since then
    size: int = 0
    room_for_refused: int = 20_000  # bytes


class Recorder:
    """A take can begin only at a mark, where the stage's state was noted."""

    def __init__(self, settings: Takes, stage: Stage, now: int) -> None:
        self.folder = settings.path()
        self._settings = settings
        self._phones: PhoneRemote | None = None
        self._stage = stage
        self._marks: deque[_Mark] = deque()
        self._writer: TakeWriter | None = None
        self._finishing: list[TakeWriter] = []
        self._slate, self._started = DEFAULT_SLATE, now
        self.mark(now)

    def add(self, event: Event) -> None:
        mark = self._marks[-1]
        mark.events.append(event)
        mark.size += cost(event)
        if self._writer:
            self._writer.put(event)
        if mark.size > _PRE_ROLL_BYTES // 4:
            self.mark(event.time)

    def add_refused(self, event: Event) -> None:
        """Some are kept, to show what went wrong. A flood must not fill the disk."""
        if cost(event) <= self._marks[-1].room_for_refused:
            self._marks[-1].room_for_refused -= cost(event)
            self.add(event)

    def mark(self, now: int) -> None:
        """Call this several times a second: pre-roll is longer by up to the time between."""
        opening = Opening(now, self._stage.recipe, self._stage.snapshot(now).performers)
        self._marks.append(_Mark(opening))
        while len(self._marks) > 1 and (
            self._marks[1].opening.time <= now - PRE_ROLL
            or sum(mark.size for mark in self._marks) > _PRE_ROLL_BYTES
        ):
            self._marks.popleft()
        if self._writer and self._writer.finished.done():  # its file could not be made
            self._writer = None
        self.cue_phones()
        self._finishing = [writer for writer in self._finishing if not writer.finished.done()]

    def cue_phones(self) -> None:
        """Once the take has its number, start every phone that is not yet recording."""
        opened = self._writer.opened if self._writer else None
        if self._phones and opened and opened.done() and not opened.exception():
            senders = (performer.sender for performer in self._stage.performers.values())
            addresses = (sender for sender in senders if sender[:1].isdigit())  # not the demo
            self._phones.start(addresses, self._slate, opened.result()[1])

    def start(self, slate: str | None, now: int, phones: bool | None = None) -> TakeWriter:
        """Without a slate, the last one is used again."""
        if self._writer and not self._writer.finished.done():
            raise CharfaceError("A take is being recorded already. Stop it first.")
        self._slate, self._started = safe_slate(slate) if slate else self._slate, now
        opening = self._marks[0].opening
        opening = opening._replace(slate=self._slate, pre_roll=now - opening.time)
        self._writer = TakeWriter(self.folder, opening, time.time_ns() - now)
        cued = self._settings.phones if phones is None else phones
        self._phones = PhoneRemote(self._settings.phone_port) if cued else None
        for mark in self._marks:
            for event in mark.events:
                self._writer.put(event)
        return self._writer

    def stop(self) -> TakeWriter:
        writer, self._writer = self._writer, None
        if writer is None:
            raise CharfaceError("No take is being recorded")
        writer.close()
        if self._phones:
            self._phones.stop()
        self._finishing.append(writer)
        return writer

    def path(self) -> Path | None:
        """The file of the take that is being recorded, once it is open."""
        opened = self._writer.opened if self._writer else None
        return opened.result()[0] if opened and opened.done() and not opened.exception() else None

    def status(self, now: int) -> RecordingStatus | None:
        if self._writer is None:
            return None
        path = self.path()
        return {"take": path.name if path else None, "seconds": (now - self._started) / SECOND}

    def problems(self) -> list[str]:
        writers = [*self._finishing, *([self._writer] if self._writer else [])]
        return [problem for writer in writers if (problem := writer.problem())]

    def close(self) -> list[Path]:
        """Finish every take, and give their files."""
        if self._writer:
            self.stop()
        writers = self._finishing
        if concurrent.futures.wait([w.finished for w in writers], _PATIENCE_AT_EXIT).not_done:
            raise CharfaceError(
                f"The disk did not accept the end of the take in {self.folder}. "
                "What was written before still opens."
            )
        return [writer.opened.result()[0] for writer in writers if not writer.opened.exception()]
