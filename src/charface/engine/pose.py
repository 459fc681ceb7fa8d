"""What the engine gives for each observation."""

from typing import NamedTuple

from charface.body.pose import SkeletonPose
from charface.engine.recipe import Recipe
from charface.face.fuse import Blend
from charface.face.observation import Observation
from charface.face.source import Source
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import Quaternion


class Fused(NamedTuple):
    """What a pose's face was fused from, so that `offline/fusion.py` can do it with hindsight."""

    picture: Float64Array  # the face feed's own latest row
    seen: bool  # whether that feed is tracked
    between_frames: bool  # the pose was added between two of its frames
    blend: Blend


class Pose(NamedTuple):
    """One performer's face and skeleton at one moment. `recipe.target` maps it for a character.

    The face is neutral and untracked if no feed gives one. `skeleton` is built only when it is
    read, because a pose is made for every packet.
    """

    performer: str
    seq: int
    time: int  # of arrival, made to rise strictly
    tick: float | None  # seconds since the performer's last packet by their clock, if that ticked
    lost: int  # packets of theirs so far
    source: Source  # of the feed that paced this pose, which `tick` and `lost` are of too
    # That feed's, with no channels if it is a body's. None if the pose only eases parts to rest,
    # or lies between a slow face's frames.
    observation: Observation | None
    tracked: bool  # whether the face or the mouth is
    recipe: Recipe
    channels: Float64Array  # in the order of `channels.POSE`, before gains
    extras: dict[str, float]  # an estimator's values for single controls, by their names
    head: Quaternion  # w, x, y, z: the head's rotation relative to the chest
    body: SkeletonPose | None  # with the head composed in; None if no feed gives a body
    fused: Fused | None  # None unless one feed gives a face, and another a mouth

    @property
    def skeleton(self) -> SkeletonPose:
        """All 52 joints. Without a body, only the head is driven."""
        return self.body or SkeletonPose.of_head(self.head)

    @property
    def has_body(self) -> bool:
        """Whether any joint but the head is driven."""
        return self.body is not None and self.body.has_body
