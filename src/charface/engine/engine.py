"""Turns events into poses. The same events always give the same poses."""

from collections import Counter

from charface.engine import state
from charface.engine.events import (
    NEVER,
    SECOND,
    Event,
    Packet,
    Recentre,
    Restore,
    Retune,
    recipe_for,
    shown_sender,
)
from charface.engine.performer import SILENCE
from charface.engine.pose import Pose
from charface.engine.recipe import Recipe
from charface.engine.roster import IDLE_LIMIT, Roster
from charface.face.observation import BadPacket
from charface.face.source import Sources, likely_sources

LOST_STATE = "state"  # the cause of a complaint that is about no packet
# Finding a reason costs more than dropping the packet, so in a flood it is done only now and then.
_FLOOD, _REWORD_EVERY = 1000, SECOND // 10


class Engine:
    """Every performer's pipeline. It owns no socket, file or clock: time comes with each event."""

    def __init__(self, recipe: Recipe, sources: Sources) -> None:
        self.recipes = {"": recipe}  # by origin
        self.roster = Roster()
        self.dropped: Counter[str] = Counter()  # packets, by cause
        self.refused: Packet | None = None  # the last of them that left no trace on a performer
        self.complaints: dict[str, tuple[int, str]] = {}  # by cause: the latest time and reason
        self.due = NEVER  # `advance` has nothing to do before this time
        self._sources = sources

    @property
    def recipe(self) -> Recipe:
        """The recipe for live input."""
        return self.recipes[""]

    def apply(self, event: Event) -> list[Pose]:
        """The poses of the silence before `event`, then its own."""
        poses = self.advance(event.time) if event.time >= self.due else []
        if isinstance(event, Packet):
            try:
                self._hear(event, poses)
            except BadPacket as fault:
                self.refuse(event, fault)
        elif isinstance(event, Retune):
            self.recipes[event.origin], self.due = event.recipe, event.time
        elif isinstance(event, Recentre):
            for one in self.roster:
                if event.reaches(one.origin, one.name):
                    one.pipeline.head.recentre()
        else:
            self.due = event.time
            if lost := ", ".join(state.restore(self.roster, event, self._sources)):
                reason = f"Some stored state does not load ({lost}), so it is learnt anew"
                self.complaints[LOST_STATE] = event.time, reason
        return poses

    def advance(self, now: int) -> list[Pose]:
        """Ease silent performers to rest, and forget those that have long been idle."""
        poses = []
        self.due = NEVER
        for performer in self.roster:
            recipe = recipe_for(self.recipes, performer.origin)
            while (due := performer.next_easing(recipe)) is not None and due <= now:
                poses.append(performer.ease(due, recipe))
            if now >= performer.heard + IDLE_LIMIT:
                self.roster.remove(performer)
            else:
                self.due = min(self.due, performer.heard + IDLE_LIMIT if due is None else due)
        return poses

    def refuse(self, packet: Packet, fault: BadPacket) -> None:
        """Count a packet that cannot be used, and keep the reason."""
        self.dropped[fault.cause] += 1
        self.refused = packet
        last = self.complaints.get(fault.cause) if self.dropped[fault.cause] > _FLOOD else None
        if last and 0 <= packet.time - last[0] < _REWORD_EVERY:
            return
        reason = f"Dropping a packet from {shown_sender(packet.origin, packet.sender)}: {fault}"
        likely = likely_sources(self._sources, packet.data) if fault.cause == "junk" else []
        if likely and packet.source not in (source.name for source in likely):
            reason += f". It looks like {likely[0].label}'s, which needs an --input of its own"
        self.complaints[fault.cause] = packet.time, reason

    def snapshot(self, now: int) -> Restore:
        """The event that would bring another engine to where this one stands."""
        return state.snapshot(self.roster, now)

    def _hear(self, packet: Packet, poses: list[Pose]) -> None:
        """Decode a packet, and add a pose for each face in it."""
        source = self._sources.get(packet.source)
        if source is None:
            raise BadPacket("source", f"it is of the source {packet.source!r:.40}. Update charface")
        memory = source.memory and self.roster.memory(packet, source.memory)
        recipe = self.recipes.get(packet.origin) or recipe_for(self.recipes, packet.origin)
        for seen in source.decode(packet.data, memory):
            performer = self.roster.find(seen, packet, source)
            if self.due > packet.time + SILENCE:
                self.due = packet.time + SILENCE
            if (seconds := performer.accept(seen, packet)) is None:
                self.dropped["stale"] += 1
                continue
            if seen.channels is None:
                row = performer.pipeline.presence.lost(seconds, recipe.tuning.face_loss)
            else:
                setup = recipe.setup(performer.name, source)
                row = performer.pipeline.face(seen.channels, seen.estimate, seconds, setup)
            poses.append(performer.pose(packet.time, seen, row, recipe))
