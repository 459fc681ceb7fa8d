"""Keeps a face's own armature on the body that it sits on, while a performance moves that body.

A MetaHuman's face repeats the body's upper spine and shoulders. Each such bone copies its namesake,
by as much as a performance replaces that one's rotation, so the tie needs no keys of its own.
"""

from typing import Any

import bpy
import numpy as np

from ..common.bones import own_names
from ..live import layers
from ..live.link import Message

TIE = "charface follow"  # the constraint's name
_SAME_PLACE = 0.01  # of the body's height


def rest_heads(rig: Any, names: list[str]) -> Any:
    """Return where the bones start at rest in the world, (bones, 3)."""
    return np.array([rig.matrix_world @ rig.data.bones[name].head_local for name in names])


def knee_level(heights: Any) -> float:
    """Return a level just above the knees, from the heights of all of a body's bones."""
    return float(heights.min() + np.ptp(heights) / 3)


def sits_on(part: Any, body: Any) -> bool:
    """Whether `part` repeats some of the body's bones in the same places, and has no legs."""
    shared = set(part.data.bones.keys()).intersection(body.data.bones.keys())
    if len(shared) < 2 or len(shared) == len(body.data.bones):
        return False
    own, whole = (rest_heads(rig, own_names(rig))[:, 2] for rig in (part, body))
    knees, tolerance = knee_level(whole), _SAME_PLACE * np.ptp(whole)
    if 2 * (own <= knees).sum() >= (whole <= knees).sum() or own.min() < whole.min() - tolerance:
        return False
    names = list(shared.intersection(own_names(part)))
    return bool(names and abs(rest_heads(part, names) - rest_heads(body, names)).max() < tolerance)


def tie(follower: Any, body: Any, plan: Message) -> None:
    """Tie the bones whose namesakes in `body` have a layer of its plan, unless others hold them."""
    if follower.library or follower.parent_bone or follower.constraints:
        return
    for name in (each["bone"] for each in plan["body"]):
        bone, leader = follower.pose.bones.get(name), body.pose.bones.get(name)
        is_free = bone and not any(each.influence or each.name == TIE for each in bone.constraints)
        if is_free and leader and (replace := leader.constraints.get(layers.REPLACE)):
            _copy(bone, leader, replace.path_from_id("influence"))


def _copy(bone: Any, leader: Any, influence_path: str) -> None:
    """Have `bone` move as `leader` does, though their axes may differ at rest."""
    rests = (each.id_data.matrix_world @ each.bone.matrix_local for each in (leader, bone))
    theirs, own = (each.to_quaternion() for each in rests)
    copy = bone.constraints.new("COPY_LOCATION")
    align = bone.constraints.new("COPY_ROTATION")
    offset = bone.constraints.new("TRANSFORM")
    offset.map_to, offset.mix_mode_rot, offset.to_euler_order = "ROTATION", "AFTER", "XYZ"
    angles = theirs.rotation_difference(own).to_euler("XYZ")
    offset.to_min_x_rot, offset.to_min_y_rot, offset.to_min_z_rot = angles
    for each, suffix in ((copy, ""), (align, " rotation"), (offset, " axes")):
        each.name, each.target, each.subtarget = TIE + suffix, leader.id_data, leader.name
        driver = each.driver_add("influence").driver
        driver.type = "AVERAGE"  # which needs no Auto Run
        source = driver.variables.new().targets[0]
        source.id, source.data_path = leader.id_data, influence_path


def untie_idle() -> None:
    """Remove the ties to bones that no longer have a layer."""
    for rig in (each for each in bpy.data.objects if each.pose and each.animation_data):
        for bone in rig.pose.bones if rig.animation_data.drivers and not rig.library else ():
            for each in [one for one in bone.constraints if one.name.startswith(TIE)]:
                leader = each.target and each.target.pose.bones.get(each.subtarget)
                if not (leader and layers.REPLACE in leader.constraints):
                    each.driver_remove("influence")
                    bone.constraints.remove(each)
