"""The angles of arms and legs, in closed form, from the directions of their two bones."""

import numpy as np

from charface.bodyfit import kinematics
from charface.character import humanoid
from charface.geometry.arrays import Float64Array
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import frame_from, rotvecs_from_matrices, swing, unit

# Of the four limbs: left arm, right arm, left leg, right leg.
UPPER_JOINTS = np.array([*humanoid.UPPER_ARMS, *humanoid.UPPER_LEGS])
LIMB_ANGLES = np.block(
    [[kinematics.UPPER_ARM, kinematics.ELBOW], [kinematics.THIGH, kinematics.KNEE]]
)
_BALL_AXES = np.array(
    [
        kinematics.ROTVECS_OF_ANGLES[j][:, a[:3]]
        for j, a in zip(UPPER_JOINTS, LIMB_ANGLES, strict=True)
    ]
)
_HINGES = kinematics.ROTVECS_OF_ANGLES[UPPER_JOINTS + 1, :, LIMB_ANGLES[:, 3]]
ALONG = humanoid.T_FRAMES[UPPER_JOINTS, :, 1]  # (4, 3): each limb's direction in the T-pose
_CLEARLY_BENT = np.radians([15, 40])  # from here on, a limb shows the plane in which it bends


def limb_angles(upper: Float64Array, lower: Float64Array, usual: Float64Array) -> Float64Array:
    """Return the limbs' `LIMB_ANGLES`, (..., 4, 4).

    `upper` and `lower`, (..., 4, 3), are the bones' unit directions in the axes of the collarbone
    or the hips. A straight limb takes its twist from the `usual` local rotation, (..., 4, 3, 3).
    """
    bend = np.arccos(np.vecdot(upper, lower).clip(-1, 1))
    aimed = swing(np.einsum("...lab,lb->...la", usual, ALONG), upper) @ usual
    shown = smoothstep(bend, *_CLEARLY_BENT)[..., None]
    hinge = shown * unit(np.cross(upper, lower))
    hinge += (1 - shown) * np.einsum("...lab,lb->...la", aimed, _HINGES)
    local = frame_from(upper, hinge) @ frame_from(ALONG, _HINGES).swapaxes(1, 2)
    turns = kinematics.NEUTRAL[UPPER_JOINTS].swapaxes(1, 2) @ local
    rotvecs = rotvecs_from_matrices(turns)
    ball = np.einsum("...la,lan->...ln", rotvecs, _BALL_AXES)
    return np.concatenate([ball, bend[..., None]], axis=-1)
