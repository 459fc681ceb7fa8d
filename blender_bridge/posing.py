"""Writes controls and head rotation to pose bones."""

from functools import lru_cache
from typing import Any

import numpy as np
from mathutils import Quaternion
from numpy.typing import NDArray

from . import hosts

_NECK_AND_HEAD = ("neck_01", "neck_02", "head")
_XYZ = tuple(enumerate("xyz"))

Chain = tuple[Any, list[str]]  # a rig, and the bones that share the head's rotation


@lru_cache(maxsize=64)
def _places(controls: tuple[str, ...], bones: tuple[str, ...]) -> NDArray[np.intp]:
    """Two rows: the controls that have a bone, and their places among all bones' locations."""
    axes = {f"{bone}.t{axis}": 3 * b + a for b, bone in enumerate(bones) for a, axis in _XYZ}
    pairs = [(slot, axes[name]) for slot, name in enumerate(controls) if name in axes]
    return np.array(pairs, np.intp).reshape(-1, 2).T


def write_controls(board: Any, controls: tuple[str, ...], values: NDArray[np.float32]) -> None:
    bones = board.pose.bones
    slots, places = _places(controls, tuple(bones.keys()))
    locations = np.empty(3 * len(bones), np.float32)
    bones.foreach_get("location", locations)
    locations[places] = values[slots]
    bones.foreach_set("location", locations)
    board.update_tag(refresh={"DATA"})  # foreach_set tells nobody


def head_chains(character: hosts.Character, row: Any) -> list[Chain]:
    """Where the head's rotation goes. A row of the panel may name a rig and a bone instead."""
    rigs = [row.head_rig] if row and row.head_rig else hosts.head_rigs(character)
    wanted = [row.head_bone] if row and row.head_rig and row.head_bone else _NECK_AND_HEAD
    chains = [
        (rig, [name for name in wanted if name in rig.pose.bones]) for rig in rigs if rig.pose
    ]
    return [chain for chain in chains if chain[1]]


def bone_rotations(chain: Chain, head: list[float]) -> list[tuple[Any, str, Any]]:
    """Each pose bone, its rotation property, and the value that gives its share of `head`."""
    rig, names = chain
    share = Quaternion(Quaternion(head).normalized().to_exponential_map() / len(names))
    upright = _to_upright(rig)
    rotations = []
    for name in names:
        bone = rig.pose.bones[name]
        rest = upright @ bone.bone.matrix_local.to_quaternion()
        local = rest.inverted() @ share @ rest
        if bone.rotation_mode == "QUATERNION":
            rotations.append((bone, "rotation_quaternion", local))
        elif bone.rotation_mode == "AXIS_ANGLE":
            rotations.append((bone, "rotation_axis_angle", (local.angle, *local.axis)))
        else:
            rotations.append((bone, "rotation_euler", local.to_euler(bone.rotation_mode)))
    return rotations


def write_head(chain: Chain, head: list[float]) -> None:
    for bone, path, value in bone_rotations(chain, head):
        setattr(bone, path, value)


def _to_upright(rig: Any) -> Any:
    """From the rig's own space to character space.

    An old rig may lie on its back and be stood up by its object's rotation. That part counts.
    Turning the character in the scene, or laying an upright rig down, does not.
    """
    neck, head = rig.data.bones.get("neck_01"), rig.data.bones.get("head")
    if neck and head and (head.head_local - neck.head_local).normalized().z > 0.7:
        return Quaternion()
    return rig.matrix_world.to_quaternion().inverted().to_swing_twist("Z")[0].inverted()
