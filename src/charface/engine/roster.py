"""Who is who: which performer an observation belongs to, and what they are called."""

from collections.abc import Iterator
from itertools import count

from charface.engine.events import SECOND, Packet
from charface.engine.performer import Performer
from charface.errors import CharfaceError
from charface.face.observation import BadPacket, Observation
from charface.face.source import Source, State

MAX_PERFORMERS = 64
IDLE_LIMIT = 30 * SECOND
_LONGEST_NAME = 256  # characters of a subject; every frame and status carries it
_NAME_KEPT = 2 * SECOND  # after this much silence, a newcomer of the same name is a restarted app

# The origin, the source, the device's id or else the sender's address, and the subject.
Identity = tuple[str, str, bytes | str, str]


class Roster:
    """The performers, and each sender's decoder memory."""

    def __init__(self) -> None:
        self._performers: dict[Identity, Performer] = {}
        # By origin, source and sender: when it was last used, and the memory. Oldest first.
        self.memories: dict[tuple[str, str, str], tuple[int, State]] = {}

    def __iter__(self) -> Iterator[Performer]:
        return iter(list(self._performers.values()))

    def sending(self) -> list[Performer]:
        return [performer for performer in self if not performer.eased]

    def find(self, observation: Observation, packet: Packet, source: Source) -> Performer:
        """The performer who was observed, admitted or renamed if need be."""
        who = packet.origin, source.name, observation.device or packet.sender, observation.subject
        return self._performers.get(who) or self._admit(who, observation, packet, source)

    def named(self, name: str | None) -> Performer:
        """The performer of this name or, with no name, the only one who is sending."""
        found = [one for one in self if one.name == name] if name else self.sending()
        if len(found) == 1:
            return found[0]
        cause = "Several performers are sending: name one" if found else "No performer is sending"
        cause = f"No performer is called {name!r:.60}" if name else cause
        there = ", ".join(one.name for one in self.sending())
        hint = f"There is: {there}" if there else "'charface status' may say why"
        raise CharfaceError(f"{cause}. {hint}")

    def add(self, performer: Performer) -> None:
        """Put in a performer, in place of any of the same identity, under a name that is free."""
        self._performers.pop(_identity(performer), None)
        base = performer.name[:_LONGEST_NAME] if performer.name.strip() else "Performer"
        taken = {other.name for other in self}
        names = (base if number == 1 else f"{base} {number}" for number in count(1))
        performer.name = next(name for name in names if name not in taken)
        self._performers[_identity(performer)] = performer

    def remove(self, performer: Performer) -> None:
        del self._performers[_identity(performer)]

    def memory(self, packet: Packet, kind: type[State]) -> State:
        """The decoder's memory for this packet's sender: a new one after a long silence."""
        key = packet.origin, packet.source, packet.sender
        used, memory = self.memories.pop(key, (0, None))
        if memory is None or packet.time - used >= IDLE_LIMIT:
            memory = kind()
        self.memories[key] = packet.time, memory
        if len(self.memories) > 2 * MAX_PERFORMERS:
            del self.memories[next(iter(self.memories))]
        return memory

    def _admit(self, who: Identity, seen: Observation, packet: Packet, source: Source) -> Performer:
        time, subject = packet.time, seen.subject
        performer = self._renamed(who, time) if seen.device else None
        for other in self:
            if other is performer or (other.subject == subject and time - other.heard > _NAME_KEPT):
                self.remove(other)
        if len(self._performers) >= MAX_PERFORMERS:
            raise BadPacket("crowd", f"there are already {MAX_PERFORMERS} performers, the limit")
        if performer is None:
            performer = Performer(
                source,
                packet.origin,
                seen.device,
                subject,
                subject,
                packet.sender,
                time,
                time - SECOND,
            )
        else:
            performer.former_subject, performer.renamed = performer.subject, time
            performer.subject = performer.name = subject
        self.add(performer)
        return performer

    def _renamed(self, who: Identity, time: int) -> Performer | None:
        """The performer who now sends under a new subject name, if that is what happened."""
        same_device = [one for key, one in self._performers.items() if key[:3] == who[:3]]
        if len(same_device) != 1:
            return None
        performer = same_device[0]
        # Names that take turns are a program sending several faces under one device id.
        takes_turns = performer.former_subject is not None and time - performer.renamed < SECOND
        return None if takes_turns else performer


def _identity(one: Performer) -> Identity:
    return one.origin, one.source.name, one.device or one.sender, one.subject
