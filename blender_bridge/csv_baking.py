"""Bake CSV: keys a converted file by itself, and has the daemon read any other recording."""

import uuid
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy_extras.io_utils import ImportHelper

from . import figures, hosts, live, plans
from .baking import Performance, bake, bake_in_one_step
from .link import Message
from .operators import NeedsDaemon, ask
from .tables import Table, board_parts, cut_wav, for_upload, is_converted, read_csv
from .takes import ask_to_bake, delay_of

_PIECE = 250_000  # bytes: under the limit of a request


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


def _ask_to_map(path: Path, own: Performance, sound: bytes | None, upload: str) -> str:
    """Have the daemon turn ARKit's weights into a figure's controls, and key those."""
    assert own.part.character
    plan = own.part.character.plan

    def key(reply: Message) -> str:
        mapped, part = (
            np.frombuffer(reply["table"], "<f4").reshape(len(own.frames), -1),
            _csv_part(),
        )
        if not part.character or part.character.plan != plan:
            raise ValueError("The character changed meanwhile. Try again")
        table = np.hstack([mapped, own.table[:, -4:]])
        performance = own._replace(part=part, controls=plan["controls"], table=table)
        return bake_in_one_step(path.stem, [performance], sound)

    return ask("map", key, f"Processing {path.name}...", 60, upload=upload, mapping=plan["mapping"])


def _placed(times: Table, timecodes: Table | None) -> tuple[Any, Table]:
    """Which rows lie from In to Out, and their frames."""
    scene, settings = bpy.context.scene, bpy.context.scene.charface
    rows = (times > settings.trim_in - 1e-4) & (times < (settings.trim_out or np.inf) + 1e-4)
    if not rows.any():
        raise ValueError(f"No row lies from In to Out: the file runs to {times[-1]:.2f} s")
    if settings.by_timecode and timecodes is None:
        raise ValueError(
            "This CSV has no timecode. Convert with --timecode, or turn By Timecode off"
        )
    track: Message = {"offset": 0}
    if timecodes is not None:
        second = np.ptp(times) / (np.ptp(timecodes) or 1) or 1
        track |= {"timecode": timecodes[rows][0], "timecode_second": round(second, 3)}
    fps, trimmed = scene.render.fps / scene.render.fps_base, times[rows][0] * bool(settings.trim_in)
    return rows, settings.start_frame + round(delay_of(track) * fps) + (times[rows] - trimmed) * fps


def _bake_converted(path: Path, connected: bool) -> tuple[str, bool]:
    """Key a CSV from `convert`. Gives the notice, and whether its rows lie on frames."""
    part = _csv_part()
    character: Any = part.character
    if character.meshes:
        plan = character.plan or plans.by_exact_names(character)
        part, wanted = part._replace(character=character._replace(plan=plan)), plan["controls"]
        weights = plan["weights"] if connected and plan.get("mapping") else []
    else:
        bones = character.board.pose.bones
        weights, wanted = [], [f"{bone.name}.t{axis}" for bone in bones for axis in "xyz"]
    times, timecodes, controls, table = read_csv(str(path), [*weights, *wanted])
    rows, frames = _placed(times, timecodes)
    on_frames = abs(frames - frames.round()).max() < 0.01
    frames = frames.round() if on_frames else frames
    own = Performance(part, frames, controls, table[rows], board_parts())
    sound = cut_wav(
        path.with_suffix(".wav"), times[rows][0], times[~rows & (times > times[rows][0])]
    )
    if weights and controls[: len(weights)] == weights and not set(wanted) <= set(controls):
        content = own.table[:, : len(weights)].astype("<f4").tobytes()
        return _upload(path.name, content, partial(_ask_to_map, path, own, sound)), on_frames
    if set(wanted).isdisjoint(controls):
        target = "arkit, or its saved mapping" if character.meshes else "metahuman"
        first = "For ARKit's columns, press Connect. " * (not connected and bool(character.meshes))
        raise ValueError(f"No column fits {character.name}. {first}Convert with --target {target}")
    return bake(path.stem, [own], sound), on_frames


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
                _upload(path.name, for_upload(self.filepath), partial(ask_to_bake, path.name))
                return {"FINISHED"}
            notice, on_frames = _bake_converted(path, connected)
            self.report({"INFO"}, notice)
        except (ValueError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if not on_frames:
            self.report({"WARNING"}, "Keys lie between frames: convert with the scene's --fps")
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_bake_csv,)
