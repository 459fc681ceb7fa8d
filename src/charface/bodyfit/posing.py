"""Turns the fit, which is in the camera's axes, into a skeleton pose in character axes."""

import numpy as np

from charface.body.pose import SkeletonPose
from charface.bodyfit import kinematics
from charface.bodyfit.kinematics import JOINTS, SPINE_SHARES
from charface.character import humanoid
from charface.character.axes import UP
from charface.face.tuning import TrackedMode
from charface.geometry.arrays import Float64Array
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import swing, wxyz_from_matrices

_UPPER_JOINTS = slice(humanoid.SPINE, humanoid.UPPER_LEGS[0])
# Over held hips, the chest gives up its rotation between these angles from the camera.
_TURNING_AWAY = np.radians([40, 180])


def skeleton_pose(
    mode: TrackedMode, hips: Float64Array, angles: Float64Array, root: Float64Array
) -> SkeletonPose:
    """Return the pose of one frame or, with a leading axis, of a clip. The fingers are undriven.

    `hips`, (..., 3, 3), is their rotation and `root`, (..., 3), their travel, both in character
    axes. "upper" holds the hips, and gives their rotation to the spine.
    """
    local = kinematics.local_rotations(angles)
    pose = SkeletonPose.at_rest(angles.shape[:-1])
    if mode == "full":
        driven = slice(JOINTS)
        local[..., humanoid.HIPS, :, :] = hips
        pose.root[:] = root
    else:
        driven, chest = _UPPER_JOINTS, hips
        for joint in SPINE_SHARES:
            chest = chest @ local[..., joint, :, :]
        local[..., list(SPINE_SHARES), :, :] = _spine_over_held_hips(chest)
    pose.rotations_wxyz[..., driven, :] = wxyz_from_matrices(local[..., driven, :, :])
    pose.confidence[..., driven] = 1
    return pose


def levelled(level: Float64Array, up: Float64Array) -> Float64Array:
    """Tilt `level`, from the camera's axes to the character's, so that the unit vector `up` is."""
    return swing(up @ level.T, UP) @ level


def _spine_over_held_hips(chest: Float64Array) -> Float64Array:
    """Share the chest's rotation among the spine's joints, (..., 3, 3, 3), as far as they go."""
    rotvecs = kinematics.logarithm(chest.reshape(-1, 3, 3))
    angle = np.linalg.norm(rotvecs, axis=1, keepdims=True)
    # It fades to nothing at a half turn, where the rotation vector changes its sign.
    rotvecs *= (1 - smoothstep(angle, *_TURNING_AWAY)) ** 2
    shared = rotvecs[:, None] * np.array([*SPINE_SHARES.values()])[:, None]
    return kinematics.exponential(shared.reshape(-1, 3))[0].reshape(*chest.shape[:-2], -1, 3, 3)
