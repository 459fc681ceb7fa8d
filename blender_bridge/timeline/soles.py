"""Samples a character's shoes, so that a bake keeps their heels and toes out of the floor."""

from typing import Any

import bpy
import numpy as np

from ..common.objects import points_of
from ..live.character import SceneCharacter
from ..live.link import Message

_LOWEST = 0.06  # of the character's height
_MOST_POINTS = 600


def describe_soles(character: SceneCharacter) -> Message:
    """Return a description's `soles`: the lowest vertices at rest, each with its chief bone."""
    rig, objects = character.body, bpy.context.scene.objects
    meshes = [
        each for each in objects if rig and each.type == "MESH" and each.find_armature() == rig
    ]
    in_world = {mesh: _vertices(mesh) for mesh in meshes if mesh.data.vertices}
    if not in_world:
        return {}
    heights = np.concatenate([points[:, 2] for points in in_world.values()])
    level = heights.min() + _LOWEST * np.ptp(heights)
    stride = int((heights <= level).sum()) // _MOST_POINTS + 1
    to_rig, soles = np.array(rig.matrix_world.inverted_safe())[:3], []
    for mesh, points in in_world.items():
        names = {
            each.index: each.name for each in mesh.vertex_groups if each.name in rig.pose.bones
        }
        for index in np.flatnonzero(points[:, 2] <= level)[::stride].tolist():
            groups = [each for each in mesh.data.vertices[index].groups if each.group in names]
            if groups:
                chief = max(groups, key=lambda each: each.weight).group
                soles.append((names[chief], (to_rig @ [*points[index], 1]).tolist()))
    return {"soles": soles[: 2 * _MOST_POINTS]}


def _vertices(mesh: Any) -> Any:
    """In the world, (n, 3)."""
    points, world = points_of(mesh.data.vertices), np.array(mesh.matrix_world)
    return points @ world[:3, :3].T + world[:3, 3]
