"""How a mesh's vertices are joined: its edges, its connected components, and coincident points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from charface.geometry.arrays import Indices


def triangle_edges(triangles: Indices) -> Indices:
    """Return the directed edges, (3 * triangles, 2). Those of triangle t start at row 3 t."""
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def unique_edges(triangles: Indices) -> tuple[Indices, Indices]:
    """Return each edge once, (edges, 2), and how many triangles have it, (edges,)."""
    count = int(triangles.max(initial=0)) + 1
    starts, ends = triangles.ravel().astype(np.intp), np.roll(triangles, 1, axis=1).ravel()
    keys = np.minimum(starts, ends) * count + np.maximum(starts, ends)
    keys, uses = np.unique(keys[starts != ends], return_counts=True)
    return np.column_stack(np.divmod(keys, count)), uses


def component_labels(count: int, edges: Indices) -> Indices:
    """Return the connected component of each of `count` nodes, which `edges`, (n, 2), join."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def group_equal_rows(rows: NDArray[Any]) -> tuple[Indices, Indices]:
    """Return the first row of each group of equal ones, and each row's group.

    Groups are in `np.lexsort`'s order. It is several times faster than `np.unique` along an axis.
    """
    order = np.lexsort(rows.T)
    ordered, is_first = rows[order], np.ones(len(rows), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty(len(rows), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups
