"""Reads meshes out of a Blender scene, and binds them to an armature."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector, kdtree

from ..common.bones import own_bones
from ..common.objects import points_of
from . import vertex_groups

Arrays = Mapping[str, Any]
Setting = tuple[Any, str, Any]  # an owner, one of its properties, and a value


def deforming_armatures(mesh: Any) -> list[Any]:
    """Return the objects of a mesh's Armature modifiers."""
    return [each.object for each in mesh.modifiers if each.type == "ARMATURE"]


def related_armatures(meshes: list[Any]) -> list[Any]:
    """Return the armatures that deform `meshes`, or are their parents."""
    found = [each for mesh in meshes for each in deforming_armatures(mesh)]
    found += [mesh.parent for mesh in meshes]
    return list(dict.fromkeys(each for each in found if each and each.type == "ARMATURE"))


def main_armature(meshes: list[Any]) -> Any:
    """Return the armature that moves the most of the meshes' vertices, or None."""

    def reach(armature: Any) -> int:
        own = (m for m in meshes if armature in deforming_armatures(m) or hangs_on(m, armature))
        return sum(len(mesh.data.vertices) for mesh in own)

    return max(related_armatures(meshes), key=reach, default=None)


def hangs_on(mesh: Any, armature: Any) -> bool:
    """Return whether a mesh that has no skin rides on one of the armature's bones."""
    top = mesh
    while top.parent and top.parent != armature:
        top = top.parent
    is_on_bone = top.parent_type == "BONE" and top.parent_bone in armature.data.bones
    return bool(top.parent and is_on_bone and not deforming_armatures(mesh))


def subdivision_off(meshes: list[Any]) -> list[Setting]:
    """Return the settings that turn off subdivision, which is slow."""
    modifiers = [each for mesh in meshes for each in mesh.modifiers]
    return [(m, "show_viewport", False) for m in modifiers if m.type in ("SUBSURF", "MULTIRES")]


def rest_pose(meshes: list[Any]) -> contextlib.AbstractContextManager[None]:
    """Put the meshes' armatures in rest position, and turn off subdivision."""
    resting = [(each.data, "pose_position", "REST") for each in related_armatures(meshes)]
    return overridden([*resting, *subdivision_off(meshes)])


@contextlib.contextmanager
def overridden(changes: list[Setting]) -> Iterator[None]:
    """Evaluate the scene with other settings, and then put them back."""
    before = [getattr(owner, name) for owner, name, _ in changes]
    try:
        for owner, name, value in changes:
            setattr(owner, name, value)
        bpy.context.view_layer.update()
        yield
    finally:
        for (owner, name, _), value in zip(changes, before, strict=True):
            setattr(owner, name, value)


def _world_vertices(data: Any, matrix: Any) -> Any:
    return points_of(data.vertices) @ np.array(matrix)[:3, :3].T + matrix.translation


def merge_meshes(meshes: list[Any]) -> dict[str, Any]:
    """Join the evaluated `meshes` at rest into the arrays that `charface body rig` reads.

    They are `vertices` (N, 3) in world space, `faces` (F, 3), each mesh's vertex `counts`, and
    `props` (N,): for a rigid prop its mesh's number from 1, negative if it is held, and else 0.
    """
    with rest_pose(meshes):
        vertices, faces, counts = evaluated_geometry(meshes)
    any_skinned = any(map(deforming_armatures, meshes))
    numbers = [prop_sign(mesh) * n if any_skinned else 0 for n, mesh in enumerate(meshes, 1)]
    props = np.repeat(np.array(numbers, int), counts)
    return {"vertices": vertices, "faces": faces, "props": props, "counts": counts}


def evaluated_geometry(meshes: list[Any]) -> tuple[Any, Any, Any]:
    """Return the vertices in world space, the triangles, and each mesh's count of vertices."""
    vertices, faces = [np.empty((0, 3))], [np.empty((0, 3), "i4")]
    graph = bpy.context.evaluated_depsgraph_get()
    for mesh in meshes:
        data = mesh.evaluated_get(graph).data
        triangles = np.empty((len(data.loop_triangles), 3), "i4")
        data.loop_triangles.foreach_get("vertices", triangles.ravel())
        triangles = triangles[:, ::-1] if mesh.matrix_world.is_negative else triangles
        faces.append(triangles + sum(map(len, vertices)))
        vertices.append(_world_vertices(data, mesh.matrix_world))
    return np.vstack(vertices), np.vstack(faces), np.array([len(v) for v in vertices[1:]], int)


def prop_sign(mesh: Any) -> int:
    """Return -1 for a mesh that a hand holds, 1 for one on another bone, and 0 for any other."""
    if mesh.parent_type != "BONE" or not mesh.parent_bone:
        return 0
    bone = mesh.parent_bone.lower()
    return -1 if "hand" in bone or "weapon" in bone else 1


def skeleton(armature: Any) -> dict[str, Any]:
    """Return the bones' `names`, `parents` and `rest` matrices in world space. It may be None."""
    bones = own_bones(armature) if armature else []
    return {
        "names": np.array([bone.name for bone in bones], str),
        "parents": [bones.index(bone.parent) if bone.parent in bones else -1 for bone in bones],
        "rest": np.reshape(
            [armature.matrix_world @ bone.matrix_local for bone in bones], (-1, 4, 4)
        ),
    }


def rest_matrices(meshes: list[Any]) -> list[Any]:
    """Return the meshes' world matrices while their armatures are at rest."""
    with rest_pose(meshes):
        return [mesh.matrix_world.copy() for mesh in meshes]


def show(armature: Any) -> None:
    """Make an armature visible, as Edit Mode needs it to be."""
    armature.hide_viewport = armature.hide_select = False
    bpy.context.view_layer.update()
    if armature.name in bpy.context.view_layer.objects:
        armature.hide_set(False)
    if not armature.visible_get():  # its collection is hidden
        bpy.context.scene.collection.objects.link(armature)


@contextlib.contextmanager
def editing(armature: Any) -> Iterator[None]:
    """Select an armature alone, and have it in Edit Mode meanwhile."""
    show(armature)
    for each in bpy.context.selected_objects:
        each.select_set(False)
    armature.select_set(True)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        yield
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")


def build_armature(rig: Arrays, collection: Any) -> Any:
    """Add an armature with the rig's bones, which are in world space, and make it active."""
    armature = bpy.data.objects.new("Rig", bpy.data.armatures.new("Rig"))
    collection.objects.link(armature)
    armature.show_in_front = True
    bones: list[Any] = []
    columns = (rig[key] for key in ("names", "parents", "joints", "tails", "matrix_local"))
    with editing(armature):
        for name, parent, head, tail, matrix in zip(*columns, strict=True):
            bone = armature.data.edit_bones.new(str(name))
            bones.append(bone)
            bone.head = head
            # Blender deletes a bone of no length.
            bone.tail = head + matrix[:3, 1] * max(np.linalg.norm(tail - head), 1e-4)
            bone.align_roll(Vector(matrix[:3, 2]))
            if parent >= 0:
                bone.parent = bones[parent]
                bone.use_connect = np.allclose(rig["tails"][parent], head)
    return armature


def bind(
    meshes: list[Any], armature: Any, merged: Arrays, skin: Any, names: list[str]
) -> list[str]:
    """Skin `meshes` to `armature` with weights `skin`, (merged vertices, names).

    Its other bones keep their weights, and what hangs on a bone stays there. Returns what to tell.
    """
    notes, world_matrices, ends = [], rest_matrices(meshes), np.cumsum(merged["counts"])
    kept = {bone.name for bone in armature.data.bones if bone.use_deform}.difference(names)
    for mesh, world_matrix, end, count in zip(
        meshes, world_matrices, ends, merged["counts"], strict=True
    ):
        if hangs_on(mesh, armature):
            continue
        if mesh.data.users > 1:  # two copies of a boot need different weights
            mesh.data = mesh.data.copy()
        weights = skin[end - count : end]
        if count != len(mesh.data.vertices):  # a modifier, such as Mirror, made more of them
            weights = weights[
                _nearest_indices(
                    merged["vertices"][end - count : end], _world_vertices(mesh.data, world_matrix)
                )
            ]
        if armature not in deforming_armatures(mesh):
            for old in related_armatures([mesh]):
                vertex_groups.remove_groups(mesh, old.data.bones.keys())
                if old != armature:
                    notes.append(f"{mesh.name} no longer follows {old.name}.")
            notes += vertex_groups.make_room(mesh, names, ())
            _attach(mesh, armature, world_matrix)
        free = vertex_groups.free_weight(mesh, names, kept)
        vertex_groups.write_groups(mesh, names, weights * free[:, None])
    return notes


def _attach(mesh: Any, armature: Any, world_matrix: Any) -> None:
    _set_armature_modifier(mesh, armature)
    mesh.parent, mesh.parent_type = armature, "OBJECT"
    mesh.matrix_parent_inverse, mesh.matrix_basis = armature.matrix_world.inverted(), world_matrix


def _set_armature_modifier(mesh: Any, armature: Any) -> None:
    for modifier in [each for each in mesh.modifiers if each.type == "ARMATURE"]:
        mesh.modifiers.remove(modifier)
    mesh.modifiers.new("Armature", "ARMATURE").object = armature
    kinds = [each.type for each in mesh.modifiers]
    if kinds[-2:-1] == ["SUBSURF"]:  # bending the cage is quicker, and smoother
        mesh.modifiers.move(len(kinds) - 1, len(kinds) - 2)


def _nearest_indices(points: Any, wanted: Any) -> list[int]:
    tree = kdtree.KDTree(len(points))
    for index, point in enumerate(points.tolist()):
        tree.insert(point, index)
    tree.balance()
    return [tree.find(point)[1] for point in wanted.tolist()]


def apply_transform(mesh: Any, placement: Any) -> None:
    """Bake `placement` (4, 4) and the mesh's own transform into its vertices, for game engines."""
    matrix = Matrix(placement.tolist()) @ mesh.matrix_basis
    mesh.data.transform(matrix, shape_keys=True)
    if matrix.is_negative:
        mesh.data.flip_normals()
    mesh.matrix_basis = Matrix()
