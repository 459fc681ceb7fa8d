"""Finds the skin: the piece that covers the face, and those that continue it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from charface.autorig.face.head import Head
from charface.autorig.face.topology import Groups
from charface.autorig.face.view import Window
from charface.autorig.surface import face_vectors
from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels
from charface.geometry.raster import fragments

_COLUMNS = 72
_FACE_DEPTH = 1.2  # what lies further behind the eyes is the back of the head
_SEAM = 0.006  # two borders this near are one seam
_EYE_REACH = 0.5  # from an eye's centre
_INNER_LIPS = (78, 81, 13, 311, 308, 402, 14, 178)
_MIDDLE_OF_FACE = (1, 195, 205, 425, 0, 17, 199, 164)  # which hair seldom covers
_FEWEST_IN_A_LOCK = 6  # vertices
_NEAR_COPY = 0.02
_LEAST_COVER = 0.2  # of the face: where no piece has as much, the skin is in patches
_SCALP = 1.6  # along the skin, from the middle of the face
_DETOUR = 0.8  # how much longer than the straight line the way to a lock of hair is


class Skin(NamedTuple):
    """A head's skin."""

    vertices: Mask  # (vertices,)
    winding: float  # 1 if its triangles run anticlockwise from outside, and else -1
    cover: Float64Array  # (pieces,): the share of the face that each piece lies over or under


def find_skin(head: Head) -> Skin:
    """Find the pieces that make up the skin."""
    piece = head.topology.piece
    count = int(piece.max()) + 1
    low, high = head.landmarks.min(axis=0), head.landmarks.max(axis=0)
    (x, y, _), (width, height, _) = (low + high) / 2, high - low
    window = Window.around(x, y, width, height, _COLUMNS)
    face = _hull(window, head.landmarks)
    pixels, triangles, depths = _layers(head, window, face)
    if not len(pixels):
        raise CharfaceError("There is no surface where the face should be. Check its markers.")
    pieces = piece[head.triangles[triangles, 0]]

    def cover(rows: Mask) -> Float64Array:
        distinct = np.unique(pieces[rows] * face.size + pixels[rows])
        return np.asarray(np.bincount(distinct // face.size, minlength=count) / face.sum())

    # A toon outline is the skin again, inside out. A mask or a veil lies before the landmarks.
    forward = face_vectors(head.points, head.triangles[triangles])[:, 2] > 0
    facing, averted = cover(forward), cover(~forward)
    main = int(np.maximum(facing, 0.8 * averted).argmax())
    is_skin = np.arange(count) == main
    if max(facing[main], averted[main]) < _LEAST_COVER:
        border = _border(head)
        seams = KDTree(head.points[border]).query_pairs(_SEAM, output_type="ndarray")
        quilt = component_labels(count, piece[border[seams]])
        is_skin = quilt == np.bincount(quilt, facing + averted).argmax()

    # Pieces that fill what the main one leaves bare, such as a jaw that is modelled apart.
    bare = face & ~_hull(window, head.landmarks[list(_INNER_LIPS)], grown=2)
    bare[pixels[pieces == main]] = False
    nearest = Groups(pixels, face.size).highest(depths)
    filling = cover(bare[pixels] & (depths == nearest[pixels]))
    whole = cover(np.ones(len(pixels), bool))
    groups = Groups(piece, count)
    by_an_eye = groups.highest(_from_eyes(head.points)) < 1.3 * _EYE_REACH
    top = groups.highest(head.points[:, 1])
    is_skin |= (filling > 0.04) & (filling > 0.6 * whole) & (top < high[1]) & ~by_an_eye
    is_skin |= _sewn_to(head, is_skin[piece]) & ~by_an_eye
    return Skin(is_skin[piece], 1.0 if facing[main] >= 0.8 * averted[main] else -1.0, whole)


def fused_hair(head: Head, skin: Mask) -> Mask:
    """Mark the scalp and its locks, (vertices,), where hair that is part of the skin overhangs.

    A fringe lies near the brows, but the way to it along the surface leads over the scalp.
    """
    topology, points = head.topology, head.points
    rows = np.flatnonzero(skin & (np.abs(points) < 4).all(axis=1))
    if not len(rows):
        return np.zeros(len(points), bool)
    tree = KDTree(points[rows], balanced_tree=False)
    seeds = rows[tree.query(head.landmarks[list(_MIDDLE_OF_FACE)])[1]]
    graph = topology.graph(points, skin)
    along = dijkstra(graph, indices=topology.node[seeds], min_only=True, limit=8)[topology.node]
    far = rows[(along[rows] > _SCALP) & np.isfinite(along[rows])]
    forehead, chin = head.landmarks[:, 1].max(), head.landmarks[:, 1].min()
    straight = KDTree(points[seeds]).query(points[far])[0]
    is_lock = (along[far] > straight + _DETOUR) & (points[far, 1] > chin)
    is_scalp = points[far, 1] > forehead
    hair = np.zeros(len(points), bool)
    hair[far[is_lock | is_scalp]] = True
    islands = topology.islands(hair)
    hair &= np.isin(islands, islands[far[is_scalp]])
    overhanging = far[hair[far] & ~is_scalp & (points[far, 2] > -0.4)]
    if len(overhanging) < _FEWEST_IN_A_LOCK:
        return np.zeros_like(hair)
    # A second copy of the face, joined to the first at the neck, is as far away as any lock.
    gaps = KDTree(points[rows[~hair[rows]]]).query(points[overhanging])[0]
    return hair if np.median(gaps) > _NEAR_COPY else np.zeros_like(hair)


def _from_eyes(points: Float64Array) -> Float64Array:
    """The distance from the nearer eye's centre, as seen from the front."""
    return np.asarray(np.hypot(np.abs(points[:, 0]) - 0.5, points[:, 1]))


def _hull(window: Window, points: Float64Array, grown: int = 0) -> Mask:
    """Mark the pixels, (height * width,), in the convex hull of points."""
    outline = cv2.convexHull(np.rint(window.to_pixels(points)).astype(np.int32))
    image = np.zeros((window.height, window.width), np.uint8)
    cv2.fillConvexPoly(image, outline, (1,))
    return np.asarray(cv2.dilate(image, np.ones((2 * grown + 1,) * 2, np.uint8)).ravel() > 0)


def _layers(head: Head, window: Window, face: Mask) -> tuple[Indices, Indices, Float64Array]:
    """The pixel, triangle and depth of every layer of surface in the front half of the face."""
    front = np.flatnonzero((head.points[:, 2] > -_FACE_DEPTH)[head.triangles].any(axis=1))
    screen = np.column_stack([window.to_pixels(head.points), head.points[:, 2]]).astype("f4")
    batches = list(fragments(screen, head.triangles[front], window.width, window.height))
    pixels = np.concatenate([each.pixel for each in batches])
    triangles = front[np.concatenate([each.triangle for each in batches])]
    depths = np.concatenate([each.nearness for each in batches]).astype(float)
    kept = face[pixels] & (depths > -_FACE_DEPTH)
    return pixels[kept], triangles[kept], depths[kept]


def _border(head: Head) -> Indices:
    """The vertices near the face that lie on an open border."""
    topology = head.topology
    border = topology.vertex[np.unique(topology.edges[topology.edge_uses == 1])]
    return np.asarray(border[np.linalg.norm(head.points[border], axis=1) < 4])


def _sewn_to(head: Head, skin: Mask) -> Mask:
    """Mark the pieces, (pieces,), whose border runs along the skin's, as a neck's does."""
    topology, points, border = head.topology, head.points, _border(head)
    own, others = border[skin[border]], border[~skin[border]]
    groups = Groups(topology.piece[others], int(topology.piece.max()) + 1)
    gaps = KDTree(points[own]).query(points[others], distance_upper_bound=_SEAM)[0]
    share = groups.mean(np.isfinite(gaps))
    return np.asarray((share > 0.25) & (share * groups.sizes >= 6))
