"""From a pose to face-board controls: the mapping document, and its arithmetic."""

import re
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from charface.documents import Model, known_name
from charface.errors import nearest
from charface.face.channels import DERIVED, POSE, SLOT, Floats, widened
from charface.face.tuning import WeightName

MAPPING_VERSION = 1
AXIS_NAME = r"\w[\w. -]*\.t[xyz]"
_WIRE_FLOAT: np.dtype[np.float32] = np.dtype("<f4")

Number = Annotated[float, Field(ge=-100, le=100)]
Axes = dict[str, tuple[Number, Number]]
DerivedName = Annotated[
    str, AfterValidator(lambda name: known_name(name, DERIVED, "derived channel"))
]


class Mapping(Model):
    """Which axes each channel pushes, and how far. docs/settings.md describes the file."""

    version: Literal[1]
    credit: list[str] = Field(default_factory=list)
    channels: dict[WeightName, dict[str, Number]]
    derived: dict[DerivedName, dict[str, Number]] = Field(default_factory=dict)
    constants: dict[str, Number] = Field(default_factory=dict)
    axes: Annotated[Axes, Field(min_length=1, max_length=1000)]
    solver_axes: Axes = Field(default_factory=dict, max_length=1000)  # streamed while it is on

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        for axis, (low, high) in (self.axes | self.solver_axes).items():
            if not re.fullmatch(AXIS_NAME, axis):
                raise ValueError(f"axes: {axis!r} must be a bone's name and .tx, .ty or .tz")
            if 0 < abs(low) < 1e-6 or 0 < abs(high) < 1e-6:
                raise ValueError(f"axes: the range of {axis!r} must end at 0, or further from it")
            if low >= high:
                raise ValueError(f"axes: the range of {axis!r} must run from low to high")
        for user, weights in (self.channels | self.derived | {"constants": self.constants}).items():
            for axis in weights:
                if axis not in self.axes:
                    raise ValueError(
                        f"{user}: {axis!r} is not listed under 'axes' "
                        f"(the nearest is '{nearest(axis, self.axes)}')"
                    )
        return self


class Mapper:
    """A mapping and the channels' gains, laid out as arrays.

    Each axis has two columns, one for each direction, and a row for each channel that pushes
    it that way. Pushes are fractions of the axis' travel in that direction.
    """

    def __init__(
        self, mapping: Mapping, axes: Axes, gains: Floats, extra_gains: Floats, soft: bool
    ) -> None:
        """`axes` are the mapping's, and then any that only a pose's extras move."""
        count, self._extra_gains = len(axes), extra_gains
        self._low, self._high = np.array(list(axes.values())).T.copy()
        # An axis that only goes one way can still be pushed back toward zero.
        up = np.where(self._high > 0, self._high, 1.0)
        down = np.where(self._low < 0, self._low, -1.0)
        self._travel = np.concatenate([up, down])
        self._constants = np.array([mapping.constants.get(axis, 0.0) for axis in axes])
        self._up, self._down, self._soft = np.s_[..., :count], np.s_[..., count:], soft

        place = {axis: index for index, axis in enumerate(axes)}
        columns: list[list[tuple[int, float]]] = [[] for _ in range(2 * count)]
        for channel, weights in (mapping.channels | mapping.derived).items():
            for axis, weight in weights.items():
                columns[place[axis] + count * (weight < 0)].append((SLOT[channel], weight))
        shape = (max(1, *map(len, columns)), 2 * count)
        slots, shares = np.zeros(shape, np.intp), np.zeros(shape)
        for column, pushes in enumerate(columns):
            for row, (slot, weight) in enumerate(pushes):
                slots[row, column] = slot
                shares[row, column] = weight * gains[slot] / self._travel[column]
        self._rows = list(zip(slots, shares, strict=True))
        self._can_overshoot = soft and bool(shares.max() > 1)

    def __call__(self, pose: Floats) -> NDArray[np.float32]:
        """The controls, in the order of the axes, for one pose or for rows of them."""
        total = None
        for slots, shares in self._rows:
            push = pose.take(slots, -1)
            push *= shares
            if self._can_overshoot:
                np.minimum(push, 1.0, out=push)
            if total is not None:
                if self._soft:  # each channel takes its share of the travel that is left
                    push -= push * total
                push += total
            total = push
        assert total is not None
        total *= self._travel
        controls: Floats = total[self._up] + total[self._down]
        controls += self._constants
        if pose.shape[-1] > len(POSE):
            controls += widened(pose[..., len(POSE) :], len(self._low)) * self._extra_gains
        # Clamp last: RigLogic reads a value just outside its range as zero.
        return np.maximum(np.minimum(controls, self._high), self._low).astype(_WIRE_FLOAT)
