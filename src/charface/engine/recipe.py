"""Everything that decides how input becomes controls, prepared once for all performers."""

import math
import zlib
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from charface.documents import Document, merge, require_version, validate
from charface.face.channels import (
    DERIVED,
    POSE,
    RAW,
    SLOT,
    WEIGHTS,
    Source,
    axis_region,
    region,
    smoothing_group,
)
from charface.face.filter import Cutoffs
from charface.face.observation import Merger
from charface.face.profile import PROFILE_VERSION, Calibration, Profile
from charface.face.tuning import Smoothing, Tuning, WebcamSmoothing
from charface.targets.mapping import MAPPING_VERSION, Mapper, Mapping

# Raise this whenever the same input and recipe would give other numbers. Takes store it.
REVISION = 1


class Setup(NamedTuple):
    """The part of a recipe that depends on who performs, and in front of what."""

    source: Source
    cutoffs: Cutoffs | None
    mirrored: bool
    calibration: Calibration | None  # None for a phone with no profile
    merger: Merger | None  # None unless the performer is solved


class Recipe:
    """A tuning, a mapping and profiles. It never changes: new settings make a new recipe."""

    def __init__(
        self,
        tuning: Tuning,
        mapping: Mapping,
        profiles: Iterable[Profile] = (),
        profile: Profile | None = None,
    ) -> None:
        """`profiles` apply by performer and source. `profile` applies to everyone instead."""
        self.tuning = tuning
        self.mapping = mapping
        self.profiles = {(each.performer, each.source): each for each in profiles}
        self.profile = profile
        self._setups: dict[tuple[str, Source], Setup] = {}
        self.axes = mapping.axes | (mapping.solver_axes if tuning.solve.enabled else {})
        self.controls = tuple(self.axes)
        self._merger = Merger(self.controls, tuning) if tuning.solve.enabled else None
        self.layout = zlib.crc32("\n".join(self.controls).encode())
        self.gains = [_gain(tuning, channel) for channel in POSE]
        self.head_gains = tuple(
            -axis.gain if axis.invert else axis.gain
            for axis in (tuning.head.yaw, tuning.head.pitch, tuning.head.roll)
        )
        extra_gains = [getattr(tuning.gains, axis_region(axis) or "", 0.0) for axis in self.axes]
        self.map = Mapper(
            mapping, self.axes, np.array(self.gains), np.array(extra_gains), tuning.blend == "soft"
        )

    def profile_for(self, performer: str, source: Source) -> Profile | None:
        return self.profile or self.profiles.get((performer, source))

    def setup(self, performer: str, source: Source) -> Setup:
        if known := self._setups.get((performer, source)):
            return known
        if len(self._setups) > 1000:  # senders come and go all day
            self._setups.clear()
        smoothing, mirror, webcam = self.tuning.smoothing, self.tuning.mirror, source == "webcam"
        profile = self.profile_for(performer, source)
        self._setups[performer, source] = setup = Setup(
            source,
            _cutoffs(smoothing.webcam if webcam else smoothing)
            if smoothing.mode == "live"
            else None,
            mirror.performers.get(performer, getattr(mirror, source)),
            Calibration(profile, source) if profile or webcam else None,
            self._merger if webcam else None,
        )
        return setup

    def changed(self, changes: Document, profile: Profile | None = None) -> Self:
        """This recipe with some of its tuning replaced, and perhaps a profile for everyone."""
        tuning = validate(Tuning, merge(self.tuning.model_dump(), changes), "Settings")
        return type(self)(tuning, self.mapping, self.profiles.values(), profile or self.profile)

    def including(self, profile: Profile) -> Self:
        """This recipe with one performer's profile added or replaced."""
        return type(self)(
            self.tuning, self.mapping, [*self.profiles.values(), profile], self.profile
        )

    def to_document(self) -> Document:
        return {
            "tuning": self.tuning.model_dump(),
            "mapping": self.mapping.model_dump(),
            "profiles": [each.model_dump() for each in self.profiles.values()],
            "profile": self.profile and self.profile.model_dump(),
        }

    @classmethod
    def from_document(cls, document: Document, origin: object) -> Self:
        def profile(stored: Document) -> Profile:
            require_version(stored, PROFILE_VERSION, origin)
            return validate(Profile, stored, origin)

        require_version(document["mapping"], MAPPING_VERSION, origin)
        return cls(
            validate(Tuning, document["tuning"], origin),
            validate(Mapping, document["mapping"], origin),
            map(profile, document.get("profiles", ())),
            profile(document["profile"]) if document.get("profile") else None,
        )


def _cutoffs(smoothing: Smoothing | WebcamSmoothing) -> Cutoffs:
    groups = [getattr(smoothing, smoothing_group(channel)) for channel in RAW]
    table = np.array([(group.min_cutoff, group.beta, group.d_cutoff) for group in groups])
    return Cutoffs(*(math.tau * table).T.copy())


def _gain(tuning: Tuning, channel: str) -> float:
    gains, derived = tuning.gains, tuning.derived
    if channel == "LipsTogether":
        # Lips that met must still meet in a toned-down mouth, so only 0 switches this off.
        return derived.lips_together * gains.channels.get("MouthClose", 1.0) * (gains.mouth > 0)
    if channel in DERIVED:
        return derived.lid_press if channel.startswith("LidPress") else derived.lid_follow
    if SLOT[channel] < len(WEIGHTS):
        return float(getattr(gains, region(channel))) * gains.channels.get(channel, 1.0)
    return 1.0
