"""The one-euro filter (Casiez, Roussel and Vogel, CHI 2012), on all channels at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from charface.channels import Floats


class Cutoffs(NamedTuple):
    """Each channel's three settings, times 2 pi, so that cutoffs are in radians a second."""

    minimum: Floats
    beta: Floats
    derivative: Floats


@dataclass(slots=True)
class OneEuroFilter:
    """A low-pass filter whose cutoff rises with speed: calm at rest, quick in motion."""

    value: Floats | None = None
    speed: Floats | None = None  # units a second

    def step(self, sample: Floats, seconds: float, cutoffs: Cutoffs | None) -> Floats:
        """The filtered value, `seconds` after the last sample. Without cutoffs, the sample."""
        if cutoffs is None or self.value is None or self.speed is None:
            self.value, self.speed = sample, np.zeros(len(sample))
            return sample
        # A low-pass step covers the fraction w / (w + rate) of the way, for a cutoff w.
        rate = np.array(1 / seconds)  # NumPy would convert a float anew for each operation
        change = sample - self.value
        blend = cutoffs.derivative / (cutoffs.derivative + rate)
        self.speed = self.speed + (change * rate - self.speed) * blend
        cutoff = cutoffs.minimum + cutoffs.beta * np.abs(self.speed)
        value: Floats = self.value + change * cutoff / (cutoff + rate)
        self.value = value
        return value
