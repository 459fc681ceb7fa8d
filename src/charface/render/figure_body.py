"""The humanoid skeleton of a `Figure`: its joints' matrices for a captured body, or at rest."""

import numpy as np

from charface.body.pose import SkeletonPose
from charface.body.proportions import LEG_LENGTH
from charface.body.rest import RELAXED_WXYZ
from charface.character import humanoid
from charface.character.armature import Armature
from charface.character.retarget import STILL, Retargeter
from charface.geometry.arrays import Float64Array, Mask
from charface.geometry.rotations import matrices_from_wxyz

_PARENTS = humanoid.PARENTS[: humanoid.JOINTS]
_ARMS = np.isin(
    range(humanoid.JOINTS),
    [*humanoid.UPPER_ARMS, *humanoid.LOWER_ARMS, *humanoid.HAND_BONES.flat],
)
_MAX_TRAVEL = 0.7  # leg lengths: further travel over the floor is compressed, to stay in view


class FigureBody:
    """Poses a humanoid in its file's space. Any other armature raises `CharfaceError`.

    Its matrices, (53, 4, 4), take each joint from the file's rest pose. The last is the identity.

    Attributes:
        joint_of_bone: (bones,), the matrix that each bone moves with.
        rest_joints: (52, 3).
        relaxed: the matrices that lower the arms, and leave all else as the file has it.
    """

    def __init__(self, armature: Armature, name: str) -> None:
        self._retargeter = retargeter = Retargeter(armature, name)
        self.joint_of_bone, self.rest_joints = retargeter.joint_of_bone, retargeter.rest_joints
        rotations = self._rotations(RELAXED_WXYZ, _ARMS)
        rotations[~_ARMS] = np.eye(3)
        self.relaxed = self._matrices(rotations, np.zeros(3))

    def pose(self, skeleton: SkeletonPose) -> Float64Array:
        """Return the matrices for one frame. An arm that nothing drives hangs."""
        driven = skeleton.confidence > 0
        local_wxyz = np.where((_ARMS & ~driven)[:, None], RELAXED_WXYZ, skeleton.rotations_wxyz)
        travel = skeleton.root / LEG_LENGTH
        travel[:2] = _MAX_TRAVEL * np.tanh(travel[:2] / _MAX_TRAVEL)
        travel = self._retargeter.world_axes @ travel * self._retargeter.leg_length
        return self._matrices(self._rotations(local_wxyz, driven | _ARMS), travel)

    def _rotations(self, local_wxyz: Float64Array, known: Mask) -> Float64Array:
        """Return each joint's world rotation from its rest, (52, 3, 3)."""
        known = known | (_PARENTS < 0)  # the hips have no parent to move with
        in_world = humanoid.HIERARCHY.forward_kinematics(matrices_from_wxyz(local_wxyz))
        return np.asarray(self._retargeter.clip_rotations(in_world[None], known)[0])

    def _matrices(self, rotations: Float64Array, travel: Float64Array) -> Float64Array:
        rest = self.rest_joints
        joints = np.einsum("jab,jb->ja", rotations[_PARENTS], rest - rest[_PARENTS]).astype("f4")
        joints[humanoid.HIPS] = rest[humanoid.HIPS] + travel
        humanoid.HIERARCHY.inherit(joints)
        matrices = np.tile(np.eye(4), (STILL + 1, 1, 1))
        matrices[:STILL, :3, :3] = rotations
        matrices[:STILL, :3, 3] = joints - np.einsum("jab,jb->ja", rotations, rest)
        return matrices
