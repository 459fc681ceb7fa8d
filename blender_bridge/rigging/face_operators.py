"""Add Face Shapes, and the buttons for its markers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
from bpy import props
from bpy.app.handlers import persistent

from ..common.objects import lineage
from ..ui import connection
from ..ui.properties import preferences
from . import markers, scene
from .face_shapes import apply_face_shapes
from .job import RiggingError, RigJob, find_charface
from .mesh_reading import fingerprint, read_meshes
from .mirroring import apply_mirrors, mirrors
from .modal import ModalJob, is_idle, leave_editing
from .preferences import charface_path
from .wording import in_panel_words

_SELECT = "Select all of the character's meshes, or its armature."
_MOST_NAMES = 4
_RESHAPING = {"LATTICE", "SHRINKWRAP", "MESH_DEFORM", "SURFACE_DEFORM", "CAST", "DISPLACE"}


class Message(NamedTuple):
    """One thing that the last run had to say."""

    level: str  # INFO, WARNING or ERROR
    text: str
    mirrored: tuple[str, ...] = ()  # the meshes for which it offers Apply Mirror


outcome: list[Message] = []  # for the panel


@persistent
def forget_outcome(*_: object) -> None:
    """Clear the panel's messages, which an undo or another file makes untrue."""
    outcome.clear()


def face_meshes(context: Any, character: str = "") -> list[Any]:
    """Return the meshes of the object called `character`, or else those of the selection."""
    root = context.view_layer.objects.get(character)
    chosen = {root} if root else set(context.selected_objects)
    meshes = [] if root else [each for each in chosen if each.type == "MESH"]
    if not meshes:
        visible = [each for each in context.visible_objects if each.type == "MESH"]
        meshes = [m for m in visible if chosen & {*lineage(m), *scene.deforming_armatures(m)}]
    return sorted(meshes, key=lambda each: each.name) or markers.marked_meshes()


def _listed(meshes: list[Any]) -> str:
    more = f" and {len(meshes) - _MOST_NAMES} more" if len(meshes) > _MOST_NAMES else ""
    return ", ".join(mesh.name for mesh in meshes[:_MOST_NAMES]) + more


def _is_linked(mesh: Any) -> bool:
    return bool(mesh.library or mesh.data.library or mesh.data.override_library)


def _check_editable(meshes: list[Any]) -> None:
    """Raise a RiggingError that says what to do, unless all `meshes` can take shape keys."""
    if linked := list(filter(_is_linked, meshes)):
        raise RiggingError(
            f"A mesh that is linked from another file cannot be changed: {_listed(linked)}. "
            "Add the shapes in that file, or use Object > Relations > Make Local."
        )
    keyed = [mesh for mesh in meshes if mesh.data.shape_keys]
    if absolute := [mesh for mesh in keyed if not mesh.data.shape_keys.use_relative]:
        raise RiggingError(f"Turn Relative on for the shape keys of {_listed(absolute)}.")


def _mirror_refusal(meshes: list[Any]) -> Message:
    text = (
        f"With a Mirror modifier, one side cannot move without the other: {_listed(meshes)}. "
        "Press Apply Mirror, which keeps any shape keys, and then Add Face Shapes again."
    )
    return Message("ERROR", text, tuple(mesh.name for mesh in meshes))


def _modifier_warnings(changed: list[Any], edited: list[Any]) -> Iterator[Message]:
    """Warn of the modifiers that act after the new keys, which were made without them."""
    for mesh in changed:
        kinds = _RESHAPING | ({"SUBSURF", "MULTIRES"} if mesh in edited else set())
        for modifier in mesh.modifiers:
            if modifier.type in kinds and modifier.show_viewport:
                text = f"The shapes of {mesh.name} were made without its modifier {modifier.name}."
                yield Message("WARNING", f"{text} Check a blink and an open mouth.")


def _remarks(context: Any, meshes: list[Any], armature: Any) -> list[Message]:
    """Name the character's meshes that were left out: eyes among them would not move."""
    others = [each for each in context.visible_objects if each.type == "MESH"]
    others = [m for m in others if m not in meshes and armature in scene.related_armatures([m])]
    if not others:
        return []
    return [Message("WARNING", f"These were not selected, and do not move: {_listed(others)}.")]


class CHARFACE_AUTORIG_OT_face(ModalJob, bpy.types.Operator):
    """Give the selected meshes those of ARKit's 52 shape keys that they lack"""

    bl_idname = "charface_autorig.face"
    bl_label = "Add Face Shapes"
    bl_options = {"UNDO"}

    character: props.StringProperty(options={"HIDDEN", "SKIP_SAVE"})  # in place of the selection

    @classmethod
    def poll(cls, context: Any) -> bool:
        """Require that no job is in progress."""
        return is_idle(cls, context)

    def _start(self, context: Any) -> None:
        charface = find_charface(charface_path())
        leave_editing(context)
        if not (meshes := face_meshes(context, self.character)):
            raise RiggingError(_SELECT)
        if all(map(_is_linked, meshes)):
            _check_editable(meshes)
        connection.put_back()  # a live performer's expression is not the face at rest
        armatures = scene.related_armatures(meshes)
        armature = max(armatures, key=lambda each: len(each.data.bones), default=None)
        arrays = read_meshes(meshes, armature)
        if (places := markers.read_markers(meshes)) is not None:
            arrays["markers"] = places
        self._name = (armature or max(meshes, key=lambda m: len(m.data.vertices))).name
        self._sent = {mesh.session_uid: fingerprint(mesh) for mesh in meshes}
        self._matrices = [arrays[f"{index}.matrix"] for index in range(len(meshes))]
        self._remarks = _remarks(context, meshes, armature)
        options = preferences()
        declined = {"--keep-mouth": not options.open_mouth, "--keep-eyes": not options.add_lids}
        flags = ["--print-steps", *(flag for flag in declined if declined[flag])]
        self._job = RigJob(charface, "face rig", arrays, flags)
        self._tell([])

    def _finish(self, context: Any) -> set[str]:
        made, warnings = self._job.result()
        leave_editing(context)
        present = {each.session_uid: each for each in context.view_layer.objects}
        meshes = [present.get(uid) for uid in self._sent]
        if [mesh and fingerprint(mesh) for mesh in meshes] != list(self._sent.values()):
            raise RiggingError("The meshes were changed meanwhile. Press the button again.")
        _check_editable(changed := [meshes[index] for index in made["changed"]])
        if mirrored := list(filter(mirrors, changed)):
            self._tell([_mirror_refusal(mirrored)])
            return {"CANCELLED"}
        said = [("INFO", note) for note in self._job.notes()]
        said += [("WARNING", warning) for warning in warnings]
        connection.put_back()
        apply_face_shapes(meshes, self._matrices, made)
        connection.renew_plans()
        messages = [
            Message(level, in_panel_words(text, self._name, level == "WARNING"))
            for level, text in said
        ]
        edited = [mesh for index, mesh in enumerate(meshes) if f"{index}.faces" in made]
        messages += _modifier_warnings(changed, edited)
        self._tell([each for each in messages if each.text] + self._remarks)
        return {"FINISHED"}

    def _report_refusal(self, reason: str) -> None:
        self._tell([Message("ERROR", reason)])

    def _report_failure(self, reason: str) -> None:
        self._report_refusal(in_panel_words(reason, self._name))

    def _tell(self, messages: list[Message]) -> None:
        outcome[:] = messages
        connection.redraw("UI")
        for message in messages:
            self.report({message.level}, message.text)


class CHARFACE_AUTORIG_OT_apply_mirror(bpy.types.Operator):
    """Apply the Mirror modifiers of the face's meshes, and keep their shape keys"""

    bl_idname = "charface_autorig.apply_mirror"
    bl_label = "Apply Mirror"
    bl_options = {"UNDO", "INTERNAL"}

    def execute(self, context: Any) -> set[str]:
        """Apply those that the last refusal named."""
        leave_editing(context)
        for name in (name for message in outcome for name in message.mirrored):
            if mesh := context.view_layer.objects.get(name):
                apply_mirrors(mesh)
        outcome.clear()
        return {"FINISHED"}


class CHARFACE_AUTORIG_OT_add_markers(bpy.types.Operator):
    """Add twelve empties to move onto a face that is not found, or is found in the wrong place"""

    bl_idname = "charface_autorig.add_markers"
    bl_label = "Add Markers"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        """Put them near the face of the selected character."""
        try:
            leave_editing(context)
            if not (meshes := face_meshes(context)):
                raise RiggingError(_SELECT)
            markers.add_markers(meshes)
        except RiggingError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        outcome.clear()
        return {"FINISHED"}


class CHARFACE_AUTORIG_OT_remove_markers(bpy.types.Operator):
    """Delete the markers, so that Add Face Shapes looks for the face by itself"""

    bl_idname = "charface_autorig.remove_markers"
    bl_label = "Remove Markers"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        """Delete them."""
        markers.remove_markers()
        return {"FINISHED"}


CLASSES = (
    CHARFACE_AUTORIG_OT_face,
    CHARFACE_AUTORIG_OT_apply_mirror,
    CHARFACE_AUTORIG_OT_add_markers,
    CHARFACE_AUTORIG_OT_remove_markers,
)
