"""A character's clips: those that its file has, and those that are put on it."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charface.character import humanoid
from charface.character.armature import Armature
from charface.character.bone_matching import match_face_bones, match_humanoid
from charface.character.motion import Clip
from charface.character.retarget import STILL, SkinningMatrices
from charface.geometry.arrays import Float64Array
from charface.geometry.skeleton import with_ancestors


class StoredClip(NamedTuple):
    """A clip that came with the character, and passes through untouched."""

    name: str
    load: Callable[[], Clip]


class RetargetedClip(NamedTuple):
    """A clip that was put on the character: the body's motion, and the face's on top of it."""

    name: str
    fps: float
    matrices: SkinningMatrices  # the body's
    # By bone, (frames, 4, 4): posed = posed by the body @ offset. What hangs on the bone follows.
    offsets: Mapping[int, Float64Array] = MappingProxyType({})
    # By a mesh's index and a morph target's name, (frames,). Others keep their default weight.
    weights: Mapping[tuple[int, str], NDArray[np.floating]] = MappingProxyType({})
    root_motion: bool = False  # a root bone is to carry the travel and the heading

    @classmethod
    def at_rest(cls, name: str, fps: float, frames: int, bones: int) -> "RetargetedClip":
        """Make a clip in which nothing moves, for an armature with this many `bones`."""
        joints = np.tile(np.eye(4), (frames, STILL + 1, 1, 1))
        return cls(name, fps, SkinningMatrices(joints, np.full(bones, STILL)))

    @property
    def frames(self) -> int:
        """How many frames it has."""
        return len(self.matrices.joints)

    def held_to(self, frames: int) -> "RetargetedClip":
        """Return it cut to `frames`, or with its last frame held until then."""
        rows = np.arange(frames).clip(max=self.frames - 1)
        return self._replace(
            matrices=self.matrices._replace(joints=self.matrices.joints[rows]),
            offsets={bone: each[rows] for bone, each in self.offsets.items()},
            weights={key: each[rows] for key, each in self.weights.items()},
        )

    def layered(self, armature: Armature) -> SkinningMatrices:
        """Return the body's matrices with the offsets applied, which takes further joints."""
        if not self.offsets:
            return self.matrices
        joints = list(self.matrices.joints.swapaxes(0, 1))
        joint_of_bone = self.matrices.joint_of_bone.copy()
        parents_first = with_ancestors(armature.parents, np.array(list(self.offsets))).tolist()
        for bone in (each for each in parents_first if each in self.offsets):
            posed = joints[joint_of_bone[bone]] @ armature.rest[bone]
            change = posed @ self.offsets[bone] @ np.linalg.inv(posed)
            below = armature.subtree(bone)
            old, places = np.unique(joint_of_bone[below], return_inverse=True)
            joint_of_bone[below] = len(joints) + places
            joints += [change @ joints[joint] for joint in old]
        return SkinningMatrices(np.stack(joints, axis=1), joint_of_bone)


def neck_bones(armature: Armature) -> list[int]:
    """Return the bones of a humanoid that both its body and its face turn: the neck to the head."""
    neck, head = match_humanoid(armature, "The character")[[humanoid.NECK, humanoid.HEAD]]
    if head < 0:
        return []
    path: list[int] = with_ancestors(armature.parents, np.array([head])).tolist()
    named = set(match_face_bones(armature).head) - {""}
    first = next(n for n in path if n in (neck, head) or armature.names[n] in named)
    return path[path.index(first) :]
