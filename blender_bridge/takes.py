"""Recording takes, and having the daemon process them for a bake."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import figures, hosts, live, strips
from .baking import Performance, bake_in_one_step
from .link import Message
from .operators import NeedsDaemon, ask
from .tables import Table


def _table(track: Message, one: hosts.Character, mappings: list[str]) -> tuple[list[str], Table]:
    """A character's controls, and their values and the head's in this track."""
    table = np.frombuffer(track["table"], "<f4").reshape(-1, len(track["controls"]) + 4)
    if not one.meshes:
        return track["controls"], table
    if not one.plan or (mapping := one.plan["mapping"]) not in [*mappings, None]:
        raise ValueError(f"{one.name} is not recognised yet. See the Live panel, and try again")
    own = np.frombuffer(track["mapped"][mappings.index(mapping)] if mapping else b"", "<f4")
    return one.plan["controls"], np.hstack([own.reshape(len(table), -1), table[:, -4:]])


def _bake_reply(take: str, mappings: list[str], job: Message, reply: Message) -> str:
    assert live.session
    scene, fps = bpy.context.scene, reply["fps"]
    if (job["start"] or job["end"]) and "start" not in reply["performers"][0]:
        raise ValueError("Update charface-daemon to use In and Out")
    if job.get("since_record"):  # so that Bake gives the same again
        start = scene.charface.trim_in = reply["performers"][0]["start"]
        scene.charface.trim_out = start + job["end"] - job["start"]
    tracks = {track["name"]: track for track in reply["performers"]}
    performances: dict[Any, Performance] = {}
    parts = live.session.cast(scene)
    only = min(tracks) if len(tracks) == 1 else None
    for part in [each for each in parts if each.row and each.row.performer in tracks] or parts[:1]:
        chosen = part.row.performer if part.row and part.row.performer in tracks else None
        if (track := tracks.get(chosen or only or part.performer)) and part.character:
            controls, table = _table(track, part.character, mappings)
            board, part = part.character.board, part._replace(performer=track["name"])
            own = dict(zip(controls, track.get("parts", ()), strict=False))
            frames = (
                scene.charface.start_frame + round(delay_of(track) * fps) + np.arange(len(table))
            )
            performances.setdefault(board, Performance(part, frames, controls, table, own))
    if not performances:
        raise ValueError(f"Add a row that gives a character to one of: {', '.join(tracks)}")
    notice = bake_in_one_step(Path(take).stem, list(performances.values()), reply.get("sound"))
    left_out = tracks.keys() - {part.performer for part, *_ in performances.values()}
    faults = [*(f"{who} has no row" for who in left_out), *reply["warnings"][:1]]
    return "; but ".join([notice, *faults])


def delay_of(track: Message) -> float:
    """True seconds from the start frame to this performer's first key."""
    settings, render = bpy.context.scene.charface, bpy.context.scene.render
    if not settings.by_timecode:
        return track["offset"]
    typed = re.fullmatch(r"(\d\d?):([0-5]\d):([0-5]\d)(?:[:;](\d\d))?", settings.timecode.strip())
    if not typed or track["timecode"] is None:
        raise ValueError("This take has no timecode" if typed else "Write Start as HH:MM:SS:FF")
    hours, minutes, seconds, frames = (int(part or 0) for part in typed.groups())
    start = 3600 * hours + 60 * minutes + seconds + frames / round(render.fps / render.fps_base)
    apart = (track["timecode"] - start + 3600) % 86400 - 3600  # midnight may lie between
    return apart * track.get("timecode_second", 1)


def _pick(take: str) -> None:
    """A take begins with its own trim, or as the scene plays it: the last one's would cut it."""
    settings = bpy.context.scene.charface
    settings.take, settings.patch = take, set()
    settings.trim_in, settings.trim_out = live.mark_of(take).get("trim", (0, 0))
    if played := strips.excerpt_of(Path(take).stem):
        settings.trim_in, settings.trim_out = played.trim_in, played.trim_out
        if not settings.by_timecode:
            settings.start_frame = round(played.frame)


def _offer_bake(reply: Message) -> str:
    _pick(reply["take"])
    saved = reply.get("warning") or f"Saved {reply['take']}"
    return f"{saved}. Press Bake to put it on the timeline"


def ask_to_bake(take: str, **more: Any) -> str:
    settings, render = bpy.context.scene.charface, bpy.context.scene.render
    job = {key: getattr(settings, key) for key in ("smoothing", "pre_roll", "retune")}
    job |= {
        "start": settings.trim_in,
        "end": settings.trim_out or None,
        "sound": not settings.patch,
    }
    job |= more
    job |= {"take": take, "fps": render.fps / render.fps_base}
    job |= {"input_fps": max(settings.input_fps, 1) if settings.input_fps else None}
    cast = [part.character for part in live.session.cast(bpy.context.scene)] if live.session else []
    mappings = list({one.plan["mapping"] for one in cast if one and one.plan} - {None})
    then = partial(_bake_reply, take, mappings, job)
    return ask("bake", then, f"Processing {take}...", 600, mappings=mappings, **job)


class CHARFACE_OT_record(NeedsDaemon, bpy.types.Operator):
    """Start or stop a take on the capture PC. It begins 2 seconds ago"""

    bl_idname = "charface.record"
    bl_label = "Record"

    def execute(self, context: Any) -> set[str]:
        assert live.session
        live.session.director = None
        if (live.session.link.status or {}).get("recording"):
            ask("record_stop", _offer_bake)
        else:
            live.session.paused = False
            ask("record_start", slate=context.scene.charface.slate)
        return {"FINISHED"}


class CHARFACE_OT_bake(NeedsDaemon, bpy.types.Operator):
    """Process this take at the scene's rate, and lay it as a strip with its sound"""

    bl_idname = "charface.bake"
    bl_label = "Bake"

    def execute(self, context: Any) -> set[str]:
        settings = context.scene.charface
        if not settings.take or 0 < settings.trim_out <= settings.trim_in:
            self.report(
                {"ERROR"}, "Set Out later than In" if settings.take else "Pick a take first"
            )
            return {"CANCELLED"}
        ask_to_bake(settings.take)
        return {"FINISHED"}


class CHARFACE_OT_pick_take(bpy.types.Operator):
    """Pick this take: as the monitor trimmed it, or as the scene already plays it"""

    bl_idname = "charface.pick_take"
    bl_label = "Pick Take"
    bl_options = {"INTERNAL"}

    take: bpy.props.StringProperty()

    def execute(self, context: Any) -> set[str]:
        _pick(self.take)
        return {"FINISHED"}


class CHARFACE_OT_single_action(bpy.types.Operator):
    """Key the active character's strips into one action, which the DNA add-on's own Bake reads"""

    bl_idname = "charface.single_action"
    bl_label = "Single Action"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        context.scene.charface.live = False
        hosted = hosts.hosted(context.scene)
        try:
            if not (one := figures.find(hosted, "", live.board_bones(), "")):
                raise ValueError(figures.why_none())
            owners = [one.board, *(figures.keys_of(mesh) for mesh, _ in figures.keyed_meshes(one))]
            name, only = ("face", "") if one.meshes else ("face_board_scene", ".location")
            with hosts.resting(hosted):
                made = strips.flatten(f"{one.name}_{name}", owners, only)
        except ValueError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        hosts.wake(hosted, {one.board: True})
        self.report({"INFO"}, f"Made {made}. The next bake goes back to the strips")
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_record, CHARFACE_OT_bake, CHARFACE_OT_pick_take, CHARFACE_OT_single_action)
