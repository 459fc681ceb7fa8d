"""Keeps the weights of a hanging arm and of the body beside it apart.

A minimum cut through the surface says which is which. It costs nothing where there is a gap, and
follows the crease where the two are fused.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import KDTree

from charface.autorig.preprocess import WeldedMesh
from charface.character import humanoid
from charface.character.rest_pose import torso_rotation
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, triangle_edges
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import unit

_HANGING = np.cos(np.radians(40))  # from the shoulder to the wrist, against the trunk's way down
# In upper arms from the shoulder: where the armpit is, how far below it the weights have parted,
# and how far down an arm must be joined to the trunk to count as fused.
_ARMPIT, _FADE, _LOWEST_ARMPIT = 0.33, 0.3, 0.55
_REACH = 0.8  # in upper arms: the network is taken at its word this far from the arm's bones
_BORDER_COST = 0.08  # in upper arms: the width of a strip of sure surface that a border costs
_FACING = 0.7  # what a normal's evidence counts, against the network's
_CAPACITY = 1e8  # of all of the surface, since the flow is in integers


class _Arm(NamedTuple):
    """The surface in relation to one arm."""

    share: Float64Array  # (vertices,): the weight on its bones
    along: Float64Array  # (vertices,): how far down it, in upper arms
    offsets: Float64Array  # (vertices, 3): from its bones, in upper arms
    length: float  # of the upper arm


def separate_arms(
    mesh: WeldedMesh, skin: Float32Array, landmarks: Float64Array, spared: Mask
) -> Indices:
    """Below the armpits, give each vertex to the arm or to the body alone, in place.

    It returns the edges along which the two are fused, (n, 2), with the arm's vertex first.
    The vertices `spared` stay as they are.
    """
    seams, down = [np.empty((0, 2), np.intp)], -torso_rotation(landmarks)[:, 2]
    for side in (0, 1):
        bones = np.append(humanoid.UPPER_ARMS[side] + np.arange(2), humanoid.HAND_BONES[side])
        chain = landmarks[[*bones[:3], humanoid.FINGER_TIPS[side, 2]]]
        if unit(chain[2] - chain[0]) @ down > _HANGING:
            seams.append(_separate(mesh, skin, bones[bones < skin.shape[1]], chain, spared))
    return np.vstack(seams)


def _separate(
    mesh: WeldedMesh, skin: Float32Array, bones: Indices, chain: Float64Array, spared: Mask
) -> Indices:
    arm = _measured(mesh.vertices, skin[:, bones].sum(axis=1, dtype=float), chain)
    is_near = np.linalg.norm(arm.offsets, axis=1) < _REACH
    zone = (arm.along > _ARMPIT) & ~spared & (is_near | (arm.share > 0.01))
    if not (zone & (arm.share > 0.5)).any():
        return np.empty((0, 2), np.intp)
    edges = mesh.edges[zone[mesh.edges].all(axis=1)]
    is_arm = _minimum_cut(mesh, arm, zone, edges)
    border = edges[is_arm[edges[:, 0]] != is_arm[edges[:, 1]]]
    border = np.where(is_arm[border[:, :1]], border, border[:, ::-1])
    is_seam = _is_seam(mesh, arm, border)

    # Around a true armpit, or cloth that is slung from the arm, the network's blend is wanted.
    strength = smoothstep(arm.along, _ARMPIT, _ARMPIT + _FADE) * zone
    if not is_seam.all():
        tree = KDTree(mesh.vertices[border[~is_seam].ravel()])
        gaps = tree.query(mesh.vertices[zone], distance_upper_bound=_FADE * arm.length)[0]
        strength[zone] *= smoothstep(gaps, 0.3 * _FADE * arm.length, _FADE * arm.length)
    is_own = np.isin(np.arange(skin.shape[1]), bones)
    _keep_only(mesh, skin, is_own, strength * is_arm, zone & is_arm)
    _keep_only(mesh, skin, ~is_own, strength * ~is_arm, ~is_arm)
    return np.asarray(border[is_seam])


def _measured(vertices: Float64Array, share: Float64Array, chain: Float64Array) -> _Arm:
    """`chain` is the shoulder, elbow, wrist and fingertip."""
    spans = np.diff(chain, axis=0)
    lengths = np.linalg.norm(spans, axis=1) + 1e-9
    offsets = vertices - chain[:3, None]
    along = (np.vecdot(offsets, spans[:, None]) / lengths[:, None] ** 2).clip(0, 1)
    offsets -= along[..., None] * spans[:, None]
    along = (np.cumsum(lengths) - lengths)[:, None] + along * lengths[:, None]
    nearest = np.vecdot(offsets, offsets).argmin(axis=0), np.arange(len(vertices))
    return _Arm(share, along[nearest] / lengths[0], offsets[nearest] / lengths[0], lengths[0])


def _bends(mesh: WeldedMesh, edges: Indices) -> Float64Array:
    """About the angle through which the surface turns along each edge: negative in a crease."""
    first, second = edges.T
    turns = mesh.normals[second] - mesh.normals[first]
    return np.asarray(np.vecdot(turns, unit(mesh.vertices[second] - mesh.vertices[first])))


def _winding(mesh: WeldedMesh, arm: _Arm) -> float:
    """Return 1 if the arm's normals point outward, and -1 if it is inside out."""
    sure = arm.share > 0.5
    return 1.0 if np.vecdot(mesh.normals[sure], unit(arm.offsets[sure])).sum() >= 0 else -1.0


def _minimum_cut(mesh: WeldedMesh, arm: _Arm, zone: Mask, edges: Indices) -> Mask:
    """Mark the vertices of `zone` that are the arm's. `edges` are those within it."""
    count, winding = len(zone), _winding(mesh, arm)
    areas = np.bincount(mesh.faces.ravel(), mesh.areas.repeat(3) / 3, count) / arm.length**2
    # The arm's own surface faces away from its bones, and the flank faces them. A hand is too
    # intricate for that, so there it counts only where the network is in doubt.
    facing = winding * np.vecdot(mesh.normals, unit(arm.offsets))
    doubt = np.sqrt((4 * arm.share * (1 - arm.share)).clip(0))
    evidence = areas * (2 * arm.share - 1 + _FACING * facing * doubt)

    first, second = edges.T
    lengths = np.linalg.norm(mesh.vertices[first] - mesh.vertices[second], axis=1) / arm.length
    widths = np.minimum(
        (areas[first] + areas[second]) / (3 * lengths + 1e-9), np.sqrt(areas[first] + areas[second])
    )
    creases = (-winding * _bends(mesh, edges) / (lengths + 1e-9)).clip(0)
    costs = _BORDER_COST * widths * (0.1 + 1 / (1 + (creases / 5) ** 2))

    rows = np.flatnonzero(zone)
    is_for = evidence[rows] > 0
    source, sink = count, count + 1
    starts = np.concatenate([first, second, np.where(is_for, source, rows)])
    ends = np.concatenate([second, first, np.where(is_for, rows, sink)])
    capacities = np.concatenate([costs, costs, np.abs(evidence[rows])])
    capacities = np.ceil(capacities * _CAPACITY / (capacities.sum() + 1e-12)).astype("i4")
    shape = (count + 2, count + 2)
    graph = coo_array((capacities, (starts.astype("i4"), ends.astype("i4"))), shape).tocsr()
    residual = graph - maximum_flow(graph, source, sink).flow
    is_arm = np.zeros(count + 2, bool)
    is_arm[breadth_first_order(residual > 0, source, return_predecessors=False)] = True
    return is_arm[:count]


def _is_seam(mesh: WeldedMesh, arm: _Arm, border: Indices) -> Mask:
    """Mark the edges of `border` that lie in a crease of a closed surface, below any armpit."""
    if not len(border):
        return np.zeros(0, bool)
    count = len(mesh.vertices)
    strips = np.unique(component_labels(count, border)[border[:, 0]], return_inverse=True)[1]
    faces = mesh.faces[np.isin(mesh.faces, border[:, 0]).any(axis=1)]
    sides = np.sort(triangle_edges(faces), axis=1) @ (count, 1)
    keys, uses = np.unique(sides, return_counts=True)
    is_open = uses[np.searchsorted(keys, np.sort(border, axis=1) @ (count, 1))] == 1
    return np.asarray(
        (
            (np.bincount(strips, is_open) == 0)
            & (np.bincount(strips, arm.along[border[:, 0]] > _LOWEST_ARMPIT) > 0)
            & (np.bincount(strips, _winding(mesh, arm) * _bends(mesh, border)) < 0)
        )[strips]
    )


def _keep_only(
    mesh: WeldedMesh, skin: Float32Array, kept: Mask, strength: Float64Array, donors: Mask
) -> None:
    """Fade out all but the bones `kept`. A vertex with none of them copies the nearest donor."""
    share = skin @ kept.astype("f4")
    rows = np.flatnonzero((strength > 0) & (share < 1 - 1e-4))
    sure = np.flatnonzero(donors & (share > 0.5))
    if not len(rows) or not len(sure):
        return
    sources, is_empty = rows.copy(), share[rows] < 0.05
    if is_empty.any():
        sources[is_empty] = sure[
            KDTree(mesh.vertices[sure]).query(mesh.vertices[rows[is_empty]])[1]
        ]
    wanted = skin[sources] * kept / share[sources, None]
    skin[rows] += strength[rows, None] * (wanted - skin[rows])
