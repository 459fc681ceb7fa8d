"""Turns added lids into an edit of the mesh, with the UVs and weights of the skin beside them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from charface.autorig.face.eyes.added_lids import SQUINT, Lids, Sheet
from charface.autorig.face.eyes.painted_outline import Outline
from charface.autorig.face.eyes.relief import WINDOW, Relief, distance_to
from charface.autorig.face.head import Head
from charface.character.appearance import GAMMA
from charface.character.mesh_edit import INHERITED, MeshEdit, PlainMaterial
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.mesh import submesh

LASHES = PlainMaterial("Lash line", (0.012, 0.008, 0.008), roughness=0.9)
_FLAT_COLOUR = 0.05  # the most that it varies, in sRGB from 0 to 1
_SPECK = 0.01  # its size, as a share of the lid's
_COLOUR_REACH = 0.15  # how far from the eye a lid may take its colour, in face space


class LidMesh(NamedTuple):
    """An edit that adds lids, and how each of its new vertices moves."""

    edit: MeshEdit
    blink: Float64Array  # (added, 3)
    squint: Float64Array


def mesh_lids(head: Head, relief: Relief, outline: Outline, lids: Lids) -> LidMesh | None:
    """Return the lids as an edit of the mesh that the eye is on, or None if it has no skin."""
    view = relief.view
    mesh_at = np.where(view.hit, head.mesh_of_face[view.face], -1)
    beside = outline.lid_colours & (distance_to(outline.mask) < _COLOUR_REACH)
    if not beside.any():
        return None
    usable = beside & (mesh_at == np.bincount(mesh_at[beside]).argmax())

    rest = np.vstack([sheet.at(0) for sheet in lids])
    blink = np.vstack([sheet.at(1) for sheet in lids]) - rest
    sheet_of = np.repeat(np.arange(len(lids)), [len(sheet.at(0)) for sheet in lids])
    starts = np.searchsorted(sheet_of, np.arange(len(lids)))
    triangles = np.vstack([s.triangles + start for s, start in zip(lids, starts, strict=True)])
    is_lower = sheet_of == Lids._fields.index("lower")
    is_lash = sheet_of[triangles[:, 0]] == Lids._fields.index("lashes")

    places = np.vstack([_colour_places(head, relief, outline, sheet, usable) for sheet in lids])
    faces, weights = relief.anchors(places, usable)
    parents = relief.anchors(places[triangles].mean(axis=1), usable)[0]
    # A triangle that would span a seam of the texture has vertices of its own, within its parent.
    torn = np.flatnonzero(_spans_seam(head, faces, weights, triangles, parents) & ~is_lash)
    copied, own_faces = triangles[torn].ravel(), parents[torn].repeat(3)
    places = np.einsum("nk,nkc->nc", weights, head.points[head.triangles[faces]])
    faces = np.concatenate([faces, own_faces])
    weights = np.vstack([weights, relief.weights_in(own_faces, places[copied])])
    triangles[torn] = len(rest) + np.arange(len(copied)).reshape(-1, 3)
    used, corners = submesh(triangles)
    original = np.concatenate([np.arange(len(rest)), copied])[used]

    entries = np.arange(len(used)).repeat(3), head.triangles[faces[used]].ravel()
    sources = csr_array((weights[used].ravel(), entries), shape=(len(used), len(head.points)))
    edit = MeshEdit(
        positions=rest[original],
        sources=sources,
        removed=np.empty(0, np.intp),
        faces=corners + len(head.points),
        parents=parents,
        material_of_face=np.where(is_lash, 0, INHERITED),
        materials=(LASHES,),
    )
    return LidMesh(edit, blink[original], SQUINT * (blink * is_lower[:, None])[original])


def _colour_places(
    head: Head, relief: Relief, outline: Outline, sheet: Sheet, usable: Mask
) -> Float64Array:
    """Return where on the skin each vertex of a sheet takes its colour, (vertices, 2).

    That is right above it, unless the skin is of one flat colour. Then a speck of it serves for
    all, since a stretched band would draw each flaw of the texture out into a streak.
    """
    places = sheet.at(0)[:, :2]
    if not outline.is_cartoon:
        return places
    view, pixels = relief.view, np.argwhere(usable)
    beside = WINDOW.to_plane(pixels[:, ::-1].astype(float))
    is_above = beside[:, 1] > outline.line.mean()
    on_its_side = is_above == (places[:, 1].mean() > outline.line.mean())
    if not on_its_side.any():
        return places
    rows, columns = pixels[on_its_side].T
    colours = head.appearance.colours_at(view.face[rows, columns], view.weights[rows, columns])
    colours = colours[:, :3] ** (1 / GAMMA)
    unusual = np.abs(colours - np.median(colours, axis=0)).max(axis=1)
    if np.quantile(unusual, 0.6) > _FLAT_COLOUR:
        return places
    # Of the typical pixels, the one that is farthest from anything else.
    room = distance_to(~usable)[rows, columns]
    speck = beside[on_its_side][np.where(unusual <= np.quantile(unusual, 0.1), room, -1).argmax()]
    shut = sheet.at(1)[:, :2]
    return np.asarray(speck + _SPECK * (shut - shut.mean(axis=0)))


def _spans_seam(
    head: Head, faces: Indices, weights: Float64Array, triangles: Indices, parents: Indices
) -> Mask:
    """Mark new `triangles` whose vertices, at `faces` and `weights`, are in different charts."""
    look = head.appearance
    corners = faces[triangles]
    other_material = look.material_of_face[corners] != look.material_of_face[parents, None]
    # Within a chart, UVs differ by about as much as the distance and the texture's scale give.
    uvs, points = look.uvs[faces], head.points[head.triangles[faces]]
    scale = _perimeter(uvs) / np.maximum(_perimeter(points), 1e-12)
    uvs, points = (np.einsum("nk,nkc->nc", weights, each)[triangles] for each in (uvs, points))
    jumps = _perimeter(uvs) > 2 * scale[triangles].max(axis=1) * _perimeter(points) + 1e-5
    # Where UVs are kept by corner, a vertex on a seam has several, and only the parent picks one.
    some_uv = np.zeros((len(head.points), 2), "f4")
    some_uv[head.triangles] = look.uvs
    on_seam = np.zeros(len(head.points), bool)
    on_seam[head.triangles[(np.abs(some_uv[head.triangles] - look.uvs) > 1e-5).any(axis=2)]] = True
    unsure = on_seam[head.triangles[corners]].any(axis=2) & (corners != parents[:, None])
    return np.asarray(jumps | (other_material | unsure).any(axis=1))


def _perimeter(corners: Float64Array | Float32Array) -> Float64Array:
    return np.asarray(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).sum(axis=1))
