"""How a mesh's vertices are joined once its seams are welded."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, group_equal_rows, unique_edges

WELD_DISTANCE = 1e-4  # in face space
_COPIED = 0.9  # a piece is a copy if this share of its triangles lie exactly on others


def first_copies(triangles: Indices) -> Indices:
    """Return the first triangle with the same corners as each, (triangles,). Most are their own."""
    first, groups = group_equal_rows(np.sort(triangles, axis=1))
    return first[groups]


def _one_sided(triangles: Indices) -> Indices:
    """Drop repeated triangles, such as the back faces of a mesh that was made double-sided."""
    return np.asarray(triangles[first_copies(triangles) == np.arange(len(triangles))])


def _backing_pairs(points: Float64Array, triangles: Indices) -> Indices:
    """Pair the vertices, (pairs, 2), of pieces that repeat others, as copied back faces do."""
    place = group_equal_rows(points)[1]
    corners = np.take_along_axis(triangles, np.argsort(place[triangles], axis=1), axis=1)
    originals = corners[first_copies(place[corners])]
    is_copy = (originals != corners).any(axis=1)
    if not is_copy.any():
        return np.empty((0, 2), np.intp)
    piece = component_labels(len(points), triangles[:, [0, 1, 1, 2]].reshape(-1, 2))[corners[:, 0]]
    is_copy &= (Groups(piece, len(points)).mean(is_copy) > _COPIED)[piece]
    return np.column_stack([corners[is_copy].ravel(), originals[is_copy].ravel()])


class Topology:
    """The welded mesh. Only open borders and copied pieces are welded, so shut lips stay two.

    A *node* is a set of vertices that were welded.
    """

    def __init__(self, points: Float64Array, triangles: Indices) -> None:
        edges, uses = unique_edges(_one_sided(triangles))
        border = np.unique(edges[uses == 1])
        twins = KDTree(points[border]).query_pairs(WELD_DISTANCE, output_type="ndarray")
        pairs = np.vstack([border[twins], _backing_pairs(points, triangles)])
        self.node: Indices = component_labels(len(points), pairs)  # for each vertex
        self.vertex: Indices = np.unique(self.node, return_index=True)[1]  # one of each node
        self.triangles: Indices = self.node[triangles]
        self.edges, self.edge_uses = unique_edges(_one_sided(self.triangles))
        # The connected piece of each vertex.
        self.piece: Indices = component_labels(len(self.vertex), self.edges)[self.node]

    def graph(self, points: Float64Array, within: Mask | None = None) -> csr_array:
        """Return the lengths of the edges between nodes, in both directions, (nodes, nodes).

        With `within`, (vertices,), it has only the edges whose ends are both marked.
        """
        edges = self.edges
        if within is not None:
            edges = edges[within[self.vertex[edges]].all(axis=1)]
        first, second = points[self.vertex[edges.T]]
        lengths = np.maximum(np.linalg.norm(first - second, axis=1), 1e-9)
        graph = csr_array((lengths, tuple(edges.T)), (len(self.vertex),) * 2)
        return graph + graph.T

    def islands(self, within: Mask) -> Indices:
        """Number the connected groups of the marked vertices, (vertices,). Others stand alone."""
        edges = self.edges[within[self.vertex[self.edges]].all(axis=1)]
        return np.asarray(component_labels(len(self.vertex), edges)[self.node])


class Groups:
    """Statistics of values that are grouped by labels from 0 up, such as by piece."""

    def __init__(self, labels: Indices, count: int) -> None:
        self._labels, self._count = labels, count
        self.sizes: Indices = np.bincount(labels, minlength=count)

    def mean(self, values: Float64Array | Mask) -> Float64Array:
        """Each group's mean, (groups,). It is 0 for an empty one."""
        totals = np.bincount(self._labels, values, self._count)
        return np.asarray(totals / np.maximum(self.sizes, 1))

    def highest(self, values: Float64Array) -> Float64Array:
        """Each group's maximum, (groups, ...). It is -inf for an empty one."""
        result = np.full((self._count, *values.shape[1:]), -np.inf)
        np.maximum.at(result, self._labels, values)
        return result

    def lowest(self, values: Float64Array) -> Float64Array:
        """Each group's minimum, (groups, ...). It is inf for an empty one."""
        return -self.highest(-values)
