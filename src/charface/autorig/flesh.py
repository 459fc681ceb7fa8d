"""Finds the surface that wraps the bones: the body itself, and the clothes that fit it.

A sleeve goes all the way around an arm's bone. Hair that brushes the arm is as near, but does not.
"""

from itertools import pairwise

import numpy as np

from charface.autorig.preprocess import WeldedMesh
from charface.autorig.surface import sample_surface
from charface.character import humanoid
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels
from charface.geometry.rotations import unit

LOOSE, TRUNK, HEAD, LIMB = range(4)
SECTORS = 12  # around a bone
_WRAPPING = 9  # the sectors that a surface must fill to wrap it
_STATIONS = 3  # along a bone
_SAMPLES = 12_000
_MARGIN = 1.7  # how far flesh reaches from its bone, over the innermost surface's median distance
_THICKEST = 0.3  # in the character's size: no bone's flesh lies farther from it


def sectors_of(x: Float64Array, y: Float64Array) -> Indices:
    """Return the sector around the origin in which each point lies."""
    return np.asarray(np.floor(np.arctan2(y, x) * SECTORS / (2 * np.pi)) % SECTORS, np.intp)


def filled_sectors(groups: Indices, sectors: Indices, count: int) -> Indices:
    """Count, for each of `count` groups, the sectors in which it has a point."""
    filled = np.zeros((count, SECTORS), bool)
    filled[groups, sectors] = True
    return np.asarray(filled.sum(axis=1))


def patches_of(mesh: WeldedMesh, inside: Mask) -> Indices:
    """Label the connected patches of the vertices `inside`. Any other has a label of its own."""
    first, second = mesh.edges.T
    return component_labels(len(inside), mesh.edges[inside[first] & inside[second]])


class _Capsule:
    """The space that one bone's flesh takes up, measured from samples of the surface."""

    def __init__(self, start: Float64Array, end: Float64Array, points: Float64Array) -> None:
        self._start, self._length = start, np.linalg.norm(end - start) + 1e-9
        self._axis = (end - start) / self._length
        along = (points @ self._axis - start @ self._axis) / self._length
        rows = np.flatnonzero((along > 0.2) & (along < 0.95))
        across = unit(np.cross(self._axis, np.eye(3)[np.abs(self._axis).argmin()]))
        x, y = np.array([across, np.cross(self._axis, across)]) @ (points[rows] - start).T
        distances, sectors = np.hypot(x, y), sectors_of(x, y)
        innermost = np.full(_STATIONS * SECTORS, _THICKEST)
        stations = ((along[rows] - 0.2) / 0.7501 * _STATIONS).astype(np.intp)
        np.minimum.at(innermost, stations * SECTORS + sectors, distances)
        found = innermost[innermost < _THICKEST]
        self.radius = _MARGIN * float(np.median(found)) if len(found) else 0.0
        is_near = distances < 2.5 * self.radius  # as far as a wide sleeve
        self._rows, self._sectors = rows[is_near], sectors[is_near]

    def contains(self, points: Float64Array, squares: Float64Array) -> Mask:
        """Mask `points`, (n, 3), inside it. `squares` are their squared lengths."""
        along, toward = np.array([self._axis, self._start]) @ points.T
        along -= self._start @ self._axis
        foot = along.clip(0, self._length)
        to_start = squares - 2 * toward + self._start @ self._start
        return np.asarray(to_start - foot * (2 * along - foot) < self.radius**2)

    def filled(self, groups: Indices, count: int) -> Indices:
        """Count the sectors that each of `count` groups fills, given each sample's group."""
        return filled_sectors(groups[self._rows], self._sectors, count)


class Flesh:
    """Which part of the body each vertex clothes: `parts` holds LOOSE, TRUNK, HEAD or LIMB.

    `points` and `normals` sample the whole surface, and `corners` are the vertices nearest to them.
    """

    def __init__(self, mesh: WeldedMesh, landmarks: Float64Array) -> None:
        samples = sample_surface(mesh.vertices, mesh.body_faces, _SAMPLES, np.random.default_rng(0))
        self.points, self.normals = samples.of(mesh.vertices), samples.normals
        self.corners = samples.corners[np.arange(_SAMPLES), samples.barycentric.argmax(axis=1)]
        squares = np.vecdot(mesh.vertices, mesh.vertices)
        self.parts: Indices = np.full(len(mesh.vertices), LOOSE)
        self._limbs: list[_Capsule] = []
        for part, chain in _chains(landmarks):
            capsules = [_Capsule(*ends, self.points) for ends in pairwise(chain)]
            inside = np.any([each.contains(mesh.vertices, squares) for each in capsules], axis=0)
            if part == HEAD:
                inside &= (mesh.vertices - landmarks[humanoid.NECK]) @ (chain[1] - chain[0]) > 0
            patches = patches_of(mesh, inside)
            self.parts[inside & self._wrapping(capsules, patches)[patches]] = part
            if part == LIMB:
                self._limbs += capsules
            elif part == TRUNK:
                is_closed = self._wrapping(capsules, mesh.components, SECTORS)
        # Hair in one piece, down the back and over both shoulders, nearly wraps the trunk.
        head, crown = landmarks[[humanoid.HEAD, humanoid.CROWN]]
        is_high = (mesh.vertices - (head + crown) / 2) @ (crown - head) > 0
        is_wig = ~is_closed & (np.bincount(mesh.components, is_high) > 0)
        is_wig &= np.bincount(mesh.components, self.parts == LIMB) == 0
        self.parts[is_wig[mesh.components] & (self.parts == TRUNK)] = LOOSE

    def wraps_a_limb(self, groups: Indices) -> Mask:
        """Mask the groups that go around an arm or a leg, given each vertex's group."""
        return self._wrapping(self._limbs, groups)

    def _wrapping(self, capsules: list[_Capsule], groups: Indices, least: int = _WRAPPING) -> Mask:
        sampled, count = groups[self.corners], groups.max() + 1
        return np.asarray(np.max([each.filled(sampled, count) for each in capsules], 0) >= least)


def _chains(landmarks: Float64Array) -> list[tuple[int, Float64Array]]:
    """Each part's line of joints. Where two parts overlap, the later has the flesh."""
    chains: list[tuple[int, Float64Array]] = []
    for side in (0, 1):
        tips = humanoid.FINGER_TIPS[:, 2].tolist()
        arm = [humanoid.UPPER_ARMS, humanoid.LOWER_ARMS, humanoid.HANDS, tips]
        leg = [humanoid.UPPER_LEGS, humanoid.LOWER_LEGS, humanoid.FEET, humanoid.TOE_TIPS]
        for limb in (arm, leg):
            chain = landmarks[[pair[side] for pair in limb]]
            chain[0] += 0.25 * (chain[1] - chain[0])  # its root is in the trunk
            chains.append((LIMB, chain))
    crotch = landmarks[humanoid.UPPER_LEGS].mean(axis=0)
    chains.append((TRUNK, np.array([crotch, *landmarks[[humanoid.CHEST, humanoid.NECK]]])))
    return [*chains, (HEAD, landmarks[[humanoid.HEAD, humanoid.CROWN]])]
