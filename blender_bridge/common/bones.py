"""Bones' data paths, the properties of their transforms, and which bones are IK controls."""

import re
from typing import Any

import bpy

CONTROL = "charface_control"  # a custom property of all that Add IK Controls makes
ROTATIONS = ("rotation_quaternion", "rotation_euler", "rotation_axis_angle")
TRANSFORMS = ("location", *ROTATIONS, "scale")
_BONE_PATH = re.compile(r'pose\.bones\["((?:[^"\\]|\\.)*)"\](.*)')


def own_bones(armature: Any) -> list[Any]:
    """Return an armature's bones but for IK controls. Bone indices count only these."""
    return [bone for bone in armature.data.bones if CONTROL not in bone]


def own_names(armature: Any) -> list[str]:
    """Return the names of `own_bones`."""
    return [bone.name for bone in own_bones(armature)]


def bone_path(name: str) -> str:
    """Return the data path of a pose bone."""
    return f'pose.bones["{bpy.utils.escape_identifier(name)}"]'


def split_path(path: str) -> tuple[str, str]:
    """Return the name of the pose bone that a data path starts with, if any, and the rest."""
    match = _BONE_PATH.match(path)
    return (bpy.utils.unescape_identifier(match[1]), match[2]) if match else ("", path)


def rotation_property(owner: Any) -> str:
    """Return the property that rotates a pose bone or an object in its present mode."""
    by_mode = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return by_mode.get(owner.rotation_mode, "rotation_euler")


def rest_value(name: str) -> Any:
    """Return what one of a pose bone's `TRANSFORMS` is at rest."""
    return bpy.types.PoseBone.bl_rna.properties[name].default_array
