"""Finds what in a scene depends on an armature's bones, and keeps it in place when they move."""

from typing import Any

import bpy
from mathutils import Matrix

from ..common.bones import split_path
from . import bone_curves

_OUR_CONSTRAINTS = "charface"  # how the names of a face bake's layers start
_BAKE = "charface_bake"  # a custom property of baked actions


def _constraints() -> list[Any]:
    bones = [bone for each in bpy.data.objects if each.pose for bone in each.pose.bones]
    return [each for owner in (*bpy.data.objects, *bones) for each in owner.constraints]


def _targeted_bones(constraint: Any, armature: Any) -> list[str]:
    pairs = [(each.target, each.subtarget) for each in getattr(constraint, "targets", ())]
    for prefix in ("", "pole_"):
        target = getattr(constraint, f"{prefix}target", None)
        pairs.append((target, getattr(constraint, f"{prefix}subtarget", "")))
    return [bone for target, bone in pairs if target == armature]


def bones_in_use(armature: Any) -> set[str]:
    """Return the bones whose own axes a constraint, a driver or a face bake relies on."""
    names = {bone.name for bone in armature.pose.bones if bone.constraints}
    for constraint in _constraints():
        if not constraint.name.startswith(_OUR_CONSTRAINTS):
            names.update(_targeted_bones(constraint, armature))
    users = {armature, *bpy.data.user_map(subset=[armature])[armature]}
    for user in (*users, *filter(None, (getattr(each, "node_tree", None) for each in users))):
        animation = getattr(user, "animation_data", None)
        for curve in animation.drivers if animation else ():
            if user == armature:
                names.add(split_path(curve.data_path)[0])
            for target in (each for one in curve.driver.variables for each in one.targets):
                if target.id == armature:
                    names |= {target.bone_target, split_path(target.data_path)[0]}
    for clip in bone_curves.clips_of(armature):
        if _BAKE in clip.action:
            names.update(clip.transforms())
    return names - {""}


def held_bones(armature: Any) -> set[str]:
    """Return the bones that a constraint ties to a target, and would pull back if they moved."""
    names: set[str] = set()
    for bone in armature.pose.bones:
        for constraint in bone.constraints:
            has_target = getattr(constraint, "target", None) or getattr(constraint, "targets", None)
            if has_target and not constraint.name.startswith(_OUR_CONSTRAINTS):
                length = getattr(constraint, "chain_count", 1) or None  # 0 is up to the root
                names.update(each.name for each in [bone, *bone.parent_recursive][:length])
    return names


class Riders:
    """What hangs on an armature's bones. Is made before those change, and restored afterwards."""

    def __init__(self, armature: Any) -> None:
        self._armature = armature
        self._children = [
            (each, each.parent_bone, self._tail(each.parent_bone))
            for each in armature.children
            if each.parent_type == "BONE" and each.parent_bone in armature.data.bones
        ]
        self._constraints = [
            (each, each.subtarget, armature.data.bones[each.subtarget].matrix_local.copy())
            for each in _constraints()
            if each.type == "CHILD_OF"
            and each.target == armature
            and each.subtarget in armature.data.bones
        ]

    def _tail(self, name: str) -> Any:
        """Return what a bone gives to an object that it is the parent of, at rest."""
        bone = self._armature.data.bones.get(name)
        if bone is None or bone.use_relative_parent:
            return Matrix()
        return bone.matrix_local @ Matrix.Translation((0, bone.length, 0))

    def restore(self, names: dict[str, str]) -> None:
        """Put them where they were, on the bones that `names` gives for their old ones."""
        for child, bone, tail in self._children:
            child.parent_bone = names[bone]
            if not names[bone]:
                child.parent_type = "OBJECT"
            change = self._tail(names[bone]).inverted() @ tail
            child.matrix_parent_inverse = change @ child.matrix_parent_inverse
        for constraint, bone, rest in self._constraints:
            constraint.subtarget = names[bone]
            new = self._armature.data.bones.get(names[bone])
            change = new.matrix_local.inverted() @ rest if new else rest
            constraint.inverse_matrix = change @ constraint.inverse_matrix
