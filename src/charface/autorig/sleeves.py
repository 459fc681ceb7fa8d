"""Tells a wide sleeve from the hand inside it, which the networks take for one thing.

Cut across near the wrist, the two are separate pieces even on a fused mesh, and the sleeve
is the one that stands around the other. Lengths are in forearms, and a *level* is a distance along
the forearm, from the wrist outwards.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from charface.autorig.preprocess import WeldedMesh
from charface.autorig.surface import face_vectors
from charface.character import humanoid
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, unique_edges
from charface.geometry.mesh import submesh
from charface.geometry.rotations import frame_from, unit

_CUTS = (0, 0.05, 0.1, 0.15, 0.2, 0.3, -0.1, -0.2, -0.35)  # the levels that are tried
_START = -0.6  # the level from which the arm is looked at
_LOOSE = 1.4  # a sleeve's radius over that of what it holds, at least. Gloves and cuffs are tighter
_FLARED = 2.0  # the same for one that ends before the wrist, which misleads only if it is wide
_SHORTEST_HAND = 0.3  # the level that a hand reaches, and a stump of arm in a glove does not
_AROUND = 0.75  # the fraction of a turn that a sleeve covers, at least
_MOST_PIECES = 6  # only the largest are compared
_WRIST_BLEND = 0.08  # either side of the wrist, over which a forearm's weight becomes the hand's
_RAYS = np.exp(2j * np.pi * (np.arange(24) + 0.37) / 24)  # in the plane of a cut, as x + iy


def find_sleeve(mesh: WeldedMesh, skin: Float32Array, side: int, landmarks: Float64Array) -> Mask:
    """Mask the vertices of a sleeve that hangs loose over a wrist, if there is one."""
    sleeve = np.zeros(len(mesh.vertices), bool)
    points = _in_forearm_space(mesh.vertices, side, landmarks)
    arm = skin[:, humanoid.LOWER_ARMS[side]] + skin[:, humanoid.HANDS[side]]
    faces = mesh.body_faces[((arm > 0.3) & (points[:, 2] > _START))[mesh.body_faces].any(axis=1)]
    used, faces = submesh(faces)
    points, edges = points[used], unique_edges(faces)[0]
    for cut in _CUTS:
        beyond = points[:, 2] > cut
        if not beyond.any():
            continue
        pieces = np.where(beyond, component_labels(len(used), edges[beyond[edges].all(axis=1)]), -1)
        if pair := _sleeve_and_hand(points, faces, pieces, cut):
            outer, inner = (pieces == piece for piece in pair)
            if points[:, 2].max() > points[outer, 2].max() + _SHORTEST_HAND:
                inner |= (
                    pieces == pieces[points[:, 2].argmax()]
                )  # a hand that is apart from its cuff
            sleeve[used] = _grown(points, edges, outer, inner)
            break
    return sleeve


def split_at_wrist(
    mesh: WeldedMesh, skin: Float32Array, side: int, landmarks: Float64Array, sleeve: Mask
) -> None:
    """Give the `sleeve` to the forearm, and what it holds past the wrist to the hand, in place."""
    if not sleeve.any():
        return
    forearm, hand = humanoid.LOWER_ARMS[side], humanoid.HANDS[side]
    levels = _in_forearm_space(mesh.vertices, side, landmarks)[:, 2]
    fractions = np.where(sleeve, 0, np.clip(0.5 + levels / (2 * _WRIST_BLEND), 0, 1))
    arm = skin[:, forearm] + skin[:, hand]
    rows = sleeve | (arm > 0.3)
    skin[rows, forearm], skin[rows, hand] = (arm * (1 - fractions))[rows], (arm * fractions)[rows]


def _in_forearm_space(vertices: Float64Array, side: int, landmarks: Float64Array) -> Float64Array:
    """Return `vertices` with the wrist at the origin, and the elbow at Z = -1."""
    elbow, wrist = landmarks[[humanoid.LOWER_ARMS[side], humanoid.HANDS[side]]]
    along, length = unit(wrist - elbow + 1e-12), np.linalg.norm(wrist - elbow) + 1e-9
    across = unit(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
    return np.asarray((vertices - wrist) @ frame_from(across, along) / length)


def _sleeve_and_hand(
    points: Float64Array, faces: Indices, pieces: Indices, cut: float
) -> tuple[int, int] | None:
    """Return the two `pieces` of which the first stands loosest around the second at a `cut`."""
    owners = pieces[faces].max(axis=1)
    crossing = (owners >= 0) & (pieces[faces].min(axis=1) < 0)
    if len(np.unique(owners[crossing])) < 2:
        return None
    areas = np.bincount(owners + 1, np.linalg.norm(face_vectors(points, faces), axis=1))[1:]
    largest = sorted(np.unique(owners[crossing]).tolist(), key=lambda piece: -areas[piece])
    sections = {
        piece: _section(points, faces[crossing & (owners == piece)], cut)
        for piece in largest[:_MOST_PIECES]
    }
    reaches = {piece: points[pieces == piece, 2].max() for piece in sections}
    looseness = {}
    for inner, section in sections.items():
        lengths = np.abs(section[:, 1] - section[:, 0]) + 1e-12
        centre = np.average(section.mean(axis=1), weights=lengths)
        radius = np.average(np.abs(section - centre).mean(axis=1), weights=lengths) + 1e-12
        for outer in sections.keys() - {inner}:
            hits = _ray_distances(sections[outer] - centre)
            ratio = float(np.median(hits) / radius)
            if np.isfinite(hits).mean() < _AROUND or ratio < (_FLARED if cut < 0 else _LOOSE):
                continue
            flat = points[faces[owners == outer], :2] @ (1, 1j) - centre
            is_hand = reaches[inner] > _SHORTEST_HAND
            is_cuff = ratio > _FLARED and points[:, 2].max() > reaches[outer] + _SHORTEST_HAND
            is_open = reaches[inner] > reaches[outer] or not _covers_origin(flat)  # a glove is not
            if is_open and (is_hand or is_cuff):
                looseness[outer, inner] = ratio
    # A thin thing in a sleeve, such as a cord, is looser than the hand, but does not reach as far.
    return max(looseness, key=lambda pair: (reaches[pair[1]], looseness[pair]), default=None)


def _section(points: Float64Array, faces: Indices, level: float) -> np.ndarray:
    """The segments, (faces, 2) as x + iy, in which triangles pass through a level."""
    first, second = points[faces], points[np.roll(faces, 1, axis=1)]
    crosses = (first[..., 2] > level) != (second[..., 2] > level)
    first, second = first[crosses], second[crosses]
    fractions = (level - first[:, 2:]) / (second[:, 2:] - first[:, 2:])
    return np.asarray((first + (second - first) * fractions)[:, :2] @ (1, 1j)).reshape(-1, 2)


def _ray_distances(segments: np.ndarray) -> Float64Array:
    """How far each ray from the origin goes before it meets one of `segments`, or infinity."""
    first, second = segments.T[:, None] / _RAYS[:, None]  # each ray now runs along the real axis
    crosses = (first.imag > 0) != (second.imag > 0)
    fractions = first.imag / np.where(crosses, first.imag - second.imag, 1)
    distances = first.real + (second.real - first.real) * fractions
    return np.asarray(np.where(crosses & (distances > 0), distances, np.inf).min(axis=1))


def _covers_origin(triangles: np.ndarray) -> bool:
    """Whether any of `triangles`, (n, 3) as x + iy, has the origin inside it."""
    sides = (triangles.conj() * np.roll(triangles, 1, axis=1)).imag
    return bool(((sides > 0).all(axis=1) | (sides < 0).all(axis=1)).any())


def _grown(points: Float64Array, edges: Indices, sleeve: Mask, hand: Mask) -> Mask:
    """Return all that is nearer to the `sleeve` than to the `hand` along the surface.

    A piece that is joined to neither, such as a frill or a nail, goes with the one that it touches.
    """
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) + 1e-12
    graph = coo_array((lengths, tuple(edges.T.astype("i4"))), (len(points), len(points))).tocsr()
    to_sleeve, to_hand = (
        dijkstra(graph, directed=False, indices=np.flatnonzero(seeds), min_only=True)
        for seeds in (sleeve, hand)
    )
    sleeve, hand = to_sleeve < to_hand, to_hand < to_sleeve
    others = np.flatnonzero(np.isinf(to_sleeve) & np.isinf(to_hand))
    components = component_labels(len(points), edges)[others]
    gaps = np.full((2, len(points)), np.inf)
    for gap, seeds in zip(gaps, (sleeve, hand), strict=True):
        np.minimum.at(gap, components, KDTree(points[seeds]).query(points[others])[0])
    sleeve[others] = (gaps[0] < gaps[1])[components]
    return np.asarray(sleeve)
