"""Finds the teeth and the tongue, whether they are loose pieces or joined to the skin."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import grey_closing
from scipy.sparse import diags_array
from scipy.sparse.linalg import spsolve

from charface.autorig.face.head import Head, Role
from charface.autorig.face.segmentation.skin_finding import Skin
from charface.autorig.face.topology import Groups
from charface.autorig.face.view import Window, front_view
from charface.autorig.surface import face_vectors
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, triangle_edges, unique_edges
from charface.geometry.rotations import unit

_LIPS, _CORNERS, _CHIN = [13, 14], [78, 308], 152
# Lengths are in mouth sizes: the mean of the mouth's width and its height above the chin.
_TOOTH = 0.4  # a piece narrower than this is one tooth
_FRONT = 0.25  # the depth of a row of teeth that counts as its front
_LEAST_ENAMEL = 0.04  # the area of the outer faces of teeth that are joined to the skin
_TO_TONGUE = 0.55  # from the front of the teeth to a place that a tongue covers
_LEVEL = 0.35  # a triangle faces up or down if its normal has this much of Y


class _Mouth(NamedTuple):
    """A head in mouth sizes, from where its lips meet."""

    head: Head
    points: Float64Array  # (vertices, 3)
    winding: float
    chin: float  # its y
    hidden: Mask  # (vertices,): it lies behind the skin, or behind parted lips

    def vectors(self, triangles: Indices) -> Float64Array:
        """Each triangle's outward normal times its area."""
        return self.winding * face_vectors(self.points, triangles)


def find_teeth(head: Head, skin: Skin, jaw_weights: Float64Array | None) -> Indices:
    """Return a role, (vertices,), for the teeth and the tongue. All else is a `PROP`."""
    mouth = _measure(head, skin)
    inside = _loose_pieces(mouth, skin.vertices)
    tongue = _tongue(mouth, inside)
    if not (inside & ~tongue).any():
        inside |= _joined_teeth(mouth, skin.vertices)
        tongue = _tongue(mouth, inside)
    teeth = inside & ~tongue
    roles = np.full(len(teeth), Role.PROP, np.intp)
    if teeth.any():
        if jaw_weights is not None and 0.1 < np.mean(jaw_weights[teeth] > 0.5) < 0.9:
            lower = jaw_weights > 0.5
        else:
            lower = _lower_teeth(mouth, teeth)
        roles[teeth] = np.where(lower[teeth], Role.LOWER_TEETH, Role.UPPER_TEETH)
    roles[tongue] = Role.TONGUE
    return roles


def _measure(head: Head, skin: Skin) -> _Mouth:
    landmarks = head.landmarks
    middle, width = landmarks[_LIPS].mean(axis=0), np.ptp(landmarks[_CORNERS, 0])
    size = max((width + middle[1] - landmarks[_CHIN, 1]) / 2, 0.2)
    points = (head.points - middle) / size
    window = Window.around(0, 0, 2.6, 2.6, 104)
    shown = skin.vertices[head.triangles[:, 0]] & (points[:, 2] > -2)[head.triangles].any(axis=1)
    depth = front_view(points, head.triangles, window, shown=shown).depth
    # Between parted lips, the skin that is seen is the throat, or there is none.
    gap = (landmarks[_LIPS[0], 1] - landmarks[_LIPS[1], 1]) / size
    tall = round(max(gap, 0) / window.pixel) + 7
    depth = grey_closing(np.maximum(depth, -10), (tall, 1))
    column, row = np.rint(window.to_pixels(points)).clip(-1, window.width).astype(np.intp).T
    seen = np.pad(depth, 1, constant_values=-np.inf)[row + 1, column + 1]
    lips = np.clip(depth[window.height // 2, window.width // 2], -0.5, 0.5)
    hidden = points[:, 2] < seen - 0.02
    chin = (landmarks[_CHIN, 1] - middle[1]) / size
    return _Mouth(head, points - (0, 0, lips), skin.winding, chin, hidden)


def _loose_pieces(mouth: _Mouth, skin: Mask) -> Mask:
    """Mark the vertices of the pieces that lie in the mouth."""
    piece, points = mouth.head.topology.piece, mouth.points
    groups = Groups(piece, int(piece.max()) + 1)
    low, high = groups.lowest(points), groups.highest(points)
    inside = (low > (-1.2, min(mouth.chin, -0.8), -3)).all(axis=1)
    inside &= (high < (1.2, 1.0, 0.2)).all(axis=1) & (groups.sizes >= 3)
    inside &= (low[:, 1] < 0.35) & (high[:, 1] > -0.35)
    inside &= high[:, 2] > np.where(high[:, 0] - low[:, 0] < _TOOTH, -1.6, -0.8)
    # What is stuck on the lips has its back half in the skin.
    inside &= groups.mean(mouth.hidden) > 0.75
    inside = inside[piece] & ~skin
    return inside if (points[inside, 2] > -0.8).any() else np.zeros_like(inside)


def _joined_teeth(mouth: _Mouth, skin: Mask) -> Mask:
    """Mark the teeth that are part of the skin, with the palate and all else between them.

    The lining faces into the mouth. The teeth face out of it as the cheeks do, but apart from them.
    """
    topology, points = mouth.head.topology, mouth.points
    near = skin & (np.abs(points - (0, 0, -0.8)) < (1.6, 1.3, 1.4)).all(axis=1)
    triangles = topology.vertex[topology.triangles[near[mouth.head.triangles].all(axis=1)]]
    centres, vectors = points[triangles].mean(axis=1), mouth.vectors(triangles)
    outward = unit((centres - (0, 0, -1.3)) * (2, 0, 1))
    facing = np.einsum("nc,nc->n", unit(vectors), outward) > 0.4
    triangles, areas = triangles[facing], np.linalg.norm(vectors[facing], axis=1)
    patch = component_labels(len(points), unique_edges(triangles)[0])
    groups = Groups(patch, int(patch.max()) + 1)
    low, high = groups.lowest(points), groups.highest(points)
    enamel = (groups.mean(mouth.hidden) > 0.9) & (low[:, 1] < 0.15) & (high[:, 1] > -0.15)
    enamel &= (low[:, 1] > -0.6) & (high[:, 1] < 0.6) & (high[:, 2] > -0.6)
    faces = enamel[patch[triangles[:, 0]]]
    if areas[faces].sum() < _LEAST_ENAMEL:
        return np.zeros(len(points), bool)

    outer = np.unique(triangles[faces])
    arch = points[outer][:, [0, 2]]
    arch = np.vstack([arch, arch - (0, 0.8)])
    outline = cv2.convexHull(arch.astype("f4"))[:, 0]
    edges = np.roll(outline, -1, axis=0) - outline
    inward = unit(edges[:, ::-1] * (-1, 1))
    heights = points[outer, 1]
    within = skin & mouth.hidden & (np.abs(points[:, 0]) < 1.2)
    within &= (points[:, 1] > heights.min() - 0.1) & (points[:, 1] < heights.max() + 0.15)
    margins = points[within][:, [0, 2]] @ inward.T - np.einsum("nc,nc->n", outline, inward)
    within[within] = (margins > -1e-3).all(axis=1)
    islands = topology.islands(within)
    return np.asarray(within & np.isin(islands, islands[outer]))


def _tongue(mouth: _Mouth, inside: Mask) -> Mask:
    """Mark the tongue: what faces up in the middle of the mouth, and overhangs its floor."""
    topology, points = mouth.head.topology, mouth.points
    tongue = np.zeros(len(points), bool)
    triangles = topology.vertex[topology.triangles[inside[mouth.head.triangles].all(axis=1)]]
    if not len(triangles):
        return tongue
    vectors = mouth.vectors(triangles)
    upward = unit(vectors)[:, 1]
    front = points[inside, 2].max()
    seed = _triangle_over(points, triangles, upward > _LEVEL, front - _TO_TONGUE)
    if seed is None:
        return tongue
    # Its root blends into the floor, so its outline is taken from its free end.
    pairs, corners = _neighbours(triangles), points[triangles]
    free = corners[..., 2].max(axis=1) > front - _TO_TONGUE - 0.05
    top = _flooded(pairs, free & (upward > _LEVEL), np.arange(len(triangles)) == seed)
    low, high = corners[top].min(axis=(0, 1)), corners[top].max(axis=(0, 1))
    above = ((corners > low - (0.1, 0.3, 3)) & (corners < high + 0.1)).all(axis=(1, 2))
    underside = _flooded(pairs, free & above & (upward <= _LEVEL), top) & ~top
    behind = above & ~free & (corners[..., 1].max(axis=1) > low[1])
    tongue[triangles[underside | _flooded(pairs, behind, top)]] = True
    tongue = tongue[topology.vertex[topology.node]]

    piece = topology.piece == topology.piece[triangles[seed, 0]]
    others = inside & ~piece
    is_loose = bool(inside[piece].all())
    if is_loose and others.any():
        is_narrower = np.ptp(points[piece, 0]) < 0.9 * np.ptp(points[others, 0])
        if is_narrower and points[piece, 2].max() < front - 0.12:
            return np.asarray(piece)
    if is_loose and not others.any() and tongue[piece].mean() > 0.6:
        return np.asarray(piece)
    overhangs = -vectors[underside, 1].sum() > 0.2 * vectors[top, 1].sum()
    beside = inside & (points[:, 2] > low[2])
    fits = high[0] - low[0] < 0.8 * np.ptp(points[beside, 0]) and high[2] < front - 0.03
    return tongue if overhangs and fits else np.zeros_like(tongue)


def _triangle_over(points: Float64Array, triangles: Indices, among: Mask, z: float) -> int | None:
    """Of the triangles over or under (0, z), the one nearest the height of a tongue's top."""
    flat = points[triangles][:, :, [0, 2]] - (0.013, z)
    following = np.roll(flat, -1, axis=1)
    areas = flat[..., 0] * following[..., 1] - flat[..., 1] * following[..., 0]
    hits = np.flatnonzero(among & ((areas >= 0).all(axis=1) | (areas <= 0).all(axis=1)))
    misses = np.abs(points[triangles[hits], 1].mean(axis=1) - 0.05)
    return int(hits[misses.argmin()]) if len(hits) and misses.min() < 0.35 else None


def _neighbours(triangles: Indices) -> Indices:
    """The pairs of triangles, (n, 2), that share an edge."""
    edges = np.sort(triangle_edges(triangles), axis=1)
    keys = edges @ (int(triangles.max()) + 1, 1)
    order = np.argsort(keys)
    same = np.diff(keys[order]) == 0
    return np.column_stack([order[:-1][same] // 3, order[1:][same] // 3])


def _flooded(pairs: Indices, among: Mask, seeds: Mask) -> Mask:
    """Mark the triangles `seeds`, and those that are reached from them through `among`."""
    labels = component_labels(len(among), pairs[(among | seeds)[pairs].all(axis=1)])
    return np.isin(labels, labels[seeds])


def _lower_teeth(mouth: _Mouth, teeth: Mask) -> Mask:
    """Mark the vertices, (vertices,), of `teeth` that belong to the lower jaw."""
    islands = np.unique(mouth.head.topology.islands(teeth)[teeth], return_inverse=True)[1]
    points, count = mouth.points[teeth], int(islands.max()) + 1
    groups = Groups(islands, count)
    low, high = groups.lowest(points), groups.highest(points)
    centres, is_tooth = (low + high) / 2, high[:, 0] - low[:, 0] < _TOOTH

    # The bite rises toward the back. A row in one piece is judged by its front.
    slope = 0.0
    if is_tooth.sum() >= 8 and np.ptp(centres[is_tooth, 2]) > _FRONT:
        slope = float(np.polyfit(centres[is_tooth, 2], centres[is_tooth, 1], 1)[0])
    heights = points[:, 1] - slope * (points[:, 2] - points[:, 2].max())
    front = is_tooth[islands] | (points[:, 2] > high[islands, 2] - _FRONT)
    fronts = Groups(islands[front], count)
    bottom, top = fronts.lowest(heights[front]), fronts.highest(heights[front])
    span = top - bottom
    in_both = (np.minimum(top, -bottom) > 0.25 * span) & ~is_tooth
    in_both &= span > 0.75 * (top.max() - bottom.min())

    middles = (top + bottom) / 2
    voters = is_tooth if is_tooth.sum() >= 8 else ~in_both
    bite = _bite_height(middles[voters], span[voters])
    lower = np.zeros(len(teeth), bool)
    lower[teeth] = (middles < bite)[islands]
    if in_both.any():
        shared = np.zeros_like(teeth)
        shared[teeth] = in_both[islands]
        lower[shared] = _lower_half(mouth, shared, heights[in_both[islands]] - bite)
    return lower


def _bite_height(middles: Float64Array, spans: Float64Array) -> float:
    """The height between two rows of pieces, or that of the lips if they are in one row."""
    if len(middles) < 2:
        return 0.0
    bite = float(middles.mean())
    for _ in range(5):
        above, below = middles[middles > bite], middles[middles <= bite]
        if not len(above) or not len(below):
            return 0.0
        bite = float(above.mean() + below.mean()) / 2
    return bite if above.mean() - below.mean() > 0.4 * np.median(spans) else 0.0


def _lower_half(mouth: _Mouth, shared: Mask, heights: Float64Array) -> Mask:
    """Split pieces that span both jaws. `heights` are those of their vertices above the bite.

    Height is diffused along the surface from the gums, so a tooth's tip goes with its root.
    """
    topology = mouth.head.topology
    nodes, first, inverse = np.unique(topology.node[shared], True, True)
    links = topology.graph(mouth.points, shared)[nodes][:, nodes]
    links.data = 1 / np.maximum(links.data, 1e-3)
    heights = heights[first]
    rooted = np.abs(heights) > 0.12
    pull = np.where(rooted, 1e4, 1e-4)
    system = diags_array(links.sum(axis=1) + pull) - links
    return np.asarray(spsolve(system.tocsc(), pull * np.sign(heights))[inverse] < 0)
