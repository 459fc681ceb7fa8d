"""Root motion: the part of a clip that is travel over the floor, and heading."""

import numpy as np

from charface.character import humanoid
from charface.character.armature import Armature
from charface.character.bone_matching import match_humanoid
from charface.character.clips import RetargetedClip
from charface.character.retarget import STILL
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import matrices_from_rotvecs

_HEADING_SECONDS = 0.3  # the hips swing with each step, and the heading should not


def travelling_hips(clip: RetargetedClip, armature: Armature) -> int | None:
    """Return the bone of the hips, or None if the clip does not move the body."""
    if (clip.matrices.joint_of_bone == STILL).all():
        return None
    return int(match_humanoid(armature, "The character")[humanoid.HIPS])


def root_transforms(clip: RetargetedClip, armature: Armature) -> Float64Array:
    """Return what takes a root bone from its rest to each frame, (frames, 4, 4), in the world.

    It stays level and on the floor, keeps its place under the hips, and turns as they do.
    """
    from scipy.ndimage import gaussian_filter1d  # slow to load, and rigging does not need it

    transforms = np.tile(np.eye(4), (clip.frames, 1, 1))
    if (hips := travelling_hips(clip, armature)) is None:
        return transforms
    frame, rest = armature.format_axes, armature.rest[hips, :3, 3]
    moves = clip.matrices.joints[:, clip.matrices.joint_of_bone[hips]]
    seen, up = frame.T @ moves[:, :3, :3] @ frame, frame[:, 2]
    # The twist about the vertical, as a vector. It shrinks to nothing as the hips turn upside down,
    # so the smoothing carries the heading through a roll or a cartwheel.
    twist = np.array([seen[:, 1, 0] - seen[:, 0, 1], seen[:, 0, 0] + seen[:, 1, 1]])
    heading = np.arctan2(*gaussian_filter1d(twist, _HEADING_SECONDS * clip.fps, mode="reflect"))
    turns = matrices_from_rotvecs(np.outer(heading, up))
    shifts = moves[:, :3, :3] @ rest + moves[:, :3, 3] - turns @ rest
    transforms[:, :3, :3] = turns
    transforms[:, :3, 3] = shifts - np.outer(shifts @ up, up)
    return transforms
