"""A sampled skeleton in world space, its root bone, and the armature that plays it."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...common.curves import continuous

_ROOT_NAMES = ("root", "root_motion", "shot_root")
_HEADING_SECONDS = 0.7  # either side: the hips swing with each step, and the heading should not
# Shares of the character's height.
_NEAR_FLOOR = 0.1  # a rig's own root is no higher than this
_SWAY = 0.1  # hips that stay within this of the root do not travel
_SHORTEST_BONE = 0.01


@dataclass(eq=False)
class Joint:
    """A bone. `skinning`, (frames, 4, 4), takes what is bound to it from rest into the world."""

    name: str
    parent: "Joint | None" = field(repr=False)
    rest: Any  # (4, 4), with no scale
    skinning: Any
    length: float = 0.0

    def lineage(self) -> list["Joint"]:
        """Return this joint and its ancestors."""
        return [self, *self.parent.lineage()] if self.parent else [self]


def without_scale(matrix: Any) -> Any:
    """Return the translation and rotation of a (4, 4) matrix."""
    location, rotation, _ = Matrix(matrix.tolist()).decompose()
    return np.array(Matrix.LocRotScale(location, rotation, None))


def with_root(joints: list[Joint], weighted: set[str], floor: float, height: float) -> list[Joint]:
    """Return the joints under one root, which comes first and carries their travel and heading.

    The rig's own root is its only top bone, if that lies on the floor. No other joint's motion in
    the world changes.
    """
    tops = [joint for joint in joints if joint.parent is None]
    above = [each for joint in joints if joint.name in weighted for each in joint.lineage()]
    top = tops[0]
    on_floor = top.rest[2, 3] < floor + _NEAR_FLOOR * height
    is_own = len(tops) == 1 and on_floor and top.name not in weighted
    if is_own:
        root = top
    else:
        taken = {joint.name.lower() for joint in joints}
        name = next(each for each in _ROOT_NAMES if each not in taken)
        root = Joint(name, None, np.eye(4), np.tile(np.eye(4), (len(top.skinning), 1, 1)))
        for joint in tops:
            joint.parent = root
        joints = [root, *joints]
    hips = max((each for each in above if each.name in weighted), key=above.count, default=root)
    offsets = ((hips.skinning - root.skinning) @ hips.rest[:, 3])[:, :2]
    if np.ptp(offsets, axis=0).max() > _SWAY * height:
        root.skinning = _travel(hips)
    elif not is_own:
        root.skinning[:, :2, 3] += offsets[0]
    return joints


def _travel(hips: Joint) -> Any:
    """Return matrices, (frames, 4, 4), that stay level under the hips and follow their heading."""
    moves, rest = hips.skinning, hips.rest[:, 3]
    reach = max(round(_HEADING_SECONDS * bpy.context.scene.render.fps), 1)
    twist = moves[:, 0, 0] + moves[:, 1, 1] + 1j * (moves[:, 1, 0] - moves[:, 0, 1])
    smooth = np.convolve(np.pad(twist, reach, "symmetric"), np.hanning(2 * reach + 1), "valid")
    travel = np.array([Matrix.Rotation(angle, 4, "Z") for angle in np.angle(smooth)])
    travel[:, :2, 3] = ((moves - travel) @ rest)[:, :2]
    return travel


def build_armature(name: str, joints: list[Joint], height: float) -> Any:
    """Return a new armature object at the origin. Parents must come before their children."""
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(armature)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    bones = armature.data.edit_bones
    for joint in joints:
        bone = bones.new(joint.name)
        bone.tail = (0, max(joint.length, _SHORTEST_BONE * height), 0)
        bone.matrix = Matrix(joint.rest.tolist())
        bone.parent = bones[joint.parent.name] if joint.parent else None
    bpy.ops.object.mode_set(mode="OBJECT")
    return armature


def key_joints(armature: Any, joints: list[Joint], action: Any) -> None:
    """Key every bone at every frame, from frame 0."""
    reached: dict[str, Any] = {}  # skinning matrices as keyed: a key cannot hold shear
    for joint in joints:
        bone = armature.pose.bones[joint.name]
        rest = np.array(bone.bone.matrix_local)
        inherited = reached[joint.parent.name] @ rest if joint.parent else rest
        local = np.linalg.pinv(inherited) @ joint.skinning @ rest
        bases = key_transforms(action, armature, bone, local)
        reached[joint.name] = inherited @ bases @ np.linalg.inv(rest)


def key_transforms(action: Any, armature: Any, bone: Any, matrices: Any) -> Any:
    """Key a pose bone's basis, (frames, 4, 4), and return the matrices that the keys give."""
    parts = [Matrix(each).decompose() for each in matrices.tolist()]
    locations, rotations, scales = (np.array(each) for each in zip(*parts, strict=True))
    rotations = continuous(rotations)
    bone.rotation_mode = "QUATERNION"
    channels = {"location": locations, "rotation_quaternion": rotations, "scale": scales}
    for path, rows in channels.items():
        for index, values in enumerate(rows.T):
            key_values(action, armature, bone.path_from_id(path), values, index)
    return np.array([Matrix.LocRotScale(*each) for each in parts])


def key_values(action: Any, owner: Any, path: str, values: Any, index: int = 0) -> None:
    """Key one value for each frame, from frame 0."""
    animation = owner.animation_data_create()
    if animation.action != action:
        animation.action = action
        animation.action_slot = action.slots.new(owner.id_type, owner.name)
    curve = action.fcurve_ensure_for_datablock(owner, path, index=index)
    curve.keyframe_points.add(len(values))
    points = np.column_stack([np.arange(len(values)), values])
    curve.keyframe_points.foreach_set("co", points.astype("f4").ravel())
    curve.update()
