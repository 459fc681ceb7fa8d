"""Turns a table of controls into keyframes, and keeps keyframes out of live capture's way."""

from collections.abc import Iterable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy_extras import anim_utils
from mathutils import Euler

from . import posing, shaping
from .hosts import Character
from .tables import Table

Curves = dict[tuple[str, str, int], Any]  # values by bone or shape key, property and index

_LINEAR = 1
_MUTED, _HEAD = "charface_muted", "charface_head"  # custom properties of actions


def key_face(board: Any, name: str, frames: Table, controls: Sequence[str], table: Table) -> None:
    """Location curves in the first slot, and nothing else: the host's bake reads just that."""
    curves = {
        (control[:-3], "location", "xyz".index(control[-1])): values
        for control, values in zip(controls, table.T, strict=False)
        if control[:-3] in board.pose.bones and control[-3:-1] == ".t"
    }
    _assign(board, *_keyed(_new_action(name), board, frames, curves))


def key_head(chain: posing.Chain, name: str, frames: Table, table: Table, board: Any) -> None:
    curves = _rotation_curves(chain, table[:, -4:].tolist())
    action, slot = _keyed(_new_action(name, over_the_body=True), chain.rig, frames, curves)
    if chain.rig == board:  # its one active action is the face's
        _push_down(board.animation_data_create(), action, slot)
    else:
        _lay_over(chain.rig, action, slot)


def key_figure(figure: Character, head: list[Any], name: str, frames: Table, named: Any) -> None:
    """One action, with a slot for the rig and one for each mesh's keys: exporters see one clip.

    `named` has each control's values by its name, and the head's rotations under None.
    """
    action, rig = _new_action(name, over_the_body=True), figure.board
    columns: Any = {slot: named[c] for slot, c in enumerate(figure.plan["controls"]) if c in named}
    for mesh, slots in shaping.free_keys(figure):
        if curves := {(key, "value", 0): columns[n] for key, n in slots.items() if n in columns}:
            _assign(mesh.data.shape_keys, *_keyed(action, mesh.data.shape_keys, frames, curves))
    rigs: dict[Any, Curves] = {rig: {}}
    for bone, axes in shaping.bones_in(figure, "moves").items():
        rigs[rig] |= {(bone, "location", i): columns[n] for i, n in enumerate(axes) if n in columns}
    for bone, axes in shaping.bones_in(figure, "turns").items():
        angles = np.column_stack([columns.get(slot, 0 * frames) for slot in axes]).tolist()
        turns = [Euler(row).to_quaternion() for row in angles]
        rigs[rig] |= _rotation_curves(posing.Chain(rig, [bone], figure.plan["axes"]), turns)
    for chain in head:
        rigs.setdefault(chain.rig, {}).update(_rotation_curves(chain, named[None]))
    for owner in filter(rigs.get, rigs):
        _lay_over(owner, *_keyed(action, owner, frames, rigs[owner]))


def _rotation_curves(chain: posing.Chain, rotations: list[Any]) -> Curves:
    return {
        (bone.name, path, index): column
        for bone, path, values in posing.bone_rotations(chain, rotations)
        for index, column in enumerate(np.array([value[:] for value in values]).T)
    }


def _new_action(name: str, over_the_body: bool = False) -> Any:
    action = bpy.data.actions.new(name)
    action.use_fake_user = True
    action.layers.new("Layer").strips.new(type="KEYFRAME")
    if over_the_body:
        action[_HEAD] = True
    return action


def _keyed(action: Any, owner: Any, frames: Table, curves: Curves) -> tuple[Any, Any]:
    """`action`, and its new slot for `owner`: a rig, or a mesh's shape keys."""
    slot = action.slots.new(owner.id_type, owner.name)
    bag = action.layers[0].strips[0].channelbag(slot, ensure=True)
    keys = np.column_stack([frames, frames]).astype(np.float32)
    linear = np.full(len(frames), _LINEAR, np.int32)
    for (item, path, index), values in curves.items():
        curve = bag.fcurves.new(_path(item, path), index=index, group_name=item * (path != "value"))
        keys[:, 1] = values
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", keys.ravel())
        curve.keyframe_points.foreach_set("interpolation", linear)
        curve.update()
    return action, slot


def _path(item: str, path: str) -> str:
    items = "key_blocks" if path == "value" else "pose.bones"
    return f'{items}["{bpy.utils.escape_identifier(item)}"].{path}'


def _lay_over(rig: Any, action: Any, slot: Any) -> None:
    animation = rig.animation_data_create()
    if animation.action and _HEAD not in animation.action:  # the body's motion plays on beneath
        _push_down(animation, animation.action, animation.action_slot)
    _assign(rig, action, slot)


def _assign(owner: Any, action: Any, slot: Any) -> None:
    animation = owner.animation_data_create()
    if animation.action:
        animation.action.use_fake_user = True  # else saving would drop it
    animation.action = action
    if animation.action_slot != slot:  # setting it again can crash Blender 5.2
        animation.action_slot = slot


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


def suspend(owner: Any, items: Iterable[str], kind: str) -> None:
    """Mute the curves that would override live input at each frame change.

    The action itself remembers which, so that undo and a crash's autosave keep the two in step.
    """
    paths = tuple(_path(item, kind) for item in items)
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
