"""Finds a garment that spans both legs, such as a skirt, robe or coat, in slices across them.

Its outline passes from one leg to the other with no groove. That of trousers has one, or is two.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from charface.autorig.preprocess import WeldedMesh
from charface.character import humanoid
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels
from charface.geometry.rotations import frame_from

LEG_JOINTS = np.transpose([humanoid.UPPER_LEGS, humanoid.LOWER_LEGS, humanoid.FEET])  # by side
# Lengths are in legs, from hip to ankle.
_DEPTHS = np.arange(0.2, 1.16, 0.05)  # of the slices: from below the crotch to the soles
_SHORTEST_SOLID = 0.34  # with no legs inside, anything shorter may be a low crotch
_MOST_BENT, _MOST_STRIDE = 0.2, 0.4
_TRIMMING = 0.06  # how far from the cloth a separate frill or button may lie
_GROOVE = 0.9  # the outline's thickness between the legs, over that at the legs


class LegSpace(NamedTuple):
    """X to the left, Y back and Z up along the legs, from between the hips, in legs' lengths."""

    origin: Float64Array
    frame: Float64Array
    length: float
    legs: Float64Array  # (2, 3, 3): each side's hip, knee and ankle, in this space

    def of(self, points: Float64Array) -> Float64Array:
        """Transform `points`, (..., 3), from the mesh's space."""
        return np.asarray((points - self.origin) @ self.frame / self.length)

    def axes_at(self, heights: Float64Array) -> Float64Array:
        """Where each leg passes through `heights`, (n,), as X and Y, (2, n, 2)."""
        return np.array(
            [[np.interp(-heights, -leg[:, 2], leg[:, n]) for n in (0, 1)] for leg in self.legs]
        ).swapaxes(1, 2)


class Garment(NamedTuple):
    """Cloth that hangs across both legs."""

    space: LegSpace
    cloth: Float64Array  # (vertices,): 1 on it, 0 off it, and between where it joins a leg
    hem: float  # how far it reaches below the hips, in legs
    has_legs_inside: bool
    has_feet: bool


class _Slice(NamedTuple):
    """Where one plane cuts the mesh."""

    edges: Indices  # (n, 2)
    points: Float64Array  # (n, 3): one on each edge
    is_cloth: Mask  # (n,)
    is_leg: Mask  # (n,)


def find_garment(mesh: WeldedMesh, landmarks: Float64Array) -> Garment | None:
    """Return the garment on a character that stands, or None if it has none."""
    if (space := _leg_space(landmarks)) is None:
        return None
    points = space.of(mesh.vertices)
    heights = points[:, 2][mesh.body_faces]
    is_low = heights.min(axis=1) < -_DEPTHS[0]
    faces, heights = mesh.body_faces[is_low], heights[is_low]
    slices = [_slice(points, faces, heights, space, depth) for depth in _DEPTHS[:2]]
    if not any(each.is_cloth.any() for each in slices):
        return None
    slices += [_slice(points, faces, heights, space, depth) for depth in _DEPTHS[2:]]
    spans = np.array([each.is_cloth.any() for each in slices] + [False, False])
    count = int(np.argmax(~spans[:-1] & ~spans[1:]))  # what spans them lower down is not worn
    inside = np.array([each.is_leg.any() for each in slices])
    hem = float(_DEPTHS[count - 1])
    if hem < _SHORTEST_SOLID and not (inside & spans[:-2])[:count].any():
        return None
    slices[count:] = [each._replace(is_cloth=each.is_cloth & False) for each in slices[count:]]
    has_legs_inside = inside[:count].mean() > 0.7
    has_feet = hem < 0.8 or inside[_DEPTHS > 0.88].any()
    cloth = _cloth(mesh, points, _Slice(*map(np.concatenate, zip(*slices, strict=True))))
    return Garment(space, cloth, hem, bool(has_legs_inside), bool(has_feet))


def _leg_space(landmarks: Float64Array) -> LegSpace | None:
    """Return None unless the legs are about straight, and side by side."""
    legs = landmarks[LEG_JOINTS]
    hips, _, ankles = legs.mean(axis=0)
    length = float(np.linalg.norm(hips - ankles))
    if length < 1e-3:
        return None
    frame = frame_from(legs[0, 0] - legs[1, 0], hips - ankles)
    legs = (legs - hips) @ frame / length
    if (
        np.abs(legs[:, 1, 1] - legs[:, 2, 1] / 2).max() > _MOST_BENT
        or np.abs(legs[0, 2, 1:] - legs[1, 2, 1:]).max() > _MOST_STRIDE
        or (np.diff(legs[..., 2]) >= 0).any()
        or (legs[0, :, 0] <= legs[1, :, 0]).any()
    ):
        return None
    return LegSpace(hips, frame, length, legs)


def _slice(
    points: Float64Array, faces: Indices, heights: Float64Array, space: LegSpace, depth: float
) -> _Slice:
    """Cut `faces`, whose corners have `heights`, and tell the outlines of cloth and legs apart."""
    above = heights > -depth
    is_cut = (above[:, 0] != above[:, 1]) | (above[:, 0] != above[:, 2])
    faces, above = faces[is_cut], above[is_cut]
    pairs = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2)[above != np.roll(above, 1, axis=1)]
    keys, ends = np.unique(np.sort(pairs, axis=1) @ (len(points), 1), return_inverse=True)
    edges, segments = np.column_stack(np.divmod(keys, len(points))), ends.reshape(-1, 2)
    first, second = points[edges.T]
    cuts = first + (second - first) * (-depth - first[:, 2:]) / (second - first)[:, 2:]
    if not len(cuts):
        return _Slice(edges, cuts, np.zeros(0, bool), np.zeros(0, bool))
    outlines = component_labels(len(cuts), segments)

    left, right = space.axes_at(np.array([-depth]))[:, 0]
    reaches = np.array(
        [_reaches(cuts, segments, outlines, at) for at in (left, (left + right) / 2, right)]
    )
    is_across = (reaches > 0).all(axis=0)  # for each side, front and back, and each outline
    thickness = np.where(is_across, reaches, 0).sum(axis=1)
    is_cloth = thickness[1] > _GROOVE * (thickness[0] + thickness[2]) / 2
    # What stays behind the legs is a cape or a tail.
    is_cloth &= np.bincount(outlines, cuts[:, 1] < (left[1] + right[1]) / 2 + _TRIMMING) > 0
    is_open = np.bincount(outlines, np.bincount(ends) == 1) > 0
    is_leg = np.isfinite(reaches[::2]).all(axis=1).any(axis=0) & ~is_open & ~is_cloth
    is_leg &= (reaches[::2] > -_TRIMMING).all(axis=1).any(axis=0)
    return _Slice(edges, cuts, is_cloth[outlines], is_leg[outlines])


def _reaches(
    cuts: Float64Array, segments: Indices, outlines: Indices, at: Float64Array
) -> Float64Array:
    """How far each outline passes in front of `at` and behind it, (2, outlines), or -inf."""
    is_left = cuts[segments, 0] > at[0]
    segments = segments[is_left[:, 0] != is_left[:, 1]]
    first, second = cuts[segments.T, :2] - at
    behind = first[:, 1] - first[:, 0] * (second - first)[:, 1] / (second - first)[:, 0]
    reaches = np.full((2, outlines.max() + 1), -np.inf)
    np.maximum.at(reaches[0], outlines[segments[:, 0]], -behind)
    np.maximum.at(reaches[1], outlines[segments[:, 0]], behind)
    return reaches


def _cloth(mesh: WeldedMesh, points: Float64Array, cuts: _Slice) -> Float64Array:
    """Spread the slices' verdicts along the surface, and to the separate pieces beside them."""
    edges = mesh.edges[points[:, 2][mesh.edges].min(axis=1) < 0.1]
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    graph = coo_array((lengths, tuple(edges.T.astype("i4"))), (len(points), len(points))).tocsr()
    to_cloth, to_leg = (
        dijkstra(graph, False, np.unique(cuts.edges[marked]), min_only=True).clip(1e-6, 1e6)
        for marked in (cuts.is_cloth, cuts.is_leg)
    )
    cloth = np.where(to_cloth < 1e6, to_leg / (to_leg + to_cloth), 0)
    loose = np.flatnonzero((to_cloth == 1e6) & (to_leg == 1e6) & (points[:, 2] < 0))
    known = cuts.is_cloth | cuts.is_leg
    tree = KDTree(cuts.points[known])
    nearest = tree.query(points[loose], distance_upper_bound=2 * _TRIMMING)[1]
    votes = np.where(np.append(cuts.is_cloth[known], False)[nearest], 1, -1)
    cloth[loose] = np.bincount(mesh.components[loose], votes)[mesh.components[loose]] > 0
    return cloth
