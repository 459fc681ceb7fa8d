"""Shoots a patch: counts down, records while the scene plays, and bakes it where it was played."""

import math
import time
from typing import Any

import bpy

from . import live
from .link import Message
from .operators import NeedsDaemon, ask
from .takes import ask_to_bake

_OVERRUN = 0.5  # seconds, in which the last of the face arrives


class Shot:
    """The timer calls `step` until it gives False."""

    def __init__(self, session: live.Session, pressed: float) -> None:
        """`pressed` is when recording began, by the daemon's clock."""
        scene = bpy.context.scene
        self._session, self._pressed = session, pressed
        self._first, self._last = scene.charface.start_frame, scene.charface.end_frame
        self._fps = scene.render.fps / scene.render.fps_base
        self._go = time.monotonic() + scene.charface.countdown
        self._zero, self._shown = math.inf, -math.inf  # the daemon's time at the first frame

    def step(self) -> bool:
        scene, elapsed = bpy.context.scene, time.monotonic() - self._go
        if elapsed < 0:
            self._say(f"Patch in {math.ceil(-elapsed)}")
            return True
        if self._shown == -math.inf:
            self._say("Perform. Esc gives up")
            scene.frame_set(self._first)
            _play(True)
        elif bpy.app.background:  # nothing plays by itself
            scene.frame_set(min(self._first + int(elapsed * self._fps), self._last))
        elif not _is_playing():
            ask("record_stop", lambda reply: f"Gave up the patch. It is kept as {reply['take']}")
            return self._end()
        if scene.frame_current > self._shown:
            self._shown, late = scene.frame_current, (scene.frame_current - self._first) / self._fps
            self._zero = min(self._zero, self._session.link.daemon_time() - late)
        if elapsed < (self._last - self._first) / self._fps + _OVERRUN:
            return True
        ask("record_stop", self._bake, "Processing the patch...")
        return self._end()

    def _bake(self, reply: Message) -> str:
        settings = bpy.context.scene.charface
        settings.take, settings.start_frame, settings.by_timecode = (
            reply["take"],
            self._first,
            False,
        )
        start = max(self._zero - self._pressed, 0)
        end = start + (self._last - self._first) / self._fps
        return ask_to_bake(reply["take"], start=start, end=end, since_record=True)

    def _say(self, text: str) -> None:
        self._session.notice = text
        _headline(text)

    def _end(self) -> bool:
        _play(False)
        _headline(None)
        return False


def _headline(text: str | None) -> None:
    for area in (a for w in bpy.context.window_manager.windows for a in w.screen.areas):
        if area.type == "VIEW_3D":
            area.header_text_set(text)


def _is_playing() -> bool:
    return any(window.screen.is_animation_playing for window in bpy.context.window_manager.windows)


def _play(on: bool) -> None:
    if not bpy.app.background and on != _is_playing():
        window = bpy.context.window_manager.windows[0]
        with bpy.context.temp_override(window=window, screen=window.screen):
            bpy.ops.screen.animation_play(sync=True)


class CHARFACE_OT_shoot_patch(NeedsDaemon, bpy.types.Operator):
    """Count down, then record the patch's regions while the scene plays from Start to End Frame"""

    bl_idname = "charface.shoot_patch"
    bl_label = "Shoot Patch"

    def execute(self, context: Any) -> set[str]:
        session, scene, settings = live.session, context.scene, context.scene.charface
        assert session
        faults = {
            "Choose the regions to patch first": not settings.patch,
            "End Frame must come after Start Frame": settings.end_frame <= settings.start_frame,
            "Those frames lie outside the scene's range": not scene.frame_start
            <= settings.start_frame
            <= settings.end_frame
            <= scene.frame_end,
            "No performer is sending": not any(part.performer for part in session.cast(scene)),
        }
        for fault in filter(faults.get, faults):
            self.report({"ERROR"}, fault)
            return {"CANCELLED"}

        def started(reply: Message) -> str:
            if "time" not in reply:
                return ask("record_stop", lambda _: "Update charface-daemon to shoot patches")
            session.director = Shot(session, reply["time"]).step
            return ""

        _play(False)
        scene.frame_set(settings.start_frame)
        session.paused = False
        ask("record_start", started, slate=settings.slate)
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_shoot_patch,)
