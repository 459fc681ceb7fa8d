"""Everything that decides how input becomes controls, prepared once for all performers."""

import math
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from typing import Self

import numpy as np

from charface.face.channels import CHANNEL_INDEX, POSE, RAW, WEIGHTS, region, smoothing_group
from charface.face.estimator_table import estimator_spec
from charface.face.one_euro_filter import Cutoffs
from charface.face.pipeline import Setup
from charface.face.profile import Calibration, Profile
from charface.face.source import Source
from charface.face.tuning import REGIONS, Smoothing, Tuning
from charface.geometry.arrays import Float64Array
from charface.targets.mapping import Mapping
from charface.targets.metahuman import select_extras
from charface.targets.target import Target
from charface.util.documents import Document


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
        self._setups: dict[tuple[str, str], Setup] = {}
        self._without_profile: dict[tuple[str, str], Self] = {}

    @cached_property
    def target(self) -> Target:
        """The mapping from a pose's channels to a character's controls."""
        return Target(self.mapping, self.tuning)

    @cached_property
    def gains(self) -> list[float]:
        """The factor on each of a pose's channels."""
        return [self.tuning.gain(channel) for channel in POSE]

    def with_gains(self, channels: Float64Array) -> Float64Array:
        """Return channels, (..., 68), as a phone would send them: (..., 61), with gains."""
        sent = channels[..., : len(RAW)] * self.gains[: len(RAW)]
        sent[..., : len(WEIGHTS)] = sent[..., : len(WEIGHTS)].clip(0, 1)
        return sent

    def profile_for(self, performer: str, source: str) -> Profile | None:
        """Return the profile for everyone, or else this performer's for this source, if any."""
        return self.profile or self.profiles.get((performer, source))

    def for_face(self, performer: str, source: str, stranger_to: str) -> Self:
        """Return this recipe, less the performer's profile if `stranger_to` is its `face_id`.

        A profile that the user named for everyone applies to any face.
        """
        key = performer, source
        stored = self.profiles.get(key) if stranger_to and not self.profile else None
        if not stored or stored.face_id != stranger_to:
            return self
        if key not in self._without_profile:
            self._without_profile[key] = self.only_for(self.profiles.keys() - {key})
        return self._without_profile[key]

    def estimator_for(self, performer: str, source: str) -> str:
        """Name the estimator that serves a performer: the chosen one, or its fallback."""
        spec, profile = estimator_spec(self.tuning.face), self.profile_for(performer, source)
        if spec.fallback and profile and profile.learned_peaks is None:
            return spec.fallback
        return spec.name

    def setup(self, performer: str, source: Source) -> Setup:
        """Return the prepared settings for one performer in front of one source."""
        if known := self._setups.get((performer, source.name)):
            return known
        if len(self._setups) > 1000:  # senders come and go all day
            self._setups.clear()
        tuning = self.tuning
        profile = self.profile_for(performer, source.name) if source.part == "face" else None
        mirrored = tuning.mirror.applies(performer, source.name)
        swapped = tuning.swap_sides.applies(source.name)
        estimator = estimator_spec(self.estimator_for(performer, source.name))
        regions = tuning.solve.regions if estimator.uses_rig else REGIONS
        estimating = source.has_landmarks and estimator.estimates
        peaks = {}
        if profile and profile.learned_peaks and estimator.calibrates_peaks:
            peaks = profile.learned_peaks
        replaced = [name for name in WEIGHTS if region(name) in regions] if estimating else []
        needs_calibration = profile or source.corrections or source.noisy or estimating
        unfiltered = source.part == "mouth" or source.fitted
        face_id = profile.face_id if profile else ""
        for_others = self.for_face(performer, source.name, face_id)
        self._setups[performer, source.name] = setup = Setup(
            source,
            None if unfiltered else _cutoffs(tuning.smoothing, source.noisy),
            mirrored,
            swapped,
            Calibration(profile, source) if needs_calibration else None,
            self.gains,
            tuning.head.signed(),
            tuning.face_loss,
            {name: (CHANNEL_INDEX[name], peaks.get(name, 1)) for name in replaced},
            partial(select_extras, regions, mirrored != swapped),
            profile.peaks_weights if profile else "",
            face_id,
            None if for_others is self else for_others.setup(performer, source),
        )
        return setup

    def changed(self, changes: Document, profile: Profile | None = None) -> Self:
        """Return a copy with some of its tuning replaced, and perhaps a profile for everyone."""
        tuning = self.tuning.changed(changes, "Settings")
        return type(self)(tuning, self.mapping, self.profiles.values(), profile or self.profile)

    def mapped_by(self, mapping: Mapping) -> Self:
        """Return this recipe with another mapping."""
        return type(self)(self.tuning, mapping, self.profiles.values(), self.profile)

    def including(self, profile: Profile) -> Self:
        """Return a copy with one performer's profile added or replaced."""
        return type(self)(
            self.tuning, self.mapping, [*self.profiles.values(), profile], self.profile
        )

    def only_for(self, performers: Collection[tuple[str, str]]) -> Self:
        """Return a copy with only the profiles of `performers`, each a name and a source."""
        kept = (profile for key, profile in self.profiles.items() if key in performers)
        return type(self)(self.tuning, self.mapping, kept, self.profile)

    def to_document(self) -> Document:
        """Return the recipe as plain data."""
        return {
            "tuning": self.tuning.model_dump(),
            "mapping": self.mapping.model_dump(),
            "profiles": [profile.model_dump() for profile in self.profiles.values()],
            "profile": self.profile.model_dump() if self.profile else None,
        }

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """Read back what `to_document` gave, in another process of the same version."""
        return cls(
            Tuning(**document["tuning"]),
            Mapping(**document["mapping"]),
            (Profile(**each) for each in document["profiles"]),
            Profile(**document["profile"]) if document["profile"] else None,
        )


def _cutoffs(smoothing: Smoothing, noisy: bool) -> Cutoffs | None:
    """Return the one-euro filter's settings for each raw channel, or None if it is off."""
    if smoothing.mode == "off":
        return None
    groups = [getattr(smoothing.webcam if noisy else smoothing, smoothing_group(c)) for c in RAW]
    table = np.array([(group.min_cutoff, group.beta, group.d_cutoff) for group in groups])
    return Cutoffs(*(math.tau * table).T.copy())
