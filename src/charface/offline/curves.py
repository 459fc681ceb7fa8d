"""A stretch of one performance, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.face.channels import HEAD, POSE, Floats, widened
from charface.geometry.rotations import quaternion


class Curves(NamedTuple):
    time: Floats  # (n,) seconds, rising
    tracked: NDArray[np.bool_]  # (n,)
    pose: Floats  # (n, 68 and any extras) in the order of `channels.POSE`, before gains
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
        """(n, names). Only the solver's own axes, which come last, may come and go."""
        tables = []
        for recipe, poses in self.by_recipe():
            mapped, spare = tuple(recipe.mapping.axes), tuple(recipe.mapping.solver_axes)
            if names not in (recipe.controls, mapped, mapped + spare):
                raise CharfaceError("The mapping changes in this take. Choose one with --config.")
            tables.append(widened(recipe.map(poses), len(names)))
        return np.concatenate(tables, dtype=np.float32)

    def channels(self) -> Floats:
        """(n, 68), with their gains."""
        return np.concatenate([poses[:, : len(POSE)] * r.gains for r, poses in self.by_recipe()])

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
