"""Finds the character that a row names or the user has selected, whatever its kind.

One with shape keys goes by the name of its root: its armature, or else its topmost object.
"""

import time
from typing import Any

import bpy
from mathutils import Vector

from ..common.objects import lineage
from ..live.character import SceneCharacter, shape_keys_of
from ..live.link import Message
from .face_boards import find_board, is_board
from .following import sits_on, tie
from .replacing import replaced_parts

_MOST_LOOSE_MESHES = 50
# The panels offer Add Face Shapes under a message in which an object's name comes before this.
NO_SHAPE_KEYS = " has no shape keys"
NO_RIG = "No rig: "


def _root(part: Any) -> Any:
    if part.type == "MESH" and (deformer := part.find_armature()):
        return deformer
    chain = lineage(part)
    return next((each for each in chain if each.pose), chain[-1])


def _overlap(*meshes: Any) -> bool:
    first, second = ([each.matrix_world @ Vector(at) for at in each.bound_box] for each in meshes)
    spans = zip(zip(*first, strict=True), zip(*second, strict=True), strict=True)
    return all(min(a) <= max(b) and min(b) <= max(a) for a, b in spans)


class SceneSurvey:
    """Which object belongs to which character, by names. It is too slow to make on every tick."""

    def __init__(self, objects: Any, metahumans: list[SceneCharacter], bones: set[str]) -> None:
        self.roots = {each.name: _root(each).name for each in objects}
        meshes = [each for each in objects if each.type == "MESH"]
        keyed = sorted(filter(shape_keys_of, meshes), key=lambda each: -max(each.dimensions))
        # Teeth and lashes with neither a rig nor a parent belong to the head that they lie in.
        loose = [each for each in keyed if self.roots[each.name] == each.name][:_MOST_LOOSE_MESHES]
        for mesh in loose:
            head = next(each for each in loose if _overlap(each, mesh))
            self.roots[mesh.name] = self.roots[head.name]
        rigged = [each for each in meshes if each.find_armature()]
        for mesh in rigged + keyed:  # an empty above a rig stands for it, a keyed one above all
            above = (each.name for each in lineage(mesh) if each.type == "EMPTY")
            self.roots |= dict.fromkeys(above, self.roots[mesh.name])
        self.meshes: dict[str, list[str]] = {}  # by root
        for mesh in meshes:
            self.meshes.setdefault(self.roots[mesh.name], []).append(mesh.name)
        rigs = [each for each in objects if is_board(each, bones)]
        rigs += [mesh for mesh in keyed if _follows_a_board(mesh, bones)]
        for one in metahumans:
            rigs += [one.instance.head_rig, one.body]
        self.boarded = {self.roots.get(each.name) for each in rigs if each}  # moved by a board
        roots = dict.fromkeys(self.roots[mesh.name] for mesh in keyed)
        self.keyed = [root for root in roots if root not in self.boarded]  # by their own keys
        rigs = [each for each in objects if each.pose and each.name in self.meshes]
        self.rigged = [each.name for each in rigs if each.name not in self.boarded]
        self.bodies = {  # by a face's own armature: the one that it sits on
            part.name: body.name
            for part in rigs
            if part.name in self.keyed
            for body in rigs
            if body != part and sits_on(part, body)
        }


def _follows_a_board(mesh: Any, bones: set[str]) -> bool:
    drivers = getattr(shape_keys_of(mesh).animation_data, "drivers", ())
    sources = {t.id for each in drivers for v in each.driver.variables for t in v.targets}
    return any(is_board(one, bones) for one in sources if one and one.id_type == "OBJECT")


_latest: dict[object, SceneSurvey] = {}
forget = _latest.clear


def survey(metahumans: list[SceneCharacter], bones: set[str]) -> SceneSurvey:
    """Return a survey of the scene that is at most a second old."""
    scene, active = bpy.context.scene, bpy.context.view_layer.objects.active
    stamp = scene.name, len(scene.objects), active and active.name, len(bones), time.time() // 1
    if stamp not in _latest:
        forget()
        _latest[stamp] = SceneSurvey(scene.objects, metahumans, bones)
    return _latest[stamp]


def find_character(
    metahumans: list[SceneCharacter], name: str, bones: set[str], last: str = ""
) -> SceneCharacter | None:
    """Return the character that is called `name`, or else the active or `last` one."""
    found, active = survey(metahumans, bones), bpy.context.view_layer.objects.active
    chosen = found.roots.get(name or (active.name if active else ""))
    if not name and chosen not in found.boarded:
        for root in (chosen, last):
            if root in found.keyed and (character := _with_shape_keys(root, found)):
                return character
    if board := find_board(metahumans, name, bones, last):
        return board
    character = _with_shape_keys(chosen if name else next(iter(found.keyed), chosen), found)
    if character and (name or character.name in found.keyed or character.root.pose):
        return character
    return None


def _with_shape_keys(name: str | None, found: SceneSurvey) -> SceneCharacter | None:
    root = bpy.context.scene.objects.get(name or "")
    meshes = found.meshes.get(name or "")
    if not (root and meshes):
        return None
    body = bpy.context.scene.objects.get(found.bodies.get(root.name, ""), root)
    return SceneCharacter(root.name, root, meshes=meshes, head=[(root, None)], body=body)


def tie_face_to_body(character: SceneCharacter, plan: Message | None) -> None:
    """Have the face's armature go with the body, if it has one of its own."""
    face = character.instance.head_rig if character.instance else character.root
    if plan and plan["body"] and character.body and face and face.pose and face != character.body:
        tie(face, character.body, plan)


def with_options(character: SceneCharacter, row: Any, head_on: bool) -> SceneCharacter:
    """Apply a row of the panel, which may be None, and the panel's own Head switch."""
    head = character.head
    if not head_on or (row and not row.head):
        head = []
    elif row and row.head_rig:
        head = [(row.head_rig, row.head_bone or None)]
    character = character._replace(head=head, mapping=row.mapping if row else "")
    return character._replace(replaced=replaced_parts(character))


def keyed_meshes(character: SceneCharacter) -> list[Any]:
    """Return those of its mesh objects that have shape keys."""
    return [mesh for mesh in character.mesh_objects() if shape_keys_of(mesh)]


def why_no_character() -> str:
    """Return the message for a scene in which `find_character` finds nothing."""
    active = bpy.context.view_layer.objects.active
    if active and active.instance_collection:
        return f"{NO_RIG}{active.name} is a linked instance. Append the character instead"
    if active and any(each.type == "MESH" for each in (active, *active.children_recursive)):
        cure = "Press Add Face Shapes, or import a character that has some"
        return f"{NO_RIG}{active.name}{NO_SHAPE_KEYS}. {cure}"
    return f"{NO_RIG}Import a character or a MetaHuman, or press Add Demo Head"


def why_no_face(character: SceneCharacter) -> str:
    """Return the message for a character of which a bake has keyed no part of the face."""
    if not (character.is_board or keyed_meshes(character)):
        return f"{character.name}{NO_SHAPE_KEYS}. Press Add Face Shapes, and bake again"
    return f"Nothing in this recording moves the face of {character.name}"
