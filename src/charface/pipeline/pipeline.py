"""One performer's way from raw channels to a pose. `Recipe.map` takes it on to controls."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from charface.channels import HEAD, POSE, RAW, SLOT, WEIGHTS, Floats, opposite
from charface.pipeline.derived import derive
from charface.pipeline.filter import OneEuroFilter
from charface.pipeline.head import REST_FRAMES, HeadRest
from charface.pipeline.presence import Presence
from charface.pipeline.recipe import Recipe

_MEASURED = slice(len(RAW))
_YAW, _PITCH, _ROLL = range(HEAD.start, HEAD.stop)
_LOW = np.array([0.0 if name in WEIGHTS else -math.pi for name in RAW])
_HIGH = np.array([1.0 if name in WEIGHTS else math.pi for name in RAW])
_MIRROR_SLOTS = np.array([SLOT[opposite(name)] for name in RAW])
_MIRROR_SIGNS = np.array([-1.0 if name.endswith(("Yaw", "Roll")) else 1.0 for name in RAW])


@dataclass(slots=True)
class Pipeline:
    """All that one performer's frames remember of the frames before."""

    filter: OneEuroFilter = field(default_factory=OneEuroFilter)
    head: HeadRest = field(default_factory=HeadRest)
    presence: Presence = field(default_factory=Presence)

    def face(self, raw: Floats, seconds: float, recipe: Recipe, mirrored: bool) -> Floats:
        """The pose for 61 finite channels, measured `seconds` after the frame before."""
        raw = np.minimum(np.maximum(raw, _LOW), _HIGH)
        if self.presence.lost_for is not None:
            self.filter.value = None  # what it remembers is from before the gap
        pose = np.empty(len(POSE))
        pose[_MEASURED] = self.filter.step(raw, seconds, recipe.cutoffs)
        cells: Any = pose.data  # single numbers go in and out of a memoryview much faster

        if self.head.frames < REST_FRAMES:
            self.head.learn(raw[HEAD].tolist())
        yaw, pitch, roll = self.head.relative(cells[_YAW], cells[_PITCH], cells[_ROLL])
        yaw_gain, pitch_gain, roll_gain = recipe.head_gains
        cells[_YAW], cells[_PITCH], cells[_ROLL] = (
            yaw * yaw_gain,
            pitch * pitch_gain,
            roll * roll_gain,
        )

        if mirrored:
            pose[_MEASURED] = pose[_MIRROR_SLOTS] * _MIRROR_SIGNS
        derive(cells, recipe.gains)
        return self.presence.found(pose, seconds, recipe.tuning.face_loss)

    def no_face(self, seconds: float, recipe: Recipe) -> Floats:
        return self.presence.lost(seconds, recipe.tuning.face_loss)
