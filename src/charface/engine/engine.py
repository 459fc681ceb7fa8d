"""Every performer, and who is who. The same events always give the same frames."""

import zlib
from collections import Counter
from itertools import count

from charface.engine.events import (
    SECOND,
    Datagram,
    Event,
    Input,
    Recentre,
    Restore,
    Retune,
    Sighting,
)
from charface.engine.performer import SILENCE, Performer
from charface.engine.pose import Frame
from charface.engine.recipe import Recipe
from charface.engine.state import freeze, thaw
from charface.inputs.livelink import BadPacket, Packet, decode
from charface.webcam import landmarks as webcam

MAX_PERFORMERS = 64
_LONGEST_NAME = 256  # characters of a subject; every frame and status carries it
IDLE_LIMIT = 30 * SECOND
_NAME_KEPT = 2 * SECOND  # after this much silence, a newcomer of the same name is a restarted app
_NEVER = 2**80


class Stage:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.performers: dict[tuple[bytes, str], Performer] = {}  # by device and subject
        self.dropped: Counter[str] = Counter()  # packets, by cause
        self.refusals = 0  # those of them that left no trace on any performer
        self.complaints: dict[str, tuple[int, str]] = {}  # by cause: the latest time and reason
        self.due = _NEVER  # `advance` has nothing to do before this time

    def apply(self, event: Event) -> list[Frame]:
        """The frames of the silence before `event`, then its own."""
        frames = self.advance(event.time) if event.time >= self.due else []
        if isinstance(event, (Datagram, Sighting)):
            try:
                frames += self._hear(event)
            except BadPacket as fault:
                self.refuse(event, fault)
        elif isinstance(event, Retune):
            self.recipe, self.due = event.recipe, event.time
        elif isinstance(event, Recentre):
            for performer in self.performers.values():
                if event.performer in (None, performer.name):
                    performer.pipeline.head.recentre()
        else:
            self._restore(event)
        return frames

    def advance(self, now: int) -> list[Frame]:
        """Ease silent performers to rest, and forget those that have long been idle."""
        frames = []
        self.due = _NEVER
        for key, performer in list(self.performers.items()):
            while (due := performer.next_easing(self.recipe)) is not None and due <= now:
                frames.append(performer.ease(due, self.recipe))
            if now >= performer.heard + IDLE_LIMIT:
                del self.performers[key]
            else:
                self.due = min(self.due, performer.heard + IDLE_LIMIT if due is None else due)
        return frames

    def refuse(self, datagram: Input, fault: BadPacket) -> None:
        self.dropped[fault.cause] += 1
        self.refusals += 1
        reason = f"Dropping a packet from {datagram.sender}: {fault}"
        self.complaints[fault.cause] = datagram.time, reason

    def snapshot(self, now: int) -> Restore:
        return Restore(now, [freeze(performer, now) for performer in self.performers.values()])

    def _hear(self, datagram: Input) -> list[Frame]:
        time, data = datagram.time, datagram.data
        packet = decode(data) if isinstance(datagram, Datagram) else webcam.decode(data)
        performer = self.performers.get((packet.device, packet.subject))
        performer = performer or self._admit(packet, datagram)
        frame = performer.hear(packet, zlib.crc32(data), time, self.recipe)
        if self.due > time + SILENCE:
            self.due = time + SILENCE
        if frame is None:
            self.dropped["stale"] += 1
            return []
        performer.sender = datagram.sender
        return [frame]

    def _admit(self, packet: Packet, datagram: Input) -> Performer:
        time = datagram.time
        performer = self._renamed(packet, time)
        for key, other in list(self.performers.items()):
            restarted = other.subject == packet.subject and time - other.heard > _NAME_KEPT
            if other is performer or restarted:
                del self.performers[key]
        if len(self.performers) >= MAX_PERFORMERS:
            raise BadPacket("crowd", f"there are already {MAX_PERFORMERS} performers, the limit")
        name = self._free_name(packet.subject)
        if performer is None:
            performer = Performer(packet.device, packet.subject, name, "", time, time - SECOND)
            performer.source = "webcam" if packet.camera_time else "livelink"
        else:
            performer.former_subject, performer.renamed = performer.subject, time
            performer.subject, performer.name = packet.subject, name
        self.performers[packet.device, packet.subject] = performer
        return performer

    def _renamed(self, packet: Packet, time: int) -> Performer | None:
        """The performer who now sends under a new subject name, if that is what happened."""
        same_device = [p for p in self.performers.values() if p.device == packet.device]
        if len(same_device) != 1 or not packet.device:
            return None
        performer = same_device[0]
        # Names that take turns are a program sending several faces under one device id.
        takes_turns = performer.former_subject is not None and time - performer.renamed < SECOND
        return None if takes_turns else performer

    def _free_name(self, subject: str) -> str:
        base = subject[:_LONGEST_NAME] if subject.strip() else "Performer"
        taken = {performer.name for performer in self.performers.values()}
        names = (base if number == 1 else f"{base} {number}" for number in count(1))
        return next(name for name in names if name not in taken)

    def _restore(self, event: Restore) -> None:
        for state in event.performers:
            performer = thaw(state, event.time)
            key = performer.device, performer.subject
            self.performers.pop(key, None)
            performer.name = self._free_name(performer.name)
            self.performers[key] = performer
        self.due = event.time
