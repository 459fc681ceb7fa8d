"""Everything that decides how input becomes controls, prepared once for all performers."""

import math
import zlib
from typing import Self

import numpy as np

from charface.channels import DERIVED, POSE, RAW, SLOT, WEIGHTS, region, smoothing_group
from charface.documents import Document, merge, require_version, validate
from charface.pipeline.filter import Cutoffs
from charface.pipeline.mapping import MAPPING_VERSION, Mapper, Mapping
from charface.pipeline.tuning import Tuning

# Raise this whenever the same input and recipe would give other numbers. Takes store it.
REVISION = 1


class Recipe:
    """A tuning and a mapping. It never changes: new settings make a new recipe."""

    def __init__(self, tuning: Tuning, mapping: Mapping) -> None:
        self.tuning = tuning
        self.mapping = mapping
        self.controls = tuple(mapping.axes)
        self.layout = zlib.crc32("\n".join(self.controls).encode())
        self.cutoffs = _cutoffs(tuning) if tuning.smoothing.mode == "live" else None
        self.gains = [_gain(tuning, channel) for channel in POSE]
        self.head_gains = tuple(
            -axis.gain if axis.invert else axis.gain
            for axis in (tuning.head.yaw, tuning.head.pitch, tuning.head.roll)
        )
        self.map = Mapper(mapping, np.array(self.gains), soft=tuning.blend == "soft")

    def mirrors(self, performer: str) -> bool:
        mirror = self.tuning.mirror
        return mirror.performers.get(performer, mirror.livelink)

    def changed(self, changes: Document) -> Self:
        """This recipe with some of its tuning replaced."""
        tuning = validate(Tuning, merge(self.tuning.model_dump(), changes), "Settings")
        return type(self)(tuning, self.mapping)

    def to_document(self) -> Document:
        return {"tuning": self.tuning.model_dump(), "mapping": self.mapping.model_dump()}

    @classmethod
    def from_document(cls, document: Document, origin: object) -> Self:
        require_version(document["mapping"], MAPPING_VERSION, origin)
        tuning = validate(Tuning, document["tuning"], origin)
        return cls(tuning, validate(Mapping, document["mapping"], origin))


def _cutoffs(tuning: Tuning) -> Cutoffs:
    groups = [getattr(tuning.smoothing, smoothing_group(channel)) for channel in RAW]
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
