"""Shoots a patch: counts down, records while the scene plays, and bakes it where it was played."""

import math
import time
from collections.abc import Callable
from typing import Any

import bpy

from ..live.link import Message
from ..ui import connection
from ..ui.requests import NeedsDaemon, ask, warnings_in
from .takes import BakeRequest, ask_to_bake

_OVERRUN = 0.5  # seconds, in which the last of the face arrives
_AHEAD = 1.0  # seconds by which playback can lead the clock only if the playhead was moved


class Shot:
    """The recording of one patch. It is the session's director from `start` until `stop`."""

    def __init__(self, session: connection.Session, scene: Any) -> None:
        self._session, self._request = session, BakeRequest.of("", scene)
        self._first, self._last = scene.charface.start_frame, scene.charface.end_frame
        self._fps, self._countdown = self._request.options.fps, scene.charface.countdown
        self._pressed = math.inf  # when recording began, by the daemon's clock
        self._go = math.inf  # when the countdown ends, by this machine's
        self._zero, self._shown = math.inf, -math.inf  # the daemon's time at the first frame

    def start(self, slate: str) -> None:
        """Start recording. The countdown begins when the daemon answers."""
        self._session.director, self._session.paused, self._session.notice = self, False, ""
        self._session.link.request("record_start", self._started, 10, slate=slate)

    def _started(self, reply: Message) -> None:
        if self._session.director is not self:
            return
        if "error" in reply:
            self._session.director, self._session.notice = None, reply["error"]
        else:
            self._pressed, self._go = reply["time"], time.monotonic() + self._countdown

    def step(self) -> None:
        """Advance the countdown or the playback by one tick, and bake at the end."""
        if self._go == math.inf:
            return
        scene, elapsed = bpy.context.scene, time.monotonic() - self._go
        length = (self._last - self._first) / self._fps
        if elapsed < 0:
            self._say(f"Patch in {math.ceil(-elapsed)}")
            return
        if self._shown == -math.inf:
            self._say("Perform. Esc gives up")
            scene.frame_set(self._first)
            _play(True)
        late = (scene.frame_current - self._first) / self._fps
        stopped = not (bpy.app.background or _is_playing())
        astray = late > elapsed + _AHEAD or _why_unplayable(scene, self._first, self._last)
        if (stopped and self._shown < self._last) or (astray and elapsed < length):
            self.give_up()
            return
        if bpy.app.background:  # nothing plays by itself
            scene.frame_set(min(self._first + int(elapsed * self._fps), self._last))
            late = (scene.frame_current - self._first) / self._fps
        if scene.frame_current > self._shown and not astray:
            self._shown = scene.frame_current
            if (delay := self._session.link.least_delay) < math.inf:  # a status has shown it
                self._zero = min(self._zero, time.monotonic() - delay - late)
        if elapsed >= length + _OVERRUN:
            self.stop(self._bake, "Processing the patch...")

    def give_up(self) -> None:
        """Stop, and only keep the take."""
        self.stop(lambda reply: f"Gave up the patch. It is kept as {reply['take']}")

    def stop(self, then: Callable[[Message], str], meanwhile: str = "") -> None:
        """Stop recording and playback. `then` words the daemon's reply."""
        self._session.director = None
        ask("record_stop", then, meanwhile)
        _headline(None)
        _play(False)

    def _bake(self, reply: Message) -> str:
        self._session.takes.add(reply)
        if reply.get("empty"):
            return "No patch was baked"
        options, settings = self._request.options, self._request.options.scene().charface
        settings.take = reply["take"]
        settings.start_frame, settings.by_timecode = self._first, False
        request = self._request._replace(
            take=reply["take"],
            options=options._replace(timecode=None),
            warnings=tuple(warnings_in(reply)),
        )
        start = max(self._zero - self._pressed, 0)
        end = start + (self._last - self._first) / self._fps
        return ask_to_bake(request, take=reply["take"], start=start, end=end, since_record=True)

    def _say(self, text: str) -> None:
        self._session.notice = text
        _headline(text)


def _why_unplayable(scene: Any, first: int, last: int) -> str | None:
    """Playback keeps to the preview range while that is on, and else to the scene's."""
    if scene.use_preview_range:
        if not scene.frame_preview_start <= first <= last <= scene.frame_preview_end:
            return "Those frames lie outside the preview range: widen it, or turn it off"
    elif not scene.frame_start <= first <= last <= scene.frame_end:
        return "Those frames lie outside the scene's range"
    return None


def _headline(text: str | None) -> None:
    for area in connection.views_3d():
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
        """Check the panel's fields, and start a shot."""
        session, scene, settings = connection.session, context.scene, context.scene.charface
        assert session
        if session.director:
            fault: str | None = "A patch is being shot already"
        elif not settings.patch:
            fault = "Choose the regions to patch first"
        elif settings.end_frame <= settings.start_frame:
            fault = "End Frame must come after Start Frame"
        else:
            fault = _why_unplayable(scene, settings.start_frame, settings.end_frame)
        if not fault and not any(each.performer for each in session.cast(scene)):
            fault = "No performer is sending"
        if fault:
            self.report({"ERROR"}, fault)
            return {"CANCELLED"}
        _play(False)
        scene.frame_set(settings.start_frame)
        try:
            Shot(session, scene).start(settings.slate)
        except ValueError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_shoot_patch,)
