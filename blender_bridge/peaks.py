"""Chooses what one tick shows: the newest frame, with any closure that it would have missed."""

import numpy as np
from numpy.typing import NDArray

from .link import Frame

Values = NDArray[np.float32]

_WINDOW = 0.1  # seconds; an older closure would look out of step
_BLINK_LEAST, _BLINK_MARGIN = 0.3, 0.02
_LIP_GAP_MOST, _LIP_MARGIN = 0.12, 0.01
_MOUTH_WORDS = ("_mouth", "_jaw", "_tongue")


class PeakKeeper:
    """For one performer and one layout of controls."""

    def __init__(self, controls: list[str]) -> None:
        slots = {name: slot for slot, name in enumerate(controls)}
        self._lids = [
            (slots[blink], [slot for name, slot in slots.items() if f"_{side}_eye_" in name])
            for side in "LR"
            if (blink := f"CTRL_{side}_eye_blink.ty") in slots
        ]
        self._mouth = [s for name, s in slots.items() if any(w in name for w in _MOUTH_WORDS)]
        self._jaw = slots.get("CTRL_C_jaw.ty")
        self._seal = next((s for name, s in slots.items() if "lipsTogether" in name), None)
        self._newest: Frame | None = None
        self._holding = False

    def choose(self, frames: list[Frame]) -> Frame | None:
        """None when what is shown is still right."""
        before, was_holding, self._holding = self._newest, self._holding, False
        if not frames:
            return before if was_holding else None  # a peak is shown for one tick only
        self._newest = newest = frames[-1]
        passed = [frame.values for frame in frames[:-1] if newest.time - frame.time <= _WINDOW]
        if not passed:
            return newest
        # A closure is missed if it is deeper than both the last tick's frame and this one's.
        ends = [newest.values, (before or newest).values]
        values = newest.values.copy()
        for blink, group in self._lids:
            peak = passed[int(np.argmax([each[blink] for each in passed]))]
            if peak[blink] > max(_BLINK_LEAST, *(end[blink] + _BLINK_MARGIN for end in ends)):
                values[group], self._holding = peak[group], True
        peak = min(passed, key=self._lip_gap)
        gaps = [self._lip_gap(end) - _LIP_MARGIN for end in ends]
        if self._lip_gap(peak) < min(_LIP_GAP_MOST, *gaps):
            values[self._mouth], self._holding = peak[self._mouth], True
        return newest._replace(values=values)

    def _lip_gap(self, values: Values) -> float:
        jaw = 0.0 if self._jaw is None else values.item(self._jaw)
        return jaw if self._seal is None else jaw * (1 - values.item(self._seal))
