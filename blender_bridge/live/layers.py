"""Layers a performance on a bone's own transform, by constraints that no user's clip keys."""

from typing import Any

import bpy
from mathutils import Quaternion

from ..common.bones import bone_path
from .muting import curves_in, playing

REPLACE, LAYER, PLACE = "charface replace", "charface", "charface location"
ROTATION, LOCATION, ANCHOR = "rotation_quaternion", "location", "charface anchor"
# A layer's values: how much of the bone's own is taken away, then Euler angles or a translation.
_CHANNELS = {
    ROTATION: ((REPLACE, "influence"), *((LAYER, f"to_min_{axis}_rot") for axis in "xyz")),
    LOCATION: ((PLACE, "influence"), *((PLACE, f"to_min_{axis}") for axis in "xyz")),
}


def data_paths(bone_name: str, kind: str = ROTATION) -> list[str]:
    """Return the paths of a layer's four values, as F-curves have them."""
    bone = bone_path(bone_name)
    return [f'{bone}.constraints["{name}"].{attribute}' for name, attribute in _CHANNELS[kind]]


def add(bone: Any, kind: str = ROTATION, order: str = "XYZ") -> None:
    """Give a pose bone its layer, or whichever part of one it lacks."""
    if kind == ROTATION and REPLACE not in bone.constraints:
        replace = bone.constraints.new("LIMIT_ROTATION")
        replace.name, replace.owner_space, replace.influence = REPLACE, "LOCAL", 0
        replace.use_limit_x = replace.use_limit_y = replace.use_limit_z = True
    if (name := _CHANNELS[kind][1][0]) not in bone.constraints:
        layer = bone.constraints.new("TRANSFORM")
        layer.name, layer.owner_space, layer.to_euler_order = name, "LOCAL", order
        layer.map_to, layer.influence = ("ROTATION", 1) if kind == ROTATION else ("LOCATION", 0)
        layer.mix_mode_rot, layer.mix_mode = "AFTER", "REPLACE"
    # With an empty source range it reads nothing of its target, but Blender insists on one.
    if not (layer := bone.constraints[name]).target:
        anchor = bone.id_data if bone.parent else bpy.data.objects.get(ANCHOR)
        layer.target = anchor or bpy.data.objects.new(ANCHOR, None)
        layer.subtarget = bone.parent.name if bone.parent else ""


def write(bone: Any, kind: str, replaces: bool, values: Any = (0, 0, 0)) -> None:
    """Set a layer to a translation or a quaternion. Only a change has the rig evaluated again."""
    if len(values) == 4 and (layer := bone.constraints.get(LAYER)):
        values = Quaternion(values).to_euler(layer.to_euler_order)
    for (name, attribute), value in zip(_CHANNELS[kind], (replaces, *values), strict=False):
        if (constraint := bone.constraints.get(name)) and getattr(constraint, attribute) != value:
            setattr(constraint, attribute, value)


def clear(bone: Any, kind: str) -> None:
    """Put a layer at rest, and remove it unless it has keyframes."""
    write(bone, kind, False)
    played = (curves_in(*each) for each in playing(bone.id_data))
    if not any(own and own.find(path) for own in played for path in data_paths(bone.name, kind)):
        for name in {name for name, _ in _CHANNELS[kind]}.intersection(bone.constraints.keys()):
            bone.constraints.remove(bone.constraints[name])
