"""Recording takes, and having the daemon process them for a bake."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import msgpack
import numpy as np

from ..live import dna_addon
from ..live.character import shape_keys_of
from ..live.link import Message
from ..live.planner import plan_of
from ..ui import connection, face_boards, scene_survey
from ..ui.requests import NeedsDaemon, ask, upload
from . import lip_sync_fields, single_action, strips
from .baking import BakeOptions, CharacterClip, bake_in_one_step
from .provenance import Take
from .soles import describe_soles
from .tables import is_sound


class BakeRow(NamedTuple):
    """One row of the panel, by names."""

    chosen: str  # the performer that it names, if any
    performer: str | None  # who drove it live
    character: str
    description: Message


class BakeRequest(NamedTuple):
    """All that decides a bake, as it stood when the user asked for it."""

    take: str  # as the daemon lists it
    options: BakeOptions
    job: Message  # the request's arguments
    rows: list[BakeRow]
    warnings: tuple[str, ...] = ()  # from recording the take
    trimmed_id: str = ""  # of the recording that had this name when In and Out were set

    @classmethod
    def of(cls, take: str, scene: Any) -> "BakeRequest":
        """Read the panel and describe its characters. ValueError says why one cannot be baked."""
        assert connection.session
        settings, rows = scene.charface, []
        for performer, character, row in connection.session.cast(scene):
            if character:
                description = connection.session.player.planner.describe(character)
                description |= describe_soles(character)
                # The daemon's questions about its shape keys have to be answered first.
                if description.get("meshes") and not plan_of(character):
                    raise ValueError(
                        f"{character.name} is not recognised yet. See the Live panel, and try again"
                    )
                rows.append(
                    BakeRow(row.performer if row else "", performer, character.name, description)
                )
        trimmed_id = settings.trimmed_id if settings.trimmed_take == take else ""
        return cls.for_rows(take, scene, rows)._replace(trimmed_id=trimmed_id)

    @classmethod
    def for_rows(cls, take: str, scene: Any, rows: list[BakeRow]) -> "BakeRequest":
        """Read the panel, for characters that are described already."""
        settings, options = scene.charface, BakeOptions.of(scene)
        job = {key: getattr(settings, key) for key in ("smoothing", "pre_roll", "retune")}
        chooses_body = settings.body != "RECORDED" and not is_sound(Path(take))
        job |= {
            "take": take,
            "fps": options.fps,
            "start": options.trim_in,
            "end": options.trim_out or None,
            "sound": not options.regions,
            "input_fps": max(settings.input_fps, 1) if settings.input_fps else None,
            "lip_sync": lip_sync_fields.for_file(options.lip_sync, take),
            "body": settings.body.lower() if chooses_body else None,
        }
        return cls(take, options, job, rows)


KeyReply = Callable[[BakeRequest, Message], str]  # keys a bake's reply, and returns the notice


def ask_to_bake(request: BakeRequest, **more: Any) -> str:
    """Upload the characters' descriptions, and ask for the bake, with `more` arguments."""
    request = request._replace(job=request.job | more)

    def ask_with(characters: str) -> str:
        then, meanwhile = partial(key_reply, request), f"Processing {request.take}..."
        return ask("bake", then, meanwhile, 600, characters=characters, **request.job)

    return upload(request.take, msgpack.packb([row.description for row in request.rows]), ask_with)


def key_reply(request: BakeRequest, reply: Message) -> str:
    """Key the reply to a bake as one undo step, and return the notice."""
    options, job = request.options, request.job
    settings, is_trimmed = options.scene().charface, bool(job["start"] or job["end"])
    if is_trimmed and request.trimmed_id not in ("", reply["id"]) and not job.get("since_record"):
        return _bake_without_trim(request)
    if job.get("since_record"):  # so that Bake gives the same again
        settings.trim_in = reply["performers"][0]["start"]
        settings.trim_out = settings.trim_in + job["end"] - job["start"]
        options = options._replace(trim_in=settings.trim_in, trim_out=settings.trim_out)
    settings.trimmed_take, settings.trimmed_id = request.take, reply["id"]
    tracks = {track["name"]: track for track in reply["performers"]}
    performances: dict[Any, CharacterClip] = {}  # by root, for which the upper row wins
    baked_for, left_out = set(), []
    for number, performer in _performers_by_row(request.rows, list(tracks)).items():
        character = connection.find_character(request.rows[number].character)
        if character and character.root not in performances:
            track = tracks[performer]
            baked, count = track["characters"][number], len(track["tracked"])
            first = options.start_frame + round(delay_of(track, options) * reply["fps"])
            values = np.frombuffer(baked["values"], "<f4").reshape(count, -1)
            weights = np.frombuffer(baked["weights"], "<f4").reshape(count, -1)
            frames = first + np.arange(count)
            performances[character.root] = CharacterClip(
                character, baked["plan"], frames, values, baked["undriven"], weights
            )
            if baked["has_body"] and baked["plan"]["no_body"]:
                left_out.append(f"{baked['plan']['no_body']} So the body was left out")
            baked_for.add(performer)
    if not performances:
        raise ValueError(f"Add a row that gives a character to one of: {', '.join(tracks)}")
    take = Take(Path(request.take).stem, reply["id"])
    notice = bake_in_one_step(take, list(performances.values()), options, reply["sound"])
    left_out += [f"{who} has no row" for who in tracks if who not in baked_for]
    return "\n".join([notice, *left_out, *request.warnings])


def _performers_by_row(rows: list[BakeRow], performers: list[str]) -> dict[int, str]:
    """The rows that name one of a take's performers, or else the first row with its best guess."""
    named = {number: row.chosen for number, row in enumerate(rows) if row.chosen in performers}
    if named or not rows:
        return named
    guess = performers[0] if len(performers) == 1 else rows[0].performer
    return {0: guess} if guess and guess in performers else {}


def _bake_without_trim(request: BakeRequest) -> str:
    """Bake again, since In and Out were meant for an earlier recording of this name."""
    settings = request.options.scene().charface
    settings.trim_in = settings.trim_out = 0
    whole = request._replace(
        options=request.options._replace(trim_in=0, trim_out=0),
        warnings=("In and Out were reset: they were another take's", *request.warnings),
    )
    return ask_to_bake(whole, start=0, end=None)


def delay_of(track: Message, options: BakeOptions) -> float:
    """Return the true seconds from the start frame to this performer's first key."""
    if options.timecode is None:
        return track["offset"]
    typed = re.fullmatch(r"(\d\d?):([0-5]\d):([0-5]\d)(?:[:;](\d\d))?", options.timecode.strip())
    if not typed or track["timecode"] is None:
        raise ValueError("This take has no timecode" if typed else "Write Start as HH:MM:SS:FF")
    hours, minutes, seconds, frames = (int(part or 0) for part in typed.groups())
    start = 3600 * hours + 60 * minutes + seconds + frames / round(options.fps)
    apart = (track["timecode"] - start + 3600) % 86400 - 3600  # midnight may lie between
    return apart * track["timecode_second"]


def _pick(take: str) -> None:
    """A take begins with its own trim, or as the scene plays it: the last one's would cut it."""
    settings = bpy.context.scene.charface
    settings.take, settings.patch = take, set()
    settings.trim_in, settings.trim_out = connection.mark_of(take).get("trim", (0, 0))
    take_id = connection.session.takes.ids.get(take) if connection.session else None
    if take_id:
        lip_sync_fields.restore(settings, take_id)
    if take_id and (played := strips.excerpt_of(take_id)):
        settings.trim_in, settings.trim_out = played.trim_in, played.trim_out
        if not settings.by_timecode:
            settings.start_frame = round(played.frame)


def _offer_bake(reply: Message) -> str:
    assert connection.session
    connection.session.takes.add(reply)
    if reply.get("empty"):  # picking it would hide the panel's reasons why
        return f"Saved {reply['take']}"
    _pick(reply["take"])
    return f"Saved {reply['take']}. Press Bake to put it on the timeline"


class CHARFACE_OT_record(NeedsDaemon, bpy.types.Operator):
    """Start or stop a take on the capture PC. It begins 2 seconds ago"""

    bl_idname = "charface.record"
    bl_label = "Record"

    def execute(self, context: Any) -> set[str]:
        """Stop the shot or the take that is running, or else start a take."""
        assert connection.session
        if shot := connection.session.director:
            shot.stop(_offer_bake)
        elif connection.daemon_status().get("recording"):
            ask("record_stop", _offer_bake)
        else:
            connection.session.paused = connection.session.is_only_baking = False
            ask("record_start", slate=context.scene.charface.slate)
        return {"FINISHED"}


class CHARFACE_OT_bake(NeedsDaemon, bpy.types.Operator):
    """Process this take at the scene's rate, and lay it as a strip with its sound"""

    bl_idname = "charface.bake"
    bl_label = "Bake"

    def execute(self, context: Any) -> set[str]:
        """Ask the daemon for the picked take. Its reply is keyed by the timer."""
        settings = context.scene.charface
        if not settings.take or 0 < settings.trim_out <= settings.trim_in:
            self.report(
                {"ERROR"}, "Set Out later than In" if settings.take else "Pick a take first"
            )
            return {"CANCELLED"}
        assert connection.session
        try:
            ask_to_bake(BakeRequest.of(settings.take, context.scene))
        except ValueError as error:
            connection.session.notice = str(error)
        return {"FINISHED"}


class CHARFACE_OT_pick_take(bpy.types.Operator):
    """Pick this take: as the monitor trimmed it, or as the scene already plays it"""

    bl_idname = "charface.pick_take"
    bl_label = "Pick Take"
    bl_options = {"INTERNAL"}

    take: bpy.props.StringProperty()

    def execute(self, context: Any) -> set[str]:
        """Fill in the panel's fields for this take."""
        _pick(self.take)
        return {"FINISHED"}


class CHARFACE_OT_single_action(bpy.types.Operator):
    """Key the active character's strips into one action, which the DNA add-on's own Bake reads"""

    bl_idname = "charface.single_action"
    bl_label = "Single Action"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        """Flatten the active character's strips."""
        context.scene.charface.live = False
        metahumans = face_boards.metahumans(context.scene)
        try:
            if not (one := connection.find_character()):
                raise ValueError(scene_survey.why_no_character())
            owners = [one.root, *map(shape_keys_of, scene_survey.keyed_meshes(one))]
            name, only = ("face_board_scene", ".location") if one.is_board else ("face", "")
            with dna_addon.handler_suspended(metahumans):
                made = single_action.flatten(f"{one.name}_{name}", owners, only)
        except ValueError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        dna_addon.evaluate_riglogic(metahumans, {one.root: True})
        self.report({"INFO"}, f"Made {made}. The next bake goes back to the strips")
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_record, CHARFACE_OT_bake, CHARFACE_OT_pick_take, CHARFACE_OT_single_action)
