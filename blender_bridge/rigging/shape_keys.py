"""Reads and writes a mesh's shape keys as arrays, in the mesh's own space."""

from typing import Any, NamedTuple

import numpy as np

from ..common.objects import points_of


class Key(NamedTuple):
    """What one shape key does at the value 1."""

    name: str
    rows: Any  # the vertices that it moves
    deltas: Any  # (rows, 3)
    weight: float = 0.0  # how much of it the character has at rest


def basis(data: Any) -> Any:
    """Return a mesh's vertices with every key at 0, (n, 3)."""
    return points_of(data.shape_keys.reference_key.points if data.shape_keys else data.vertices)


def read_keys(mesh: Any, groups: Any) -> list[Key]:
    """Return an object's keys. `groups` has rows of vertex, vertex group and weight.

    A key's value counts as part of the character's build, unless it is animated.
    """
    stored, keys = mesh.data.shape_keys, []
    animated = _animated_paths(stored)
    for block in stored.key_blocks[1:] if stored else ():
        deltas = points_of(block.points) - points_of(block.relative_key.points)
        if group := mesh.vertex_groups.get(block.vertex_group):
            members, mask = groups[groups[:, 1] == group.index], np.zeros(len(deltas), "f4")
            mask[members[:, 0].astype(int)] = members[:, 2]
            deltas *= mask[:, None]
        rows = np.flatnonzero(deltas.any(axis=1))
        is_off = block.mute or not stored.use_relative or block.path_from_id("value") in animated
        keys.append(Key(block.name, rows, deltas[rows], 0.0 if is_off else block.value))
    return keys


def _animated_paths(keys: Any) -> set[str]:
    if not (animation := keys and keys.animation_data):
        return set()
    users = [animation, *(strip for track in animation.nla_tracks for strip in track.strips)]
    layers = [layer for user in users if user.action for layer in user.action.layers]
    bags = [bag for layer in layers for strip in layer.strips for bag in strip.channelbags]
    return {curve.data_path for bag in bags for curve in bag.fcurves}


def write_keys(mesh: Any, keys: list[Key]) -> None:
    """Add keys at the value 0. One that has the name of an empty key fills that."""
    if keys and not mesh.data.shape_keys:
        mesh.shape_key_add(name="Basis", from_mix=False)
    for key in keys:
        block = mesh.data.shape_keys.key_blocks.get(key.name)
        if block is None:
            block = mesh.shape_key_add(name=key.name, from_mix=False)
        points = points_of(block.relative_key.points)
        points[key.rows] += key.deltas
        block.points.foreach_set("co", points.ravel())
        block.value, block.vertex_group = 0, ""
    mesh.data.update()
