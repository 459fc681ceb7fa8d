"""Turns a table of controls into keyframes, and keeps keyframes out of live capture's way."""

from collections.abc import Iterable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy_extras import anim_utils

from . import posing
from .tables import Table

Curves = dict[tuple[str, str, int], Any]  # values by bone, property and index

_LINEAR = 1
_MUTED, _HEAD = "charface_muted", "charface_head"  # custom properties of actions


def key_face(board: Any, name: str, frames: Table, controls: Sequence[str], table: Table) -> None:
    """Location curves in the first slot, and nothing else: the host's bake reads just that."""
    curves = {
        (control[:-3], "location", "xyz".index(control[-1])): values
        for control, values in zip(controls, table.T, strict=False)
        if control[:-3] in board.pose.bones
    }
    _assign(board, _new_action(board, name, frames, curves))


def key_head(chain: posing.Chain, name: str, frames: Table, table: Table, board: Any) -> None:
    rig, curves = chain[0], {}
    for bone, path, values in posing.bone_rotations(chain, table[:, -4:].tolist()):
        for index, column in enumerate(np.array([value[:] for value in values]).T):
            curves[bone.name, path, index] = column
    action = _new_action(rig, name, frames, curves)
    action[_HEAD] = True
    animation = rig.animation_data_create()
    if rig == board:  # its one active action is the face's
        _push_down(animation, action, action.slots[0])
        return
    if animation.action and _HEAD not in animation.action:  # the body's motion plays on beneath
        _push_down(animation, animation.action, animation.action_slot)
    _assign(rig, action)


def _new_action(owner: Any, name: str, frames: Table, curves: Curves) -> Any:
    action = bpy.data.actions.new(name)
    action.use_fake_user = True
    slot = action.slots.new("OBJECT", owner.name)
    bag = action.layers.new("Layer").strips.new(type="KEYFRAME").channelbag(slot, ensure=True)
    keys = np.column_stack([frames, frames]).astype(np.float32)
    linear = np.full(len(frames), _LINEAR, np.int32)
    for (bone, path, index), values in curves.items():
        data_path = owner.pose.bones[bone].path_from_id(path)
        curve = bag.fcurves.new(data_path, index=index, group_name=bone)
        keys[:, 1] = values
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", keys.ravel())
        curve.keyframe_points.foreach_set("interpolation", linear)
        curve.update()
    return action


def _assign(owner: Any, action: Any) -> None:
    animation = owner.animation_data_create()
    if animation.action:
        animation.action.use_fake_user = True  # else saving would drop it
    animation.action = action
    if animation.action_slot != action.slots[0]:  # setting it again can crash Blender 5.2
        animation.action_slot = action.slots[0]


def _push_down(animation: Any, action: Any, slot: Any) -> None:
    start = action.frame_range[0]
    strip = animation.nla_tracks.new().strips.new(action.name, int(start), action)
    strip.frame_start_ui = start
    if slot and strip.action_slot != slot:
        strip.action_slot = slot


def playing(owner: Any) -> list[tuple[str, str]]:
    """The names of the actions and slots that animate `owner`."""
    data = owner.animation_data
    users = [data, *(strip for track in data.nla_tracks for strip in track.strips)] if data else []
    return [(user.action.name, user.action_slot.identifier) for user in users if user.action_slot]


def suspend(owner: Any, bones: Iterable[str], kind: str) -> None:
    """Mute the curves that would override live input at each frame change.

    The action itself remembers which, so that undo and a crash's autosave keep the two in step.
    """
    paths = tuple(f'pose.bones["{bpy.utils.escape_identifier(bone)}"].{kind}' for bone in bones)
    for name, slot_name in playing(owner):
        action = bpy.data.actions[name]
        for curve in _curves(action, slot := action.slots[slot_name]):
            if curve.data_path.startswith(paths) and not curve.mute:
                curve.mute = True
                action[_MUTED] = f"{action.get(_MUTED, '')}{_curve_id(slot, curve)}\n"


def restore() -> None:
    for action in bpy.data.actions:
        if _MUTED in action:
            muted = set(action.pop(_MUTED).splitlines())
            for slot in action.slots:
                for curve in _curves(action, slot):
                    if _curve_id(slot, curve) in muted:
                        curve.mute = False


def _curves(action: Any, slot: Any) -> Any:
    return getattr(anim_utils.action_get_channelbag_for_slot(action, slot), "fcurves", ())


def _curve_id(slot: Any, curve: Any) -> str:
    return f"{slot.handle} {curve.array_index} {curve.data_path}"
