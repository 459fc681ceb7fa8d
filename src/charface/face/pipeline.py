"""One performer's way from raw channels to a pose. `Recipe.map` takes it on to controls."""

import math
from dataclasses import dataclass, field
from operator import mul
from typing import Any

import numpy as np

from charface.engine.recipe import Recipe, Setup
from charface.face.channels import HEAD, POSE, RAW, SLOT, WEIGHTS, Floats, opposite
from charface.face.derived import derive
from charface.face.filter import Cutoffs, OneEuroFilter
from charface.face.head import REST_FRAMES, HeadRest
from charface.face.observation import Solved
from charface.face.presence import Presence
from charface.face.profile import Calibration
from charface.webcam.corrections import GazeHold, free_the_lips

_MEASURED = slice(len(RAW))
_YAW, _PITCH, _ROLL = range(HEAD.start, HEAD.stop)
_JAW, _CLOSE = SLOT["JawOpen"], SLOT["MouthClose"]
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
    gaze: GazeHold = field(default_factory=GazeHold)
    extras: OneEuroFilter = field(default_factory=OneEuroFilter)

    def face(
        self,
        raw: Floats,
        seconds: float,
        recipe: Recipe,
        setup: Setup,
        solved: Solved | None = None,
    ) -> Floats:
        """The pose for 61 finite channels, measured `seconds` after the frame before."""
        raw = np.minimum(np.maximum(raw, _LOW), _HIGH)
        if self.presence.lost_for is not None:
            self.filter.value = self.extras.value = None  # they are from before the gap
        pose = np.empty(len(POSE))
        if setup.calibration is None:
            pose[_MEASURED] = self.filter.step(raw, seconds, setup.cutoffs)
        else:
            channels = setup.calibration.rescale(raw)  # with the lip ratio in MouthClose's slot
            if setup.merger and solved:
                setup.merger.overlay(channels, solved)
            pose[_MEASURED] = self._correct_and_filter(channels, seconds, setup, setup.calibration)
        cells: Any = pose.data  # single numbers go in and out of a memoryview much faster

        head, given = self.head, setup.calibration.head_rest if setup.calibration else None
        if given != head.given:
            head.adopt(given)
        if head.frames < REST_FRAMES:
            head.learn(raw[HEAD].tolist())
        turn = head.relative(cells[_YAW], cells[_PITCH], cells[_ROLL])
        cells[_YAW], cells[_PITCH], cells[_ROLL] = map(mul, turn, recipe.head_gains)

        if setup.mirrored:
            pose[_MEASURED] = pose[_MIRROR_SLOTS] * _MIRROR_SIGNS
        derive(cells, recipe.gains)
        if setup.merger:
            extras = setup.merger.extras(solved, setup.mirrored)
            pose = np.append(pose, self._filter_extras(extras, seconds, setup.cutoffs))
        return self.presence.found(pose, seconds, recipe.tuning.face_loss)

    def _filter_extras(self, extras: Floats, seconds: float, cutoffs: Cutoffs | None) -> Floats:
        """As the mouth is filtered: most of them are there."""
        if self.extras.value is not None and len(self.extras.value) != len(extras):
            self.extras.value = None
        return self.extras.step(extras, seconds, cutoffs and Cutoffs(*(c[_JAW] for c in cutoffs)))

    def _correct_and_filter(
        self, channels: Floats, seconds: float, setup: Setup, calibration: Calibration
    ) -> Floats:
        calibration.respond(channels)
        if calibration.corrects_webcam:
            self.gaze.step(channels, seconds)
            free_the_lips(channels)
        if setup.source == "livelink":
            channels[_CLOSE] *= channels[_JAW]
            return self.filter.step(channels, seconds, setup.cutoffs)
        # The ratio leaps when lips meet, so it passes the filter in the one frame that an m lasts.
        channels = self.filter.step(channels, seconds, setup.cutoffs).copy()
        channels[_CLOSE] *= channels[_JAW]
        return channels

    def no_face(self, seconds: float, recipe: Recipe) -> Floats:
        return self.presence.lost(seconds, recipe.tuning.face_loss)
