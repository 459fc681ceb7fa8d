"""A performer: one person, who owns feeds, and whose parts are composed into poses."""

import numpy as np

from charface.body.pipeline import mirror
from charface.body.pose import SkeletonPose
from charface.body.quaternions import multiply
from charface.engine.clock import SenderClock
from charface.engine.events import SECOND
from charface.engine.feed import Feed
from charface.engine.parts import PARTS, BodyPart, FacePart
from charface.engine.pose import Fused, Pose
from charface.engine.recipe import Recipe
from charface.face.channels import HEAD, POSE
from charface.face.fuse import fuse_mouth
from charface.face.fusion import LONGEST_BACKLOG, Fusion
from charface.face.observation import Observation
from charface.face.source import AnyObservation, PartName, Source
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import Quaternion, quaternion

_CHANNELS = len(POSE)
_TIME_STEP = 1000  # the least that poses' times rise by; it survives the change to float seconds


class Performer:
    """One person, with at most one feed for each part. Times are the engine's nanoseconds.

    The *lead* is the first feed in the order of `PARTS`. It names the performer, and stands for
    them wherever one source or sender is shown.
    """

    __slots__ = (
        "_body",
        "_face",
        "_mouth",
        "_paced_by",
        "feeds",
        "frame_time",
        "fusion",
        "lead",
        "name",
        "seq",
    )

    def __init__(self, feed: Feed, name: str, frame_time: int, seq: int = 0) -> None:
        self.name = name  # the lead's subject, made unique
        self.frame_time = frame_time  # of the last pose
        self.seq = seq
        self._paced_by = feed  # the last feed whose packet gave a pose
        self.fusion: Fusion | None = None  # from the first sound that a face has beside it
        self.set_feeds([feed])

    def set_feeds(self, feeds: list[Feed]) -> None:
        """Replace the feeds. There must be at least one, and no two of one part."""
        by_part = {feed.source.part: feed for feed in feeds}
        self.feeds = [by_part[part] for part in PARTS if part in by_part]
        self.lead = self.feeds[0]
        self._body = by_part.get("body")
        if "face" in by_part:
            self._face: Feed | None = by_part["face"]
            self._mouth = by_part.get("mouth")
        else:  # a mouth alone gives the whole face
            self._face, self._mouth = by_part.get("mouth"), None
        if self._mouth is None:
            self.fusion = None

    def has_part(self, part: PartName) -> bool:
        """Return whether one of the feeds drives this part."""
        return any(feed.source.part == part for feed in self.feeds)

    @property
    def source(self) -> Source:
        """The lead's source."""
        return self.lead.source

    @property
    def origin(self) -> str:
        """The origin that all the feeds share."""
        return self.lead.origin

    @property
    def sender(self) -> str:
        """The lead's sender."""
        return self.lead.sender

    @property
    def packets(self) -> int:
        """How many of the lead's packets were accepted."""
        return self.lead.packets

    @property
    def clock(self) -> SenderClock:
        """The lead's clock."""
        return self.lead.clock

    @property
    def eased(self) -> int:
        """Easing steps since every feed fell silent: 0 while any is sending."""
        return min(feed.eased for feed in self.feeds)

    @property
    def tracked(self) -> bool:
        """Whether the face or the mouth is tracked."""
        return any(feed.tracked for feed in (self._face, self._mouth) if feed)

    @property
    def body_tracked(self) -> bool:
        """Whether the body is tracked."""
        return self._body is not None and self._body.tracked

    @property
    def absent(self) -> tuple[str, ...]:
        """The weights that the face's sender does not give."""
        part = self.lead.part
        return part.absent if isinstance(part, FacePart) else ()

    @property
    def stranger_to(self) -> str:
        """The `Profile.face_id` that the face was last found not to match, or ""."""
        part = self.lead.part
        return part.pipeline.stranger_to if isinstance(part, FacePart) else ""

    def profile_problem(self, recipe: Recipe) -> str | None:
        """Return a warning if the face in view is not the one that their profile was made from."""
        profile = recipe.profile_for(self.name, self.source.name)
        stranger_to = self.stranger_to
        if not (self.lead.tracked and stranger_to and profile and profile.face_id == stranger_to):
            return None
        if recipe.profile:
            return (
                f"The face of {self.name!r:.60} looks unlike the one that the given profile "
                "was made from, and may be distorted by it"
            )
        return (
            f"The profile of {self.name!r:.60} is set aside, since it was made from another "
            "face. Calibrate to make one for this face"
        )

    def recentre(self) -> None:
        """Learn the head's rest pose anew, and count the body's travel from where it stands."""
        for feed in self.feeds:
            if isinstance(feed.part, FacePart):
                feed.part.pipeline.head.recentre()
            elif isinstance(feed.part, BodyPart):
                feed.part.pipeline.recentre()
                feed.part.neck.recentre(feed.part.pipeline.skeleton)

    def follow(
        self, feed: Feed, time: int, observation: AnyObservation, recipe: Recipe
    ) -> Pose | None:
        """Take note that a feed other than the lead has stepped, and return its pose, if any.

        The first feed that is sending paces the poses. The others only update their parts, which
        show in the next pose, but a mouth also gives poses between the frames of a slow face,
        or of one whose frames may only be held up: those must keep their place on its clock.
        """
        between_frames = False
        if feed is self._mouth:
            assert isinstance(observation, Observation)
            self.fusion = self.fusion or Fusion()
            waited = (time - self.frame_time) / SECOND
            between_frames = self.fusion.hear(feed.part.presence.shown, waited, observation.age)
        if feed is next(each for each in self.feeds if not each.eased):
            if feed is self._mouth and time - self.lead.heard < LONGEST_BACKLOG * SECOND:
                return self.pose(self.lead, time, None, recipe)
            return self.pose(feed, time, observation, recipe)
        if between_frames and not self.lead.eased:
            return self.pose(self.lead, time, None, recipe)
        return None

    def ease(self, now: int, recipe: Recipe, poses: list[Pose]) -> int | None:
        """Ease the parts of silent feeds up to `now`, and add the poses of that to `poses`.

        Returns the time of the next easing step, or None if every part is at rest.
        """
        tuning = recipe.tuning
        while True:
            pending = {
                feed: due for feed in self.feeds if (due := feed.next_easing(tuning)) is not None
            }
            if not pending:
                return None
            feed = min(pending, key=pending.__getitem__)
            if pending[feed] > now:
                return pending[feed]
            feed.ease(tuning.face_loss)
            # A feed that is sending paces the poses, and else the first one that is easing.
            is_silent = all(each.is_silent(pending[feed]) for each in self.feeds)
            if is_silent and feed is next(iter(pending)):
                poses.append(self.pose(feed, pending[feed], None, recipe))

    def pose(
        self, feed: Feed, time: int, observation: AnyObservation | None, recipe: Recipe
    ) -> Pose:
        """Compose the parts as they stand into the next pose, which `feed` paces."""
        self.seq += 1
        if time < self.frame_time + _TIME_STEP:
            time = self.frame_time + _TIME_STEP
        extras, fused = {}, None

        face, mouth = self._face, self._mouth
        if face is None:
            row, tracked = np.zeros(_CHANNELS), False
        else:
            row, tracked = face.part.presence.shown, face.tracked
            if mouth is not None:
                row, fused = self._fuse(face, mouth, feed, time, observation, recipe)
                tracked = tracked or mouth.tracked
            if len(row) > _CHANNELS:
                assert isinstance(face.part, FacePart)
                names = face.part.pipeline.extras.names
                pairs = zip(names, row[_CHANNELS:].tolist(), strict=False)
                row, extras = row[:_CHANNELS], {name: value for name, value in pairs if value}

        clock = feed.clock
        tick = clock.tick if feed.packets > 1 else None
        if feed is not self._paced_by and observation is not None:
            self._paced_by, tick = feed, None  # the pose before was timed by another clock

        head, skeleton = quaternion(*row.data[HEAD]), None
        if self._body is not None:
            # Arrivals jitter, so a clock's step is better, unless other poses lie within it.
            by_clock = tick if observation is not None and mouth is None else None
            seconds = by_clock or (time - self.frame_time) / SECOND
            skeleton = self._skeleton(self._body, feed, head, seconds, recipe)
            head = tuple(skeleton.head_wxyz.tolist())
            if observation is not None and feed is self._body:
                observation = _without_a_face(observation)
        self.frame_time = time
        fields = (
            self.name,
            self.seq,
            time,
            tick,
            clock.lost,
            feed.source,
            observation,
            tracked,
            recipe,
            row,
            extras,
            head,
            skeleton,
            fused,
        )
        return tuple.__new__(Pose, fields)  # Pose(...) takes three times as long

    def _fuse(
        self,
        face: Feed,
        mouth: Feed,
        pacer: Feed,
        time: int,
        observation: AnyObservation | None,
        recipe: Recipe,
    ) -> tuple[Float64Array, Fused | None]:
        """Return the face's row with the mouth fused in, for the pose at `time`."""
        picture, fusion = face.part.presence.shown, self.fusion
        if fusion is None:
            return picture, None
        seconds = (time - self.frame_time) / SECOND
        sound_offset = recipe.tuning.sound_offset.of(face.source.name)
        fusion.advance(seconds, sound_offset)
        if pacer is face and isinstance(observation, Observation):
            has_clock = face.packets > 1 and not face.clock.rate.failed
            fusion.see(picture, face.clock.tick if has_clock else None, observation.covered)
        blend = fusion.blend(seconds, sound_offset, face.tracked, mouth.part.presence.weight)
        between_frames = observation is None and not self.eased
        row = fuse_mouth(picture, blend, recipe.gains)
        return row, Fused(picture, face.tracked, between_frames, blend)

    def _skeleton(
        self, body: Feed, pacer: Feed, head: Quaternion, seconds: float, recipe: Recipe
    ) -> SkeletonPose:
        """Return the body's pose, with a face's head. It is mirrored if that face is."""
        assert isinstance(body.part, BodyPart)
        skeleton = body.part.pipeline.advance(seconds, interpolated=pacer is not body)
        lead, setup = self.lead.part, recipe.setup(self.name, self.source)
        if body.source is self.source.body:  # that face's `head` counts from the chest already
            skeleton = mirror(skeleton) if setup.mirrored else skeleton
            return skeleton.with_head(multiply(skeleton.chest_in_world_wxyz, head), 1.0)
        if isinstance(lead, FacePart):
            skeleton = body.part.neck.compose(skeleton, lead.head(setup), seconds)
        return mirror(skeleton) if setup.mirrored else skeleton


def _without_a_face(seen: AnyObservation) -> Observation:
    """Return the identity and the time of another part's observation, for `Pose.observation`."""
    return Observation(seen.device, seen.subject, None, seen.timecode, seen.stamp, seen.skipped)
