"""The Motion panel in the 3D view's sidebar, and the fields that it keeps."""

import functools
from pathlib import Path
from typing import Any

import bpy
from bpy import props

from ..common import gltf_json
from ..rigging.modal import running_jobs
from ..rigging.panel import ICONS
from ..ui.panel import Sidebar, paragraph
from .operators import SHIPPED, Playback, clips_by_file, outcome

_SOURCES = (
    *((name, name.title(), f"The {name} that comes with charface") for name in SHIPPED),
    ("FILE", "File", "A BVH, FBX, glb or VRMA file"),
)


@functools.lru_cache(maxsize=8)
def _gltf_clips(path: Path, _modified: float) -> list[str]:
    return gltf_json.clip_names(path)


def clip_names(fields: Any, _context: Any = None, _typed: str = "") -> list[str]:
    """List the chosen file's clips. Those of an FBX are known once Add Motion has read it."""
    path = Path(bpy.path.abspath(fields.path))
    if path.suffix.lower() not in (".glb", ".gltf", ".vrma"):
        return clips_by_file.get(fields.path, [])
    try:
        return _gltf_clips(path, path.stat().st_mtime)
    except OSError:
        return []  # Add Motion says what is wrong with it


def _forget_clip(fields: Any, _: Any) -> None:
    fields.clip = ""


def _fill_if_shipped(fields: Any, _: Any) -> None:
    fields.fill = fields.source in SHIPPED  # they are cycles, and a file may be a fall


class Fields(Playback, bpy.types.PropertyGroup):
    """What the next motion is to be."""

    source: props.EnumProperty(name="Motion", items=_SOURCES, update=_fill_if_shipped)
    fill: props.BoolProperty(**Playback.__annotations__["fill"].keywords, default=True)
    path: props.StringProperty(
        name="File",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        update=_forget_clip,
    )
    clip: props.StringProperty(
        name="Clip", description="Which of the file's clips", search=clip_names
    )


class CHARFACE_AUTORIG_PT_motion(Sidebar, bpy.types.Panel):
    """Add Motion and its options."""

    bl_label = "Motion"
    bl_order = 12

    def draw(self, context: Any) -> None:
        """Lay out the panel."""
        layout, fields = self.layout, context.window_manager.charface_motion
        layout.row().prop(fields, "source", expand=True)
        is_file = fields.source == "FILE"
        if is_file:
            layout.prop(fields, "path")
            if fields.clip or len(clip_names(fields)) > 1:
                layout.prop(fields, "clip")
        length = ("fill", "until" if fields.fill else "loop")
        for names in (("start", "end"), length, ("in_place",), ("arm_spacing",), ("at",)):
            row = layout.row()
            for name in names:
                row.prop(fields, name)
        button = layout.operator("charface_autorig.motion", icon="NLA")
        button.motion = fields.path if is_file else fields.source
        button.clip = fields.clip if is_file else ""
        for name in Playback.__annotations__:
            setattr(button, name, getattr(fields, name))
        if "CHARFACE_AUTORIG_OT_motion" in running_jobs(context):
            paragraph(layout, context, "Fitting the motion. Esc stops it.", "TIME")
        elif outcome:
            box = layout.box()
            for level, text in outcome:
                paragraph(box, context, text, ICONS[level])


CLASSES = (Fields, CHARFACE_AUTORIG_PT_motion)
