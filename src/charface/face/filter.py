"""The one-euro filter (Casiez, Roussel and Vogel, CHI 2012), on all channels at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from charface.face.channels import Floats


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
        speed = self.speed
        if cutoffs is None or self.value is None or speed is None:
            self.value, self.speed = sample, np.zeros(len(sample))
            return sample
        # A low-pass with cutoff w leaves rate / (rate + w) of the way still to go. Time here goes
        # on NumPy's calls, not on arithmetic, so they are few, in place and free of Python floats.
        minimum, beta, derivative = cutoffs
        rate = np.array(1 / seconds)
        change = sample - self.value
        speed += change * derivative
        speed *= rate
        speed /= derivative + rate
        cutoff = np.abs(speed)
        cutoff *= beta
        cutoff += minimum
        cutoff += rate
        change *= rate
        change /= cutoff
        self.value = sample - change
        return self.value
