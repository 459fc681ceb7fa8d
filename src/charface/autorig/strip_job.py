"""The job behind Add Motion: retargets a motion onto an armature that is open in Blender.

blender_bridge/motions/rigs.py writes the arrays that it reads. All are in armature space.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from charface.autorig.options import JobOptions
from charface.character import axes, humanoid, rest_pose
from charface.character.armature import Armature
from charface.character.bone_matching import landmarks_of, match_humanoid
from charface.character.chaining import chaining_transforms
from charface.character.clip_retargeting import retarget_motion
from charface.character.model import Character
from charface.character.retarget import STILL
from charface.formats.blender_meshes import armature_in
from charface.formats.motions import read_motion
from charface.formats.npz import read_arrays
from charface.formats.npz_arrays import Arrays
from charface.geometry.align import transformed
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.rotations import frame_from
from charface.geometry.skeleton import with_ancestors
from charface.util.overwriting import Destination

_BEARING = [humanoid.HIPS, *humanoid.UPPER_LEGS, *humanoid.LOWER_LEGS]
_SQUARE_ENOUGH = np.cos(np.radians(5))  # a rig that faces this near to an axis faces along it
_SAME_SIZE = 0.05  # hips whose pose scales them by less than this share only squash or stretch


def make_strip(
    rig: Path,
    motion_path: Path,
    output: Destination,
    options: JobOptions,
    on_step: Callable[[str], None],
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Write the poses that Blender is to key, and return the notes and warnings for the user.

    `poses`, (frames, len(bones), 4, 4), are those of `bones`: the humanoid's and their ancestors,
    parents first. `joints` are the humanoid's alone, `bearing` its hips and legs, and `head` its
    head or -1. The first frames are placed to cross-fade from the rig's `previous` poses.
    """
    arrays = read_arrays(rig)
    armature = armature_in(arrays)
    stated = zip(arrays["human_names"].tolist(), arrays["human_bones"].tolist(), strict=True)
    armature = armature._replace(human_bones=dict(stated))
    found = match_humanoid(armature, str(arrays["name"]))
    placement = np.eye(4)  # from armature space to character space
    placement[:3, :3] = _standing_frame(armature, found, arrays["up"]).T * arrays["scale"]
    hips = found[humanoid.HIPS]
    size = _posed_size(arrays["sizes"][hips])
    rest_placement = placement if size == 1 else _resized(placement, size, arrays, armature, hips)

    on_step("Reading the motion")
    motion = read_motion(motion_path, options.clip, options.blender, options.playback)
    on_step("Retargeting the motion")
    character = _character(arrays, armature, rest_placement)
    skinning, joint_of_bone = retarget_motion(character, motion, options.arm_spacing).matrices

    joints = found[: humanoid.JOINTS][found[: humanoid.JOINTS] >= 0]
    bones = with_ancestors(armature.parents, joints)
    rest, body = character.armature.rest, found[: humanoid.BODY_JOINTS]
    previous = placement @ arrays["previous"][:, body]
    if len(previous):
        missing = max(len(previous) - len(skinning), 0)  # a still is held through the cross-fade
        skinning = np.pad(skinning, [(0, missing), (0, 0), (0, 0), (0, 0)], "edge")
        following = skinning[:, joint_of_bone[body]] @ rest[body]
        moves = chaining_transforms(previous[..., :3, 3], following[..., :3, 3])
        skinning[:, :STILL] = moves[:, None] @ skinning[:, :STILL]
    poses = np.linalg.inv(placement) @ skinning[:, joint_of_bone[bones]] @ rest[bones]
    if size != 1:
        above = with_ancestors(armature.parents, found[[humanoid.HIPS]])
        own_sizes = np.where(np.isin(bones, above), arrays["sizes"][bones], size)
        poses[..., :3, :3] *= own_sizes[:, None, None] / size
        armature = armature._replace(rest=np.linalg.inv(placement) @ rest)
    _carry_connected(poses, bones, armature, arrays["connected"], joint_of_bone[bones] == STILL)
    with output.writing() as partial, partial.open("wb") as file:
        np.savez(
            file,
            name=motion.name,
            poses=poses.astype("f4"),
            bones=bones,
            joints=joints,
            bearing=found[_BEARING],
            head=found[humanoid.HEAD],
        )
    return motion.notes, motion.warnings


def _standing_frame(armature: Armature, found: Indices, world_up: Float64Array) -> Float64Array:
    """Return the character's left, back and up as columns.

    Up is the scene's, unless the object is tilted and the rig stands along an axis of its own.
    """
    torso = rest_pose.torso_rotation(landmarks_of(armature.rest, found))
    square = axes.square_frame(torso)
    up = max(world_up, square[:, 2], key=lambda each: float(each @ torso[:, 2]))
    left = square[:, 0] if square[:, 0] @ torso[:, 0] > _SQUARE_ENOUGH else torso[:, 0]
    return frame_from(left - up * (left @ up), up)


def _posed_size(scale: float) -> float:
    """Return how much larger than at rest the hips' scale makes the body, or exactly 1."""
    return float(scale) if scale > 0 and abs(scale - 1) > _SAME_SIZE else 1.0


def _resized(
    placement: Float64Array, size: float, arrays: Arrays, armature: Armature, hips: int
) -> Float64Array:
    """Return the placement of a rest pose that is shown `size` times as large.

    A glTF that was bound in centimetres is imported so, with its rest pose anywhere. Since that
    says nothing of the floor, the body stands on the armature's origin.
    """
    resized = placement.copy()
    resized[:3, :3] *= size
    heads = armature.rest[:, :3, 3]
    points = arrays["vertices"] if len(arrays["weights"]) else heads
    resized[:2, 3] = -resized[:2, :3] @ heads[hips]
    resized[2, 3] = -(points @ resized[2, :3]).min()
    return resized


def _character(arrays: Arrays, armature: Armature, placement: Float64Array) -> Character:
    """Return the rig and its skin, if it has any, in character space."""
    armature = armature._replace(rest=placement @ armature.rest)
    if not len(arrays["weights"]):
        return Character((), armature)
    vertices = transformed(arrays["vertices"], placement)
    rows, columns, weights = arrays["weights"].T
    shape = len(vertices), len(armature.names)
    skin = csr_array((weights, (rows.astype(int), columns.astype(int))), shape)
    bare = Character.from_arrays(vertices, arrays["faces"].astype(np.intp))
    return bare.with_skin(armature, skin)


def _carry_connected(
    poses: Float64Array, bones: Indices, armature: Armature, connected: Mask, still: Mask
) -> None:
    """Move `still` roots along with hips that are connected to them, in place.

    Blender keeps a connected bone's head on its parent's tail, whatever its location says.
    """
    column = {bone: index for index, bone in enumerate(bones.tolist())}
    heads = armature.rest[:, :3, 3]
    for bone in bones[connected[bones] & ~still].tolist():
        travel = poses[:, column[bone], :3, 3] - heads[bone]
        while connected[bone] and still[column[bone := int(armature.parents[bone])]]:
            poses[:, column[bone], :3, 3] = heads[bone] + travel
