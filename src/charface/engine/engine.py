"""Turns events into poses. The same events always give the same poses."""

from collections import Counter

from charface.body.observation import BodyObservation
from charface.engine import state
from charface.engine.body_host import body_host
from charface.engine.events import (
    AUDIO,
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
from charface.engine.feed import SILENCE, Feed
from charface.engine.parts import MouthPart
from charface.engine.performer import Performer
from charface.engine.pose import Pose
from charface.engine.recipe import Recipe
from charface.engine.roster import Roster
from charface.face.observation import BadPacket, Observation
from charface.face.source import Source, Sources, likely_sources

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
        """Return the poses of the silence before `event`, then its own."""
        if isinstance(event, Packet):
            source = self._sources.get(event.source)
            if source is None and event.source == AUDIO:
                return []  # no row reads audio, so it is only recorded
            poses = self.advance(event.time) if event.time >= self.due else []
            try:
                self._decode(event, source, poses)
            except BadPacket as fault:
                self.refuse(event, fault)
            return poses
        poses = self.advance(event.time) if event.time >= self.due else []
        if isinstance(event, Retune):
            self.recipes[event.origin], self.due = event.recipe, event.time
        elif isinstance(event, Recentre):
            for performer in self.roster:
                if event.reaches(performer.origin, performer.name):
                    performer.recentre()
        else:
            self.due = event.time
            if lost := ", ".join(state.restore(self.roster, event, self._sources)):
                reason = f"Some stored state does not load ({lost}), so it is learnt anew"
                self.complaints[LOST_STATE] = event.time, reason
        return poses

    def advance(self, now: int) -> list[Pose]:
        """Ease the parts of silent feeds to rest, and forget feeds that have long been idle."""
        poses: list[Pose] = []
        self.due = NEVER
        for performer in self.roster:
            recipe = recipe_for(self.recipes, performer.origin)
            next_easing = performer.ease(now, recipe, poses)
            if next_easing is not None:
                self.due = min(self.due, next_easing)
            for feed in performer.feeds:
                expiry = feed.expiry(recipe.tuning)
                if now >= expiry:
                    self.roster.remove(feed)
                else:
                    self.due = min(self.due, expiry)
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
        """Return the event that would bring another engine to where this one stands."""
        return state.snapshot(self.roster, now)

    def _decode(self, packet: Packet, source: Source | None, poses: list[Pose]) -> None:
        """Step a part by each observation in a packet, and add the poses that result to `poses`."""
        if source is None:
            raise BadPacket("source", f"it is of the source {packet.source!r:.40}. Update charface")
        memory = self.roster.memory(packet, source.memory) if source.memory else None
        recipe = self.recipes.get(packet.origin) or recipe_for(self.recipes, packet.origin)
        if source.is_enabled and not source.is_enabled(recipe.tuning):
            return
        observations = source.decode(packet.data, memory)
        for observation in observations:
            body = source.body if isinstance(observation, BodyObservation) else None
            if body and body.is_enabled and not body.is_enabled(recipe.tuning):
                continue
            performer, feed = self.roster.find(observation, packet, body or source, recipe)
            if source.joins != "nobody":
                performer = self._rejoin(performer, feed, packet.time, recipe, poses)
            if source.animator:
                assert isinstance(feed.part, MouthPart)
                assert isinstance(observation, Observation)
                observation = feed.part.animate(observation, recipe)
            if self.due > packet.time + SILENCE:
                self.due = packet.time + SILENCE
            seconds = feed.accept(observation, packet)
            if seconds is None:
                self.dropped["stale"] += 1
                continue
            feed.tracked = feed.part.step(observation, seconds, recipe, performer.name)
            if body and observation is not observations[-1]:
                continue  # it shows in the pose of the face that follows
            if feed is performer.lead:
                poses.append(performer.pose(feed, packet.time, observation, recipe))
            elif pose := performer.follow(feed, packet.time, observation, recipe):
                poses.append(pose)

    def _rejoin(
        self, performer: Performer, feed: Feed, time: int, recipe: Recipe, poses: list[Pose]
    ) -> Performer:
        """Return whose `feed` it is now: some rules to join by follow the settings and senders."""
        if feed.source.joins == "first face":
            return self._speaker(performer, feed, time, recipe, poses)
        if feed.source.joins == "camera's face":
            host = body_host(feed, self.roster, recipe.tuning.body_performer)
            if host and host is not performer:
                self.roster.give(feed, host)
                return host
        return performer

    def _speaker(
        self, performer: Performer, mouth: Feed, time: int, recipe: Recipe, poses: list[Pose]
    ) -> Performer:
        """Return whose `mouth` it is now. If it leaves `performer`, it leaves them at rest."""
        speaker = recipe.tuning.lip_sync.performer
        if not self.roster.is_misplaced(mouth, speaker, time):
            return performer
        mouth.rest()
        if all(feed.eased for feed in performer.feeds if feed is not mouth):
            poses.append(performer.pose(mouth, time, None, recipe))
        return self.roster.move(mouth, speaker, time)
