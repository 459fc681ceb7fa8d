"""Starts and stops takes, and keeps the last moments of input for their pre-roll."""

import concurrent.futures
import logging
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from charface.daemon.phones import PhoneRemote
from charface.engine.engine import Engine
from charface.engine.events import SECOND, Event, Packet, Restore, Retune
from charface.engine.pose import Pose
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.inputs.livelink import SOURCE
from charface.ports import POLL_INTERVAL, Output, Problem, clock
from charface.recording.format import STOP, Opening
from charface.recording.names import DEFAULT_SLATE, safe_slate
from charface.recording.writer import TakeWriter, memory_size
from charface.settings import TakeSettings
from charface.wire.messages import RecordingStatus

log = logging.getLogger("charface")

PRE_ROLL = 2 * SECOND
_PRE_ROLL_BYTES = 32 * 2**20
_PATIENCE_AT_EXIT = 5.0  # seconds


@dataclass(slots=True)
class _Checkpoint:
    """A moment at which a take can begin, since the engine's state was noted."""

    state: Restore
    recipes: dict[str, Recipe]  # by origin
    events: list[Event] = field(default_factory=list)  # since then
    size: int = 0
    has_input: bool = False  # a packet that was not refused
    room_for_refused: int = 20_000  # bytes


class Recorder(Output):
    """Records every event. A recipe keeps only the profiles of those who are sending."""

    def __init__(self, settings: TakeSettings, engine: Engine) -> None:
        self.folder = settings.path()
        self._settings = settings
        self._phones: PhoneRemote | None = None
        self._engine = engine
        self._checkpoints: deque[_Checkpoint] = deque()
        self._senders: set[tuple[str, str]] = set()  # names and sources
        self._writer: TakeWriter | None = None
        self._finishing: list[TakeWriter] = []
        self._latest: dict[str, TakeWriter] = {}  # by slate
        self._slate, self._started = DEFAULT_SLATE, clock()
        self.began = self._started  # the latest take, with its pre-roll
        self.has_input = False  # whether that take holds a packet that was not refused
        self.poll(self._started)

    def send(self, event: Event | None, poses: list[Pose]) -> None:
        """Keep an event for the pre-roll, and add it to the take if there is one."""
        if event is None:
            return
        for pose in poses:
            who = pose.performer, pose.source.name
            if pose.observation and who not in self._senders:
                self._add_sender(who, event.time)
        if isinstance(event, Retune):
            event = event._replace(recipe=event.recipe.only_for(self._senders))
        elif event is self._engine.refused:
            # Some are kept, to show what went wrong. A flood must not fill the disk.
            if memory_size(event) > self._checkpoints[-1].room_for_refused:
                return
            self._checkpoints[-1].room_for_refused -= memory_size(event)
        elif isinstance(event, Packet):
            self._checkpoints[-1].has_input = True
            self.has_input |= self._writer is not None
        self._add(event)
        if self._checkpoints[-1].size > _PRE_ROLL_BYTES // 4:
            self.poll(event.time)

    def _add_sender(self, who: tuple[str, str], time: int) -> None:
        """Note that a performer is sending, and record their profile just ahead of their packet."""
        self._senders.add(who)
        for origin, recipe in self._engine.recipes.items():
            if who in recipe.profiles:
                self._add(Retune(time, recipe.only_for(self._senders), origin))

    def _add(self, event: Event) -> None:
        checkpoint = self._checkpoints[-1]
        checkpoint.events.append(event)
        checkpoint.size += memory_size(event)
        if self._writer:
            self._writer.put(event)

    def poll(self, now: int) -> None:
        """Make a checkpoint, and drop those that the pre-roll no longer needs."""
        self.due = now + POLL_INTERVAL
        self._senders = {(one.name, one.source.name) for one in self._engine.roster.sending()}
        recipes = {key: each.only_for(self._senders) for key, each in self._engine.recipes.items()}
        self._checkpoints.append(_Checkpoint(self._engine.snapshot(now), recipes))
        while len(self._checkpoints) > 1 and (
            self._checkpoints[1].state.time <= now - PRE_ROLL
            or sum(checkpoint.size for checkpoint in self._checkpoints) > _PRE_ROLL_BYTES
        ):
            self._checkpoints.popleft()
        if self._writer and self._writer.finished.done():  # its file could not be made
            self._writer = None
        self.cue_phones()
        self._finishing = [writer for writer in self._finishing if not writer.finished.done()]

    def cue_phones(self) -> None:
        """Once the take has its number, start every phone that is not yet recording."""
        opened = self._writer.opened if self._writer else None
        if self._phones and opened and opened.done() and not opened.exception():
            live = [one for one in self._engine.roster if not one.origin]
            addresses = [one.sender for one in live if one.source is SOURCE]
            self._phones.start(addresses, self._slate, opened.result()[1])

    def start(self, slate: str | None, now: int, phones: bool | None = None) -> TakeWriter:
        """Begin a take at the oldest checkpoint. Without a slate, the last one is used again."""
        if self._writer and not self._writer.finished.done():
            raise CharfaceError("A take is being recorded already. Stop it first.")
        self._slate, self._started = safe_slate(slate) if slate else self._slate, now
        state, recipes = self._checkpoints[0].state, self._checkpoints[0].recipes
        self.began = state.time
        self.has_input = any(checkpoint.has_input for checkpoint in self._checkpoints)
        opening = Opening(recipes[""], state, self._slate, self._least_number(), now - state.time)
        self._writer = TakeWriter(self.folder, opening, time.time_ns() - now)
        self._latest[self._slate] = self._writer
        for origin in filter(None, recipes):
            self._writer.put(Retune(state.time, recipes[origin], origin))
        cued = self._settings.phones if phones is None else phones
        self._phones = PhoneRemote(self._settings.phone_port) if cued else None
        for checkpoint in self._checkpoints:
            for event in checkpoint.events:
                self._writer.put(event)
        return self._writer

    def _least_number(self) -> int:
        """A take that was rescued leaves no file in the folder, but its number is taken."""
        latest = self._latest.get(self._slate)
        if latest and latest.path and latest.rescue():
            return latest.opened.result()[1] + 1
        return 1

    def stop(self) -> TakeWriter:
        """End the take, and return its writer, which finishes in the background."""
        writer, self._writer = self._writer, None
        if writer is None:
            raise CharfaceError("No take is being recorded")
        writer.put(Packet(clock(), STOP, "", b""))
        writer.close()
        if self._phones:
            self._phones.stop()
        self._finishing.append(writer)
        return writer

    def path(self) -> Path | None:
        """Return the file of the take that is being recorded, once it is open."""
        return self._writer.path if self._writer else None

    def open_files(self) -> list[Path]:
        """Return the files of the takes that are being recorded or finished."""
        return [each.path for each in self._writers() if each.path and not each.finished.done()]

    def status(self, now: int) -> RecordingStatus | None:
        """Return the take's name and its seconds so far, or None if there is no take."""
        if self._writer is None:
            return None
        path = self.path()
        return {"take": path.name if path else None, "seconds": (now - self._started) / SECOND}

    def problems(self) -> list[Problem]:
        """Return what is wrong with the takes' disks, and which takes were rescued."""
        writers = self._writers()
        disks = [Problem("disk", text) for writer in writers if (text := writer.problem())]
        return disks + [Problem("take", text) for writer in writers if (text := writer.rescue())]

    def close(self) -> None:
        """Finish every take."""
        if self._writer:
            self.stop()
        writers = self._finishing
        concurrent.futures.wait([writer.finished for writer in writers], _PATIENCE_AT_EXIT)
        faults = []
        for writer in writers:
            try:
                self._see_saved(writer)
            except CharfaceError as error:
                faults.append(str(error))
        if faults:
            raise CharfaceError(" ".join(faults))

    def _writers(self) -> list[TakeWriter]:
        return [*self._finishing, self._writer] if self._writer else self._finishing

    def _see_saved(self, writer: TakeWriter) -> None:
        """Log where a closed take is, or raise with what it lost."""
        if writer.finished.done():
            if not writer.opened.exception():
                log.info("%s", writer.rescue() or f"Saved {writer.wait()}")
                writer.wait()
        elif path := writer.finish_at_home():
            log.info("The disk does not answer. The whole take was rescued, as %s", path)
        else:
            take = writer.path or f"the take in {self.folder}"
            raise CharfaceError(
                f"The disk did not accept the end of {take}. What was written before still opens."
            )
