"""Readies an owner for a bake's strips, so that the user's own animation plays on as it did.

Bones are baked as layers, on channels of their own, so a body's active action is left alone. Shape
keys and a board's controls have one channel each, which the user's action would take from the
strips beneath it. There it adds to them.
"""

from typing import Any

import bpy
import numpy as np

from ..common.curves import keys_of
from ..live.muting import curves_in
from . import actions, provenance
from .actions import Channel, Curves
from .provenance import BAKE, FLAT, HAND, REST
from .tracks import add_strip, playing_tracks, strips_of, track_for

_PERFORMANCE = 8  # controls. An action that moves as many is a whole face, which a line covers


def prepare(owner: Any, sampled: Curves) -> list[str]:
    """Ready `owner` for strips of these curves, and return notes for the user."""
    leave_single_action(owner)
    if not sampled:
        return []
    data = owner.animation_data_create()
    notes = _wake_nla(owner)
    shared = {channel for channel in sampled if not actions.is_layer(channel)}
    is_first = all(
        actions.is_layer(channel)
        for _, strip in strips_of(owner, BAKE)
        for channel in actions.channels_of(strip)
    ) and not strips_of(owner, REST)
    if shared and is_first and _is_performance(data, shared):
        notes.append(f"'{data.action.name}' is now a strip, which the line covers while it plays")
        push_down(owner)
    if owner.id_type == "KEY":
        _keep_at_rest(owner, shared)
    if shared and (is_first or not data.action or shared & actions.channels_of(data)):
        notes += _make_additive(owner, shared)
    return notes


def _wake_nla(owner: Any) -> list[str]:
    """Settings that Blender ignores until a strip plays must not start to count."""
    data, notes = owner.animation_data, []
    if not data.use_nla:
        for track in data.nla_tracks:
            if any(not (each.action and _is_ours(each.action)) for each in track.strips):
                track.mute = True
        data.use_nla = True
        notes.append(f"The NLA of {owner.name} was off. It is now on, with your own tracks muted")
    if solo := next((track for track in data.nla_tracks if track.is_solo), None):
        notes.append(f"On {owner.name} the line plays once you clear the solo star of {solo.name}")
    elif not any(track.strips for track in playing_tracks(owner)):
        settings = data.action_influence, data.action_blend_type, data.action_extrapolation
        if data.action and (settings[0] < 1 or settings[2] == "NOTHING"):
            notes.append(
                f"'{data.action.name}' played in full, as there was no strip. "
                "Its Influence and Extrapolation are reset so that it still does"
            )
        data.action_influence, data.action_blend_type = 1, "REPLACE"
        if data.action_extrapolation == "NOTHING":
            data.action_extrapolation = "HOLD"
    return notes


def _is_ours(action: Any) -> bool:
    return BAKE in action or REST in action


def _is_performance(data: Any, controls: set[Channel]) -> bool:
    """Whether the active action is a captured face: added to a line, it would double it."""
    if not data.action_slot:
        return False
    # The DNA add-on's imports are named so, as are the bakes that were stored as active actions.
    if "charface_head" in data.action or "_face_board_" in data.action.name:
        return True
    curves = curves_in(data.action, data.action_slot)
    if any(curve.modifiers for curve in curves):  # a strip would cut a cycle short
        return False
    own = (each for each in curves if (each.data_path, each.array_index) in controls)
    keyed = (keys_of(each)[:, 1] for each in own if each.keyframe_points)
    return sum(bool(np.ptp(values)) for values in keyed) >= _PERFORMANCE


def _make_additive(owner: Any, controls: set[Channel]) -> list[str]:
    data = owner.animation_data
    own = actions.channels_of(data)
    beneath = (strip for track in playing_tracks(owner) for strip in track.strips)
    hidden = own & set().union(*map(actions.channels_of, beneath))
    if owner.id_type == "KEY":  # its Rest strip now hides what the action hid
        data.action_blend_type = "ADD"
    elif not hidden or data.action_blend_type != "REPLACE":
        data.action_blend_type = "COMBINE"
    elif own & controls:
        return [f"'{data.action.name}' hides the line on the controls that it keys"]
    return []


def push_down(owner: Any) -> None:
    """Make the active action the top strip."""
    data = owner.animation_data
    strip = add_strip(track_for(owner), data.action.name, data.action, data.action_slot)
    strip.blend_type, strip.extrapolation = data.action_blend_type, data.action_extrapolation
    data.action = None


def leave_single_action(owner: Any) -> None:
    """Go back to the strips, from tweak mode too. An edited single action stays, on top of them."""
    if not (data := owner.animation_data):
        return
    if data.use_tweak_mode:
        data.use_tweak_mode = False
    if not (data.action and FLAT in data.action):
        return
    flat = data.action
    if flat[FLAT] != provenance.checksum(flat):
        push_down(owner)
    else:
        data.action = None
        for track, strip in strips_of(owner, HAND)[-1:]:
            actions.assign(owner, strip.action, strip.action_slot)
            data.nla_tracks.remove(track)
        if not flat.users:
            bpy.data.actions.remove(flat)
    baked = (each for _, strip in strips_of(owner, BAKE) for each in actions.channels_of(strip))
    if owner.id_type == "KEY":
        data.action_blend_type = "ADD"
    elif not all(map(actions.is_layer, baked)):
        data.action_blend_type = "COMBINE"


def _keep_at_rest(keys: Any, controls: set[Channel]) -> None:
    """Lay the Rest strip, which holds what the keys were at, and which the user's actions add to.

    Without it Blender 5.0 starts every animated shape key from 1.
    """
    data = keys.animation_data
    own, in_clips = actions.channels_of(data), _keyed_by_any_clip(keys)
    adds_already = data.action_blend_type == "ADD"
    if not strips_of(keys, REST):
        action = actions.new_action(f"{keys.name}_rest")
        action[REST] = True
        add_strip(track_for(keys), "Rest", action, action.slots.new("KEY", keys.name))
    rest_track, rest = strips_of(keys, REST)[0]
    rest_track.mute = rest.mute = False
    lower = strips_of(keys)[: [strip for _, strip in strips_of(keys)].index(rest)]
    beneath = set().union(*(actions.channels_of(strip) for track, strip in lower if not track.mute))
    if adds_already:
        channels = (controls | (in_clips - own)) - beneath
    else:
        channels = (controls | in_clips) - (beneath - own)
    channels -= actions.channels_of(rest)
    levels = {c: (0.0 if c in in_clips else actions.value_at(keys, c),) for c in sorted(channels)}
    actions.add_curves(rest.action, rest.action_slot, np.ones(1), levels)
    if bpy.app.version < (5, 1) and data.action and adds_already:
        for curve in curves_in(data.action, data.action_slot):  # these added to that 1
            for key in curve.keyframe_points if (curve.data_path, 0) in channels else ():
                key.co_ui.y += 1


def _keyed_by_any_clip(keys: Any) -> set[Channel]:
    """The values of these shape keys that its actions key, and those that it could be given."""
    values = {block.path_from_id("value") for block in keys.key_blocks}
    return {
        (curve.data_path, 0)
        for action in bpy.data.actions
        for slot in action.slots
        if slot.target_id_type == "KEY" and (keys in slot.users() or not slot.users())
        for curve in curves_in(action, slot)
        if curve.data_path in values
    }
