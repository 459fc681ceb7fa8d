"""How a skeleton stands: each bone's world rotation from the T-pose.

Landmarks are (65, 3), with NaN for any that a skeleton lacks. Rotations and frames are (52, 3, 3).
"""

import numpy as np

from charface.character import humanoid
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import frame_from, swing, unit
from charface.geometry.skeleton import Skeleton

_CLEARLY_BENT = np.cos(np.radians(55))  # past this, an elbow or knee shows how its limb is twisted


def padded(joints: Float64Array) -> Float64Array:
    """Landmarks from the first few, with NaN for the rest."""
    return np.vstack([joints, np.full((humanoid.LANDMARKS - len(joints), 3), np.nan)])


def directions(landmarks: Float64Array) -> Float64Array:
    """Each bone's unit direction, toward the next landmark that there is, or else NaN."""
    ends = landmarks.copy()
    for joint in reversed(range(humanoid.JOINTS)):
        if np.isnan(ends[joint, 0]):
            ends[joint] = ends[humanoid.TAILS[joint]]
    tails = ends[humanoid.TAILS]
    for hand, knuckles in zip(humanoid.HANDS, landmarks[humanoid.FINGERS[:, 1:, 0]], strict=True):
        if np.isnan(knuckles[1, 0]) and len(known := knuckles[~np.isnan(knuckles[:, 0])]):
            tails[hand] = known.mean(axis=0)
    spans = tails - landmarks[: humanoid.JOINTS]
    return np.where(np.linalg.norm(spans, axis=1, keepdims=True) > 1e-9, unit(spans), np.nan)


def torso_rotation(landmarks: Float64Array) -> Float64Array:
    """The rotation of the trunk as a whole, from where the limbs join it."""
    arms, legs = landmarks[humanoid.UPPER_ARMS], landmarks[humanoid.UPPER_LEGS]
    return frame_from(arms[0] - arms[1] + legs[0] - legs[1], (arms - legs).sum(axis=0))


def leg_length(landmarks: Float64Array) -> float:
    """Return the mean length of the two legs, from hip to ankle."""
    legs = landmarks[np.array([humanoid.UPPER_LEGS, humanoid.LOWER_LEGS, humanoid.FEET])]
    return float(np.linalg.norm(np.diff(legs, axis=0), axis=2).sum() / 2)


def stands_at_rest(landmarks: Float64Array) -> bool:
    """Whether a body in character space stands as models are made: upright, even and straight."""
    along = directions(landmarks)
    arms, legs = (
        along[humanoid.UPPER_ARMS + humanoid.LOWER_ARMS],
        along[humanoid.UPPER_LEGS + humanoid.LOWER_LEGS],
    )
    limbs = np.vstack([arms, legs])
    return bool(
        np.trace(torso_rotation(landmarks)) > 2.93  # within 15 degrees
        and (legs[:, 2] < -0.88).all()
        and (np.vecdot(arms[:2], arms[2:]) > _CLEARLY_BENT).all()
        and (np.vecdot(limbs[::2], limbs[1::2] * humanoid.MIRROR) > 0.97).all()
    )


def rest_pose_rotations(landmarks: Float64Array, flat_feet: bool = True) -> Float64Array:
    """The rotations of a character that stands upright in character space, as in an A-pose.

    Its trunk and head count as unrotated, and so do its feet, unless they follow the legs.
    """
    along = directions(landmarks)
    rotations = np.tile(np.eye(3), (humanoid.JOINTS, 1, 1))
    for joint in range(1, humanoid.JOINTS):
        if not (flat_feet and joint in humanoid.FEET):
            rotations[joint] = rotations[humanoid.PARENTS[joint]]
        if humanoid.LIMBS[joint] and not np.isnan(along[joint, 0]):
            t_along = humanoid.T_FRAMES[joint, :, 1]
            rotations[joint] = swing(rotations[joint] @ t_along, along[joint]) @ rotations[joint]
            if (sideways := _sideways(joint, landmarks, along)) is not None:
                now, in_t_pose = frame_from(along[joint], sideways), frame_from(t_along, (0, -1, 0))
                rotations[joint] = now @ in_t_pose.T
    return rotations


def _sideways(joint: int, landmarks: Float64Array, along: Float64Array) -> Float64Array | None:
    """Where the side of a bone that faces forward in the T-pose now points, if anything tells."""
    if joint in humanoid.HANDS:
        knuckles = landmarks[humanoid.FINGERS[humanoid.HANDS.index(joint), 1:, 0]]
        known = knuckles[~np.isnan(knuckles[:, 0])]
        return known[0] - known[-1] if len(known) > 1 and np.ptp(known, axis=0).any() else None
    if (
        joint in humanoid.UPPER_ARMS + humanoid.UPPER_LEGS
        and along[joint] @ along[joint + 1] < _CLEARLY_BENT
    ):
        return np.asarray(along[joint + 1] * (1 if joint in humanoid.UPPER_ARMS else -1))
    return None


def bone_frames(landmarks: Float64Array, rotations: Float64Array) -> Float64Array:
    """Each bone's axes as columns: Y runs to its tail, and `rotations` settle its roll."""
    frames, along = rotations @ humanoid.T_FRAMES, directions(landmarks)
    return swing(frames[..., 1], np.where(np.isnan(along), frames[..., 1], along)) @ frames


def skeleton_of(joints: Float64Array) -> Skeleton:
    """A skeleton whose joints all have the world's axes, so that it is posed by rotations alone."""
    parents = humanoid.PARENTS[: len(joints)]
    rest = np.tile(np.eye(4, dtype="f4"), (len(joints), 1, 1))
    rest[:, :3, 3] = joints - np.where(parents[:, None] < 0, 0, joints[parents])
    return Skeleton(parents, rest)


def local_rotations(rotations: Float64Array) -> Float64Array:
    """World rotations, (..., joints, 3, 3), each as seen from its parent's."""
    local = (
        rotations[..., humanoid.PARENTS[: rotations.shape[-3]], :, :].swapaxes(-1, -2) @ rotations
    )
    local[..., humanoid.HIPS, :, :] = rotations[..., humanoid.HIPS, :, :]
    return local


def world_rotations(local: Float64Array) -> Float64Array:
    """Return world rotations from those relative to each parent, (..., 52, 3, 3)."""
    return humanoid.HIERARCHY.forward_kinematics(local)


def skinning_transforms(skeleton: Skeleton, rotations: Float64Array) -> Float64Array:
    """What takes each bone from its rest to these world `rotations`, (joints, 4, 4)."""
    posed = skeleton.pose(local_rotations(rotations).astype("f4"))
    return np.asarray(posed @ skeleton.unbind, float)
