"""Recording and baking: the Takes panel and its buttons."""

import re
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy_extras.io_utils import ImportHelper

from . import baking, figures, hosts, live, plans
from .link import Message
from .operators import NeedsDaemon, ask
from .panel import Sidebar, paragraph
from .tables import Table, for_upload, is_converted, read_csv

_LAST_FRAME = 1_048_574  # Blender's
_PIECE = 250_000  # bytes: under the limit of a request
Performance = tuple[live.Part, Table, list[str], Table]  # frames, controls, table


def bake(take: str, performances: list[Performance]) -> str:
    """Key each character, run RigLogic once, and leave the result playing."""
    scene, written = bpy.context.scene, {}
    if any(abs(frames).max() > _LAST_FRAME for _, frames, _, _ in performances):
        raise ValueError("The take lies too far from the start frame. Check the Start timecode")
    if live.session:
        live.session.paused = True
    live.put_back()
    for part, frames, controls, table in performances:
        assert part.character
        name, board, head = part.character.name, part.character.board, part.head_chains()
        if part.character.meshes:
            named: Any = dict(zip(controls, table.T, strict=False)) | {None: table[:, -4:].tolist()}
            baking.key_figure(part.character, head, f"{name}_{take}", frames, named)
            continue
        baking.key_face(board, f"{name}_face_board_{take}", frames, controls, table)
        for chain in head:
            baking.key_head(chain, f"{name}_head_{take}", frames, table, board)
        written[board] = True
    hosts.wake(hosts.hosted(scene), written)
    first, last = performances[0][1][[0, -1]]
    scene.frame_end = max(scene.frame_end, round(last))
    return f"Baked {take} to frames {first:.0f} to {last:.0f}"


def _bake_in_one_step(take: str, performances: list[Performance]) -> str:
    """A timer has no undo step of its own."""
    live.put_back()
    bpy.ops.ed.undo_push(message="Before Bake")
    notice = bake(take, performances)
    bpy.ops.ed.undo_push(message="Bake Take")
    return notice


def _table(track: Message, one: hosts.Character, mappings: list[str]) -> tuple[list[str], Table]:
    """A character's controls, and their values and the head's in this track."""
    table = np.frombuffer(track["table"], "<f4").reshape(-1, len(track["controls"]) + 4)
    if not one.meshes:
        return track["controls"], table
    if not one.plan or (mapping := one.plan["mapping"]) not in [*mappings, None]:
        raise ValueError(f"{one.name} is not recognised yet. See the Live panel, and try again")
    own = np.frombuffer(track["mapped"][mappings.index(mapping)] if mapping else b"", "<f4")
    return one.plan["controls"], np.hstack([own.reshape(len(table), -1), table[:, -4:]])


def _bake_reply(take: str, mappings: list[str], reply: Message) -> str:
    assert live.session
    scene, fps = bpy.context.scene, reply["fps"]
    tracks = {track["name"]: track for track in reply["performers"]}
    performances: dict[Any, Performance] = {}
    parts = live.session.cast(scene)
    only = min(tracks) if len(tracks) == 1 else None
    for part in [each for each in parts if each.row and each.row.performer in tracks] or parts[:1]:
        chosen = part.row.performer if part.row and part.row.performer in tracks else None
        if (track := tracks.get(chosen or only or part.performer)) and part.character:
            controls, table = _table(track, part.character, mappings)
            board, part = part.character.board, part._replace(performer=track["name"])
            frames = scene.charface.start_frame + round(_delay(track) * fps) + np.arange(len(table))
            performances.setdefault(board, (part, frames, controls, table))
    if not performances:
        raise ValueError(f"Add a row that gives a character to one of: {', '.join(tracks)}")
    notice = _bake_in_one_step(Path(take).stem, list(performances.values()))
    left_out = tracks.keys() - {part.performer for part, *_ in performances.values()}
    faults = [*(f"{who} has no row" for who in left_out), *reply["warnings"][:1]]
    return "; but ".join([notice, *faults])


def _delay(track: Message) -> float:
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


def _offer_bake(reply: Message) -> str:
    bpy.context.scene.charface.take = reply["take"]
    saved = reply.get("warning") or f"Saved {reply['take']}"
    return f"{saved}. Press Bake to put it on the timeline"


def _ask_to_bake(take: str, **more: str) -> str:
    settings, render = bpy.context.scene.charface, bpy.context.scene.render
    job = {key: getattr(settings, key) for key in ("smoothing", "pre_roll", "retune")} | more
    job |= {"take": take, "fps": render.fps / render.fps_base}
    job |= {"input_fps": max(settings.input_fps, 1) if settings.input_fps else None}
    cast = [part.character for part in live.session.cast(bpy.context.scene)] if live.session else []
    mappings = list({one.plan["mapping"] for one in cast if one and one.plan} - {None})
    then = partial(_bake_reply, take, mappings)
    return ask("bake", then, f"Processing {take}...", 600, mappings=mappings, **job)


def _upload(name: str, content: bytes, last: Any, upload: str = "", at: int = 0, *_: Any) -> str:
    """Send a file piece by piece, and then call `last` with the upload's name."""
    upload = upload or uuid.uuid4().hex
    if at >= max(len(content), 1):
        return last(upload=upload)
    meanwhile = f"Processing {name}: {at * 100 // max(len(content), 1)}% sent..."
    then = partial(_upload, name, content, last, upload, at + _PIECE)
    return ask("upload", then, meanwhile, upload=upload, offset=at, data=content[at : at + _PIECE])


def _csv_part() -> live.Part:
    """The active character, and its row if it has one."""
    scene = bpy.context.scene
    character = figures.find(hosts.hosted(scene), "", live.board_bones(), "")
    if character is None:
        raise ValueError(figures.why_none())
    row = next((row for row in scene.charface.rows if row.character in ("", character.name)), None)
    return live.Part(None, plans.with_plan(character, row), row)


def _ask_to_map(path: Path, frames: Table, head: Table, plan: Message, upload: str) -> str:
    """Have the daemon turn ARKit's weights into a figure's controls, and key those."""

    def key(reply: Message) -> str:
        own, part = np.frombuffer(reply["table"], "<f4").reshape(len(frames), -1), _csv_part()
        if not part.character or part.character.plan != plan:
            raise ValueError("The character changed meanwhile. Try again")
        performance = part, frames, plan["controls"], np.hstack([own, head])
        return _bake_in_one_step(path.stem, [performance])

    return ask("map", key, f"Processing {path.name}...", 60, upload=upload, mapping=plan["mapping"])


def _bake_converted(path: Path, connected: bool) -> tuple[str, bool]:
    """Key a CSV from `convert`. Gives the notice, and whether its rows lie on frames."""
    scene, part = bpy.context.scene, _csv_part()
    character: Any = part.character
    if scene.charface.by_timecode:
        raise ValueError("A converted CSV has no timecode. Turn By Timecode off")
    if character.meshes:
        plan = character.plan or plans.by_exact_names(character)
        part, wanted = part._replace(character=character._replace(plan=plan)), plan["controls"]
        weights = plan["weights"] if connected and plan.get("mapping") else []
    else:
        bones = character.board.pose.bones
        weights, wanted = [], [f"{bone.name}.t{axis}" for bone in bones for axis in "xyz"]
    times, controls, table = read_csv(str(path), [*weights, *wanted])
    frames = scene.charface.start_frame + times * scene.render.fps / scene.render.fps_base
    on_frames = abs(frames - frames.round()).max() < 0.01
    frames = frames.round() if on_frames else frames
    if weights and controls[: len(weights)] == weights and not set(wanted) <= set(controls):
        last = partial(_ask_to_map, path, frames, table[:, -4:], plan)
        return _upload(path.name, table[:, : len(weights)].astype("<f4").tobytes(), last), on_frames
    if set(wanted).isdisjoint(controls):
        target = "arkit, or its saved mapping" if character.meshes else "metahuman"
        first = "For ARKit's columns, press Connect. " * (not connected and bool(character.meshes))
        raise ValueError(f"No column fits {character.name}. {first}Convert with --target {target}")
    return bake(path.stem, [(part, frames, controls, table)]), on_frames


class CHARFACE_OT_record(NeedsDaemon, bpy.types.Operator):
    """Start or stop a take on the capture PC. It begins 2 seconds ago"""

    bl_idname = "charface.record"
    bl_label = "Record"

    def execute(self, context: Any) -> set[str]:
        assert live.session
        if (live.session.link.status or {}).get("recording"):
            ask("record_stop", _offer_bake)
        else:
            live.session.paused = False
            ask("record_start", slate=context.scene.charface.slate)
        return {"FINISHED"}


class CHARFACE_OT_bake(NeedsDaemon, bpy.types.Operator):
    """Have the daemon process this take at the scene's rate, and key it into a new action"""

    bl_idname = "charface.bake"
    bl_label = "Bake"

    def execute(self, context: Any) -> set[str]:
        if not context.scene.charface.take:
            self.report({"ERROR"}, "Pick a take first")
            return {"CANCELLED"}
        _ask_to_bake(context.scene.charface.take)
        return {"FINISHED"}


class CHARFACE_OT_bake_csv(bpy.types.Operator, ImportHelper):
    """Key a file from 'charface convert', which needs no daemon, or any other recording"""

    bl_idname = "charface.bake_csv"
    bl_label = "Bake CSV"
    bl_options = {"UNDO"}

    filter_glob: bpy.props.StringProperty(
        default="*.csv;*.txt;*.json;*.zip;*.mcap;*.pcap*", options={"HIDDEN"}
    )

    def execute(self, context: Any) -> set[str]:
        path, connected = Path(self.filepath), NeedsDaemon.poll(context)
        try:
            _csv_part()
            if not is_converted(self.filepath):
                if not connected:
                    raise ValueError(
                        "This file is not from 'charface convert', so the daemon must read it. "
                        "Convert the recording first, or press Connect"
                    )
                _upload(path.name, for_upload(self.filepath), partial(_ask_to_bake, path.name))
                return {"FINISHED"}
            notice, on_frames = _bake_converted(path, connected)
            self.report({"INFO"}, notice)
        except (ValueError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if not on_frames:
            self.report({"WARNING"}, "Keys lie between frames: convert with the scene's --fps")
        return {"FINISHED"}


class CHARFACE_PT_takes(Sidebar, bpy.types.Panel):
    bl_label = "Takes"

    def draw(self, context: Any) -> None:
        layout, session, settings = self.layout, live.session, context.scene.charface
        recording = session and (session.link.status or {}).get("recording")
        label = f"Stop ({recording['seconds']:.0f} s)" if recording else "Record"
        layout.prop(settings, "slate")
        layout.operator("charface.record", text=label, icon="REC", depress=bool(recording))
        if session and session.notice:
            paragraph(layout.box(), context, session.notice, "INFO")
        layout.prop(settings, "take", text="", icon="SEQUENCE", placeholder="Pick a take")
        layout.prop(settings, "smoothing", text="")
        for name in ("start_frame", "by_timecode", "timecode", "pre_roll", "retune", "input_fps"):
            if name != "timecode" or settings.by_timecode:
                layout.prop(settings, name)
        layout.operator("charface.bake", icon="ACTION")
        layout.operator("charface.bake_csv", icon="FILEBROWSER")


CLASSES = (CHARFACE_OT_record, CHARFACE_OT_bake, CHARFACE_OT_bake_csv, CHARFACE_PT_takes)
