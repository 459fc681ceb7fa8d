"""Finds the armatures that a motion is to move, and describes the body's to charface."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..common.bones import own_bones, own_names
from ..rigging import scene
from ..rigging.controls.limbs import CONSTRAINT
from ..rigging.job import RiggingError
from ..rigging.mesh_reading import read_skin
from ..rigging.modal import is_idle
from ..rigging.vrm_bones import human_bones
from ..ui.body_diagnostics import OVERRIDING
from ..ui.face_boards import metahumans
from ..ui.following import TIE, knee_level, rest_heads, sits_on

_ADDING = {"ADD", "OFFSET", "BEFORE", "AFTER"}  # how their mix modes start if they keep the keys


def selected_rig(context: Any) -> Any:
    """Return the armature of the body that is selected, by any of its parts."""
    return _body_of(selected_armature(context), context.scene)


def selected_armature(context: Any) -> Any:
    """Return the armature that is selected, itself or by something of its own, or None."""
    chosen = sorted(context.selected_objects, key=lambda each: each != context.active_object)
    return next(
        filter(None, map(_armature_of, filter(None, [*chosen, context.active_object]))), None
    )


def has_idle_rig(operator: Any, context: Any) -> bool:
    """The poll of an operator that requires a selected rig, and no job in progress."""
    if not selected_armature(context):
        operator.poll_message_set("Select a rigged character. Auto-Rig gives a mesh its rig")
        return False
    return is_idle(operator, context)


def _armature_of(chosen: Any) -> Any:
    if chosen.type == "ARMATURE":
        return chosen
    relatives = [chosen.find_armature(), chosen.parent, *chosen.children_recursive]
    return next((each for each in relatives if each and each.type == "ARMATURE"), None)


def _body_of(rig: Any, blender_scene: Any) -> Any:
    """A face's own armature, or its board, stands for the body that it sits on."""
    for each in metahumans(blender_scene):
        if each.body and rig in (each.root, each.instance.head_rig):
            return each.body
    for other in _other_armatures(rig):
        if sits_on(rig, other):
            return other
    return rig


def _other_armatures(rig: Any) -> list[Any]:
    return [each for each in bpy.context.scene.objects if each.pose and each != rig]


def low_bones(rig: Any) -> set[str]:
    """Return the names of the bones that start at the knees or below."""
    names = rig.data.bones.keys()
    if not names:
        return set()
    heights = rest_heads(rig, names)[:, 2]
    return set(np.compress(heights <= knee_level(heights), names).tolist())


def followers_of(body: Any) -> list[Any]:
    """Return the armatures, such as a face's, that sit on the body and are not tied to it."""
    followers = []
    for other in _other_armatures(body):
        shared = [bone for bone in other.pose.bones if bone.name in body.data.bones]
        is_tied = other.parent_bone or other.constraints or all(map(is_driven, shared))
        if not (is_tied or other.library) and sits_on(other, body):
            followers.append(other)
    return followers


def _is_constrained(bone: Any) -> bool:
    for each in bone.constraints:
        adds = getattr(each, "mix_mode", "").partition("_")[0] in _ADDING
        is_on = each.enabled and each.is_valid and each.influence > 0.5
        is_ours = each.name == CONSTRAINT or each.name.startswith(TIE)
        if each.type in OVERRIDING and is_on and not (adds or is_ours):
            return True
    return False


def is_driven(bone: Any) -> bool:
    """Return whether a constraint or a driver takes the place of a pose bone's keys."""
    if _is_constrained(bone):
        return True
    animation = bone.id_data.animation_data
    rotation = bone.path_from_id() + ".rotation_"
    drivers = animation.drivers if animation else ()
    return any(each.data_path.startswith(rotation) and not each.mute for each in drivers)


def driven_error(rig: Any, names: list[str]) -> RiggingError:
    """Return why a rig cannot be moved, given the bones that do not follow their keys."""
    return RiggingError(
        f"{rig.name} cannot take a motion: constraints or drivers hold its bones, such as "
        f"{names[0]}. Turn those off, as by switching its legs from IK to FK, or add the motion "
        "to a copy that has only the deforming bones."
    )


def check_movable(rig: Any) -> None:
    """Raise a RiggingError if keys cannot be put on the rig, or would not move it."""
    if rig.library:
        raise RiggingError(f"{rig.name} is linked. Make a library override of it first.")
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise RiggingError("A strip is being edited. Press Tab in the NLA editor first.")
    # Twist bones are often constrained, but unlike a control rig's they carry no other bones.
    deforming = [bone for bone in rig.pose.bones if bone.bone.use_deform and bone.children]
    constrained = [bone.name for bone in deforming if _is_constrained(bone)]
    if 2 * len(constrained) > len(deforming):
        raise driven_error(rig, constrained)


def rest_matrices(rig: Any) -> Any:
    """Return the bones' rest matrices in armature space, (bones, 4, 4)."""
    return np.reshape([bone.matrix_local for bone in own_bones(rig)], (-1, 4, 4))


def rest_of(rig: Any) -> tuple[list[str], bytes]:
    """Return what must stay the same for a job's result to fit a rig."""
    return own_names(rig), rest_matrices(rig).tobytes()


def _meshes_of(rig: Any) -> list[Any]:
    meshes = [each for each in bpy.context.view_layer.objects if each.type == "MESH"]
    return [mesh for mesh in meshes if rig in scene.related_armatures([mesh])]


def describe_skeleton(rig: Any) -> dict[str, Any]:
    """Return the arrays that charface's bone matcher needs, in armature space."""
    stated = human_bones(rig, _meshes_of(rig))
    return {
        **scene.skeleton(rig),
        "name": rig.name,
        "rest": rest_matrices(rig),
        "human_names": np.array(list(stated), str),
        "human_bones": np.array(list(stated.values()), int),
    }


def describe(rig: Any) -> dict[str, Any]:
    """Return the rig and its skin as the arrays that charface reads in autorig/strip_job.py."""
    bones, world = own_bones(rig), rig.matrix_world.to_3x3()
    # Before the skin is read, which leaves the bones' matrices at rest.
    sizes = np.array([rig.pose.bones[bone.name].matrix.median_scale for bone in bones])
    return {
        **describe_skeleton(rig),
        **read_skin([mesh for mesh in _meshes_of(rig) if mesh.visible_get()], rig),
        "sizes": sizes,
        "connected": np.array([bone.use_connect for bone in bones], bool),
        "up": (world.inverted_safe() @ Vector((0, 0, 1))).normalized(),
        "scale": abs(world.determinant()) ** (1 / 3) or 1.0,
    }


def sample_poses(rig: Any, frames: range, with_object: bool) -> Any:
    """Return the bones' matrices in armature space, (frames, bones, 4, 4), and stay at the last.

    `with_object` adds how the object moves from where it is now.
    """
    poses, inverse, names = [], rig.matrix_world.inverted_safe(), own_names(rig)
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        moved = inverse @ rig.matrix_world if with_object else Matrix()
        poses.append([moved @ rig.pose.bones[name].matrix for name in names])
    return np.reshape(poses, (len(frames), len(names), 4, 4))
