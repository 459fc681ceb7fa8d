"""A character as the steps of face rigging see it: one mesh in face space, with landmarks."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from charface.autorig.face.topology import Topology
from charface.character.appearance import Appearance
from charface.character.mesh_edit import MeshEdit
from charface.character.model import Character
from charface.face.channels import WEIGHTS
from charface.geometry.align import transformed
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask

SHAPE_NAMES = tuple(name[0].lower() + name[1:] for name in WEIGHTS)  # Apple's
Shapes = dict[str, Float32Array]  # by Apple's names: deltas in face space, (vertices, 3)


class Role(IntEnum):
    """What a vertex is part of."""

    PROP = 0  # it stays still: hair, glasses, clothes
    SKIN = 1  # with the lips, the lids and the lining of the mouth
    RIDER = 2  # it follows the skin under it: a brow, a beard
    LASH = 3  # it follows a lid: lashes, eyeliner, a tear line
    LEFT_EYEBALL = 4  # with its cornea, iris and highlights
    RIGHT_EYEBALL = 5
    UPPER_TEETH = 6  # with their gums
    LOWER_TEETH = 7
    TONGUE = 8
    ADDED_LID = 9  # a lid that was made for a painted eye


class FoundFace(NamedTuple):
    """Where a character's face is."""

    to_face: Float64Array  # (4, 4): a similarity from the character's space to face space
    landmarks: Float64Array  # (468, 3): on the surface, in face space, in MediaPipe's order
    from_markers: bool = False  # the user placed them, so they are to be believed
    warnings: tuple[str, ...] = ()
    has_mouth: bool = True  # False where the tracker made one up
    # (n, 4), where sealed lips are shown apart: x, and the y of their top, cut and bottom
    grin: Float64Array | None = None


@dataclass(frozen=True, eq=False)
class Head:
    """A character in face space. Vertices and triangles are numbered as the character's are."""

    character: Character
    face: FoundFace
    roles: Indices  # (vertices,): each a `Role`

    @cached_property
    def points(self) -> Float64Array:
        """The vertices in face space, (vertices, 3)."""
        to_face = self.face.to_face
        return transformed(self.character.vertices, to_face)

    @property
    def triangles(self) -> Indices:
        """The triangles, (triangles, 3)."""
        return self.character.faces

    @property
    def landmarks(self) -> Float64Array:
        """The landmarks in face space, (468, 3)."""
        return self.face.landmarks

    @cached_property
    def appearance(self) -> Appearance:
        """The look of all triangles."""
        return Appearance.joined([mesh.look() for mesh in self.character.meshes])

    @cached_property
    def topology(self) -> Topology:
        """How the vertices are joined, across UV seams and between meshes."""
        return Topology(self.points, self.triangles)

    @cached_property
    def mesh_of_face(self) -> Indices:
        """The index of each triangle's mesh, (triangles,)."""
        counts = [len(mesh.faces) for mesh in self.character.meshes]
        return np.repeat(np.arange(len(counts)), counts)

    def has_role(self, *roles: Role) -> Mask:
        """Mark the vertices, (vertices,), that have one of `roles`."""
        return np.isin(self.roles, roles)

    def updated(self, roles: Indices | None = None, face: FoundFace | None = None) -> "Head":
        """Return it with other roles, or with other landmarks in the same face space."""
        head = replace(self, roles=self.roles if roles is None else roles, face=face or self.face)
        for name in ("points", "appearance", "topology"):  # slow to make, and still true
            if name in vars(self):
                vars(head)[name] = vars(self)[name]
        return head

    def with_messages(self, notes: list[str], warnings: list[str]) -> "Head":
        """Return it with more to tell the user."""
        head = self.updated()
        vars(head)["character"] = self.character.with_messages(notes, warnings)
        return head

    def edited(self, edit: MeshEdit, roles: Indices) -> tuple["Head", Indices]:
        """Make an edit that is given in face space and in this head's numbering.

        Its new vertices are numbered after all of the head's, and have `roles`. All that it
        names must be in one mesh. Returns the new head, and each vertex's index in it: first for
        the old vertices, and then for the new.
        """
        index = int(self.mesh_of_face[edit.parents[0]])
        span, count, added = self.character.spans[index], len(self.points), len(edit.positions)
        first_face = int(np.searchsorted(self.mesh_of_face, index))
        renumbered = np.concatenate([np.arange(count), span.stop + np.arange(added)])
        renumbered[span.stop : count] += added
        faces = renumbered[edit.faces] - span.start
        sources = edit.sources[:, span]
        outside = faces.min() < 0 or faces.max() >= span.stop - span.start + added
        if outside or sources.nnz != edit.sources.nnz:
            raise ValueError("an edit must stay within one mesh")
        to_world = np.linalg.inv(self.face.to_face)
        local = edit._replace(
            positions=transformed(edit.positions, to_world),
            sources=sources,
            removed=edit.removed - first_face,
            faces=faces,
            parents=edit.parents - first_face,
        )
        character = self.character.with_mesh_edit(index, local)
        return Head(character, self.face, np.insert(self.roles, span.stop, roles)), renumbered


def posed(
    head: Head, shapes: Shapes, weights: dict[str, float], vertices: Indices | None = None
) -> Float64Array:
    """Return all points or some, (n, 3), in an expression. A name with no side means both sides."""
    rows = slice(None) if vertices is None else vertices
    points = head.points[rows].copy()
    for name, weight in weights.items():
        for each in (name,) if name in shapes else (name + "Left", name + "Right"):
            points += weight * shapes[each][rows]
    return points
