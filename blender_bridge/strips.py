"""Lays bakes in the NLA, and flattens them into one action.

From the bottom up, an owner has its earlier motion, its lines, its patches, and its active action,
in which hand-made keys add to all that. Each strip has its own track, so that any two can overlap.
"""

import contextlib
import json
from typing import Any, NamedTuple

import bpy
import numpy as np

from . import actions
from .actions import Channel, Curves
from .tables import Table

# Custom properties of actions.
_BAKE = "charface_bake"  # what it was baked from. A new bake of the same replaces it
_RANGE = "charface_range"  # a line's `Excerpt`
_PATCH, _REST, _HAND = "charface_patch", "charface_rest", "charface_hand"
_STILL = "charface_still"  # by slot, the controls that needed no curve, with their values
_BAKED, _FLAT = "charface_checksum", "charface_flat"  # checksums of a bake, and of a single action


class Excerpt(NamedTuple):
    """The part of a take that a line plays."""

    trim_in: float  # seconds
    trim_out: float  # seconds, or 0 for the take's end
    frame: float  # where `trim_in` was laid

    def overlaps(self, stored: Any) -> bool:
        other = Excerpt(*stored or (0, 0, 0))
        return max(self.trim_in, other.trim_in) < min(e.trim_out or np.inf for e in (self, other))


class Layer(NamedTuple):
    """One bake, for one character."""

    name: str
    identity: str
    excerpt: Excerpt
    frames: Table
    blend: float  # frames: before and after a line, or within the ends of a patch
    patch: bool
    tolerance: float


def _strips(owner: Any, having: str = "") -> list[tuple[Any, Any]]:
    """Tracks and their strips, from the bottom up: all, or those whose action is so marked."""
    tracks = owner.animation_data.nla_tracks if owner.animation_data else ()
    found = ((track, strip) for track in tracks for strip in track.strips if strip.action)
    return [(track, strip) for track, strip in found if not having or having in strip.action]


def lay(character: str, layer: Layer, moves: dict[Any, Curves], rests: dict[Any, Curves]) -> None:
    """`moves` has the values of each owner's channels, and `rests` the neutral value of each."""
    for owner in moves:
        _prepare(owner, bool(moves[owner]))
    _remove(moves, layer)
    action, stills = actions.new_action(f"{character}_{layer.name}"), {}
    first, last = layer.frames[[0, -1]] + np.array([-1, 1]) * layer.blend * (not layer.patch)
    action.use_frame_range, action.frame_start, action.frame_end = True, first, max(last, first + 1)
    for owner in filter(moves.get, moves):
        rest, slot = rests[owner], action.slots.new(owner.id_type, owner.name)
        curves = _needed(owner, moves[owner], rest, (first, last), layer.tolerance)
        stills[slot.identifier] = [(*each, rest[each]) for each in rest if each not in curves]
        actions.add_curves(action, slot, layer.frames, curves, layer.tolerance)
        if owner.id_type == "KEY":
            _keep_at_rest(owner, set(curves))
        if layer.patch and not owner.animation_data.nla_tracks:
            _track_for(owner)  # for a later line: Blender cannot add a track at the bottom
        strip = _add_strip(_track_for(owner, layer.patch), layer.name, action, slot)
        strip.extrapolation, strip.blend_in, strip.blend_out = "NOTHING", layer.blend, layer.blend
    action[_BAKE], action[_STILL] = layer.identity, json.dumps(stills)
    action[_BAKED] = actions.checksum(action)
    if layer.patch:
        action[_PATCH] = True
    else:
        action[_RANGE] = [float(each) for each in layer.excerpt]
    for owner in moves:
        settle(owner)


def excerpt_of(take: str) -> Excerpt | None:
    """What this scene plays of a take and where that now lies, if it is just one part."""
    objects = list(bpy.context.scene.objects)
    found = {
        Excerpt(*strip.action[_RANGE]): strip.frame_start - strip.action_frame_start
        for owner in (*objects, *(getattr(each.data, "shape_keys", None) for each in objects))
        for _, strip in (_strips(owner, _RANGE) if owner else ())
        if strip.action[_BAKE] == take
    }
    moved = [excerpt._replace(frame=excerpt.frame + by) for excerpt, by in found.items()]
    return moved[0] if len(moved) == 1 else None


def _needed(owner: Any, moves: Curves, rest: Curves, span: Any, tolerance: float) -> Curves:
    """Those that leave their rest, or must hide what lies beneath. A rotation stays whole."""
    beneath: set[Channel] = set()
    for _, strip in _strips(owner):
        overlaps = strip.frame_start < span[1] and strip.frame_end > span[0]
        if _REST not in strip.action and (overlaps or strip.extrapolation != "NOTHING"):
            beneath |= actions.channels_of(strip)
    least = {each: max(actions.tolerance_for(each, tolerance), 1e-6) for each in moves}
    wanted = {each for each in moves if abs(moves[each] - rest[each]).max() > least[each]} | beneath
    turned = {path for path, _ in wanted if not path.endswith(".location")}
    return {each: moves[each] for each in moves if each in wanted or each[0] in turned}


def settle(owner: Any) -> None:
    """Put the controls that have no curve at rest, where live capture may have moved them."""
    for channel, value in _stills(owner).items():
        with contextlib.suppress(ValueError):  # it has been deleted since
            actions.set_value(owner, channel, value)


def _stills(owner: Any) -> dict[Channel, float]:
    strips = (strip for _, strip in _strips(owner, _STILL) if strip.action_slot)
    rows = (json.loads(each.action[_STILL]).get(each.action_slot.identifier, ()) for each in strips)
    return {(path, index): value for each in rows for path, index, value in each}


def _track_for(owner: Any, on_top: bool = True) -> Any:
    """An empty track: on top, or else beneath the patches."""
    tracks = owner.animation_data.nla_tracks
    if on_top:
        return tracks.new()
    patches = [track for track, _ in _strips(owner, _PATCH)]
    lower = [track for track in tracks if track not in patches] or [tracks.new()]
    return tracks.new(prev=lower[-1]) if lower[-1].strips else lower[-1]


def _add_strip(track: Any, name: str, action: Any, slot: Any) -> Any:
    start = action.frame_range[0]
    strip = track.strips.new(name, int(start), action)
    track.name, strip.name, strip.frame_start_ui = name, name, start
    if slot and strip.action_slot != slot:
        strip.action_slot = slot
    return strip


def _push_down(owner: Any) -> None:
    data = owner.animation_data
    strip = _add_strip(_track_for(owner), data.action.name, data.action, data.action_slot)
    strip.blend_type, strip.extrapolation = data.action_blend_type, data.action_extrapolation
    data.action = None


def _prepare(owner: Any, is_moved: bool = False) -> None:
    """Leave nothing but hand-made keys in the active action."""
    data = owner.animation_data_create()
    if data.use_tweak_mode:
        data.use_tweak_mode = False
    if data.action and _FLAT in data.action:
        _unflatten(owner)
    elif data.action and (_strips(owner, _BAKE) or not is_moved):
        return
    elif data.action:  # a body's motion, or a bake from before there were strips
        _push_down(owner)
    data.action_blend_type = "ADD" if owner.id_type == "KEY" else "COMBINE"


def _unflatten(owner: Any) -> None:
    """Go back to the strips. A single action that was edited stays, on top of them."""
    data, flat = owner.animation_data, owner.animation_data.action
    if flat[_FLAT] != actions.checksum(flat):
        return _push_down(owner)
    data.action = None
    for track, strip in _strips(owner, _HAND)[-1:]:
        actions.assign(owner, strip.action, strip.action_slot)
        data.nla_tracks.remove(track)
    if not flat.users:
        bpy.data.actions.remove(flat)
    return None


def _remove(owners: Any, layer: Layer) -> None:
    """An earlier bake of the same goes. If its keys were edited, its action is kept."""
    baked = {strip.action for owner in owners for _, strip in _strips(owner, _BAKE)}
    same = (each for each in baked if each[_BAKE] == layer.identity)
    for action in (each for each in same if layer.excerpt.overlaps(each.get(_RANGE))):
        for owner in (*bpy.data.objects, *bpy.data.shape_keys):
            for track, strip in _strips(owner, _BAKE)[::-1]:
                if strip.action == action:
                    track.strips.remove(strip)
                    tracks, patches = owner.animation_data.nla_tracks, _strips(owner, _PATCH)
                    holds_a_place = patches and len(tracks) == len(patches) + 1  # see `lay`
                    if not track.strips and not holds_a_place:
                        tracks.remove(track)
        action.use_fake_user = action[_BAKED] != actions.checksum(action)
        if not action.users:
            bpy.data.actions.remove(action)


def _keep_at_rest(keys: Any, channels: set[Channel]) -> None:
    """Where no strip plays, Blender 5.0 puts an animated shape key at 1. So one always plays."""
    if not _strips(keys, _REST):
        action = actions.new_action(f"{keys.name}_rest")
        action[_REST] = True
        _add_strip(_track_for(keys), "Rest", action, action.slots.new("KEY", keys.name))
    rest = _strips(keys, _REST)[0][1]
    lower = _strips(keys)[: [strip for _, strip in _strips(keys)].index(rest) + 1]
    channels = channels.difference(*(actions.channels_of(s) for t, s in lower if not t.mute))
    actions.add_curves(rest.action, rest.action_slot, np.ones(1), dict.fromkeys(channels, (0.0,)))
    data = keys.animation_data
    if bpy.app.version < (5, 1) and data.action and data.action_blend_type == "ADD":
        for curve in actions.curves_in(data.action, data.action_slot):  # these added to that 1
            for key in curve.keyframe_points if (curve.data_path, 0) in channels else ():
                key.co_ui.y += 1


def flatten(name: str, owners: list[Any], only: str = "") -> str:
    """Key what plays into one active action, and give its name. `only` keeps one property."""
    scene, owners = bpy.context.scene, [owner for owner in owners if _strips(owner, _BAKE)]
    if not owners:
        raise ValueError("This character has no baked strips. Bake a take first")
    rows: dict[Any, dict[Channel, list[float]]] = {}
    for owner in owners:
        _prepare(owner)
        users = [owner.animation_data, *(strip for _, strip in _strips(owner))]
        channels = set(_stills(owner)).union(*map(actions.channels_of, users))
        rows[owner] = {each: [] for each in sorted(channels) if _is_there(owner, each, only)}
    spans = [(s.frame_start, s.frame_end) for each in owners for _, s in _strips(each, _BAKE)]
    frames = np.arange(np.floor(np.min(spans)), np.ceil(np.max(spans)) + 1)
    frames = np.union1d(frames, np.arange(scene.frame_start, scene.frame_end + 1))
    current = scene.frame_current
    for frame in frames:
        scene.frame_set(int(frame))
        for owner, curves in rows.items():
            for channel, values in curves.items():
                values.append(actions.value_at(owner, channel))
    action = actions.new_action(name)
    for owner, curves in rows.items():
        slot, data = action.slots.new(owner.id_type, owner.name), owner.animation_data
        actions.add_curves(action, slot, frames, curves)
        if data.action:
            data.action[_HAND] = True
            _push_down(owner)
        actions.assign(owner, action, slot)
        data.action_blend_type = "REPLACE"
    action[_FLAT] = actions.checksum(action)
    scene.frame_set(current)
    return action.name


def _is_there(owner: Any, channel: Channel, only: str) -> bool:
    with contextlib.suppress(ValueError, TypeError, LookupError):
        actions.value_at(owner, channel)
        return not only or (channel[0].startswith("pose.bones") and channel[0].endswith(only))
    return False
