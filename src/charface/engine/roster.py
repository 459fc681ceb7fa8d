"""Who is who: which feed an observation is of, which performer owns it, and their name."""

from collections.abc import Iterator
from itertools import count

from charface.engine.events import SECOND, Packet
from charface.engine.feed import Feed, FeedIdentity
from charface.engine.performer import Performer
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.face.observation import BadPacket
from charface.face.source import IDLE_SECONDS, AnyObservation, Source, State

MAX_PERFORMERS = 64
IDLE_LIMIT = round(IDLE_SECONDS * SECOND)
_LONGEST_NAME = 256  # characters of a subject; every frame and status carries it
_NAME_KEPT = 2 * SECOND  # after this much silence, a newcomer of the same name is a restarted app
_BY_SUBJECT = {"same subject", "camera's face"}


class Roster:
    """The performers with their feeds, and each sender's decoder memory."""

    def __init__(self) -> None:
        self._performers: list[Performer] = []
        self._feeds: dict[FeedIdentity, tuple[Performer, Feed]] = {}
        # By origin, source and sender: when it was last used, and the memory. Oldest first.
        self.memories: dict[tuple[str, str, str], tuple[int, State]] = {}

    def __iter__(self) -> Iterator[Performer]:
        return iter(self._performers.copy())

    def sending(self) -> list[Performer]:
        """Return the performers who have a feed that is not silent."""
        return [performer for performer in self if not performer.eased]

    def sending_feeds(self) -> list[Feed]:
        """Return the feeds that are not silent."""
        return [feed for _, feed in self._feeds.values() if not feed.eased]

    def find(
        self, seen: AnyObservation, packet: Packet, source: Source, recipe: Recipe
    ) -> tuple[Performer, Feed]:
        """Return an observation's performer and feed, admitted or renamed if need be."""
        identity = packet.origin, source.name, seen.device or packet.sender, seen.subject
        return self._feeds.get(identity) or self._admit(
            identity, seen, packet, source, recipe.tuning.lip_sync.performer
        )

    def is_misplaced(self, voice: Feed, speaker: str, now: int) -> bool:
        """Return whether a feed that joins the first face now belongs to another performer."""
        owner, _ = self._feeds[voice.identity]
        if host := self._host(voice, speaker, now):
            return host is not owner
        return bool(speaker) and (owner.lead is not voice or not _is_named_after(owner, speaker))

    def move(self, voice: Feed, speaker: str, now: int) -> Performer:
        """Give a misplaced feed to its rightful performer, and return them."""
        performer = self._host(voice, speaker, now) or self._new_performer(voice, now)
        self.give(voice, performer)
        if performer.lead is voice:
            self._enlist(performer, speaker)
        return performer

    def give(self, feed: Feed, performer: Performer) -> None:
        """Take a feed from its performer, and give it to another who lacks its part."""
        self.remove(feed)
        self._feeds[feed.identity] = performer, feed
        performer.set_feeds([*performer.feeds, feed])

    def named(self, name: str | None) -> Performer:
        """Return the performer of this name or, with no name, the only one who is sending."""
        found = [one for one in self if one.name == name] if name else self.sending()
        if len(found) == 1:
            return found[0]
        cause = "Several performers are sending: name one" if found else "No performer is sending"
        cause = f"No performer is called {name!r:.60}" if name else cause
        there = ", ".join(one.name for one in self.sending())
        hint = f"There is: {there}" if there else "'charface status' may say why"
        raise CharfaceError(f"{cause}. {hint}")

    def add(self, performer: Performer) -> None:
        """Add a performer under a name that is free. Their feeds replace any of one identity."""
        for feed in performer.feeds:
            if feed.identity in self._feeds:
                self.remove(self._feeds[feed.identity][1])
            self._feeds[feed.identity] = performer, feed
        self._enlist(performer, performer.name)

    def remove(self, feed: Feed) -> None:
        """Remove a feed, and its performer too if it was their last."""
        performer, _ = self._feeds.pop(feed.identity)
        if others := [each for each in performer.feeds if each is not feed]:
            performer.set_feeds(others)
        else:
            self._performers.remove(performer)

    def memory(self, packet: Packet, kind: type[State]) -> State:
        """Return the decoder's memory for this packet's sender: a new one after a long silence."""
        key = packet.origin, packet.source, packet.sender
        used, memory = self.memories.pop(key, (0, None))
        if memory is None or packet.time - used >= IDLE_LIMIT:
            memory = kind()
        self.memories[key] = packet.time, memory
        if len(self.memories) > 2 * MAX_PERFORMERS:
            del self.memories[next(iter(self.memories))]
        return memory

    def _admit(
        self,
        identity: FeedIdentity,
        seen: AnyObservation,
        packet: Packet,
        source: Source,
        speaker: str,
    ) -> tuple[Performer, Feed]:
        time, subject = packet.time, seen.subject
        renamed = self._renamed(identity, time) if seen.device else None
        for _, other in list(self._feeds.values()):
            same_name = other.subject == subject and other.source.part == source.part
            if same_name and time - other.heard > _NAME_KEPT:
                self.remove(other)

        if renamed:
            performer, feed = self._feeds.pop(renamed.identity)
            feed.former_subject, feed.renamed, feed.subject = feed.subject, time, subject
        else:
            feed = Feed(source, packet.origin, seen.device, subject, packet.sender, time)
            performer = self._join(feed, speaker) or self._new_performer(feed, time)
        self._feeds[identity] = performer, feed
        if feed is performer.lead:
            self._enlist(performer, speaker if speaker and _is_voice(feed) else subject)
        return performer, feed

    def _join(self, feed: Feed, speaker: str) -> Performer | None:
        """Give a new feed to the performer whom it joins, or whose lead would have joined it."""
        if _is_voice(feed):
            found = self._host(feed, speaker, feed.heard)
        else:
            neighbours = (one for one in self._performers if one.origin == feed.origin)
            found = next((one for one in neighbours if self._accepts(one, feed, speaker)), None)
        if found:
            found.set_feeds([*found.feeds, feed])
        return found

    def _accepts(self, performer: Performer, feed: Feed, speaker: str) -> bool:
        """Return whether a new face or body becomes one of this performer's feeds."""
        lead = performer.lead
        if performer.has_part(feed.source.part):
            return False
        if _is_voice(lead):
            return speaker in ("", feed.subject, self._free_name(performer, feed.subject))
        if "same sender" in (feed.source.joins, lead.source.joins):
            is_pair = feed.source is lead.source.body or lead.source is feed.source.body
            return is_pair and feed.sender == lead.sender
        by_subject = not _BY_SUBJECT.isdisjoint((feed.source.joins, lead.source.joins))
        return by_subject and feed.subject == lead.subject

    def _host(self, voice: Feed, speaker: str, now: int) -> Performer | None:
        """Return the `speaker`, or else the first who is sending, if they are more than a voice.

        If nobody is sending, the voice stays with whom it is.
        """
        hosts = [
            one
            for one in self._performers
            if one.origin == voice.origin
            and not _is_voice(one.lead)
            and (voice in one.feeds or not one.has_part(voice.source.part))
        ]
        if speaker:
            chosen = [one for one in hosts if one.name == speaker]
            chosen += [one for one in hosts if one.lead.subject == speaker]
        else:
            chosen = [one for one in hosts if now - one.lead.heard <= _NAME_KEPT]
            chosen += [one for one in hosts if voice in one.feeds] + hosts
        return chosen[0] if chosen else None

    def _new_performer(self, feed: Feed, now: int) -> Performer:
        if len(self._performers) >= MAX_PERFORMERS:
            raise BadPacket("crowd", f"there are already {MAX_PERFORMERS} performers, the limit")
        return Performer(feed, feed.subject, now - SECOND)

    def _enlist(self, performer: Performer, name: str) -> None:
        """Put a performer last in the list, under `name`, with a number if that is taken."""
        performer.name = self._free_name(performer, name)
        others = [other for other in self._performers if other is not performer]
        self._performers = [*others, performer]

    def _free_name(self, performer: Performer, name: str) -> str:
        taken = {other.name for other in self._performers if other is not performer}
        base = _base_name(name)
        names = (base if number == 1 else f"{base} {number}" for number in count(1))
        return next(each for each in names if each not in taken)

    def _renamed(self, identity: FeedIdentity, time: int) -> Feed | None:
        """Return the feed that now sends under a new subject name, if that is what happened."""
        same_device = [feed for key, (_, feed) in self._feeds.items() if key[:3] == identity[:3]]
        if len(same_device) != 1:
            return None
        feed = same_device[0]
        # Names that alternate are a program sending several faces under one device id.
        alternates = feed.former_subject is not None and time - feed.renamed < SECOND
        return None if alternates else feed


def _is_voice(feed: Feed) -> bool:
    return feed.source.joins == "first face"


def _is_named_after(performer: Performer, name: str) -> bool:
    """Return whether they have this name, with or without the number that makes it unique."""
    base, _, number = performer.name.rpartition(" ")
    return _base_name(name) in (performer.name, base if number.isdecimal() else None)


def _base_name(name: str) -> str:
    return name[:_LONGEST_NAME] if name.strip() else "Performer"
