"""A stretch of one performance, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from charface.channels import HEAD, Floats
from charface.errors import CharfaceError
from charface.pipeline.head import quaternion
from charface.pipeline.recipe import Recipe


class Curves(NamedTuple):
    time: Floats  # (n,) seconds, rising
    tracked: NDArray[np.bool_]  # (n,)
    pose: Floats  # (n, 68) in the order of `channels.POSE`, before gains
    recipe: NDArray[np.object_]  # (n,) the one in force at each row

    def rows(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(
            self.time[which], self.tracked[which], self.pose[which], self.recipe[which]
        )

    def by_recipe(self) -> Iterator[tuple[Recipe, Floats]]:
        """The poses, cut wherever the settings changed."""
        starts = np.flatnonzero(self.recipe[1:] != self.recipe[:-1]) + 1
        return zip(self.recipe[[0, *starts]], np.split(self.pose, starts), strict=True)

    def controls(self, names: tuple[str, ...]) -> NDArray[np.float32]:
        """(n, controls), which must all be called `names`."""
        if any(recipe.controls != names for recipe, _ in self.by_recipe()):
            raise CharfaceError("The mapping changes during this take. Choose one with --config.")
        return np.concatenate([recipe.map(poses) for recipe, poses in self.by_recipe()])

    def channels(self) -> Floats:
        """(n, 68), with their gains."""
        return np.concatenate([poses * recipe.gains for recipe, poses in self.by_recipe()])

    def head(self) -> Floats:
        """(n, 4) as w, x, y, z."""
        return np.array([quaternion(*angles) for angles in self.pose[:, HEAD].tolist()])


def interpolate(time: Floats, known_time: Floats, known: Floats) -> Floats:
    """The rows of `known` at other times, linearly, and level beyond its ends."""
    place = np.interp(time, known_time, np.arange(len(known_time)))
    before = place.astype(np.intp)
    after = np.minimum(before + 1, len(known_time) - 1)
    rows: Floats = known[before] + (known[after] - known[before]) * (place - before)[:, None]
    return rows
