"""Add Motion. It waits for charface's retargeter, then adds a strip in one step."""

import contextlib
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy import props

from ..common.bones import own_names
from ..common.objects import scene_fps
from ..rigging import scene
from ..rigging.job import RiggingError, RigJob, find_charface
from ..rigging.modal import ModalJob, leave_editing
from ..rigging.preferences import charface_path
from . import rigs, strips
from .curves import follower_poses, pose_curves

SHIPPED = ("idle", "walk", "talk")
_FIELDS_OF_FLAGS = {
    "--clip": "Clip",
    "--start": "Start",
    "--end": "End",
    "--loop": "Loop",
    "--in-place": "In Place",
    "--arm-spacing": "Arm Spacing",
}
_SHORTEST_FILL = 1.0  # seconds: with less of the scene left, a motion plays once and lengthens it
_STARTS = (
    ("AFTER", "After Last Motion", "Go on from the last motion, or else start with the scene"),
    ("CURRENT", "Current Frame", "Go on from wherever the character is at the current frame"),
)
clips_by_file: dict[str, list[str]] = {}  # as charface listed them when it asked for a choice
outcome: list[tuple[str, str]] = []  # the level and text of what the last run had to say


class Playback:
    """The options that the operator and the panel's fields share."""

    start: props.FloatProperty(
        name="Start",
        description="Seconds into the clip at which to start",
        min=0,
        unit="TIME_ABSOLUTE",
    )
    end: props.FloatProperty(
        name="End",
        description="Seconds into the clip at which to end. 0 is its own end",
        min=0,
        unit="TIME_ABSOLUTE",
    )
    loop: props.IntProperty(
        name="Loop", description="How many times it plays", default=1, min=1, soft_max=50
    )
    fill: props.BoolProperty(
        name="Loop to Frame", description="Loop or cut it to end at a frame, and not by a count"
    )
    until: props.IntProperty(
        name="Until", description="The frame at which it ends. 0 is the scene's end", min=0
    )
    in_place: props.BoolProperty(name="In Place", description="Leave out the travel")
    arm_spacing: props.FloatProperty(
        name="Arm Spacing",
        description="Hold the arms further from the trunk, or closer to it",
        subtype="ANGLE",
        min=-math.radians(45),
        max=math.radians(45),
    )
    at: props.EnumProperty(name="At", description="Where in the scene it starts", items=_STARTS)


class CHARFACE_AUTORIG_OT_motion(Playback, ModalJob, bpy.types.Operator):
    """Put a motion on the selected rig as a strip, going on from the one before"""

    bl_idname = "charface_autorig.motion"
    bl_label = "Add Motion"
    bl_options = {"UNDO"}
    motion: props.StringProperty(
        name="Motion", description="A file, or idle, walk or talk", default="idle"
    )
    clip: props.StringProperty(name="Clip", description="Which, if the file has several")

    @classmethod
    def poll(cls, context: Any) -> bool:
        """Require a rig, and no job in progress."""
        return rigs.has_idle_rig(cls, context)

    def _start(self, context: Any) -> None:
        charface, flags = find_charface(charface_path()), self._flags(context)
        _leave_edit_mode(context)
        rig = rigs.selected_rig(context)
        rigs.check_movable(rig)
        self._rig, self._rest = rig.name, rigs.rest_of(rig)
        self._timing = strips.timing_of(rig, context.scene, self.at == "CURRENT")
        start, overlap = self._timing
        flags += self._length_flags(context.scene, start)
        posed = [(rig.data, "pose_position", "POSE")]
        with _at_frame(context.scene, start), scene.overridden(posed):
            arrays, frames = rigs.describe(rig), range(start, start + overlap)
            with_object = strips.clips_move_object(rig)
            arrays["previous"] = rigs.sample_poses(rig, frames, with_object)
        self._job = RigJob(charface, "body strip", arrays, flags)

    def _flags(self, context: Any) -> list[str]:
        motion = self.motion
        if not motion:
            raise RiggingError("Choose a motion file first.")
        if motion not in SHIPPED:
            motion = str(Path(bpy.path.abspath(motion)).absolute())
            if not Path(motion).is_file():
                raise RiggingError(f"There is no file {motion}.")
        flags = [
            f"--motion={motion}",
            f"--fps={scene_fps(context.scene)}",
            f"--arm-spacing={math.degrees(self.arm_spacing):g}",
            f"--blender={bpy.app.binary_path or sys.executable}",  # as a module, it has no binary
        ]
        chosen = {"--clip": self.clip, "--start": round(self.start, 5), "--end": round(self.end, 5)}
        flags += [f"{flag}={value}" for flag, value in chosen.items() if value]
        return [*flags, "--in-place"] if self.in_place else flags

    def _length_flags(self, blender_scene: Any, start: int) -> list[str]:
        if not self.fill:
            return [f"--loop={self.loop}"]
        last = self.until or blender_scene.frame_end
        seconds = (last - start) / scene_fps(blender_scene)
        if not self.until and seconds < _SHORTEST_FILL:
            return []
        if seconds <= 0:
            raise RiggingError(f"Until is frame {last}, but the motion starts at frame {start}.")
        return [f"--seconds={seconds}"]

    def _finish(self, context: Any) -> set[str]:
        made, warnings = self._job.result()
        _leave_edit_mode(context)
        rig = context.view_layer.objects.get(self._rig)
        if not (rig and rig.pose and rigs.rest_of(rig) == self._rest):
            raise RiggingError("The armature was changed meanwhile. Press the button again.")
        rigs.check_movable(rig)
        warnings += _check_driven(rig, made)
        with _at_frame(context.scene, self._timing.start):
            notes = [*_add_strips(rig, made, self._timing), *self._job.notes()]
        self._tell("WARNING" if warnings else "INFO", [*warnings, *notes])
        return {"FINISHED"}

    def _report_refusal(self, reason: str) -> None:
        if listed := re.search(r"Choose with --clip: (.*)", reason):
            clips_by_file[self.motion] = listed[1].split(", ")
        self._tell("ERROR", [reason])

    def _tell(self, level: str, messages: list[str]) -> None:
        """Show them in the panel, and as one report: the status bar shows only the last."""
        outcome[:] = [(level, _in_panel_words(message)) for message in messages]
        self.report({level}, " ".join(text for _, text in outcome))


@bpy.app.handlers.persistent
def forget_outcome(*_: Any) -> None:
    """Clear what the panel says, which no longer holds after an undo or in another file."""
    outcome.clear()


def _leave_edit_mode(context: Any) -> None:
    if context.mode != "POSE":
        leave_editing(context)


@contextlib.contextmanager
def _at_frame(blender_scene: Any, frame: int) -> Iterator[None]:
    current = blender_scene.frame_current
    blender_scene.frame_set(frame)
    try:
        yield
    finally:
        blender_scene.frame_set(current)


def _in_panel_words(message: str) -> str:
    return re.sub(r"(?<!\S)--[a-z-]+", lambda flag: _FIELDS_OF_FLAGS.get(flag[0], flag[0]), message)


def _check_driven(rig: Any, made: dict[str, Any]) -> list[str]:
    """Refuse a rig whose hips or legs ignore their keys, and return a warning of any other bone."""
    names = own_names(rig)
    driven = [n for n in made["joints"] if rigs.is_driven(rig.pose.bones[names[n]])]
    if legs := [names[bone] for bone in driven if bone in made["bearing"]]:
        raise rigs.driven_error(rig, legs)
    if not driven:
        return []
    listed = ", ".join(names[bone] for bone in driven[:4]) + (" and more" if driven[4:] else "")
    return [f"These bones follow their constraints or drivers, and not the motion: {listed}."]


def _add_strips(rig: Any, made: dict[str, Any], timing: strips.Timing) -> list[str]:
    """Give the body and what sits on it a strip each, and return what to tell the user."""
    names, frames = own_names(rig), len(made["poses"])
    columns = np.swapaxes(made["poses"], 0, 1)
    poses = {names[bone]: column for bone, column in zip(made["bones"], columns, strict=True)}
    action = strips.new_motion_action(str(made["name"]))
    last = timing.start + frames - 1
    notes = [f"Added {action.name} to {rig.name}, on frames {timing.start} to {last}."]
    head = names[made["head"]] if made["head"] >= 0 else ""

    jobs = [(rig, poses, {names[bone] for bone in made["bearing"]})]
    for follower in rigs.followers_of(rig):
        if followed := follower_poses(follower, rig, poses):
            bones = follower.data.bones
            jobs.append((follower, followed, {min(followed, key=bones.find)}))
            notes.append(f"{follower.name} goes along with it.")
    for owner, own, bearing in jobs:
        skull = owner.data.bones.get(head)
        face = {bone.name for bone in skull.children_recursive} if skull else set()
        curves = pose_curves(owner, own)
        notes += strips.add_motion_strip(owner, action, curves, timing, bearing, face)
        if owner.data.pose_position == "REST":
            notes.append(f"{owner.name} will move once it is switched to Pose Position.")
    bpy.context.scene.frame_end = max(bpy.context.scene.frame_end, last)
    return notes


CLASSES = (CHARFACE_AUTORIG_OT_motion,)
