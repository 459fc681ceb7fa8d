"""Describes meshes at rest as the arrays that charface reads in formats/blender_meshes.py."""

import hashlib
from typing import Any

import bpy
import numpy as np

from ..common.bones import own_bones
from ..common.objects import points_of
from . import scene, shape_keys
from .appearance import Images, read_appearance
from .mirroring import mirrors
from .vertex_groups import group_weights


def read_meshes(meshes: list[Any], armature: Any) -> dict[str, Any]:
    """Return the skeleton, the images, and each mesh's arrays under its index and a dot."""
    arrays, images = scene.skeleton(armature), Images()
    bones = {name: index for index, name in enumerate(arrays["names"].tolist())}
    any_skinned = any(map(scene.deforming_armatures, meshes))
    with scene.rest_pose(meshes):
        graph = bpy.context.evaluated_depsgraph_get()
        for index, mesh in enumerate(meshes):
            own = _read_mesh(mesh, graph, bones, images)
            own["prop"] = scene.prop_sign(mesh) * (index + 1) if any_skinned else 0
            arrays |= {f"{index}.{key}": value for key, value in own.items()}
    arrays |= {f"image.{index}": picture for index, picture in enumerate(images.pictures)}
    return arrays | {"meshes": np.array([mesh.name for mesh in meshes], str)}


def read_skin(meshes: list[Any], armature: Any) -> dict[str, Any]:
    """Return the meshes joined at rest: `vertices` in armature space, `faces`, and `weights`.

    `weights` has rows of vertex, bone and weight, (n, 3).
    """
    bones = {bone.name: index for index, bone in enumerate(own_bones(armature))}
    weights = [np.empty((0, 3))]
    with scene.rest_pose(meshes):
        vertices, faces, counts = scene.evaluated_geometry(meshes)
        graph = bpy.context.evaluated_depsgraph_get()
        for mesh, count, end in zip(meshes, counts, np.cumsum(counts), strict=True):
            groups = group_weights(mesh.evaluated_get(graph).data)
            weights.append(
                _bone_weights(mesh, count, groups, bones) + np.array([end - count, 0, 0])
            )
        inverse = np.array(armature.matrix_world.inverted_safe())
    if armature.matrix_world.is_negative:
        faces = faces[:, ::-1]
    vertices = vertices @ inverse[:3, :3].T + inverse[:3, 3]
    return {"vertices": vertices, "faces": faces, "weights": np.vstack(weights)}


def fingerprint(mesh: Any) -> bytes:
    """Return a hash of all that must stay the same for charface's result to fit a mesh."""
    data = mesh.data
    corners, sizes = np.empty(len(data.loops), "i4"), np.empty(len(data.polygons), "i4")
    data.loops.foreach_get("vertex_index", corners)
    data.polygons.foreach_get("loop_total", sizes)
    names = repr([len(mirrors(mesh)), data.shape_keys and data.shape_keys.key_blocks.keys()])
    parts = (shape_keys.basis(data).tobytes(), corners.tobytes(), sizes.tobytes(), names.encode())
    return hashlib.sha256(b"".join(parts)).digest()


def _read_mesh(mesh: Any, graph: Any, bones: dict[str, int], images: Images) -> dict[str, Any]:
    data = mesh.evaluated_get(graph).data if mirrors(mesh) else mesh.data
    matrix = np.array(mesh.matrix_world)
    groups = group_weights(data)
    if mirrors(mesh):
        points, keys = points_of(data.vertices), []
    else:
        points, keys = shape_keys.basis(data), shape_keys.read_keys(mesh, groups)
    for key in keys:
        points[key.rows] += key.weight * key.deltas
    faces, corners = np.empty((2, len(data.loop_triangles), 3), "i4")
    data.loop_triangles.foreach_get("vertices", faces.ravel())
    data.loop_triangles.foreach_get("loops", corners.ravel())
    if mesh.matrix_world.is_negative:
        faces, corners = faces[:, ::-1], corners[:, ::-1]
    arrays = {
        "matrix": matrix,
        "vertices": points @ matrix[:3, :3].T + matrix[:3, 3],
        "faces": faces,
        "weights": _bone_weights(mesh, len(points), groups, bones),
        "key_names": np.array([key.name for key in keys], str),
        "key_weights": np.array([key.weight for key in keys]),
    }
    for index, key in enumerate(keys):
        arrays[f"rows.{index}"] = key.rows
        arrays[f"deltas.{index}"] = (key.deltas @ matrix[:3, :3].T).astype("f4")
    return arrays | read_appearance(mesh, data, corners, images)


def _bone_weights(mesh: Any, count: int, groups: Any, bones: dict[str, int]) -> Any:
    """Return rows of vertex, bone and weight, (n, 3). Each vertex's weights sum to 1."""
    if scene.prop_sign(mesh) and mesh.parent_bone in bones and not scene.deforming_armatures(mesh):
        return np.column_stack(
            [np.arange(count), np.tile((bones[mesh.parent_bone], 1), (count, 1))]
        )
    bone_of_group = np.array([*(bones.get(group.name, -1) for group in mesh.vertex_groups), -1])
    vertices, numbers, weights = groups.T
    owners = bone_of_group[numbers.astype(int).clip(max=len(mesh.vertex_groups))]
    kept = (owners >= 0) & (weights > 0)
    vertices, weights = vertices[kept].astype(int), weights[kept]
    totals = np.bincount(vertices, weights, count)
    return np.column_stack([vertices, owners[kept], weights / totals[vertices]])
