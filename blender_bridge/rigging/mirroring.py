"""Applies Mirror modifiers, which Blender itself refuses to do for a mesh that has shape keys."""

from typing import Any

import bmesh
import bpy
import numpy as np

from ..common.objects import points_of
from . import scene


def mirrors(mesh: Any) -> list[Any]:
    """Return the Mirror modifiers that make part of what shows of a mesh."""
    return [each for each in mesh.modifiers if each.type == "MIRROR" and each.show_viewport]


def apply_mirrors(mesh: Any) -> None:
    """Make both sides of a mesh real. Each shape key then moves both, as it did."""
    if mesh.data.users - mesh.data.use_fake_user > 1:
        mesh.data = mesh.data.copy()
    for modifier in mirrors(mesh):
        _apply(mesh, modifier)
        mesh.modifiers.remove(modifier)


def _apply(mesh: Any, modifier: Any) -> None:
    data, names = mesh.data, []
    blocks = data.shape_keys.key_blocks if data.shape_keys else []
    # As attributes, the keys' points reach each vertex that the modifier makes, not yet reflected.
    for block in blocks:
        attribute = data.attributes.new("charface_key", "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", points_of(block.points).ravel())
        names.append(attribute.name)
    alone = [(mesh, "show_only_shape_key", True), (mesh, "active_shape_key_index", 0)]
    alone += [(each, "show_viewport", False) for each in mesh.modifiers if each != modifier]
    whole = bmesh.new()
    with scene.overridden(alone):
        whole.from_object(mesh, bpy.context.evaluated_depsgraph_get())
        frame = (modifier.mirror_object or mesh).matrix_world.inverted_safe() @ mesh.matrix_world
    points = np.array([vertex.co for vertex in whole.verts], "f4").reshape(-1, 3)
    whole.to_mesh(data)
    whole.free()
    data.vertices.foreach_set("co", points.ravel())

    shapes = np.empty((len(names), len(points), 3), "f4")
    for name, shape in zip(names, shapes, strict=True):
        data.attributes[name].data.foreach_get("vector", shape.ravel())
        data.attributes.remove(data.attributes[name])
    linear, offset = np.array(frame)[:3, :3].T, np.array(frame.translation)
    for block, shape in zip(blocks, shapes, strict=True):
        # -1 along an axis where the vertex was reflected, and 0 where it was merged on the plane.
        signs = np.sign((points @ linear + offset) * (shapes[0] @ linear + offset))
        signs[:, ~np.array(modifier.use_axis)] = 1
        deltas = (shape - shapes[0]) @ linear * signs @ np.linalg.pinv(linear)
        block.points.foreach_set("co", (points + deltas).astype("f4").ravel())
    data.update()
