"""Makes actions, and reads their curves. An *owner* is a rig, or a mesh's shape keys."""

import contextlib
import zlib
from typing import Any

import bpy
import numpy as np

from ..common.curves import keys_of
from ..live.muting import curves_in
from .keyframe_reduction import reduce_keyframes
from .tables import Table

Channel = tuple[str, int]  # a data path and an index
Curves = dict[Channel, Any]

_LINEAR, _BEZIER, _ALIGNED = 1, 2, 3
_FINER = 5  # a rotation's numbers are small for what they do, so its tolerance is divided by this
_STEP = 2.0  # radians in a frame: an angle that changes by more was only written another way


def new_action(name: str) -> Any:
    """Make an empty action with one layer of keyframes."""
    action = bpy.data.actions.new(name)
    action.layers.new("Layer").strips.new(type="KEYFRAME")
    return action


def channels_of(user: Any) -> set[Channel]:
    """Return what a strip, or an owner's active action, animates."""
    curves = curves_in(user.action, user.action_slot) if user.action and user.action_slot else ()
    return {(curve.data_path, curve.array_index) for curve in curves}


def tolerance_for(channel: Channel, tolerance: float, size: float = 1) -> float:
    """Return the keyframe reduction's tolerance for one channel: finer for a rotation.

    A bone may travel as far off as that rotation moves the end of a limb of this `size`.
    """
    if channel[0].endswith(("to_min_x", "to_min_y", "to_min_z")):
        return tolerance / _FINER * size
    is_rotation = is_layer(channel) or "rotation" in channel[0].rpartition(".")[2]
    return tolerance / _FINER if is_rotation else tolerance


def limb_size(owner: Any) -> float:
    """Return about the length of a rig's legs, in its own units. It is 1 for any other owner."""
    heads = [bone.head_local for bone in owner.data.bones] if getattr(owner, "pose", None) else []
    return float(np.ptp(heads, axis=0).max() / 2 if heads else 0) or 1.0


def is_layer(channel: Channel) -> bool:
    """Return whether a baked channel is one of a bone's layer, which no user's clip keys."""
    return '"].constraints["' in channel[0]


def add_curves(
    action: Any, slot: Any, frames: Table, curves: Curves, tolerance: float = 0, size: float = 1
) -> None:
    """Key every frame, with keyframe reduction if there is a `tolerance` (see `tolerance_for`)."""
    bag = action.layers[0].strips[0].channelbag(slot, ensure=True)
    for (path, index), values in curves.items():
        group = path.split('"')[1] if path.startswith("pose") else ""
        curve, keys = bag.fcurves.new(path, index=index, group_name=group), np.c_[frames, values]
        if np.ptp(values) == 0:
            keys = keys[:1]
        if tolerance and len(keys) > 2:
            allowed = tolerance_for((path, index), tolerance, size)
            rows, slopes = reduce_keyframes(frames * 1.0, values * 1.0, allowed)
            _add_smooth_keys(curve.keyframe_points, keys[rows], slopes)
            if path.endswith(".location") and abs(values).max() > 1 - 2 * tolerance:
                # RigLogic reads a control that is just past the end of its range as zero.
                limits, most = curve.modifiers.new("LIMITS"), max(abs(values).max(), 1)
                limits.use_min_y = limits.use_max_y = True
                limits.min_y, limits.max_y = -most, most
        else:
            _add_keys(curve.keyframe_points, keys, _LINEAR)
        if path.endswith("_rot"):  # or motion blur would show the bone spinning there
            for row in np.flatnonzero(abs(np.diff(keys_of(curve)[:, 1])) > _STEP).tolist():
                key, following = curve.keyframe_points[row : row + 2]
                if following.co.x - key.co.x < 1.5:
                    key.interpolation = "CONSTANT"
        curve.update()


def _add_keys(points: Any, keys: Table, interpolation: int) -> None:
    points.add(len(keys))
    points.foreach_set("co", keys.astype("f4").ravel())
    points.foreach_set("interpolation", np.full(len(keys), interpolation, "i4"))


def _add_smooth_keys(points: Any, keys: Table, slopes: Table) -> None:
    """Handles that reach a third of the way make each segment a cubic in time."""
    _add_keys(points, keys, _BEZIER)
    thirds = np.pad(np.diff(keys[:, 0]) / 3, 1, "edge")[:, None]
    for side, reach in (("left", -thirds[:-1]), ("right", thirds[1:])):
        handles = keys + reach * np.c_[np.ones(len(keys)), slopes]
        points.foreach_set(f"handle_{side}_type", np.full(len(keys), _ALIGNED, "i4"))
        points.foreach_set(f"handle_{side}", handles.astype("f4").ravel())


def checksum(action: Any, whole: bool) -> str:
    """Return a hash that changes when a key moves or, if `whole`, with any edit of a curve."""
    total = 0
    for curve in (curve for slot in action.slots for curve in curves_in(action, slot)):
        total = zlib.crc32(keys_of(curve).tobytes(), total)
        if whole:
            total = zlib.crc32(_shape_of(curve), total)
    return str(total)


def _shape_of(curve: Any) -> bytes:
    """What shapes a curve besides its keys' places: handles, interpolation and modifiers."""
    points = curve.keyframe_points
    handles, kinds = np.empty((2, 2 * len(points)), "f4"), np.empty(len(points), "i4")
    points.foreach_get("handle_left", handles[0])
    points.foreach_get("handle_right", handles[1])
    points.foreach_get("interpolation", kinds)
    rest = " ".join([curve.extrapolation, *(each.type for each in curve.modifiers)])
    return handles.tobytes() + kinds.tobytes() + rest.encode()


def value_at(owner: Any, channel: Channel) -> float:
    """Return the present value of one of the owner's channels."""
    value = owner.path_resolve(channel[0])
    return value if isinstance(value, float) else value[channel[1]]


def set_value(owner: Any, channel: Channel, value: float) -> None:
    """Set one of the owner's channels, without keying it."""
    item, _, name = channel[0].rpartition(".")
    if isinstance(owner.path_resolve(channel[0]), float):
        setattr(owner.path_resolve(item), name, value)
    else:
        owner.path_resolve(channel[0])[channel[1]] = value


def reset(owner: Any, values: dict[Channel, float]) -> None:
    """Set those of the channels that differ, and that the owner still has."""
    for channel, value in values.items():
        with contextlib.suppress(ValueError):
            if value_at(owner, channel) != value:
                set_value(owner, channel, value)


def assign(owner: Any, action: Any, slot: Any) -> None:
    """Make this the owner's active action and slot."""
    animation = owner.animation_data_create()
    animation.action = action
    if animation.action_slot != slot:  # setting it again can crash Blender 5.2
        animation.action_slot = slot
