"""Closes a motion into a cycle, whose end runs into its start in both pose and velocity."""

from typing import NamedTuple

import numpy as np

from charface.character import humanoid, rest_pose
from charface.character.motion import Motion, joint_positions
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import matrices_from_rotvecs, rotvecs_from_matrices

_BLEND_SECONDS = 0.3  # on each side of the seam
_CLEAR_TURN = np.radians(20)  # a smaller one may be only a difference between two poses
_CLOSED, _SAME_POSE = np.radians([0.5, 10])  # between two poses: the mean over the body's joints
_UNEVEN_SIDES = 1.2  # how much more sharply one side may move than the other
_LEAST_RISE = 0.1  # leg lengths: the lowest stair
_STEPS_COMPARED = 4  # on each side of the seam, to see how much the motion itself accelerates
_BODY = slice(humanoid.BODY_JOINTS)


class Cycle(NamedTuple):
    """A motion whose last frame is its first, turned about the origin and then shifted."""

    motion: Motion
    turn: float  # radians, to the left
    shift: Float64Array  # (3,), in leg lengths


def yaw_matrices(angles: Float64Array | float) -> Float64Array:
    """Return the rotations about the up axis, (..., 3, 3), by `angles`, (...,), in radians."""
    return matrices_from_rotvecs(np.multiply.outer(angles, (0, 0, 1)))


def rotation_vectors(start: Float64Array, end: Float64Array) -> Float64Array:
    """Return what takes rotations `start` to `end`, (..., 3, 3), in their own axes, (..., 3)."""
    return rotvecs_from_matrices(start.swapaxes(-1, -2) @ end)


def cycle_of(motion: Motion) -> Cycle:
    """Close `motion`. Only frames near its ends change, and hardly at all if it already loops."""
    motion = _with_closing_frame(motion)
    first, last = motion.rotations[[0, -1]]
    turn, mismatch = _turn(first, last)
    yaw, closed = yaw_matrices(turn), mismatch < _CLOSED
    shift = motion.positions[-1, humanoid.HIPS] - yaw @ motion.positions[0, humanoid.HIPS]
    if mismatch > _SAME_POSE or abs(shift[2]) < _LEAST_RISE:
        shift[2] = 0  # it crouches or bobs, and climbs no stairs

    frames = len(motion.rotations)
    width = min(max(_BLEND_SECONDS * motion.fps, 2), (frames - 1) / 2)
    near = (1 - np.arange(frames) / width).clip(0)[:, None, None]  # 1 at the seam
    ease = near**2 * (3 - 2 * near) / 2  # closes half of a gap, and keeps the seam's velocity
    bump = (1 - near) * near**2  # changes the seam's velocity, and keeps its pose
    bump = bump / (2 * bump[1]) if width >= 2 else np.zeros_like(bump)

    local = rest_pose.local_rotations(motion.rotations)
    gap = rotation_vectors(local[-1], rest_pose.local_rotations(yaw @ first))
    local = local @ matrices_from_rotvecs(gap * (ease[::-1] - ease))
    steps = rotation_vectors(local[:-1], local[1:])
    local = local @ matrices_from_rotvecs(-_kink(steps, steps, closed) * (bump + bump[::-1]))
    rotations = rest_pose.world_rotations(local)

    # What the rotations do not explain: the hips' path, and bones that slide or stretch.
    path = motion.positions - joint_positions(motion.rest, motion.rotations)
    gap = path[0] @ yaw.T + shift - path[-1]
    path = path + gap * ease[::-1] - gap @ yaw * ease
    steps = np.diff(path, axis=0)
    kink = _kink(steps, steps @ yaw.T, closed)
    path = path - kink * bump[::-1] - kink @ yaw * bump
    positions = path + joint_positions(motion.rest, rotations)
    return Cycle(motion._replace(rotations=rotations, positions=positions), turn, shift)


def _with_closing_frame(motion: Motion) -> Motion:
    """Add a frame to a loop that stops one short of repeating its first, as many do."""
    rotations, positions = motion.rotations[-2:], motion.positions[-2:]
    following = rotations[-1] @ rotations[0].swapaxes(1, 2) @ rotations[-1]
    first = motion.rotations[0]
    stops_short = _turn(first, following)[1] < _turn(first, rotations[-1])[1] / 2 - 1e-6
    if len(rotations) > 1 and not stops_short:
        return motion
    turn = _turn(first, following)[0]
    closing, hips = yaw_matrices(turn), 2 * positions[-1, 0] - positions[0, 0]
    pose = (motion.positions[0] - motion.positions[0, humanoid.HIPS]) @ closing.T + hips
    return motion._replace(
        rotations=np.concatenate([motion.rotations, [closing @ first]]),
        positions=np.concatenate([motion.positions, [pose]]),
        drift=np.concatenate([motion.drift, motion.drift[-1:]]),
    )


def _turn(first: Float64Array, last: Float64Array) -> tuple[float, float]:
    """How far the body has turned between two poses, and the mean angle by which they then differ.

    A small turn counts only if it explains most of the difference, or a straight walk would curve.
    """
    total = np.einsum("jab,jcb->ac", last[_BODY], first[_BODY])
    turn = float(np.arctan2(total[1, 0] - total[0, 1], total[0, 0] + total[1, 1]))
    straight, turned = (
        float(np.linalg.norm(rotation_vectors(start, last[_BODY]), axis=1).mean())
        for start in (first[_BODY], yaw_matrices(turn) @ first[_BODY])
    )
    if abs(turn) > _CLEAR_TURN or (abs(turn) > np.radians(0.5) and turned < straight / 2):
        return turn, turned
    return 0.0, straight


def _kink(before: Float64Array, after: Float64Array, closed: bool) -> Float64Array:
    """Return the change of velocity at the seam, (52, 3), beyond what the motion has elsewhere.

    `before` and `after`, (steps, 52, 3), are the steps of the cycles that meet there. A loop that
    was made `closed` often starts on a heel strike, so it is compared with the other leg's too.
    """
    sides = [before] if closed else [before[-_STEPS_COMPARED:], after[:_STEPS_COMPARED]]
    changes = np.concatenate([np.diff(side, axis=0) for side in sides])
    usual = np.linalg.norm(changes, axis=2).max(axis=0, initial=0)
    if closed:
        usual = _UNEVEN_SIDES * np.maximum(usual, usual[humanoid.TWINS[: humanoid.JOINTS]])
    kink = after[0] - before[-1]
    excess = 1 - usual / np.linalg.norm(kink, axis=1).clip(1e-12)
    return np.asarray(kink * excess.clip(0)[:, None])
