"""How the controls look: their wire shapes, colours and bone collections."""

import itertools
from typing import Any

import bpy
import numpy as np

from ...common.bones import CONTROL
from .limbs import Controls

_SHOWN, _HIDDEN = "IK Controls", "IK Mechanism"
_COLOURS = ("THEME04", "THEME01")  # blue on the left, and red on the right
_CORNERS = {
    "box": np.array(list(itertools.product((-0.5, 0.5), repeat=3))),
    "diamond": np.vstack([np.eye(3), -np.eye(3)]) / 2,
}


def dress(controls: Controls, side: int) -> None:
    """Show a limb's target and pole, in the colour of its `side`, and hide the rest."""
    armature = controls.target.id_data.data
    for bone, kind in ((controls.target, "box"), (controls.pole, "diamond")):
        bone.custom_shape, bone.bone.show_wire = _shape(kind), True
        bone.custom_shape_wire_width = 2
        bone.bone.color.palette = _COLOURS[side]
        _collection(armature, _SHOWN).assign(bone)
    controls.pole.lock_rotation = controls.pole.lock_scale = controls.target.lock_scale = [True] * 3
    for bone in controls[2:]:
        _collection(armature, _HIDDEN).assign(bone)


def remove_unused(armature: Any) -> None:
    """Remove the collections that are empty, and the shapes that no rig uses."""
    for each in list(armature.collections_all):
        if CONTROL in each and not each.bones and not each.children:
            armature.collections.remove(each)
    used = {bone.custom_shape for rig in bpy.data.objects if rig.pose for bone in rig.pose.bones}
    for shape in [each for each in bpy.data.objects if CONTROL in each and each not in used]:
        bpy.data.meshes.remove(shape.data)


def _collection(armature: Any, name: str) -> Any:
    found = next((each for each in armature.collections_all if each.get(CONTROL) == name), None)
    if found is None:
        found = armature.collections.new(name)
        found[CONTROL], found.is_visible = name, name == _SHOWN
    return found


def _shape(kind: str) -> Any:
    """Return an object that is in no scene, with an edge between each two nearest corners."""
    for each in bpy.data.objects:
        if each.get(CONTROL) == kind and not each.library:
            return each
    corners = _CORNERS[kind]
    distances = np.linalg.norm(corners[:, None] - corners, axis=2)
    edges = np.argwhere(np.triu(np.isclose(distances, distances[0, 1:].min())))
    mesh = bpy.data.meshes.new(f"IK {kind}")
    mesh.from_pydata(corners.tolist(), edges.tolist(), [])
    shape = bpy.data.objects.new(mesh.name, mesh)
    shape[CONTROL] = kind
    return shape
