"""What is stored: the pairing in the preferences, and who drives whom in the scene."""

import contextlib
from typing import Any

import bpy
from bpy import props

from . import figures, hosts, live
from .link import parse_address

SETTINGS_VERSION = 1
_AUTOMATIC = "Empty means automatic"
_SMOOTHING = [
    ("offline", "Offline Smoothing", "Looks ahead: no lag, less jitter"),
    ("live", "Live Smoothing", "As it looked while recording"),
    ("off", "No Smoothing", "The raw input"),
]


def preferences() -> Any:
    return bpy.context.preferences.addons[__package__].preferences


def _hide_key(self: Any, context: Any) -> None:
    """A pasted pairing line leaves only its address on screen, where it can be edited."""
    with contextlib.suppress(ValueError):  # the panel explains
        host, port, key = parse_address(self.address)
        if key:
            self.key, self.address = key, f"{host}:{port}"


def _performers(self: Any, context: Any, typed: str) -> list[str]:
    status = live.session.link.status if live.session else None
    return [performer["name"] for performer in status["performers"]] if status else []


def _characters(self: Any, context: Any, typed: str) -> list[str]:
    hosted = hosts.hosted(context.scene)
    boards = {one for one in context.scene.objects if hosts.is_board(one, live.board_bones())}
    names = [one.name for one in [*hosted, *boards - {each.board for each in hosted}]]
    return sorted(names + figures.survey(hosted, live.board_bones()).keyed)


def _takes(self: Any, context: Any, typed: str) -> list[str]:
    return live.session.takes if live.session else []


def _is_armature(self: Any, candidate: Any) -> bool:
    return candidate.type == "ARMATURE"


def _set_live(self: Any, on: bool) -> None:
    if live.session:
        live.session.paused = not on
        live.put_back()
        self.id_data.frame_set(self.id_data.frame_current)


class CharfacePreferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    version: props.IntProperty(default=1)
    address: props.StringProperty(
        name="Daemon",
        description="The daemon's host name or address, or the pairing line that it printed",
        default="127.0.0.1:5570",
        update=_hide_key,
    )
    key: props.StringProperty(name="Pairing Key (clear it to unpair)", subtype="PASSWORD")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "key")


class CharfaceRow(bpy.types.PropertyGroup):
    performer: props.StringProperty(name="Performer", description=_AUTOMATIC, search=_performers)
    character: props.StringProperty(name="Character", description=_AUTOMATIC, search=_characters)
    head: props.BoolProperty(name="Head", default=True)
    head_rig: props.PointerProperty(name="Head Rig", type=bpy.types.Object, poll=_is_armature)
    head_bone: props.StringProperty(name="Head Bone", description="Empty means neck and head")
    mapping: props.StringProperty(
        name="Mapping",
        description="For shape keys: a mapping file, or the character's .vrm. Empty is automatic",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
    )


class CharfaceScene(bpy.types.PropertyGroup):
    version: props.IntProperty(default=1)
    head: props.BoolProperty(name="Head", description="Turn the neck and head too", default=True)
    rows: props.CollectionProperty(type=CharfaceRow)
    live: props.BoolProperty(
        name="Live",
        description="Follow the performer. Turn it off to see the keyframes",
        get=lambda _: bool(live.session and not live.session.paused),
        set=_set_live,
    )
    slate: props.StringProperty(name="Slate", description="The name of the next take")
    take: props.StringProperty(name="Take", search=_takes, search_options={"SUGGESTION"})
    smoothing: props.EnumProperty(name="Smoothing", items=_SMOOTHING)
    start_frame: props.IntProperty(name="Start Frame", default=1)
    by_timecode: props.BoolProperty(name="By Timecode", description="Not at the start frame")
    timecode: props.StringProperty(name="Start", default="00:00:00:00")
    pre_roll: props.BoolProperty(name="Keep Pre-roll", description="The 2 seconds before Record")
    retune: props.BoolProperty(name="Present Settings", description="Not the take's own")
    input_fps: props.FloatProperty(
        name="Input Rate", description="Frames a second of a file that states none", min=0, max=1000
    )


CLASSES = (CharfacePreferences, CharfaceRow, CharfaceScene)
