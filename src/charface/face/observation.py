"""Puts a solver's answer in place of the scores. The solver itself runs elsewhere."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from charface.face.channels import SLOT, WEIGHTS, Floats, axis_region, region
from charface.face.tuning import Tuning


class Solved(NamedTuple):
    channels: dict[str, float]  # from 0 to 1, already measured from the performer's rest
    controls: dict[str, float]  # to add to what the channels give


class Merger:
    def __init__(self, controls: Sequence[str], tuning: Tuning) -> None:
        regions = tuning.solve.regions
        self._slots = {name: SLOT[name] for name in WEIGHTS if region(name) in regions}
        self._count = len(controls)
        self._places = {name: n for n, name in enumerate(controls) if axis_region(name) in regions}

    def overlay(self, channels: Floats, solved: Solved) -> None:
        for name in solved.channels.keys() & self._slots.keys():
            channels[self._slots[name]] = solved.channels[name]

    def extras(self, solved: Solved | None, mirrored: bool) -> Floats:
        """An amount for each of the controls."""
        extras = np.zeros(self._count)
        for name, value in solved.controls.items() if solved else ():
            name, sign = _in_a_mirror(name) if mirrored else (name, 1)
            if name in self._places:
                extras[self._places[name]] = sign * value
        return extras


def _in_a_mirror(axis: str) -> tuple[str, int]:
    if re.search(r"_C_.*(\.tx|lipShift)", axis):  # those in the middle that go sideways
        return axis, -1
    return axis.replace("_L_", "_R_") if "_L_" in axis else axis.replace("_R_", "_L_"), 1
