"""What is stored: the pairing in the preferences, and who drives whom in the scene."""

import contextlib
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from . import hosts, live
from .link import parse_address

SETTINGS_VERSION = 1
_SMOOTHING = [
    ("offline", "Offline", "Looks ahead: no lag, less jitter"),
    ("live", "Live", "As it looked while recording"),
    ("off", "Off", "The raw input"),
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
    bones = live.board_bones()
    boards = {one for one in context.scene.objects if hosts.is_board(one, bones)}
    return sorted(one.name for one in [*hosted, *boards - {each.board for each in hosted}])


def _takes(self: Any, context: Any, typed: str) -> list[str]:
    return live.session.takes if live.session else []


def _set_live(self: Any, on: bool) -> None:
    if live.session:
        live.session.paused = not on
        live.let_go()
        self.id_data.frame_set(self.id_data.frame_current)


class CharfacePreferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    version: IntProperty(default=1)
    address: StringProperty(
        name="Daemon",
        description="The daemon's host name or address, or the pairing line that it printed",
        default="127.0.0.1:5570",
        update=_hide_key,
    )
    key: StringProperty(name="Pairing Key", description="Clear it to unpair", subtype="PASSWORD")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "key")


class CharfaceRow(bpy.types.PropertyGroup):
    performer: StringProperty(
        name="Performer", description="Empty means whoever is sending", search=_performers
    )
    character: StringProperty(
        name="Character", description="Empty means the active character", search=_characters
    )
    head: BoolProperty(name="Head", description="Turn this character's head", default=True)
    head_rig: PointerProperty(
        name="Head Rig",
        description="Turn the head on this rig, such as a control rig. Empty means automatic",
        type=bpy.types.Object,
        poll=lambda _, candidate: candidate.type == "ARMATURE",
    )
    head_bone: StringProperty(name="Head Bone", description="Empty means neck and head together")


class CharfaceScene(bpy.types.PropertyGroup):
    version: IntProperty(default=1)
    head: BoolProperty(name="Head", description="Turn the neck and head too", default=True)
    rows: CollectionProperty(type=CharfaceRow)
    live: BoolProperty(
        name="Live",
        description="Follow the performer. Turn it off to see the keyframes",
        get=lambda _: bool(live.session and not live.session.paused),
        set=_set_live,
    )
    slate: StringProperty(name="Slate", description="The name of the next take")
    take: StringProperty(name="Take", search=_takes, search_options={"SUGGESTION"})
    smoothing: EnumProperty(name="Smoothing", items=_SMOOTHING)
    start_frame: IntProperty(name="Start Frame", default=1)
    by_timecode: BoolProperty(name="By Timecode", description="Place the take by its timecode")
    timecode: StringProperty(
        name="At Start", description="At the start frame", default="0:00:00:00"
    )
    pre_roll: BoolProperty(name="Keep Pre-roll", description="The 2 seconds before Record")
    retune: BoolProperty(name="Present Settings", description="The daemon's, not the take's")


CLASSES = (CharfacePreferences, CharfaceRow, CharfaceScene)
