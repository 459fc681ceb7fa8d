"""The arrays in which Blender describes its meshes, and those that tell it how to change them.

blender_bridge/rigging writes the former in mesh_reading.py, and reads the latter in face_shapes.py.
A mesh's arrays are named by its index and a dot. All positions and deltas are in the world.
"""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from charface.character.appearance import Appearance, Material
from charface.character.armature import Armature
from charface.character.mesh_edit import INHERITED, PlainMaterial
from charface.character.model import Character, MorphTarget, SkinnedMesh, check_mesh_size
from charface.formats.npz import numbers
from charface.formats.npz_arrays import Arrays, arrays_under, mesh_in
from charface.geometry.arrays import Float32Array, Indices


def armature_in(arrays: Arrays) -> Armature:
    """Return the armature that a job in Blender found."""
    return Armature(
        arrays["names"].tolist(), arrays["parents"].astype(np.intp), arrays["rest"].astype(float)
    )


def blender_character(arrays: Arrays, path: Path) -> Character:
    """Return the character that `arrays` describe, which errors call `path`."""
    armature, images = armature_in(arrays), arrays_under(arrays, "image")
    meshes = tuple(
        _mesh(name, arrays_under(arrays, str(index)), images, len(armature.names), path)
        for index, name in enumerate(arrays["meshes"].tolist())
    )
    character = Character(meshes, armature)
    check_mesh_size(len(character.vertices), len(character.faces))
    return character


def _mesh(name: str, own: Arrays, images: Arrays, bones: int, path: Path) -> SkinnedMesh:
    vertices, faces = mesh_in(own, path)
    count = len(vertices)
    rows, columns, weights = numbers(own, "weights", (-1, 3), path).T
    skin = csr_array((weights, (rows.astype(int), columns.astype(int))), (count, bones))
    targets = []
    for index, key in enumerate(own["key_names"].tolist()):
        deltas = partial(_dense, count, own[f"rows.{index}"], own[f"deltas.{index}"])
        targets.append(MorphTarget(key, deltas, float(own["key_weights"][index]), is_stored=True))
    materials = tuple(
        Material(tuple(colour), images[str(image)] if image >= 0 else None, has_alpha)
        for colour, image, has_alpha in zip(
            *(own[key].tolist() for key in ("colours", "images", "has_alpha")), strict=True
        )
    )
    slots = own["material_of_face"].astype(np.intp)
    appearance = cache(partial(Appearance, materials, slots, own["uvs"], own["tints"]))
    props = np.full(count, int(own["prop"]))
    return SkinnedMesh(name, vertices, faces, skin, props, tuple(targets), appearance)


def _dense(count: int, rows: Indices, moved: Float32Array) -> Float32Array:
    deltas = np.zeros((count, 3), "f4")
    deltas[rows] = moved
    return deltas


def face_arrays(character: Character) -> dict[str, Any]:
    """Return each mesh's edits and new shape keys, and the indices of those that `changed`."""
    arrays: dict[str, Any] = {}
    changed = []
    for index, mesh in enumerate(character.meshes):
        targets = [target for target in mesh.morph_targets if not target.is_stored]
        if not (targets or mesh.edits):
            continue
        own = _edit_arrays(mesh) if mesh.edits else {}
        own["key_names"] = np.array([target.name for target in targets], str)
        for number, target in enumerate(targets):
            deltas = target.deltas()
            rows = np.flatnonzero(deltas.any(axis=1))
            own |= {f"rows.{number}": rows, f"deltas.{number}": deltas[rows]}
        arrays |= {f"{index}.{key}": value for key, value in own.items()}
        changed.append(index)
    return arrays | {"changed": np.array(changed, int)}


def _edit_arrays(mesh: SkinnedMesh) -> dict[str, Any]:
    """Compose a mesh's edits into one, which names only what Blender's mesh has."""
    count = mesh.edits[0].sources.shape[1]
    triangles = len(mesh.faces) - sum(len(edit.faces) - len(edit.removed) for edit in mesh.edits)
    blend = eye_array(count, format="csr")
    # For each triangle so far: its original, its material, and whether it is part of that original.
    origin, material = np.arange(triangles), np.full(triangles, INHERITED)
    replaces, is_new = np.ones(triangles, bool), np.zeros(triangles, bool)
    materials: list[PlainMaterial] = []
    for edit in mesh.edits:
        blend = vstack([blend, edit.sources @ blend], "csr")
        inherits = edit.material_of_face == INHERITED
        added = (
            origin[edit.parents],
            np.where(inherits, material[edit.parents], len(materials) + edit.material_of_face),
            inherits & replaces[edit.parents] & np.isin(edit.parents, edit.removed),
            np.ones(len(edit.faces), bool),
        )
        origin, material, replaces, is_new = (
            np.concatenate([np.delete(old, edit.removed), new])
            for old, new in zip((origin, material, replaces, is_new), added, strict=True)
        )
        materials += edit.materials
    sources = blend[count:]
    sources.eliminate_zeros()
    return {
        "source_starts": sources.indptr,
        "source_vertices": sources.indices,
        "source_weights": sources.data,
        "offsets": mesh.vertices[count:] - sources @ mesh.vertices[:count],
        "removed": np.setdiff1d(np.arange(triangles), origin[~is_new]),
        "faces": mesh.faces[is_new],
        "parents": origin[is_new],
        "replaces": replaces[is_new],
        "material_of_face": material[is_new],
        "material_names": np.array([each.name for each in materials], str),
        "colours": np.array([each.colour for each in materials], float),
        "roughness": np.array([each.roughness for each in materials], float),
    }
