"""The Jittor rigging contest's measures of a rig against the true one.

Lengths are in a space where the mesh's longest side spans -1 to 1. Only the joints that the truth
has are counted, and the weights of the others go to their ancestors.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from charface.autorig.assets import Asset
from charface.character import humanoid, rest_pose
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.skinning import Skinning


class RigScores(NamedTuple):
    """A rig's mean errors against the ground truth."""

    j2j: float  # from each joint to the nearest of the other rig, both ways; the contest halves it
    by_name: float  # from each joint to its namesake
    skin_l1: float  # between each of the vertices x joints weights
    vertex: float  # between the meshes, as both rigs take the same poses
    normalisation: float  # from each vertex's sum of weights to 1


def normalised(asset: Asset) -> Asset:
    """Centre and scale `asset` so that the longest side of its bounding box spans -1 to 1."""
    low, high = asset.vertices.min(axis=0), asset.vertices.max(axis=0)
    middle, half = (low + high) / 2, (high - low).max() / 2 or 1.0
    return asset._replace(
        vertices=(asset.vertices - middle) / half, joints=(asset.joints - middle) / half
    )


def shared_joints(truth: Asset, predicted: Asset) -> Indices:
    """Return the indices of the joints that both rigs have."""
    count = min(len(truth.joints), len(predicted.joints))
    return np.flatnonzero(~np.isnan(truth.joints[:count, 0] + predicted.joints[:count, 0]))


def joint_errors(truth: Asset, predicted: Asset) -> Float64Array:
    """Return each joint's distance from its namesake, (52,), or NaN where either rig lacks it."""
    first, second = (rest_pose.padded(normalised(each).joints) for each in (truth, predicted))
    return np.asarray(np.linalg.norm(first - second, axis=1)[: humanoid.JOINTS])


def skin_errors(truth: Asset, predicted: Asset) -> Float64Array:
    """Return the absolute differences of the skin weights, (vertices, shared joints)."""
    shared = shared_joints(truth, predicted)
    return np.abs(
        humanoid.merge_skin_weights(truth.skin, shared)
        - humanoid.merge_skin_weights(predicted.skin, shared)
    )


def cut_to(asset: Asset, count: int) -> Asset:
    """Keep at most the first `count` joints, and give the others' weights to their ancestors."""
    joints = asset.joints[:count]
    return asset._replace(
        joints=joints, skin=humanoid.merge_skin_weights(asset.skin, np.arange(len(joints)))
    )


def score(truth: Asset, predicted: Asset, poses: Float64Array | None) -> RigScores:
    """Score a rig against the truth. The two meshes have the same vertices, in any two spaces.

    `poses` are world rotations, (n, 52, 3, 3), for a truth at rest. With none, the vertex error is
    NaN.
    """
    truth, predicted = normalised(truth), normalised(predicted)
    shared = shared_joints(truth, predicted)
    distances = cdist(truth.joints[shared], predicted.joints[shared])
    vertex = np.nan
    if poses is not None:
        rotations = poses @ rest_pose.rest_pose_rotations(rest_pose.padded(truth.joints)).swapaxes(
            1, 2
        )
        moved = [
            [each.vertices for each in posed(rig, rotations, shared)] for rig in (truth, predicted)
        ]
        vertex = np.linalg.norm(np.diff(moved, axis=0)[0], axis=2).mean()
    return RigScores(
        (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2,
        distances.diagonal().mean(),
        float(skin_errors(truth, predicted).mean()),
        vertex,
        np.abs(predicted.skin.sum(axis=1) - 1).mean(),
    )


def posed(asset: Asset, rotations: Float64Array, used: Indices | None = None) -> list[Asset]:
    """Skin `asset` in each pose of world `rotations` from its rest, (n, 52, 3, 3)."""
    joints, count = asset.joints.copy(), len(asset.joints)
    used = np.flatnonzero(~np.isnan(joints[:, 0])) if used is None else used
    for joint in np.setdiff1d(range(count), used):  # lies on its parent, and moves with it
        joints[joint] = joints[humanoid.PARENTS[joint]]
    drivers = used[humanoid.merge_skin_weights(np.eye(count), used).argmax(axis=1)]
    skeleton, skinning = (
        rest_pose.skeleton_of(joints),
        Skinning(csr_array(humanoid.merge_skin_weights(asset.skin, used))),
    )
    results = []
    for pose in rotations:
        transforms = rest_pose.skinning_transforms(skeleton, pose[drivers]).astype("f4")
        vertices = skinning.deform(transforms[used], asset.vertices.astype("f4"))
        moved = np.einsum("jab,jb->ja", transforms[:, :3, :3], asset.joints) + transforms[:, :3, 3]
        results.append(asset._replace(vertices=vertices.astype(float), joints=moved))
    return results
