"""Turns poses in armature space into the curves of pose bones."""

from typing import Any

import numpy as np
from mathutils import Euler, Matrix, Quaternion

from ..common.curves import continuous
from ..timeline.actions import Curves

Poses = dict[str, Any]  # by bone name: matrices in armature space, (frames, 4, 4)


def follower_poses(follower: Any, body: Any, poses: Poses) -> Poses:
    """Return the poses that keep an armature's bones with their namesakes in the body."""
    to_body = np.array(body.matrix_world.inverted_safe() @ follower.matrix_world)
    followed = {}
    for bone in follower.data.bones:
        if bone.name in poses:
            skinning = poses[bone.name] @ np.linalg.inv(body.data.bones[bone.name].matrix_local)
            own_rest = np.array(bone.matrix_local)
            followed[bone.name] = np.linalg.inv(to_body) @ skinning @ to_body @ own_rest
    return followed


def pose_curves(rig: Any, poses: Poses) -> Curves:
    """Return each bone's location and rotation, in the rotation mode that it has.

    A bone that is not in `poses` is taken to be at rest on its parent. Rotations go on from those
    that the rig has now, so that a cross-fade from them takes the short way round.
    """
    curves: Curves = {}
    for name, matrices in poses.items():
        pose_bone = rig.pose.bones[name]
        bases = _bases(pose_bone.bone, matrices, poses)
        locations = np.array([basis.translation for basis in bases])
        if np.ptp(locations, axis=0).max() < 1e-4 * pose_bone.bone.length:  # only rounding
            locations[:] = locations[0]
        path, rotations = _rotations(pose_bone, [basis.to_quaternion() for basis in bases])
        for prop, rows in (("location", locations), (path, rotations)):
            for index, values in enumerate(np.transpose(rows)):
                curves[pose_bone.path_from_id(prop), index] = values
    return curves


def _bases(bone: Any, matrices: Any, poses: Poses) -> list[Matrix]:
    """Blender's own conversion knows what the bone inherits."""
    own, rest = map(Matrix, matrices.tolist()), bone.matrix_local
    above = next((each for each in bone.parent_recursive if each.name in poses), None)
    if above is None:
        return [bone.convert_local_to_pose(matrix, rest, invert=True) for matrix in own]
    parent_rest = bone.parent.matrix_local
    parents = poses[above.name] @ np.array(above.matrix_local.inverted() @ parent_rest)
    return [
        bone.convert_local_to_pose(
            matrix, rest, parent_matrix=Matrix(parent), parent_matrix_local=parent_rest, invert=True
        )
        for matrix, parent in zip(own, parents.tolist(), strict=True)
    ]


def _rotations(pose_bone: Any, quaternions: list[Quaternion]) -> tuple[str, Any]:
    """Return the bone's rotation property, and its values with no jump from frame to frame."""
    mode = pose_bone.rotation_mode
    if mode == "QUATERNION":
        wxyz = continuous(np.array(quaternions), np.array(pose_bone.rotation_quaternion))
        return "rotation_quaternion", wxyz
    if mode == "AXIS_ANGLE":
        angle, *axis = pose_bone.rotation_axis_angle
        half = angle / 2
        wxyz = continuous(np.array(quaternions), [np.cos(half), *np.multiply(axis, np.sin(half))])
        sines = np.linalg.norm(wxyz[:, 1:], axis=1)
        axes = wxyz[:, 1:] / np.maximum(sines, 1e-12)[:, None]
        axes[sines < 1e-6] = (0, 1, 0)
        return "rotation_axis_angle", np.c_[2 * np.arctan2(sines, wxyz[:, 0]), axes]
    eulers = [Euler(pose_bone.rotation_euler, mode)]
    for quaternion in quaternions:
        eulers.append(quaternion.to_matrix().to_euler(mode, eulers[-1]))
    return "rotation_euler", np.array(eulers[1:])
