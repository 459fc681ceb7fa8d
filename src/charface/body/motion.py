"""A captured body as a `Motion`, which the clip retargeter puts on any character."""

import numpy as np

from charface.body.pose import SkeletonPose
from charface.body.proportions import LEG_LENGTH, REST
from charface.character import humanoid
from charface.character.motion import Motion, joint_positions
from charface.geometry.rotations import matrices_from_wxyz


def captured_motion(skeleton: SkeletonPose, fps: float, name: str) -> Motion:
    """Convert a clip with evenly spaced frames. It keeps its own floor, and its place on it.

    The hips and each joint that is driven in any frame are `known`.
    """
    known = np.asarray((skeleton.confidence > 0).any(axis=0))
    known[humanoid.HIPS] = True
    rotations = humanoid.HIERARCHY.forward_kinematics(matrices_from_wxyz(skeleton.rotations_wxyz))
    hips = REST[humanoid.HIPS] + skeleton.root
    positions = (joint_positions(REST, rotations) + hips[:, None]) / LEG_LENGTH
    drift = np.zeros((len(rotations), 2))
    return Motion(rotations, known, positions, REST / LEG_LENGTH, drift, fps, name)
