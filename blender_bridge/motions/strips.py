"""Lays a motion in a rig's NLA: above the body's earlier clips, and beneath all else."""

import math
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..common.bones import TRANSFORMS, rest_value, split_path
from ..common.objects import scene_fps
from ..live.muting import curves_in
from ..rigging.controls import limbs
from ..timeline import actions, tracks
from ..timeline.actions import Curves
from .rigs import low_bones

MOTION = "charface_motion"  # a custom property of the actions: the version of their layout
_BLEND_SECONDS = 0.3
_FEWEST_LEG_BONES = 4  # that a clip of the whole body keys


class Timing(NamedTuple):
    """Where a motion starts, and for how many frames it can cross-fade from what plays there."""

    start: int
    overlap: int


def timing_of(rig: Any, scene: Any, at_current_frame: bool) -> Timing:
    """Start at the current frame, or else as the last motion ends, or else with the scene."""
    blend = max(round(_BLEND_SECONDS * scene_fps(scene)), 1)
    legs, animation = low_bones(rig), rig.animation_data
    strips = [strip for _, strip in _playing(rig) if _moves(strip, legs, _FEWEST_LEG_BONES)]
    is_hidden = bool(animation) and _active_moves(animation, legs, _FEWEST_LEG_BONES)
    if at_current_frame:
        now = scene.frame_current
        follows = is_hidden or any(strip.frame_start < now for strip in strips)
        return Timing(now, blend + 1 if follows and now > scene.frame_start else 0)
    ours = [strip for _, strip in _playing(rig) if MOTION in strip.action]
    if not ours and (is_hidden or not strips):
        return Timing(scene.frame_start, 0)
    last = max(reversed(ours or strips), key=lambda strip: strip.frame_start)
    blend = min(blend, int(last.frame_end - last.frame_start) // 2)
    return Timing(math.floor(last.frame_end) - blend, blend + 1)


def clips_move_object(rig: Any) -> bool:
    """Return whether a clip of the body keys the object too, as some files do for their travel."""
    legs, users = low_bones(rig), [strip for _, strip in _playing(rig)]
    if rig.animation_data:
        users.append(rig.animation_data)
    clips = [user for user in users if _moves(user, legs, _FEWEST_LEG_BONES)]
    return any(path in TRANSFORMS for clip in clips for path, _ in actions.channels_of(clip))


def _playing(rig: Any) -> list[tuple[Any, Any]]:
    """Return the tracks and strips that set the pose, rather than add to it, from the bottom up."""
    found = tracks.strips_of(rig)
    return [(t, s) for t, s in found if not (t.mute or s.mute) and s.blend_type == "REPLACE"]


def _moves(user: Any, bones: set[str], fewest: int = 1) -> bool:
    """Whether a strip, or an active action, keys at least `fewest` of the `bones`."""
    return len(bones & {split_path(path)[0] for path, _ in actions.channels_of(user)}) >= fewest


def _active_moves(animation: Any, bones: set[str], fewest: int = 1) -> bool:
    return animation.action_blend_type == "REPLACE" and _moves(animation, bones, fewest)


def add_motion_strip(
    rig: Any, action: Any, curves: Curves, timing: Timing, bearing: set[str], face: set[str]
) -> list[str]:
    """Key the `curves` in a new slot of `action`, play it as a strip, and return what to tell.

    A clip that keys any of the `bearing` bones is one that this motion takes over from. What it
    does to the bones of the `face` goes on. Limbs that have IK controls are in FK while it plays.
    """
    controls = set(limbs.marked_bones(rig).values())
    bearing, in_fk = bearing | controls, limbs.fk_channels(rig)
    animation, notes = rig.animation_data_create(), []
    frames = timing.start + np.arange(len(next(iter(curves.values()))), dtype=float)
    if not animation.use_nla:  # none of its strips played, and they must not start to
        for each in animation.nla_tracks:
            each.mute = True
        animation.use_nla = True
        notes.append(f"The NLA of {rig.name} was off. It is on, with its earlier tracks muted.")
    clips = [(track, strip) for track, strip in _playing(rig) if _moves(strip, bearing)]
    later = [each for _, each in clips if MOTION in each.action and each.frame_start > timing.start]
    covered = [(track, strip) for track, strip in clips if strip not in later]
    for strip in (each for each in later if each.extrapolation == "HOLD"):
        strip.extrapolation = "HOLD_FORWARD"  # or its first pose would hide this motion
    if later:
        notes.append(f"{later[0].name} still takes over later, from the place where it was added.")
    track = _track_above(rig, covered)
    if _active_moves(animation, bearing):
        notes.append(
            f"{animation.action.name} would have hidden the motion. It is now a strip beneath "
            f"it, in the NLA editor of {rig.name}."
        )
        covered.append((track, _push_down(animation, track, int(frames[-1]))))
        track = animation.nla_tracks.new(prev=track)
    elif _active_moves(animation, {split_path(path)[0] for path, _ in curves}):
        notes.append(f"The bones that {animation.action.name} keys go on following it.")

    stilled = _stilled_channels(rig, [strip for _, strip in covered], face | controls) | in_fk
    curves = {channel: np.full(len(frames), value) for channel, value in stilled.items()} | curves
    slot = action.slots.new("OBJECT", rig.name)
    actions.add_curves(action, slot, frames, curves)
    strip = tracks.add_strip(track, action.name, action, slot)
    strip.action_frame_end = max(frames[-1], frames[0] + 1)  # a curve that is still has one key
    strip.blend_in = max(timing.overlap - 1, 0)
    strip.extrapolation = "HOLD_FORWARD" if covered else "HOLD"
    if solo := next((each for each in animation.nla_tracks if each.is_solo), None):
        notes.append(f"The motion will play once the track {solo.name} is no longer solo.")
    return notes


def new_motion_action(name: str) -> Any:
    """Make an empty action that is known for a motion's."""
    action = actions.new_action(name)
    action[MOTION] = 1
    return action


def _track_above(rig: Any, covered: list[tuple[Any, Any]]) -> Any:
    """Return an empty track just above the `covered` strips, or else beneath all that play."""
    all_tracks = rig.animation_data.nla_tracks
    if covered:
        return all_tracks.new(prev=covered[-1][0])
    lowest = next((track for track in all_tracks if track.strips and not track.mute), None)
    return tracks.empty_track_beneath(lowest) if lowest else all_tracks.new()


def _push_down(animation: Any, track: Any, last_frame: int) -> Any:
    """Make the active action a strip that plays as it did, and return the strip."""
    action, slot, scene = animation.action, animation.action_slot, bpy.context.scene
    strip = tracks.add_strip(track, action.name, action, slot)
    strip.extrapolation = animation.action_extrapolation
    curves = curves_in(action, slot)
    if any(curve.modifiers or curve.extrapolation != "CONSTANT" for curve in curves):
        # A strip stops at the end of its range, where a cycle would have gone on.
        strip.use_sync_length = False
        strip.action_frame_start = min(strip.action_frame_start, scene.frame_start)
        strip.action_frame_end = max(strip.action_frame_end, scene.frame_end, last_frame)
        strip.frame_start_ui = strip.action_frame_start
    if animation.action_influence < 1:
        strip.influence = animation.action_influence
        strip.use_animated_influence = True
    animation.action, animation.action_influence = None, 1
    return strip


def _stilled_channels(rig: Any, covered: list[Any], kept: set[str]) -> dict[Any, float]:
    """Return the values that keep the `covered` clips from showing through, as in twist bones.

    Bones but the `kept` go to rest. The object, which carries some files' travel, stays as it is.
    """
    values = {}
    for path, index in sorted({each for strip in covered for each in actions.channels_of(strip)}):
        bone, prop = split_path(path)[0], path.rpartition(".")[2]
        if path in TRANSFORMS:
            values[path, index] = actions.value_at(rig, (path, index))
        elif prop in TRANSFORMS and bone in rig.pose.bones and bone not in kept:
            values[path, index] = rest_value(prop)[index]
    return values
