"""Leaves a figure's floor or base out of the character, and closes soles that were fused to it."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from charface.autorig.bases import Base, find_base
from charface.autorig.layers import Layers
from charface.autorig.options import JobOptions
from charface.autorig.rigging import RigOptions
from charface.character.mesh_edit import INHERITED, MeshEdit
from charface.character.model import Character, SkinnedMesh
from charface.formats.gltf_character import GltfSource, without_meshes
from charface.formats.npz_character import NpzSource
from charface.geometry.arrays import Indices, Mask
from charface.geometry.connectivity import component_labels, triangle_edges


def set_base_aside(
    character: Character, net: Layers, told: RigOptions, options: JobOptions
) -> tuple[Character, RigOptions]:
    """Return the character without the triangles of its base, and what the rigger is told of it.

    Its vertices stay until the file is written. Meshes that are open in Blender lose nothing.
    """
    vertices, faces, source = character.vertices, character.faces, character.source
    base = None if options.keep_base else find_base(net, character)
    if base is None or (told.up is not None and told.up @ base.up < 0.5):
        return character, told
    in_body = np.zeros(len(vertices), bool)
    in_body[faces[~base.faces]] = True
    if isinstance(source, NpzSource) and "counts" in source.arrays:
        note = "It stands on a floor or base, which gets no weights and stays still."
        return character.with_messages([note]), told._replace(base=~in_body, base_up=base.up)

    character = _without_base(character, base)
    warning = (
        "The floor or base under it is left out. "
        "To rig that as part of the body, use `charface body rig --keep-base`."
    )
    told = told._replace(base=character.dropped, base_up=base.up)
    return character.with_messages(warnings=[warning]), told


def _without_base(character: Character, base: Base) -> Character:
    ends = np.cumsum([len(mesh.faces) for mesh in character.meshes])
    parts = np.split(base.faces, ends[:-1])
    edited, emptied = character, []
    for index, (mesh, span) in enumerate(zip(character.meshes, character.spans, strict=True)):
        if not parts[index].any():
            continue
        if parts[index].all() and isinstance(character.source, GltfSource):
            emptied.append(index)  # glTF allows no mesh without triangles
        else:
            edited = edited.with_mesh_edit(index, _removal(mesh, parts[index], base.welded[span]))
    if not emptied:
        return edited
    kept = [index for index in range(len(edited.meshes)) if index not in emptied]
    expressions = tuple(
        each._replace(binds=tuple((kept.index(b[0]), *b[1:]) for b in each.binds if b[0] in kept))
        for each in edited.expressions
    )
    assert isinstance(character.source, GltfSource)
    return replace(
        edited,
        meshes=tuple(edited.meshes[index] for index in kept),
        source=without_meshes(character.source, emptied),
        expressions=expressions,
    )


def _removal(mesh: SkinnedMesh, removed: Mask, welded: Indices) -> MeshEdit:
    """Return the edit that removes triangles, and closes each hole with a fan."""
    edges = triangle_edges(mesh.faces)
    keys = np.sort(welded[edges], axis=1) @ (welded.max() + 1, 1)
    is_removed = removed.repeat(3)
    rim = np.flatnonzero(~is_removed & np.isin(keys, keys[is_removed]))
    starts, ends = edges[rim].T
    labels = component_labels(welded.max() + 1, welded[edges[rim]])[welded[starts]]
    _, holes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    count = len(mesh.vertices)
    centres = csr_array((1 / sizes[holes], (holes, starts)), (len(sizes), count))
    fans = np.column_stack([ends, starts, count + holes])
    return MeshEdit(
        centres @ mesh.vertices,
        centres,
        np.flatnonzero(removed),
        fans,
        rim // 3,
        np.full(len(rim), INHERITED),
        drops_loose=True,
    )
