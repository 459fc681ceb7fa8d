"""Rigid alignment with scale. Points are rows of x, y, z."""

import numpy as np

from charface.channels import Floats


def align(points: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`points` moved, turned and scaled onto `target`, and the turn as a matrix on their right."""
    shares = weights / weights.sum()
    centre = shares @ target
    centred = points - shares @ points
    weighted = centred * shares[:, None]
    left, strengths, right = np.linalg.svd(weighted.T @ (target - centre))
    if not strengths[1] > 1e-9 * strengths[0]:
        raise np.linalg.LinAlgError("the landmarks lie on a line")
    if np.linalg.det(left @ right) < 0:  # never a mirror image
        left[:, 2] *= -1
        strengths[2] *= -1
    turn = left @ right
    return centred @ (turn * (strengths.sum() / np.vdot(weighted, centred))) + centre, turn


def tilt(turn: Floats) -> Floats:
    """x, y, z, xx, yy and xy, of a rotation's axis times the sine of its angle."""
    x, y, z = np.asarray(turn - turn.T)[[2, 0, 1], [1, 2, 0]] / 2
    return np.array([x, y, z, x * x, y * y, x * y])


def similarity_modes(points: Floats) -> Floats:
    """(7, 3 n): how `points` begin to move when they are shifted, turned or scaled."""
    centred = points - points.mean(axis=0)
    shifts = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    turns = [np.cross(axis, centred) for axis in np.eye(3)]
    return np.array([*shifts, *turns, centred]).reshape(7, -1)
