"""Forward kinematics for some of a rig's joints, a level of the hierarchy at a time.

Matrices are 4 x 4 and act on columns. local = Translate R(neutral) R(offset) Scale.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from charface.errors import CharfaceError
from charface.rig.dna import Record
from charface.rig.steps import Array, Indices

_DEEPEST = 256


def stacked(vectors: Record) -> Array:
    return np.column_stack([vectors.x, vectors.y, vectors.z])


def euler_matrices(radians: Array) -> Array:
    """(n, 3) to (n, 3, 3): about x, then y, then z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(radians.T), np.sin(radians.T)
    sxsy, cxsy = sx * sy, cx * sy
    rows = [cy * cz, sxsy * cz - cx * sz, cxsy * cz + sx * sz]
    rows += [cy * sz, sxsy * sz + cx * cz, cxsy * sz - sx * cz, -sy, sx * cy, cx * cy]
    return np.array(rows).T.reshape(-1, 3, 3)


def quaternion_matrix(x: float, y: float, z: float, w: float) -> Any:
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w)


class Skeleton:
    def __init__(self, dna: dict[str, Any], wanted: Indices) -> None:
        """It holds the `wanted` joints and their ancestors, as `joints`, with parents first."""
        names, convention = dna["defn"], dna["dsce"]
        if convention.order or min(convention.sign_x, convention.sign_y, convention.sign_z) < 0:
            raise CharfaceError("This DNA has a rotation order or sign that charface cannot pose")
        needed, depth = np.zeros(len(names.parents), bool), np.zeros(len(names.parents), int)
        needed[wanted] = True
        ancestors = np.arange(len(needed))
        for _ in range(_DEEPEST):
            if not (climbing := names.parents[ancestors] != ancestors).any():
                break
            depth += climbing
            ancestors = names.parents[ancestors]
            needed[ancestors[wanted]] = True
        else:
            raise CharfaceError("This DNA is damaged: a joint is its own ancestor")
        self.joints: Indices = np.flatnonzero(needed)[np.argsort(depth[needed], kind="stable")]
        self.place = np.full(len(needed), -1)
        self.place[self.joints] = np.arange(len(self.joints))
        self._parents = self.place[names.parents[self.joints]]
        ends = np.cumsum(np.bincount(depth[self.joints], minlength=1))
        self._roots = int(ends[0])
        self._levels = [slice(*edges) for edges in pairwise(ends)]
        self._radians = 1.0 if dna["desc"].angle_unit else math.pi / 180
        self._translations = stacked(names.translations)[self.joints]
        self._rotations = euler_matrices(stacked(names.rotations)[self.joints] * self._radians)
        self.bind = self.world(np.zeros((len(self.joints), 9), np.float32), {})
        if not np.isfinite(self.bind).all():
            raise CharfaceError("This DNA is damaged: its joints lie impossibly far apart")
        self.unbind = np.linalg.inv(self.bind.astype(float)).astype(np.float32)

    def world(self, offsets: Array, turns: dict[int, Any]) -> Array:
        """`offsets` is (joints, 9). `turns` replaces the rotation offset of some joints."""
        turned = euler_matrices(offsets[:, 3:6] * self._radians)
        for joint, matrix in turns.items():
            turned[joint] = matrix
        world = np.zeros((len(offsets), 4, 4), np.float32)
        world[:, :3, :3] = self._rotations @ (turned * (1 + offsets[:, None, 6:]))
        world[:, :3, 3], world[:, 3, 3] = self._translations + offsets[:, :3], 1
        for level in self._levels:
            world[level] = world[self._parents[level]] @ world[level]
        return world

    def velocities(
        self, offsets: Array, turns: dict[int, Any], world: Array, rates: Array
    ) -> Array:
        """How each joint's world moves: (joints, 4, 3, n), for `rates` of offsets (joints, 9, n).

        A point p that a joint carries moves by the sum over k of [k] times (p, 1)[k].
        """
        count = len(offsets)
        parent = world[self._parents, :3, :3]
        parent[: self._roots] = np.eye(3)
        frame, own = parent @ self._rotations, world[:, :3, :3]
        # The axis that each Euler angle turns about, as a cross-product matrix in `frame`.
        _, y, z = offsets[:, 3:6].T * self._radians
        axes = np.zeros((count, 3, 3), np.float32)
        axes[:, 0] = np.column_stack([np.cos(y) * np.cos(z), np.cos(y) * np.sin(z), -np.sin(y)])
        axes[:, 1, 0], axes[:, 1, 1], axes[:, 2, 2] = -np.sin(z), np.cos(z), 1
        axes[list(turns)] = 0
        spins = (axes.reshape(-1, 3) @ _CROSS).reshape(count, 3, 3, 3) * np.float32(self._radians)
        basis = np.zeros((count, 9, 3, 4), np.float32)
        basis[:, :3, :, 3] = parent.transpose(0, 2, 1)
        basis[:, 3:6, :, :3] = frame[:, None] @ spins @ _inverse(frame)[:, None]
        stretches = own.transpose(0, 2, 1) / (1 + offsets[:, 6:, None])
        basis[:, 6:, :, :3] = stretches[..., None] * _inverse(own)[:, :, None]
        # Turning and scaling are about the joint's own origin.
        basis[:, 3:, :, 3] = -np.einsum("jpab,jb->jpa", basis[:, 3:, :, :3], world[:, :3, 3])
        moving: Array = basis.transpose(0, 3, 2, 1).reshape(count, 12, 9) @ rates
        for level in self._levels:
            moving[level] += moving[self._parents[level]]
        return moving.reshape(count, 4, 3, rates.shape[2])


_CROSS = np.array([np.cross(axis, np.eye(3)).T.ravel() for axis in np.eye(3)], np.float32)


def _inverse(matrices: Array) -> Array:
    """By cross products: several times faster than LAPACK for many 3 x 3."""
    rows = np.cross(matrices[:, [1, 2, 0]], matrices[:, [2, 0, 1]])
    determinant = (matrices[:, 0] * rows[:, 0]).sum(axis=1)
    inverse: Array = rows.transpose(0, 2, 1) / determinant[:, None, None]
    return inverse
