"""Decides which rotations a performance replaces. The others are layered on the bones' own."""

from typing import Any

import bpy

from ..common.bones import bone_path
from ..live.character import SceneCharacter
from ..live.link import Message
from ..live.muting import curves_in, playing
from ..live.planner import plan_of

_FACE = ("brows", "eyes", "cheeks", "mouth", None)  # a plan's parts, besides the head and the body
BODY = ("spine", "arms", "hands", "legs")


def replaced_parts(character: SceneCharacter) -> tuple[str | None, ...]:
    """Return the parts whose own rotation live capture replaces."""
    rigs, plan = {character.root, *(rig for rig, _ in character.head)}, plan_of(character)
    body = (*BODY, "root") if plan and has_root_motion(plan) else BODY
    if any(is_direct_bake(action, slot) for rig in rigs for action, slot in playing(rig)):
        return (*body, "head", *_FACE)  # or take two would be added to take one
    return (*body, "head") if bpy.context.scene.charface.replace_head else body


def has_root_motion(plan: Message) -> bool:
    """Return whether a clip of the legs travels by a bone above the hips.

    Otherwise such a bone is how the user places the character, and is left to them.
    """
    rig = bpy.data.objects.get(plan["body"][0]["owner"]) if plan["body"] else None
    roots = [each["bone"] for each in plan["body"] if each["part"] == "root"]
    legs = [each["bone"] for each in plan["body"] if each["part"] == "legs"]
    for curves in filter(None, (curves_in(*each) for each in playing(rig))) if rig else ():
        paths = (f"{bone_path(name)}.location" for name in roots)
        found = (curves.find(path, index=axis) for path in paths for axis in range(3))
        keys = (each.keyframe_points for each in found if each and each.keyframe_points)
        if any(abs(each[0].co.y - each[-1].co.y) > 1e-4 for each in keys):
            rotations = ("rotation_quaternion", "rotation_euler")
            if any(curves.find(f"{bone_path(name)}.{each}") for name in legs for each in rotations):
                return True
    return False


def is_direct_bake(action: Any, slot: Any) -> bool:
    """Return whether this is a bake that keys the bones' own rotations, and not their layers."""
    if "charface_bake" not in action and "charface_head" not in action:
        return False
    return any("].rotation_" in curve.data_path for curve in curves_in(action, slot))
