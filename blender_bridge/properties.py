"""What is stored: the pairing in the preferences, and who drives whom in the scene."""

import contextlib
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty

from . import hosts, live
from .link import parse_address

SETTINGS_VERSION = 1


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
    bones = (live.session and live.session.bones) or {"CTRL_C_jaw"}
    boards = {one for one in context.scene.objects if hosts.is_board(one, bones)}
    return sorted(one.name for one in [*hosted, *boards - {each.board for each in hosted}])


class CharfacePreferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    version: IntProperty(default=1)
    address: StringProperty(
        name="Daemon",
        description="The daemon's host name or address, or the pairing line that it printed",
        default="127.0.0.1:5570",
        update=_hide_key,
    )
    key: StringProperty(subtype="PASSWORD")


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


CLASSES = (CharfacePreferences, CharfaceRow, CharfaceScene)
