"""Finds the shape keys that do nothing, so that the daemon can drive others in their place."""

import contextlib
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ..common.objects import points_of

# A key is empty if it moves no vertex further than these, together: docs/reference/protocol.md.
_OF_SIZE = 1e-4  # of the mesh's longest side
_OF_POSITION = 2e-6  # of its largest coordinate: some roundings of a float32
_RECHECKED = 100_000  # vertices of each mesh at each call, about a millisecond's worth
_ANIMATED = (
    *("objects", "shape_keys", "meshes", "armatures", "curves", "lattices", "materials"),
    *("node_groups", "textures", "lights", "cameras", "worlds", "scenes"),
)


class EmptyKeys:
    """Measures each key once, and then a few again at each call, in case they were sculpted."""

    def __init__(self) -> None:
        self._still: dict[tuple[int, int], dict[str, bool]] = {}  # the stalest key first

    def find(self, meshes: list[Any]) -> list[list[str]]:
        """Return, for each mesh, its keys that move no vertex and that no driver reads."""
        still = [(mesh.data.shape_keys, self._measure(mesh)) for mesh in meshes]
        read = set(_read_by_drivers()) if any(names for _, names in still) else set()
        return [[name for name in names if (keys, name) not in read] for keys, names in still]

    def _measure(self, mesh: Any) -> list[str]:
        keys, count = mesh.data.shape_keys, len(mesh.data.vertices)
        blocks, names = keys.key_blocks, keys.key_blocks.keys()[1:]
        known = self._still.setdefault((keys.session_uid, count), {})
        for name in list(known)[: 1 + _RECHECKED // max(count, 1)]:
            del known[name]
        if active := mesh.active_shape_key:
            known.pop(active.name, None)
        basis = points_of(keys.reference_key.points)
        noise = _OF_SIZE * np.ptp(basis, axis=0).max() if count else 0
        noise += _OF_POSITION * np.abs(basis).max(initial=0)
        for name in (each for each in names if each not in known):
            before = blocks[name].relative_key
            start = basis if before == keys.reference_key else points_of(before.points)
            deltas = points_of(blocks[name].points) - start
            known[name] = bool(np.abs(deltas).max(initial=0) <= noise)
        return [name for name in names if known[name]]


def _read_by_drivers() -> Iterator[tuple[Any, str]]:
    """The shape keys that drive something, each as its Key and its name."""
    owners = [each for kind in _ANIMATED for each in getattr(bpy.data, kind)]
    owners += [tree for each in owners if (tree := getattr(each, "node_tree", None))]
    for owner in owners:
        for curve in getattr(owner.animation_data, "drivers", ()):
            for target in (each for one in curve.driver.variables for each in one.targets):
                if target.id and "key_blocks[" in target.data_path and not curve.mute:
                    with contextlib.suppress(ValueError, AttributeError):  # a broken driver
                        block = target.id.path_resolve(target.data_path.removesuffix(".value"))
                        yield block.id_data, block.name
