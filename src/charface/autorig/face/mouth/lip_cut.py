"""Cuts the skin along the lip line, through its triangles."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from charface.autorig.face.head import Head, Role
from charface.autorig.face.mouth.lip_line import LipLine, sampled
from charface.autorig.face.subdivision import Patch, skin_triangles
from charface.autorig.face.topology import WELD_DISTANCE
from charface.autorig.face.view import front_view
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.connectivity import component_labels, unique_edges

# The upper lip lies this far in front of the lower: too little to see, and too much to be welded.
LIP_GAP = 3 * WELD_DISTANCE
# In mouth widths.
_REACH = np.array([0.8, 0.3, 0.5])  # of the triangles that may be cut: in x, and from the line
_INNER_WALL_REACH = np.array([0.56, 0.08, 0.3])
_FOLD_HEIGHT = 0.12
_FOLD_SCALE = 0.025
_HIDDEN_DEPTH = 0.04
_FOLD_MARGIN = 0.02
_LEAST_CUT = 0.6


class Rim(NamedTuple):
    """The vertices along the edge of each lip, from -X to +X. The lips share their corners."""

    upper: Indices
    lower: Indices


def cut_lips(head: Head, line: LipLine) -> tuple[Head, Rim] | None:
    """Return the head with its lips apart, or None if the skin along `line` is not continuous."""
    near = np.asarray((np.abs(offsets_from(line, head.points)) < _REACH).all(axis=1))
    patch = Patch.of(head, near[head.triangles].any(axis=1) & skin_triangles(head))
    patch = _outer_wall(patch, line)
    if not len(patch.triangles):
        return None
    height = _height_over_line(patch, line)
    chain = _crossed_edges(patch, height, line)
    if chain is None:
        return None

    cut, edges = patch.split(np.isin(patch.edge_keys(patch.edges), chain), height)
    count = len(patch.points)
    order = np.argsort(chain)
    place = order[np.searchsorted(chain, patch.edge_keys(edges), sorter=order)]
    doubled = count + np.flatnonzero((place > 0) & (place < len(chain) - 1))
    twin = np.arange(len(cut.points))
    twin[doubled] = len(cut.points) + np.arange(len(doubled))
    is_below = np.append(height < 0, False)[cut.triangles.clip(max=count)].any(axis=1)

    half_gap = np.array([0, 0, LIP_GAP / 2])
    points = np.vstack([cut.points, cut.points[doubled] - half_gap])
    points[doubled] += half_gap
    parted = Patch(
        points,
        np.concatenate([cut.node, cut.node[doubled] + len(cut.node)]),
        vstack([cut.sources, cut.sources[doubled]], "csr"),
        np.where(is_below[:, None], twin[cut.triangles], cut.triangles),
        cut.parents,
    )
    head, index = parted.applied_to(head)
    upper = count + np.unique(place, return_index=True)[1]
    return head, Rim(index[upper], index[twin[upper]])


def _outer_wall(patch: Patch, line: LipLine) -> Patch:
    """Return the connected parts of a patch that show along the line."""
    window = line.window(1, 0.6, 60)
    seen = sampled(front_view(patch.points, patch.triangles, window).face, window, line.points)
    labels = component_labels(len(patch.points), patch.node[patch.edges].reshape(-1, 2))
    part = labels[patch.node[patch.triangles[:, 0]]]
    return patch.only(np.isin(part, part[seen[seen >= 0]]))


def inner_wall(head: Head, rim: Rim, line: LipLine) -> Indices:
    """Return the hidden triangles that would still close a mouth in a shell with two walls."""
    offsets = offsets_from(line, head.points)
    close = np.asarray((np.abs(offsets) < _INNER_WALL_REACH).all(axis=1))
    faces = np.flatnonzero(close[head.triangles].any(axis=1))
    nodes = head.topology.triangles[faces]
    labels = component_labels(len(head.points), unique_edges(nodes)[0])
    faces = faces[labels[nodes[:, 0]] != labels[head.topology.node[rim.upper[1]]]]
    first, second, third = head.points[head.triangles[faces].T]
    faces_away = np.cross(second - first, third - first)[:, 2] < 0

    window = line.window(1.5, 1, 150)
    depth = front_view(head.points, head.triangles, window, shown=skin_triangles(head)).depth
    corners = head.triangles[faces].ravel()
    buried = head.points[corners, 2] < sampled(depth, window, head.points[corners])
    buried &= (np.abs(offsets[corners]) < _REACH).all(axis=1)
    buried &= head.has_role(Role.SKIN, Role.PROP)[corners]
    return np.asarray(faces[faces_away & buried.reshape(-1, 3).all(axis=1)])


def offsets_from(line: LipLine, points: Float64Array) -> Float64Array:
    """Return x from the line's middle, and y and z from the line, in mouth widths, (n, 3)."""
    offsets = points - line.at(points[:, 0])
    offsets[:, 0] = points[:, 0] - line.middle[0]
    return offsets / line.width


def _height_over_line(patch: Patch, line: LipLine) -> Float64Array:
    """Return a field, (vertices,), that is positive on the upper lip and negative on the lower.

    Where one lip folds over the other, the height itself would change sign several times. There
    the field is a potential, on skin that conducts less the deeper it lies. So nearly all of its
    drop, and its zero, are at the bottom of the fold.
    """
    height = patch.points[:, 1] - line.at(patch.points[:, 0])[:, 1]
    nodes, first, corners = np.unique(patch.node[patch.triangles], True, True)
    vertices = patch.triangles.ravel()[first]
    points, values = patch.points[vertices], height[vertices]

    window = line.window(1.7, 1.2, 200)
    depth = front_view(patch.points, patch.triangles, window).depth
    foremost = sampled(ndimage.maximum_filter(depth, (3, 1)), window, points)
    in_fold = points[:, 2] < foremost - _HIDDEN_DEPTH * line.width
    in_fold &= np.abs(values) < _FOLD_HEIGHT * line.width
    if in_fold.any():
        free = KDTree(points[in_fold, :2]).query(points[:, :2])[0] < _FOLD_MARGIN * line.width
        edges = unique_edges(corners.reshape(-1, 3))[0]
        lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
        x, _, z = points[edges].mean(axis=1).T
        ahead = z - np.polynomial.Polynomial.fit(line.points[:, 0], line.points[:, 2], 2)(x)
        conductance = np.exp((ahead / (_FOLD_SCALE * line.width)).clip(-8, 8)) / (lengths + LIP_GAP)
        weights = csr_array((conductance, edges.T), (len(nodes), len(nodes)))
        weights = (weights + weights.T)[free]
        anchor = 1e-6  # what is joined to nothing visible keeps its height
        laplacian = diags_array(weights.sum(axis=1) + anchor) - weights[:, free]
        known = weights[:, ~free] @ values[~free] + anchor * values[free]
        values[free] = spsolve(laplacian.tocsc(), known)
    # The cut passes beside a vertex, never through it.
    values[np.abs(values) < LIP_GAP] = LIP_GAP
    by_node = np.ones(len(patch.points))
    by_node[nodes] = values
    return by_node[patch.node]


def _crossed_edges(patch: Patch, height: Float64Array, line: LipLine) -> Indices | None:
    """Return the keys of the edges on which `height` is 0, in order from corner to corner."""
    edges = patch.edges
    crossed = height[edges].prod(axis=2) < 0
    if not crossed.any():
        return None
    ends = edges[crossed]  # two for each triangle that is crossed
    keys, first, numbers = np.unique(patch.edge_keys(ends), True, True)
    weights = np.abs(height[ends[first, ::-1]])
    points = np.einsum("nk,nkc->nc", weights, patch.points[ends[first]])
    points /= weights.sum(axis=1, keepdims=True)
    x = points[:, 0]

    links = numbers.reshape(-1, 2)
    links = links[(np.abs(x[links] - line.middle[0]) <= line.width / 2).all(axis=1)]
    graph = csr_array((np.ones(len(links)), links.T), (len(keys), len(keys)))
    count, curve = connected_components(graph, directed=False)
    curves = np.arange(count)
    spans = ndimage.maximum(x, curve, curves) - ndimage.minimum(x, curve, curves)
    long_enough = spans > _LEAST_CUT * line.width
    if not long_enough.any():
        return None
    foremost = np.where(long_enough, ndimage.mean(points[:, 2], curve, curves), -np.inf).argmax()
    members = np.flatnonzero(curve == foremost)
    start, stop = members[x[members].argmin()], members[x[members].argmax()]
    toward_stop = shortest_path(graph, directed=False, indices=stop, return_predecessors=True)[1]
    path = [start]
    while path[-1] != stop:
        path.append(toward_stop[path[-1]])
    return np.asarray(keys[path]) if len(path) > 3 else None
