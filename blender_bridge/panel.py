"""The sidebar panel."""

import textwrap
from typing import Any

import bpy

from . import live
from .properties import preferences
from .reasons import reasons

_PIXELS_A_LETTER = 6.5


def paragraph(layout: Any, context: Any, text: str, icon: str) -> None:
    """Labels do not wrap, and a sidebar is narrow."""
    pixels = context.region.width / context.preferences.system.ui_scale if context.region else 300
    lines = textwrap.wrap(text[:400], max(int((pixels - 70) / _PIXELS_A_LETTER), 16))
    column = layout.column(align=True)
    for number, line in enumerate(lines):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "charface"


class CHARFACE_PT_live(Sidebar, bpy.types.Panel):
    bl_label = "Live"

    def draw(self, context: Any) -> None:
        layout, session, settings = self.layout, live.session, context.scene.charface
        address, stored = layout.row(), preferences()
        address.enabled = session is None
        address.prop(stored, "address", text="", icon="LOCKED" if stored.key else "URL")
        layout.operator(f"charface.{'disconnect' if session else 'connect'}", depress=bool(session))

        if session and session.link.status:
            for index, (performer, character, _) in enumerate(session.cast(context.scene)):
                if performer and character:
                    paragraph(layout, context, f"{performer} drives {character.name}", "USER")
                if character and character.plan:
                    paragraph(layout, context, character.plan["summary"], "SHAPEKEY_DATA")
                    layout.operator("charface.save_mapping", icon="FILE_TICK").row = index
        for reason in reasons(context.scene):
            paragraph(layout.box(), context, reason, "ERROR")
        buttons = layout.row()
        buttons.prop(settings, "live")
        buttons.prop(settings, "head")
        layout.operator("charface.recentre")
        layout.operator("charface.recentre", text="Set Rest Pose").face = True
        layout.operator("charface.clear_pose")
        for index, row in enumerate(settings.rows):
            _draw_row(layout.box(), index, row)
        layout.operator("charface.row", icon="ADD")
        layout.operator("charface.demo_head", icon="MONKEY")


def _draw_row(box: Any, index: int, row: Any) -> None:
    top = box.row()
    top.prop(row, "performer", text="", icon="USER", placeholder="Any performer")
    top.operator("charface.row", text="", icon="X", emboss=False).remove = index
    box.prop(row, "character", text="", icon="ARMATURE_DATA", placeholder="Active character")
    box.prop(row, "mapping", text="", placeholder="Automatic mapping")
    head = box.row()
    head.prop(row, "head")
    if row.head:
        head.prop(row, "head_rig", text="", placeholder="Auto")
        if row.head_rig:
            box.prop_search(row, "head_bone", row.head_rig.data, "bones")


CLASSES = (CHARFACE_PT_live,)
