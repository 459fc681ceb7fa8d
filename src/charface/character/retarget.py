"""Retargeting: puts the humanoid's rotations on any skeleton, for one frame or a whole clip."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from charface.character import axes, humanoid, rest_pose
from charface.character.armature import Armature
from charface.character.bone_matching import landmarks_of, match_humanoid
from charface.character.t_pose import t_pose_offsets
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.rotations import matrices_from_wxyz, rotation_of, wxyz_from_matrices

_PARENTS = humanoid.PARENTS[: humanoid.JOINTS]
STILL = humanoid.JOINTS  # in `joint_of_bone`: the bone follows no joint


class SkinningMatrices(NamedTuple):
    """What takes each bone from its rest to each frame, in the world."""

    joints: Float64Array  # (frames, 53, 4, 4): for each of the 52 joints, and then the identity
    joint_of_bone: Indices  # (bones,): the one of those that each bone moves with


class Retargeter:
    """Prepared once for a target skeleton, and then applied to a frame or a clip.

    Attributes:
        bones: for each of the 52 joints, the index of its target bone, or None.
        joint_of_bone: (bones,), the joint that each bone moves with, or `STILL`.
        world_axes: (3, 3), the character's left, back and up in the armature's space, as columns.
        leg_length: from hip to ankle, in the armature's unit.
        rest_joints: (52, 3), in the armature's space. A joint with no bone is on its parent.
        rest_rotations: (52, 3, 3), each joint's world rotation from the T-pose to the rest pose.
    """

    def __init__(
        self,
        armature: Armature,
        name: str = "The character",
        world_axes: Float64Array | None = None,
    ) -> None:
        """Match the bones, or raise `CharfaceError` about `name` if they are no humanoid's.

        By default `world_axes` are those along which the skeleton stands at rest.
        """
        found = match_humanoid(armature, name)
        bones, landmarks = found[: humanoid.JOINTS], landmarks_of(armature.rest, found)
        if world_axes is None:
            world_axes = axes.square_frame(rest_pose.torso_rotation(landmarks))
            armature = armature._replace(format_axes=world_axes)
        self.world_axes = world_axes
        self.bones = [int(bone) if bone >= 0 else None for bone in bones]
        self.joint_of_bone = _joint_of_bone(armature.parents, bones)
        self.leg_length = rest_pose.leg_length(landmarks)
        self._present = bones >= 0

        offsets = t_pose_offsets(armature, found, armature.rest[None])
        self.rest_rotations = rotation_of(armature.rest[bones]) @ offsets
        positions = landmarks[: humanoid.JOINTS]
        for joint in np.flatnonzero(~self._present):
            positions[joint] = positions[_PARENTS[joint]]
            self.rest_rotations[joint] = self.rest_rotations[_PARENTS[joint]]
        self._rest_local = rest_pose.local_rotations(world_axes.T @ self.rest_rotations)
        self.rest_joints = positions

        self._joint_above = np.append(self.joint_of_bone, STILL)[armature.parents]
        self._posed_bones = np.unique(bones[self._present])
        matrices = armature.rest[self._posed_bones]
        own_axes = rotation_of(matrices)
        own_axes[np.linalg.det(matrices[:, :3, :3]) < 0, :, 0] *= -1  # keep a mirror
        # Any other bone moves with its parent, and so has no local rotation in whichever axes.
        self._bone_axes = np.tile(np.eye(3), (len(armature.names), 1, 1))
        self._bone_axes[self._posed_bones] = own_axes

    def apply(self, rotations_wxyz: ArrayLike, driven: Mask | None = None) -> Float64Array:
        """Return each target bone's local rotation from its rest, (..., bones, 4) wxyz.

        That is Blender's pose-bone rotation. `rotations_wxyz`, (..., 52, 4), has each joint's
        rotation relative to its parent, the identity in the T-pose, in character axes. A joint that
        is not `driven`, (52,) or (..., 52), keeps the target's own rest pose, such as an A-pose.
        """
        return self.local_rotations(self.deltas(rotations_wxyz, driven), slice(None))

    def deltas(self, rotations_wxyz: ArrayLike, driven: Mask | None = None) -> Float64Array:
        """As `apply`, but return each joint's world rotation from the rest, (..., 52, 3, 3)."""
        local = matrices_from_wxyz(rotations_wxyz)
        if driven is not None:
            local = np.where(driven[..., None, None], local, self._rest_local)
        return self._deltas(humanoid.HIERARCHY.forward_kinematics(local))

    def local_rotations(self, deltas: Float64Array, bones: list[int] | slice) -> Float64Array:
        """Convert `deltas` to these bones' local rotations, (..., bones, 4) wxyz."""
        still = np.broadcast_to(np.eye(3), (*deltas.shape[:-3], 1, 3, 3))
        deltas = np.concatenate([deltas, still], axis=-3)
        own = deltas[..., self.joint_of_bone[bones], :, :] @ self._bone_axes[bones]
        inherited = deltas[..., self._joint_above[bones], :, :] @ self._bone_axes[bones]
        return wxyz_from_matrices(inherited.swapaxes(-1, -2) @ own)

    def clip_rotations(self, world_rotations: Float64Array, known: Mask) -> Float64Array:
        """Convert a `Motion`'s rotations, (frames, 52, 3, 3), to world rotations from the rest.

        A joint that is not `known`, (52,), moves rigidly with its parent.
        """
        deltas = self._deltas(world_rotations)
        for joint in np.flatnonzero(~(self._present & known)):
            deltas[:, joint] = deltas[:, _PARENTS[joint]]
        return deltas

    def _deltas(self, world_rotations: Float64Array) -> Float64Array:
        """Convert world rotations from the T-pose to world rotations from the target's rest."""
        return self.world_axes @ world_rotations @ self.rest_rotations.swapaxes(1, 2)


def _joint_of_bone(parents: Indices, bones: Indices) -> Indices:
    """Return the joint that each bone moves with: its own, its nearest ancestor's, or `STILL`."""
    joints = np.full(len(parents), STILL)
    joints[bones[bones >= 0]] = np.flatnonzero(bones >= 0)
    while True:
        inheriting = (joints == STILL) & (parents >= 0) & (joints[parents] != STILL)
        if not inheriting.any():
            return joints
        joints[inheriting] = joints[parents[inheriting]]
