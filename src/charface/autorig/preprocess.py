"""A mesh made ready for rigging: checked, welded at its seams, and split into components."""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.surface import face_vectors, farthest_points, sample_surface
from charface.character.model import check_mesh_size
from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, group_equal_rows, unique_edges
from charface.geometry.mesh import vertex_normals

_FLATTEST = 0.01  # thickness over length
_APART = 0.25  # of the whole size: what lies farther than this from the rest is not the character


class NoHumanoid(CharfaceError):
    """A mesh is no whole body. It may still be a head."""


class WeldedMesh:
    """A mesh whose `vertices` are distinct, centred, and scaled to be about 1 across."""

    def __init__(self, vertices: Float64Array, faces: Indices, held: Mask) -> None:
        """`held` marks the vertices of things in the hands, which are no part of the body."""
        check_mesh_size(len(vertices), len(faces))
        if not len(faces):
            raise CharfaceError("The mesh is empty: it has no faces.")
        if not (np.abs(vertices) < 1e15).all():
            raise CharfaceError("The mesh is damaged: some of its vertices are not finite numbers.")
        self.warnings: list[str] = []
        body = faces[~held[faces[:, 0]]]
        self.middle, self.size = _extent(vertices, body)
        scaled = (vertices - self.middle) / self.size
        cells = np.column_stack([np.round(scaled * 2e5), held])
        first, self.welded = group_equal_rows(cells)  # `welded` is for each of the given vertices
        self.vertices, self.faces = scaled[first], self.welded[faces]
        self.normals = vertex_normals(self.vertices.astype("f4"), self.faces)

        self.edges = unique_edges(self.faces)[0]
        self.components = component_labels(len(self.vertices), self.edges)
        self.body_faces = self._without_scenery(self.welded[body])
        self.areas = np.linalg.norm(face_vectors(self.vertices, self.faces), axis=1)

    def _without_scenery(self, faces: Indices) -> Indices:
        """`faces` but for a floor, and for things that stand apart."""
        vectors, components = face_vectors(self.vertices, faces), self.components[faces[:, 0]]
        areas = np.bincount(components, np.linalg.norm(vectors, axis=1))
        level = np.max([np.bincount(components, np.abs(axis)) for axis in vectors.T], axis=0)
        floors = (areas > 0.3 * areas.sum()) & (level > 0.9 * areas)
        if floors.any() and areas[~floors].sum() > 1e-6 * areas.sum():
            self.warnings.append("A large flat piece, such as a floor, was not taken for the body.")
            faces = faces[~floors[components]]
        at = sample_surface(self.vertices, faces, 4096, np.random.default_rng(0))
        points = at.of(self.vertices)
        spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if spreads[2] < _FLATTEST * spreads[0]:
            raise NoHumanoid("The mesh is flat, so no skeleton fits inside it.")
        tree = KDTree(points[farthest_points(points, 400)])
        reach = _APART * _extent(self.vertices, faces)[1]
        clusters = component_labels(tree.n, tree.query_pairs(reach, output_type="ndarray"))
        main = np.bincount(clusters[tree.query(points)[1]]).argmax()
        if (clusters == main).all():
            return faces
        self.warnings.append("Pieces that lie far from the body were not taken for a part of it.")
        return np.asarray(faces[clusters[tree.query(self.vertices[faces[:, 0]])[1]] == main])


def _extent(vertices: Float64Array, faces: Indices) -> tuple[Float64Array, float]:
    """The middle and the longest side of the box that holds nearly all of a surface."""
    if not face_vectors(vertices, faces).any():
        raise CharfaceError("The mesh is empty: its faces have no area.")
    points = sample_surface(vertices, faces, 4096, np.random.default_rng(0)).of(vertices)
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    return (low + high) / 2, float((high - low).max())
