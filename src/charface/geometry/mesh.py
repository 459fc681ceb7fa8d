"""Triangles and normals. A mesh is `points`, (n, 3), and `triangles`, (m, 3) indices of them."""

import numpy as np

from charface.geometry.arrays import Float32Array, Indices


def triangulate(counts: Indices, corners: Indices) -> Indices:
    """Polygons cut into fans, (m, 3). `corners` has them end to end, and `counts` their sizes."""
    fans = np.maximum(counts - 2, 0)
    first = np.repeat(np.cumsum(counts) - counts, fans)
    second = first + 1 + np.arange(fans.sum()) - np.repeat(np.cumsum(fans) - fans, fans)
    return np.asarray(corners[np.column_stack([first, second, second + 1])])


def vertex_normals(points: Float32Array, triangles: Indices) -> Float32Array:
    """Unit normals, (n, 3), weighted by area. Seen from outside, corners run anticlockwise."""
    first, second, third = points[triangles.T]
    faces = np.cross(second - first, third - first).repeat(3, axis=0)
    sums = np.column_stack([np.bincount(triangles.ravel(), f, len(points)) for f in faces.T])
    return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-20), "f4")


def submesh(faces: Indices) -> tuple[Indices, Indices]:
    """Return the vertices that `faces` use, and the faces as indices of those."""
    vertices, corners = np.unique(faces, return_inverse=True)
    return vertices, corners.reshape(faces.shape)


def quad_grid(rows: int, columns: int, wrap: bool = False) -> Indices:
    """Return the quads, (n, 4), of a row-major grid of vertices. `wrap` closes it into a tube."""
    index = np.arange(rows * columns).reshape(rows, columns)
    if wrap:
        index = np.hstack([index, index[:, :1]])
    corners = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack(corners, axis=-1).reshape(-1, 4)


def split_quads(quads: Indices) -> Indices:
    """Split `quads`, (n, 4), into triangles, (2 * n, 3)."""
    return np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
