"""The mapping file: which of a character's controls each channel pushes, and how far."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from charface.documents import Model, known_name, read_json, require_version, validate
from charface.errors import nearest
from charface.face.channels import DERIVED
from charface.face.tuning import WeightName

MAPPING_VERSION = 1
AXIS_NAME = r"\w[\w. -]*\.t[xyz]"


Number = Annotated[float, Field(ge=-100, le=100)]
Axes = dict[str, tuple[Number, Number]]
DerivedName = Annotated[
    str, AfterValidator(lambda name: known_name(name, DERIVED, "derived channel"))
]


class Mapping(Model):
    """A mapping, as its file holds it. docs/settings.md describes that."""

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


def load_mapping(path: Path) -> Mapping:
    document = read_json(path)
    require_version(document, MAPPING_VERSION, path)
    return validate(Mapping, document, path)
