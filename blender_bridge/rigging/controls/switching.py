"""Switches a limb between IK and FK without a jump, and keys the switch if the limb is animated."""

from typing import Any

import bpy
from mathutils import Matrix

from ...common.objects import scene_fps
from ...live.muting import curves_in
from .. import scene
from . import limbs
from .limbs import BLEND, CONSTRAINT, Controls

POLE_DISTANCE = 0.6  # from the elbow or knee, in the limb's length
_NEARLY_STRAIGHT = 0.02  # of its length: a joint that stands out less does not show how it bends
_FADE_SECONDS = 0.3
_ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


def switch_to_ik(controls: Controls, chain: list[Any]) -> None:
    """Bring the controls to the limb as it is posed now, and have it follow them from here on."""
    is_keying = _is_keying(controls, chain)
    before = float(controls.target[BLEND])
    match_controls(controls, chain)
    for bone in chain:  # a performance that was baked later would override the controls
        index, last = bone.constraints.find(CONSTRAINT), len(bone.constraints) - 1
        if index < last:
            bone.constraints.move(index, last)
            before *= limbs.is_keyed(list(controls))
    if is_keying:
        frame = bpy.context.scene.frame_current
        _key_controls(controls, frame)
        _key_blend(controls, {frame - 1: before, frame: 1.0})
    else:
        limbs.set_blend(controls, 1.0)


def switch_to_fk(controls: Controls, chain: list[Any]) -> None:
    """Pose the limb's own bones as it is now, or else fade into the clip that moves them on."""
    before, blender_scene = float(controls.target[BLEND]), bpy.context.scene
    frame = blender_scene.frame_current
    if not before:
        return
    if not _is_keying(controls, chain):
        match_chain(controls, chain)
        limbs.set_blend(controls, 0.0)
        return
    _key_controls(controls, frame)  # so that a later switch to IK leaves these frames alone
    if _has_clip_after(chain, frame):
        fps = scene_fps(blender_scene)
        end = frame + max(round(_FADE_SECONDS * fps), 1)
        _key_controls(controls, end)
        _key_blend(controls, {end: 0.0, frame: before})
    else:
        match_chain(controls, chain)
        for bone in chain:
            _key_rotation(bone, frame)
            if limbs.is_detached(bone, chain):
                bone.keyframe_insert("location", frame=frame, group=bone.name)
        _key_blend(controls, {frame - 1: before, frame: 0.0})


def match_controls(controls: Controls, chain: list[Any]) -> None:
    """Pose the controls so that IK gives the pose that the limb has now."""
    with scene.overridden([(controls.target.id_data.data, "pose_position", "POSE")]):
        poses = [bone.matrix.copy() for bone in chain]
        controls.target.matrix = poses[2]
        controls.pole.matrix = _pole_matrix(controls, chain[0].bone, poses)
        bpy.context.view_layer.update()
        # The offsets take up what a hinge cannot do, such as a forearm's twist.
        for offset, pose in zip(controls.leaders[:2], poses, strict=False):
            remainder = offset.matrix.to_quaternion().rotation_difference(pose.to_quaternion())
            offset.rotation_quaternion = (offset.rotation_quaternion @ remainder).normalized()


def match_chain(controls: Controls, chain: list[Any]) -> None:
    """Give the limb's own bones the rotations that they show now."""
    rig = controls.target.id_data
    with scene.overridden([(rig.data, "pose_position", "POSE")]):
        for bone in chain:
            basis = rig.convert_space(
                pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL"
            )
            _set_rotation(bone, basis.to_quaternion())
            if limbs.is_detached(bone, chain):
                bone.location = basis.translation


def _pole_matrix(controls: Controls, upper: Any, poses: list[Matrix]) -> Matrix:
    """Put the pole ahead of the elbow or knee. The `upper` bone shows where a straight one's is."""
    start, middle, end = (pose.translation for pose in poses)
    length = (middle - start).length + (end - middle).length
    carried = poses[0] @ upper.matrix_local.inverted()
    joint = carried @ controls.lower.bone.head_local
    ahead = carried.to_3x3() @ controls.upper.bone.matrix_local.col[0].xyz
    outward = joint - start + ahead.normalized() * _NEARLY_STRAIGHT * length
    outward -= outward.project(end - start)
    place = joint + outward.normalized() * POLE_DISTANCE * length
    return Matrix.LocRotScale(place, None, poses[2].to_scale())


def _set_rotation(bone: Any, rotation: Any) -> None:
    """Set it in the bone's own mode, the short way round from what it has."""
    if bone.rotation_mode == "QUATERNION":
        rotation.make_compatible(bone.rotation_quaternion)
        bone.rotation_quaternion = rotation
    elif bone.rotation_mode == "AXIS_ANGLE":
        bone.rotation_axis_angle = (rotation.angle, *rotation.axis)
    else:
        bone.rotation_euler = rotation.to_euler(bone.rotation_mode, bone.rotation_euler)


def _is_keying(controls: Controls, chain: list[Any]) -> bool:
    is_automatic = bpy.context.scene.tool_settings.use_keyframe_insert_auto
    return is_automatic or limbs.is_animated(chain) or limbs.is_keyed(list(controls))


def _has_clip_after(chain: list[Any], frame: int) -> bool:
    """Whether a strip, a bake or later keys move the limb, which a key of ours would spoil."""
    animation, paths = chain[0].id_data.animation_data, limbs.paths_of(chain)
    strips = [each for track in animation.nla_tracks if not track.mute for each in track.strips]
    in_strips = [curve for each in strips for curve in curves_in(each.action, each.action_slot)]
    active = curves_in(animation.action, animation.action_slot)
    later = [curve for curve in active if curve.range()[1] > frame]
    is_layered = any(len(bone.constraints) > 1 for bone in chain)
    return is_layered or any(curve.data_path.startswith(paths) for curve in in_strips + later)


def _key_rotation(bone: Any, frame: int) -> None:
    path = _ROTATIONS.get(bone.rotation_mode, "rotation_euler")
    bone.keyframe_insert(path, frame=frame, group=bone.name)


def _key_controls(controls: Controls, frame: int) -> None:
    for bone in (controls.target, controls.pole):
        bone.keyframe_insert("location", frame=frame, group=bone.name)
    for bone in controls.leaders:
        _key_rotation(bone, frame)


def _key_blend(controls: Controls, values: dict[int, float]) -> None:
    """Key the blend's `values` by frame, and leave it at the last of them."""
    for frame, value in values.items():
        controls.target[BLEND] = value
        controls.target.keyframe_insert(f'["{BLEND}"]', frame=frame, group=controls.target.name)
    controls.target.id_data.update_tag()
