"""Turns a bone's baked rotation or travel into curves, and looks after the layers they key."""

from typing import Any

import bpy
import numpy as np
from bpy.app.handlers import persistent
from mathutils import Euler, Quaternion

from ..common.bones import rotation_property
from ..common.curves import continuous
from ..live import layers
from ..live.link import Message
from ..live.muting import curves_in, playing
from ..ui import connection
from ..ui.replacing import is_direct_bake
from . import actions
from .actions import Curves
from .provenance import FORMAT_VERSION, VERSION
from .tables import Table
from .tracks import overlaps, playing_tracks, strips_of

_LAYERED = "charface_layers"  # a custom property of rigs with baked layers: their format's version
_KINDS = {layers.ROTATION: layers.LAYER, layers.LOCATION: layers.PLACE}  # with a constraint of each
_MOST_WINDING = 2.0  # radians by which Euler angles may add up to more than they need to


def meets_direct_bake(rig: Any, frames: Table) -> bool:
    """Return whether a bake with no layers plays on these frames. A layer could not cover it."""
    users = [
        strip
        for track, strip in strips_of(rig)
        if not (track.mute or strip.mute)
        if overlaps(strip, frames[0], frames[-1]) or strip.extrapolation != "NOTHING"
    ]
    users += [rig.animation_data] if rig.animation_data else []
    slotted = (each for each in users if each.action_slot)
    return any(is_direct_bake(each.action, each.action_slot) for each in slotted)


def layer_curves(bone: Any, wxyz: Table, replaces: Any, order: str = "XYZ") -> Curves:
    """Return the curves of a bone's layer, from its local rotations, (n, 4).

    `replaces`, a number or (n,), is how much of the bone's own rotation is taken away.
    """
    order = getattr(bone.constraints.get(layers.LAYER), "to_euler_order", order)
    return _layer(bone, layers.ROTATION, replaces, _unwound_eulers(wxyz, order))


def location_curves(bone: Any, translations: Table, replaces: Table) -> Curves:
    """Return the curves of a bone's location layer, from its local translations, (n, 3)."""
    return _layer(bone, layers.LOCATION, replaces, translations.astype(float))


def _layer(bone: Any, kind: str, replaces: Any, rows: Table) -> Curves:
    columns = [np.zeros(len(rows)) + replaces, *rows.T]
    paths = layers.data_paths(bone.name, kind)
    return {(path, 0): column for path, column in zip(paths, columns, strict=True)}


def _unwound_eulers(wxyz: Table, order: str) -> Table:
    """Convert quaternions, (n, 4), to Euler angles that stay small, and so step now and then.

    Strips blend angle by angle, so angles that had wound up in a spin would spin the bone back.
    """
    angles = [Euler((0, 0, 0), order)]
    for each in map(Quaternion, wxyz.tolist()):
        nearest, least = each.to_euler(order, angles[-1]), each.to_euler(order)
        is_wound = sum(map(abs, nearest)) > sum(map(abs, least)) + _MOST_WINDING
        angles.append(least if is_wound else nearest)
    return np.array(angles[1:])


def direct_curves(bone: Any, wxyz: Table) -> Curves:
    """Return the curves of a bone's own rotation, from its local rotations, (n, 4)."""
    path = bone.path_from_id(rotation_property(bone))
    columns = _in_rotation_mode(wxyz, bone.rotation_mode).T
    return {(path, index): column for index, column in enumerate(columns)}


def _in_rotation_mode(wxyz: Table, mode: str) -> Table:
    """Convert quaternions, (n, 4), to a bone's rotation mode, with no jump between frames."""
    wxyz = continuous(wxyz)
    if mode == "QUATERNION":
        return wxyz
    quaternions = [Quaternion(row) for row in wxyz.tolist()]
    if mode == "AXIS_ANGLE":
        return np.array([(each.angle, *each.axis) for each in quaternions])
    angles = [Euler((0, 0, 0), mode)]
    for each in quaternions:
        angles.append(each.to_euler(mode, angles[-1]))
    return np.array(angles[1:])


def add_layers(owner: Any, curves: Curves, plan: Message) -> None:
    """Give a layer to each bone of `owner` that these curves key one on."""
    orders = {each["bone"]: each["order"] for each in plan["body"] if each["owner"] == owner.name}
    for bone in owner.pose.bones if getattr(owner, "pose", None) else ():
        for kind in _KINDS:
            if (layers.data_paths(bone.name, kind)[0], 0) in curves:
                layers.add(bone, kind, orders.get(bone.name, "XYZ"))
                owner[_LAYERED] = FORMAT_VERSION
    if anchor := bpy.data.objects.get(layers.ANCHOR):
        anchor.use_fake_user = True  # being a constraint's target does not get it saved


def remove_unused_layers() -> None:
    """Remove the layers that no strip keys any more."""
    for rig in _layered_rigs():
        keyed = {curve.data_path for each in playing(rig) for curve in curves_in(*each)}
        for bone, kind in _layers_of(rig):
            if keyed.isdisjoint(layers.data_paths(bone.name, kind)):
                layers.clear(bone, kind)


def _layered_rigs() -> list[Any]:
    return [each for each in bpy.data.objects if each.pose and _LAYERED in each]


def _layers_of(rig: Any) -> list[tuple[Any, str]]:
    """Each layer's bone and kind."""
    bones = [bone for bone in rig.pose.bones if bone.constraints]
    return [(bone, kind) for bone in bones for kind in _KINDS if _KINDS[kind] in bone.constraints]


@persistent
def rest_silent_layers(*_: object) -> None:
    """Reset the layers whose tracks were muted or deleted, as they would keep their last values."""
    live = connection.session.player.live_objects if connection.session else ()
    for rig in _layered_rigs():
        if rig.name in live:
            continue
        strips = (strip for track in playing_tracks(rig) for strip in track.strips)
        keyed = {path for strip in strips for path in _baked_paths(strip)}
        if rig.animation_data:
            keyed |= {path for path, _ in actions.channels_of(rig.animation_data)}
        for bone, kind in _layers_of(rig):
            silent = [path for path in layers.data_paths(bone.name, kind) if path not in keyed]
            actions.reset(rig, {(path, 0): 0.0 for path in silent})


def _baked_paths(strip: Any) -> set[str]:
    """What a strip keys, unless it is a clip of the user's."""
    if strip.type == "META":
        return {path for each in strip.strips for path in _baked_paths(each)}
    if strip.action and VERSION in strip.action:
        return {path for path, _ in actions.channels_of(strip)}
    return set()


HANDLERS = [
    (bpy.app.handlers.frame_change_pre, rest_silent_layers),
    (bpy.app.handlers.depsgraph_update_pre, rest_silent_layers),
]
