"""Makes one of charface's edits to a mesh, and keeps all in it that the edit does not touch.

An edit names the triangles of `Mesh.loop_triangles`. Each new vertex is a blend of old ones.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import bmesh
import numpy as np

from ..common.objects import points_of
from .appearance import colour_attribute

# For each type of attribute: the name of its values, their width, and their dtype.
_LAYOUTS = {
    "FLOAT": ("value", 1, "f4"),
    "FLOAT2": ("vector", 2, "f4"),
    "FLOAT_VECTOR": ("vector", 3, "f4"),
    "FLOAT_COLOR": ("color", 4, "f4"),
    "BYTE_COLOR": ("color", 4, "f4"),
    "INT": ("value", 1, "i4"),
    "INT8": ("value", 1, "i4"),
    "BOOLEAN": ("value", 1, "?"),
}
_SET_ELSEWHERE = ("position", "material_index", "sharp_face")
INHERITED = -1


class Blend(NamedTuple):
    """A sparse matrix by rows, none of them empty: new values as weighted sums of old ones."""

    starts: Any  # (rows + 1,)
    columns: Any
    weights: Any

    def of(self, values: Any) -> Any:
        """Blend `values`, (old, width). Those that are not floats are taken from one source."""
        if len(self.starts) == 1:
            return values[:0]
        if values.dtype.kind != "f":
            return values[self.heaviest()]
        return np.add.reduceat(values[self.columns] * self.weights[:, None], self.starts[:-1])

    def row_of_term(self) -> Any:
        """Return the row that each weight is in."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def heaviest(self) -> Any:
        """Return each row's column with the greatest weight."""
        return self.columns[np.lexsort((-self.weights, self.row_of_term()))[self.starts[:-1]]]


class Edit(NamedTuple):
    """A change of topology, in the mesh's own space and winding."""

    sources: Blend  # of the new vertices, from the old
    offsets: Any  # (new vertices, 3): from the blend of the old positions
    removed: Any  # old triangles
    faces: Any  # (new triangles, 3)
    parents: Any  # the old triangle that each takes after
    replaces: Any  # whether each takes the place of part of its parent
    slots: Any  # the material slot of each, or INHERITED


class _Polygon(NamedTuple):
    vertices: list[int]
    parent: int  # an old polygon
    replaces: bool = True
    slot: int = INHERITED


def apply_edit(data: Any, edit: Edit) -> None:
    """Edit a mesh. Its old vertices keep their indices, and its Key stays the same datablock."""
    count = len(data.vertices)
    attributes = {each.name: _values(each) for each in data.attributes if _is_carried(each)}
    blocks = data.shape_keys.key_blocks if data.shape_keys else []
    shapes = [points_of(each) for each in (data.vertices, *(block.points for block in blocks))]
    normals = _encoded_normals(data)
    corner_vertices = _integers(data.loops, "vertex_index")
    corner_polygons = np.repeat(
        np.arange(len(data.polygons)), _integers(data.polygons, "loop_total")
    )

    gone, polygons = _new_polygons(data, edit)
    polygons = _rebuild(data, edit, shapes[0], gone, polygons)

    blocks = data.shape_keys.key_blocks if data.shape_keys else []
    for target, old in zip((data.vertices, *(b.points for b in blocks)), shapes, strict=True):
        added = edit.sources.of(old) + edit.offsets
        target.foreach_set("co", np.vstack([old, added], dtype="f4").ravel())

    sizes = [len(each.vertices) for each in polygons]
    parents = np.array([each.parent for each in polygons], int)
    vertices = np.array([vertex for each in polygons for vertex in each.vertices], int)
    corners = _corner_blend(
        edit.sources, count, vertices, np.repeat(parents, sizes), corner_vertices, corner_polygons
    )
    faces = Blend(np.arange(len(parents) + 1), parents, np.ones(len(parents)))
    blends = {"POINT": edit.sources, "CORNER": corners, "FACE": faces}
    is_plain = np.repeat(np.array([each.slot != INHERITED for each in polygons], bool), sizes)
    _carry_attributes(data, attributes, blends, vertices, is_plain)
    data.update()
    if normals is not None:
        replaces = np.repeat(np.array([each.replaces for each in polygons], bool), sizes)
        added = corners.of(normals) * replaces[:, None]  # Blender works out those that are zero
        added /= np.maximum(np.linalg.norm(added, axis=1, keepdims=True), 1e-9)
        data.normals_split_custom_set(np.vstack([normals[~np.isin(corner_polygons, gone)], added]))


def _integers(collection: Any, name: str, width: int = 1) -> Any:
    values = np.empty(len(collection) * width, "i4")
    collection.foreach_get(name, values)
    return values


def _is_carried(attribute: Any) -> bool:
    is_ours = not attribute.is_internal and attribute.name not in _SET_ELSEWHERE
    return is_ours and attribute.data_type in _LAYOUTS and attribute.domain != "EDGE"


def _values(attribute: Any) -> Any:
    name, width, dtype = _LAYOUTS[attribute.data_type]
    values = np.empty((len(attribute.data), width), dtype)
    attribute.data.foreach_get(name, values.ravel())
    return values


def _encoded_normals(data: Any) -> Any:
    """Return the corners' custom normals if they are stored relative to the faces, or else None."""
    stored = data.attributes.get("custom_normal")
    if stored is None or stored.data_type in _LAYOUTS:
        return None
    normals = np.empty((len(data.loops), 3), "f4")
    data.corner_normals.foreach_get("vector", normals.ravel())
    return normals


def _new_polygons(data: Any, edit: Edit) -> tuple[list[int], list[_Polygon]]:
    """Return the old polygons that go, and those that come.

    A polygon whose triangles were only given other vertices stays one polygon.
    """
    owners = _integers(data.loop_triangle_polygons, "value")
    triangles = _integers(data.loop_triangles, "vertices", 3).reshape(-1, 3)
    patches: dict[int, list[list[int]]] = {owner: [] for owner in owners[edit.removed].tolist()}
    spared = np.isin(owners, list(patches))
    spared[edit.removed] = False
    for owner, triangle in zip(owners[spared].tolist(), triangles[spared].tolist(), strict=True):
        patches[owner].append(triangle)
    polygons, added = [], []
    columns = (edit.faces, owners[edit.parents], edit.replaces, edit.slots)
    for row in map(_Polygon._make, zip(*(each.tolist() for each in columns), strict=True)):
        if row.replaces:
            patches[row.parent].append(row.vertices)
        else:
            added.append(row)
    for owner, patch in patches.items():
        outline = _outline(patch) if len(patch) == data.polygons[owner].loop_total - 2 else None
        polygons += [_Polygon(each, owner) for each in ([outline] if outline else patch)]
    return list(patches), polygons + added


def _outline(triangles: list[list[int]]) -> list[int] | None:
    """Return the polygon that these are a triangulation of, if there is one."""
    edges = [(each[n - 1], each[n]) for each in triangles for n in range(3)]
    inner = set(edges) & {(end, start) for start, end in edges}
    following = dict(edge for edge in edges if edge not in inner)
    if len(following) != len(triangles) + 2:
        return None
    # Blender splits a quad at its first vertex, so that one is on the diagonal.
    outline = [min(inner, default=edges[0])[0]]
    while following.get(outline[-1]) is not None:
        outline.append(following.pop(outline[-1]))
    return outline[:-1] if not following and outline[0] == outline[-1] else None


def _rebuild(
    data: Any, edit: Edit, points: Any, gone: list[int], polygons: list[_Polygon]
) -> list[_Polygon]:
    """Change the topology, with new elements after the old. Return the polygons that were made."""
    slots = _integers(data.polygons, "material_index").tolist()
    is_smooth = np.empty(len(data.polygons), bool)
    data.polygons.foreach_get("use_smooth", is_smooth)
    mesh = bmesh.new()
    try:
        mesh.from_mesh(data, use_shape_key=False)
        vertices, faces = list(mesh.verts), list(mesh.faces)
        old_edges = {edge for index in gone for edge in faces[index].edges}
        origins = _add_vertices(mesh, vertices, edit, points)
        for index in gone:
            mesh.faces.remove(faces[index])
        kept, made = list(mesh.faces), {}
        for polygon in polygons:
            corners = [vertices[index] for index in polygon.vertices]
            if len(set(corners)) < len(corners) or mesh.faces.get(corners):
                continue  # Blender has no room for such a face
            face = mesh.faces.new(corners)
            is_plain = polygon.slot != INHERITED
            face.material_index = polygon.slot if is_plain else slots[polygon.parent]
            face.smooth = is_plain or bool(is_smooth[polygon.parent])
            made[face] = polygon
        for edge in {e for face, each in made.items() if each.replaces for e in face.edges}:
            ends = {old for vertex in edge.verts for old in origins.get(vertex, [vertex])}
            whole = mesh.edges.get(list(ends)) if len(ends) == 2 else None
            if whole and whole != edge:  # its halves keep its seam, crease and sharpness
                edge.copy_from(whole)
        for edge in old_edges:
            if edge.is_wire:
                mesh.edges.remove(edge)
        for index, face in enumerate([*kept, *made]):
            face.index = index
        mesh.faces.sort()
        mesh.to_mesh(data)
        return list(made.values())
    finally:
        mesh.free()


def _add_vertices(mesh: Any, vertices: list[Any], edit: Edit, points: Any) -> dict[Any, list[Any]]:
    """Append the edit's vertices with their groups' weights. Return each one's sources."""
    layer, origins = mesh.verts.layers.deform.active, {}
    starts, columns, weights = (each.tolist() for each in edit.sources)
    for row, position in enumerate((edit.sources.of(points) + edit.offsets).tolist()):
        vertex, terms = mesh.verts.new(position), slice(starts[row], starts[row + 1])
        origins[vertex] = [vertices[column] for column in columns[terms]]
        vertices.append(vertex)
        totals: dict[int, float] = {}
        for source, weight in zip(origins[vertex], weights[terms], strict=True):
            for group, value in source[layer].items() if layer else ():
                totals[group] = totals.get(group, 0.0) + weight * value
        for group, value in totals.items():
            vertex[layer][group] = value
    return origins


def _corner_blend(
    sources: Blend, count: int, vertices: Any, parents: Any, old_vertices: Any, old_polygons: Any
) -> Blend:
    """Return new corners as blends of old ones: those of their parent polygon where it has one."""
    starts = np.concatenate([np.arange(count), count + sources.starts])
    sizes = np.diff(starts)[vertices]
    ends = np.cumsum(sizes)
    terms = np.repeat(starts[vertices] - ends + sizes, sizes) + np.arange(sizes.sum())
    columns = np.concatenate([np.arange(count), sources.columns])[terms]
    weights = np.concatenate([np.ones(count), sources.weights])[terms]

    any_corner = np.zeros(count, int)
    any_corner[old_vertices] = np.arange(len(old_vertices))
    keys = old_polygons.astype("i8") * count + old_vertices
    wanted = np.repeat(parents, sizes).astype("i8") * count + columns
    order = np.argsort(keys)
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    corners = np.where(keys[found] == wanted, found, any_corner[columns])
    return Blend(np.concatenate([[0], ends]), corners, weights)


def _carry_attributes(
    data: Any, old: Mapping[str, Any], blends: Mapping[str, Blend], vertices: Any, is_plain: Any
) -> None:
    """Fill in the new elements. The new corners have `vertices`, and some a plain material."""
    paint = getattr(colour_attribute(data), "name", None)
    for name, before in old.items():
        if (attribute := data.attributes.get(name)) is None:
            continue
        values, added = _values(attribute), blends[attribute.domain].of(before)
        first = len(values) - len(added)
        values[first:] = added
        if name == paint:  # it would tint the teeth with the lips' colour
            on_points = attribute.domain == "POINT"
            values[vertices[is_plain] if on_points else first + np.flatnonzero(is_plain)] = 1
        attribute.data.foreach_set(_LAYOUTS[attribute.data_type][0], values.ravel())
