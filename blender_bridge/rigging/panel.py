"""The Auto-Rig and Face Shapes panels in the 3D view's sidebar."""

from typing import Any

import bpy

from ..ui.panel import Sidebar, offer_face_shapes, paragraph
from ..ui.properties import preferences
from . import face_operators, markers
from .modal import running_jobs
from .operators import selected_meshes

ICONS = {"INFO": "INFO", "WARNING": "ERROR", "ERROR": "CANCEL"}
_PLACING = (
    "Move each marker onto the face: the corners, top and bottom of each eye's opening, the "
    "corners and middle of the lips, and the chin. Left is the character's own."
)


class CHARFACE_AUTORIG_PT_panel(Sidebar, bpy.types.Panel):
    """Auto-Rig's options and its two buttons."""

    bl_label = "Auto-Rig"
    bl_order = 10  # below the capture panels

    def draw(self, context: Any) -> None:
        """Lay out the panel."""
        layout, options = self.layout, preferences()
        layout.prop(options, "fingers")
        layout.prop(options, "mixamo_names")
        layout.prop(options, "part_arms")
        button = layout.operator("charface_autorig.rig", icon="ARMATURE_DATA")
        button.fingers, button.mixamo_names = options.fingers, options.mixamo_names
        button.part_arms = options.part_arms
        active = context.active_object
        meshes = selected_meshes(context) if active and active.type == "ARMATURE" else []
        if meshes and not any(mesh.data.shape_keys for mesh in meshes):
            paragraph(box := layout.box(), context, "Its face cannot move yet.", "INFO")
            offer_face_shapes(box, active.name)
        layout.separator()
        layout.label(text="A wrong joint? Move it, then:")
        layout.operator("charface_autorig.weights", icon="MOD_VERTEX_WEIGHT")
        layout.separator()
        layout.prop(options, "charface_path", placeholder="Automatic")


class CHARFACE_AUTORIG_PT_face(Sidebar, bpy.types.Panel):
    """Add Face Shapes, its markers, and what it last had to say."""

    bl_label = "Face Shapes"
    bl_order = 11

    def draw(self, context: Any) -> None:
        """Lay out the panel."""
        layout, options = self.layout, preferences()
        layout.prop(options, "open_mouth")
        layout.prop(options, "add_lids")
        offer_face_shapes(layout)
        if "CHARFACE_AUTORIG_OT_face" in running_jobs(context):
            paragraph(layout, context, "Making the shapes. Esc stops it.", "TIME")
        if face_operators.outcome:
            box = layout.box()
            for message in face_operators.outcome:
                paragraph(box, context, message.text, ICONS[message.level])
                if message.mirrored:
                    box.operator("charface_autorig.apply_mirror", icon="MOD_MIRROR")
        layout.separator()
        if markers.find_markers():
            paragraph(layout, context, _PLACING, "EMPTY_AXIS")
            layout.operator("charface_autorig.remove_markers", icon="X")
        else:
            layout.label(text="No face found, or a wrong one?")
            layout.operator("charface_autorig.add_markers", icon="EMPTY_AXIS")


CLASSES = (CHARFACE_AUTORIG_PT_panel, CHARFACE_AUTORIG_PT_face)
