"""Finds an armature's clips, and reads and writes the curves of its bones' transforms."""

from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Euler, Matrix, Quaternion

from ..common.bones import TRANSFORMS, bone_path, rest_value, rotation_property, split_path
from ..common.curves import continuous, keys_of

ORIGINAL = "charface_original"  # a custom property of the actions that are kept for an old skeleton
_LINEAR = 1
_SAME_VALUE = 1e-6

Channels = dict[tuple[str, int], Any]  # one transform's F-curves, by property and index


class Clip(NamedTuple):
    """The part of an action that animates one object."""

    action: Any
    slot: Any

    @property
    def curves(self) -> Any:
        """Its F-curves."""
        return action_get_channelbag_for_slot(self.action, self.slot).fcurves

    def transforms(self) -> dict[str, Channels]:
        """Return its keyed transforms by bone name. The object's own is under the empty name."""
        found: dict[str, Channels] = {}
        for curve in self.curves:
            bone, rest = split_path(curve.data_path)
            if (name := rest.removeprefix(".")) in TRANSFORMS and len(curve.keyframe_points):
                found.setdefault(bone, {})[name, curve.array_index] = curve
        return found


def clips_of(armature: Any) -> list[Clip]:
    """Return the clips that an armature plays, and unused ones that can only be meant for it."""
    own = set(armature.data.bones.keys())
    others = [each for each in bpy.data.objects if each.pose and each != armature]
    clips = []
    for action in (each for each in bpy.data.actions if ORIGINAL not in each):
        for slot in action.slots:
            if action_get_channelbag_for_slot(action, slot) is None:
                continue
            clip, users = Clip(action, slot), slot.users()
            if armature in users:
                clips.append(clip)
            elif not users:
                keyed = {split_path(curve.data_path)[0] for curve in clip.curves} - {""}
                fit = len(keyed & own)
                has_rival = any(len(keyed & set(each.data.bones.keys())) >= fit for each in others)
                is_named = slot.target_id_type == "OBJECT" and slot.name_display == armature.name
                if (is_named and (fit or not keyed)) or (2 * fit > len(keyed) and not has_rival):
                    clips.append(clip)
    return clips


def sample_times(curves: list[Any]) -> Any:
    """Return the frames of all keys, and each whole frame in the longer gaps of a moving curve."""
    times = []
    for curve in curves:
        keys = keys_of(curve)
        times.append(keys[:, 0])
        if np.ptp(keys[:, 1]) > _SAME_VALUE or curve.modifiers:
            for gap in np.flatnonzero(np.diff(keys[:, 0]) > 1.001):
                times.append(np.arange(np.ceil(keys[gap, 0]), keys[gap + 1, 0]))
    return np.unique(np.concatenate(times).astype(float).round(3))


def sample_bases(owner: Any, channels: Channels, times: Any) -> Any:
    """Return a pose bone's or an object's `matrix_basis` at `times`, (times, 4, 4).

    What is not keyed is at rest on a bone, and as it is now on an object.
    """
    is_bone, frames = isinstance(owner, bpy.types.PoseBone), times.tolist()
    columns = []
    for name in ("location", rotation_property(owner), "scale"):
        still = rest_value(name) if is_bone else getattr(owner, name)
        rows = np.tile(still[:], (len(times), 1))
        for index in range(rows.shape[1]):
            if curve := channels.get((name, index)):
                rows[:, index] = [curve.evaluate(frame) for frame in frames]
        columns.append(rows)
    if is_bone and owner.bone.use_connect:
        columns[0][:] = 0
    mode = owner.rotation_mode
    return np.array(
        [
            Matrix.LocRotScale(location, _as_rotation(rotation, mode), scale)
            for location, rotation, scale in zip(*(each.tolist() for each in columns), strict=True)
        ]
    )


def _as_rotation(values: list[float], mode: str) -> Any:
    if mode == "QUATERNION":
        return Quaternion(values).normalized()
    return Quaternion(values[1:], values[0]) if mode == "AXIS_ANGLE" else Euler(values, mode)


def basis_values(bone: Any, bases: Any, sign: float = 1) -> dict[str, Any]:
    """Return a pose bone's properties, (times, 3 or 4), for its `bases`, (times, 4, 4).

    No rotation jumps from the one before. The first quaternion's W has this `sign`.
    """
    parts = [Matrix(each).decompose() for each in bases.tolist()]
    locations, rotations, scales = (np.array(each) for each in zip(*parts, strict=True))
    rotations = continuous(rotations, (sign, 0, 0, 0))
    if bone.rotation_mode == "AXIS_ANGLE":
        turns = [Quaternion(each).to_axis_angle() for each in rotations.tolist()]
        rotations = np.array([(angle, *axis) for axis, angle in turns])
    elif bone.rotation_mode != "QUATERNION":
        eulers = [Euler((0, 0, 0), bone.rotation_mode)]
        for _, rotation, _ in parts:
            eulers.append(rotation.to_euler(bone.rotation_mode, eulers[-1]))
        rotations = np.array(eulers[1:])
    return {"location": locations, rotation_property(bone): rotations, "scale": scales}


class Style(NamedTuple):
    """What new curves take over from those that they were sampled from."""

    is_cyclic: bool
    is_muted: bool
    extrapolation: str

    @classmethod
    def of(cls, curves: list[Any]) -> "Style":
        """Return the style of these F-curves."""
        is_cyclic = any(each.type == "CYCLES" for curve in curves for each in curve.modifiers)
        return cls(is_cyclic, all(curve.mute for curve in curves), curves[0].extrapolation)


def key_bone(clip: Clip, bone: str, times: Any, values: dict[str, Any], style: Style) -> None:
    """Key a bone's properties, (times, 3 or 4), in place of any curves that they have."""
    curves = clip.curves
    for name, rows in values.items():
        path = f"{bone_path(bone)}.{name}"
        for index, column in enumerate(rows.T):
            if old := curves.find(path, index=index):
                curves.remove(old)
            keys = np.column_stack([times, column]).astype("f4")
            if len(keys) > 2 and np.ptp(column) < _SAME_VALUE:
                keys = keys[[0, -1]]
            curve = curves.new(path, index=index, group_name=bone)
            curve.keyframe_points.add(len(keys))
            curve.keyframe_points.foreach_set("co", keys.ravel())
            curve.keyframe_points.foreach_set("interpolation", np.full(len(keys), _LINEAR, "i4"))
            curve.mute, curve.extrapolation = style.is_muted, style.extrapolation
            if style.is_cyclic:
                curve.modifiers.new("CYCLES")
            curve.update()
