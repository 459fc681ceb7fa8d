"""Fills the small holes that scans and generated meshes have along their lips."""

import numpy as np
from scipy.sparse import csr_array

from charface.autorig.face.head import Head, Role
from charface.autorig.face.mouth.lip_cut import offsets_from
from charface.autorig.face.mouth.lip_line import LipLine
from charface.autorig.face.subdivision import Patch, skin_triangles
from charface.character.mesh_edit import INHERITED, MeshEdit
from charface.geometry.connectivity import component_labels

# In mouth widths.
_REACH = np.array([0.7, 0.25, 0.4])  # in x, and from the line
_WIDEST = 0.3  # a wider hole is the mouth's own slit


def fill_lip_holes(head: Head) -> Head | None:
    """Return the head with a fan of triangles in each hole, or None if it has no such hole."""
    line = LipLine.from_landmarks(head.landmarks)
    patch = Patch.of(head, skin_triangles(head))
    edges = patch.edges.reshape(-1, 2)
    _, numbers, uses = np.unique(patch.edge_keys(edges), return_inverse=True, return_counts=True)
    on_border = (uses[numbers] == 1) & (np.ptp(patch.node[edges], axis=1) > 0)
    edges, parents = edges[on_border], patch.parents.repeat(3)[on_border]
    loop = component_labels(len(head.points), patch.node[edges])[patch.node[edges[:, 0]]]
    offsets = offsets_from(line, head.points[edges[:, 0]])
    near = (np.abs(offsets) < _REACH).all(axis=1)

    centres = np.full((len(edges), 3), np.nan)
    for each in np.unique(loop[near]):
        rim = loop == each
        if np.ptp(offsets[rim], axis=0).max() < _WIDEST:
            centres[rim] = head.points[edges[rim, 0]].mean(axis=0)
    filled = np.isfinite(centres[:, 0])
    if not filled.any():
        return None
    meshes = head.mesh_of_face[parents]
    # From the last mesh to the first, so that an edit renumbers nothing that the next names.
    for mesh in np.unique(meshes[filled])[::-1]:
        rows = np.flatnonzero(filled & (meshes == mesh))
        # Each triangle has a centre of its own, since a rim may run through several UV charts.
        new, count = np.arange(len(rows)), len(head.points)
        entries = new.repeat(2), edges[rows].ravel()
        edit = MeshEdit(
            positions=centres[rows],
            sources=csr_array((np.full(2 * len(rows), 0.5), entries), (len(rows), count)),
            removed=np.empty(0, np.intp),
            faces=np.column_stack([edges[rows, ::-1], count + new]),
            parents=parents[rows],
            material_of_face=np.full(len(rows), INHERITED),
        )
        head = head.edited(edit, np.full(len(rows), Role.SKIN))[0]
    return head
