"""A mesh of polygons, as STL and PLY hold one. From here on it is treated as an OBJ is."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from charface.errors import CharfaceError
from charface.formats.mtl import Library
from charface.formats.obj import Obj, vertex_lines
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.connectivity import group_equal_rows
from charface.geometry.mesh import triangulate


class Polygons(NamedTuple):
    """Faces of any number of sides, in the file's own space and order."""

    positions: Float64Array  # (vertices, 3)
    sides: Indices  # (faces,): each at least 3
    corners: Indices  # the vertices of all faces, end to end
    colours: Float64Array | None = None  # (vertices, 3): sRGB from 0 to 1
    normals: Float64Array | None = None  # (vertices, 3)
    uvs: Float64Array | None = None  # (corners, 2), with V up
    textures: tuple[str, ...] = ()  # the names of image files
    texture_of_face: Indices | None = None  # (faces,). With None, all have the first


def distinct_rows(rows: Float64Array) -> tuple[Indices, Indices]:
    """Return where each distinct row first occurs, in that order, and each row's place there."""
    first, groups = group_equal_rows(rows)
    return np.unique(first[groups], return_inverse=True)


def as_obj(mesh: Polygons, path: Path, warnings: list[str]) -> Obj:
    """Return the mesh of the file `path` as a parsed OBJ, with a material for each texture."""
    if not np.isfinite(mesh.positions.astype("f4")).all():
        raise CharfaceError(f"{path} is damaged: some of its vertices are not finite.")
    corners = np.full((len(mesh.corners), 3), -1)
    corners[:, 0] = mesh.corners
    uvs, normals = np.empty((0, 2)), np.empty((0, 3))
    if mesh.uvs is not None:
        finite = np.nan_to_num(mesh.uvs, posinf=0, neginf=0)
        first, corners[:, 1] = distinct_rows(finite)
        uvs = finite[first]
    if mesh.normals is not None:
        normals, corners[:, 2] = np.nan_to_num(mesh.normals, posinf=0, neginf=0), mesh.corners

    materials = {f"Texture{n + 1}": {"map_kd": file} for n, file in enumerate(mesh.textures)}
    names = [*materials, ""]
    slots = np.zeros_like(mesh.sides) if mesh.texture_of_face is None else mesh.texture_of_face
    slots = np.where((slots < 0) | (slots > len(materials)), len(materials), slots)
    triangles = corners[triangulate(mesh.sides, np.arange(len(corners)))]
    of_triangle = slots.repeat(mesh.sides - 2)
    parts = {("", names[slot]): np.flatnonzero(of_triangle == slot) for slot in np.unique(slots)}

    def lines() -> Iterator[str]:
        yield from vertex_lines(mesh.positions, mesh.colours)
        yield from (f"vt {u:.7g} {v:.7g}" for u, v in uvs.tolist())
        yield from (f"vn {x:.6g} {y:.6g} {z:.6g}" for x, y, z in normals.tolist())
        yield "s 1"  # shaded smooth, as in a glb
        yield from _face_lines(corners, mesh.sides, [names[slot] for slot in slots])

    library = partial(Library, path, stated=materials)
    arrays = mesh.positions, mesh.colours, uvs, normals, triangles
    return Obj(path, lambda: "\n".join(lines()), *arrays, parts, library, warnings)


def _face_lines(corners: Indices, sides: Indices, materials: list[str]) -> Iterator[str]:
    words = [
        f"{position}/{uv or ''}/{normal or ''}".rstrip("/")
        for position, uv, normal in (corners + 1).tolist()
    ]
    start, current = 0, ""
    for count, material in zip(sides.tolist(), materials, strict=True):
        if material != current:
            yield f"usemtl {material or 'None'}"
        yield f"f {' '.join(words[start : start + count])}"
        start, current = start + count, material
