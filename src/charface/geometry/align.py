"""Affine maps, and rigid alignment with scale, by Umeyama's method. Points are (n, 3)."""

import numpy as np
from numpy.typing import NDArray

from charface.geometry.arrays import Float64Array


def transformed(points: Float64Array, matrix: NDArray[np.floating]) -> Float64Array:
    """Return `points`, (..., 3), after an affine map, (4, 4)."""
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def umeyama_rotation(covariance: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the rotation nearest to a cross-covariance, (3, 3), and its signed singular values.

    Their sum, over the variance of the points that are moved, is the best scale.
    """
    left, singular, right = np.linalg.svd(covariance)
    if np.linalg.det(left @ right) < 0:  # never a mirror image
        left[:, 2] *= -1
        singular[2] *= -1
    return left @ right, singular


def align(
    points: Float64Array, target: Float64Array, weights: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return `points` fitted onto `target` by a similarity, and its rotation, on their right.

    It minimises the squared distances times `weights`, (n,). Points on a line raise `LinAlgError`.
    """
    weights = weights / weights.sum()
    centre = weights @ target
    centred = points - weights @ points
    weighted = centred * weights[:, None]
    rotation, singular = umeyama_rotation(weighted.T @ (target - centre))
    if not singular[1] > 1e-9 * singular[0]:
        raise np.linalg.LinAlgError("the landmarks lie on a line")
    scale = singular.sum() / np.vdot(weighted, centred)
    return centred @ (rotation * scale) + centre, rotation


def tilt(rotation: Float64Array) -> Float64Array:
    """Six regressors for a rotation: x, y, z, xx, yy and xy of its axis times its angle's sine."""
    x, y, z = np.asarray(rotation - rotation.T)[[2, 0, 1], [1, 2, 0]] / 2
    return np.array([x, y, z, x * x, y * y, x * y])


def similarity_modes(points: Float64Array) -> Float64Array:
    """How `points` begin to move when they are shifted, rotated or scaled: (7, 3 n)."""
    centred = points - points.mean(axis=0)
    shifts = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    rotations = [np.cross(axis, centred) for axis in np.eye(3)]
    return np.array([*shifts, *rotations, centred]).reshape(7, -1)
