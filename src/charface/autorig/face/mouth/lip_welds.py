"""Parts modelled lips whose vertices were merged where they touch, as Merge by Distance does."""

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import dijkstra

from charface.autorig.face.head import Head
from charface.autorig.face.mouth.lip_cut import LIP_GAP, offsets_from
from charface.autorig.face.mouth.lip_line import LipLine
from charface.autorig.face.subdivision import Patch, skin_triangles
from charface.geometry.arrays import Indices, Mask
from charface.geometry.connectivity import component_labels

# In mouth widths: in x, and from the lip line.
_WELD_REACH = np.array([0.55, 0.12, 0.3])
_PATCH_REACH = np.array([0.7, 0.25, 0.45])


def unweld_lips(head: Head) -> Head | None:
    """Give the lower lip its own copy of each vertex that both share. None if they share none.

    Around such a vertex are separate fans of triangles, each of which is all on one lip.
    """
    line, node = LipLine.from_landmarks(head.landmarks), head.topology.node
    offsets = np.abs(offsets_from(line, head.points))
    near = np.asarray((offsets < _PATCH_REACH).all(axis=1))
    patch = Patch.of(head, near[head.triangles].any(axis=1) & skin_triangles(head))
    patch = patch.only((np.diff(node[patch.edges]) != 0).all(axis=(1, 2)))
    if not len(patch.triangles):
        return None
    # A triangle that is there twice, as on a two-sided mesh, is no weld.
    nodes = node[patch.triangles]
    _, first, original = np.unique(np.sort(nodes), True, True, axis=0)
    single = patch._replace(triangles=patch.triangles[first], parents=patch.parents[first])
    moving = np.where(_lower_lip_corners(single, line), nodes[first], -1)[original.ravel()]
    moved = (nodes[:, :, None] == moving[:, None]).any(axis=2)
    moved &= (offsets[patch.triangles] < _WELD_REACH).all(axis=2)
    if not moved.any():
        return None

    vertices, numbers = np.unique(patch.triangles[moved], return_inverse=True)
    triangles = patch.triangles.copy()
    triangles[moved] = len(patch.points) + numbers
    parted = Patch(
        np.vstack([patch.points, patch.points[vertices] - (0, 0, LIP_GAP)]),
        np.concatenate([node, node[vertices] + len(node)]),
        vstack([patch.sources, patch.sources[vertices]], "csr"),
        triangles,
        patch.parents,
    )
    return parted.applied_to(head)[0]


def _lower_lip_corners(patch: Patch, line: LipLine) -> Mask:
    """Mark the corners, (triangles, 3), at which the lower lip uses a node of the upper's."""
    links, nodes = _joined_corners(patch), patch.node[patch.triangles].ravel()
    fan = component_labels(len(nodes), links)
    lower_corners = np.bincount(fan, _on_lower_lip(patch, links // 3, line).repeat(3))
    is_upper, is_lower = (lower_corners == 0)[fan], (lower_corners == np.bincount(fan))[fan]
    at_mouth_corner = np.isin(nodes, nodes[~is_upper & ~is_lower])
    return np.asarray(is_lower & np.isin(nodes, nodes[is_upper]) & ~at_mouth_corner).reshape(-1, 3)


def _joined_corners(patch: Patch) -> Indices:
    """Return the pairs of corners, (n, 2), that meet across an edge with just two triangles.

    Corner k of triangle t is number 3 t + k.
    """
    corners = np.arange(patch.triangles.size).reshape(-1, 3)
    ends = np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2)
    ends = np.take_along_axis(ends, patch.node[patch.triangles.ravel()[ends]].argsort(axis=1), 1)
    keys = patch.edge_keys(patch.edges).ravel()
    order = keys.argsort()
    _, starts, uses = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = ends[order[starts[uses == 2]]], ends[order[starts[uses == 2] + 1]]
    return np.column_stack([one.ravel(), other.ravel()])


def _on_lower_lip(patch: Patch, neighbours: Indices, line: LipLine) -> Mask:
    """Mark the triangles that are nearer, along the surface, to the chin's side of the lips."""
    centres = patch.points[patch.triangles].mean(axis=1)
    height = offsets_from(line, centres)[:, 1]
    seeds = np.flatnonzero(np.abs(height) > _WELD_REACH[1])
    if not len(seeds):
        return np.zeros(len(centres), bool)
    lengths = np.linalg.norm(centres[neighbours[:, 0]] - centres[neighbours[:, 1]], axis=1)
    graph = csr_array((lengths + 1e-9, neighbours.T), (len(centres),) * 2)
    seed = dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)[2]
    return np.asarray(np.where(seed >= 0, height[seed.clip(0)], height) < 0)
