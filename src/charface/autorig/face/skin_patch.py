"""The skin of a face as a welded mesh of its own, on which shapes are made."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra

from charface.autorig.face.head import Head, Role
from charface.autorig.face.view import View
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import unique_edges
from charface.geometry.mesh import submesh

_MARGIN = 1.2  # how far beyond the landmarks skin may move


class SkinPatch:
    """A welded mesh in face space. Its vertices are called nodes, as `Topology`'s are."""

    def __init__(self, points: Float64Array, triangles: Indices) -> None:
        self.points, self.triangles = points, triangles

    @cached_property
    def edge_lengths(self) -> csr_array:
        """The length of each edge, as a symmetric matrix, (nodes, nodes)."""
        edges = unique_edges(self.triangles)[0]
        first, second = np.vstack([edges, edges[:, ::-1]]).T
        lengths = np.linalg.norm(self.points[first] - self.points[second], axis=1) + 1e-9
        return coo_array((lengths, (first, second)), (len(self.points),) * 2).tocsr()

    def distances_from(self, seeds: Indices) -> tuple[Float64Array, Indices]:
        """Return each node's distance along edges to the nearest seed, and that seed.

        They are infinite and negative for a node that no seed is joined to.
        """
        distances, _, sources = dijkstra(
            self.edge_lengths, indices=np.unique(seeds), min_only=True, return_predecessors=True
        )
        return distances, sources

    def sampler(self, view: View, pixels: tuple[Indices, Indices] | Mask) -> csr_array:
        """Return the matrix, (pixels, nodes), that interpolates at pixels of a view of it."""
        corners, weights = self.triangles[view.face[pixels]], view.weights[pixels]
        starts = np.arange(0, corners.size + 1, 3)
        return csr_array(
            (weights.ravel(), corners.ravel(), starts), (len(corners), len(self.points))
        )


def skin_near_face(head: Head) -> tuple[SkinPatch, Indices, Indices]:
    """Return the skin that may move, the head's vertices that are in it, and the node of each."""
    low, high = head.landmarks.min(axis=0) - _MARGIN, head.landmarks.max(axis=0) + _MARGIN
    near = ((head.points > low) & (head.points < high)).all(axis=1)
    skin = head.has_role(Role.SKIN)
    kept = skin[head.triangles].all(axis=1) & near[head.triangles].any(axis=1)
    topology = head.topology
    nodes, triangles = submesh(topology.triangles[kept])
    vertices = np.flatnonzero(skin & np.isin(topology.node, nodes))
    patch = SkinPatch(head.points[topology.vertex[nodes]], triangles)
    return patch, vertices, np.searchsorted(nodes, topology.node[vertices])
