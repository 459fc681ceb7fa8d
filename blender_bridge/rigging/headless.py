"""The jobs for which Blender is started with no window: reading and writing FBX, and Export Shot.

Its last argument is a folder with job.json and given.npz. It leaves made.npz or error.txt there.
"""

import importlib
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

# Run as a script, it has no package to import its neighbours from. It makes two empty ones,
# since the real ones' `__init__` would load the whole extension.
for _package, _folder in zip(("bridge.rigging", "bridge"), Path(__file__).parents, strict=False):
    sys.modules[_package] = ModuleType(_package)
    sys.modules[_package].__path__ = [str(_folder)]
bases, bone_curves, face_shapes, files, mesh_reading, placing, refitting, scene = (
    importlib.import_module(f"bridge.rigging.{name}")
    for name in (
        *("bases", "bone_curves", "face_shapes", "files"),
        *("mesh_reading", "placing", "refitting", "scene"),
    )
)
engines, glb, materials, sampling, shot_skeleton, staging = (
    importlib.import_module(f"bridge.rigging.export.{name}")
    for name in ("engines", "glb", "materials", "sampling", "skeleton", "staging")
)
scene_fps = importlib.import_module("bridge.common.objects").scene_fps
Arrays = dict[str, Any]
_MAX_FRAMES = 30_000
_MAX_TRANSFORMS = 16_000_000  # bones times frames, over all clips: 1 GB


def read_character(_: Arrays, source: str) -> Arrays:
    """Return a file's meshes and skeleton, and warnings of missing textures."""
    result = mesh_reading.read_meshes(files.import_file(source), files.main_armature())
    return result | {"warnings": np.array(materials.missing_textures(), str)}


def read_motions(_: Arrays, source: str) -> Arrays:
    """Return a file's skeleton, and for each clip its world matrices (frames, bones, 4, 4)."""
    files.import_file(source)
    armature, blender_scene = files.main_armature(), bpy.context.scene
    result, clips = scene.skeleton(armature), []
    actions, names = [], result["names"].tolist()
    for action in bpy.data.actions if armature else []:
        if slots := [slot for slot in action.slots if slot.name_display == armature.name]:
            first, last = (round(frame) for frame in action.frame_range)
            actions.append((action, slots[0], range(first, last + 1)))
    lengths = [len(span) for _, _, span in actions]
    if max(lengths, default=0) > _MAX_FRAMES:
        raise RuntimeError(f"a motion may have {_MAX_FRAMES:,} frames at most")
    if sum(lengths) * len(names) > _MAX_TRANSFORMS:
        raise RuntimeError(f"a file's bones times its frames may be {_MAX_TRANSFORMS:,} at most")
    for action, slot, span in actions:
        animation = armature.animation_data_create()
        animation.action, animation.action_slot = action, slot
        frames = []
        for frame in span:
            blender_scene.frame_set(frame)
            world, bones = armature.matrix_world, armature.pose.bones
            frames.append(np.array([world @ bones[name].matrix for name in names], "f4"))
        clips.append((action.name.rpartition("|")[2], frames))
    # Beside its motion, a file often has a still that only shows the rest pose.
    clips = [clip for clip in clips if len(clip[1]) > 2] or clips
    result |= {f"frames{index}": frames for index, (_, frames) in enumerate(clips)}
    return result | {
        "clips": [name for name, _ in clips],
        "fps": scene_fps(blender_scene),
    }


def write_character(
    given: Arrays,
    source: str,
    target: str,
    engine: str | None = None,
    fps: float | None = None,
    clip: str = "",
) -> Arrays:
    """Export `source` to `target` with what is `given`: face shapes, a rig, a size, and a clip.

    The file's own clips stay, unless there is a new clip. Returns warnings.
    """
    meshes = files.import_file(source)
    clips, credit = files.imported_clips(), files.imported_credit()
    if len(given["changed"]):
        face_shapes.apply_face_shapes(meshes, scene.rest_matrices(meshes), given)
    warnings = []
    if "skin" in given:
        warnings = _rig(meshes, given)
        clips = files.imported_clips()
    if "moves" in given:
        playing = {getattr(keys.animation_data, "action", None) for keys in bpy.data.shape_keys}
        bpy.data.batch_remove([each for each in clips if each not in playing])
        clips = [bpy.data.actions.new(clip)]
        _key_bones(given, clips[0])
        _key_weights(meshes, given, clips[0])
        files.set_fps(fps)
    if given["dropped"].any():
        bases.delete_vertices(meshes, given["dropped"])
    if not np.allclose(given["world_transform"], np.eye(4)):
        placing.transform_scene(given["world_transform"])
    _export(target, clips, engine, clip, credit, needs_root=bool(given.get("root_motion")))
    return {"lost": np.array(warnings, str)}


def _rig(meshes: list[Any], rig: Arrays) -> list[str]:
    """Bind `meshes` to `rig`, move all by its `placement`, and return warnings of what is lost."""
    merged, armature = scene.merge_meshes(meshes), files.main_armature()
    old = [each for each in bpy.data.objects if each.type == "ARMATURE"]
    if "bone_names" in rig:
        refitting.refit(armature, rig, meshes)
        old.remove(armature)
        bpy.data.batch_remove([each for each in bpy.data.actions if bone_curves.ORIGINAL in each])
    else:
        armature = scene.build_armature(rig, bpy.context.scene.collection)
    scene.bind(meshes, armature, merged, rig["skin"], rig["names"].tolist())
    warnings = [f"The armature {each.name} is left out, with its animation." for each in old]
    for mesh in meshes:
        if files.has_keyed_transform(mesh) and not scene.hangs_on(mesh, armature):
            warnings.append(f"{mesh.name} now follows the bones, and not its own animation.")
            files.remove_animation(mesh)
    for each in old:
        files.remove_animation(each)
    bpy.data.batch_remove(old)
    placing.apply_placement(armature, meshes, rig["placement"])
    return warnings


def _key_bones(given: Arrays, action: Any) -> None:
    """Animate the armature, if there is one.

    "moves" holds matrices in world space, (frames, joints, 4, 4). Each bone follows one joint.
    """
    if (armature := files.main_armature()) is None:
        return
    skinning, skeleton = given["moves"], scene.skeleton(armature)
    leader_of_bone = dict(zip(given["moved_bones"].tolist(), given["leaders"], strict=True))
    leaders = [leader_of_bone[bone.name] for bone in armature.data.bones]
    armature.animation_data_clear()
    for index, (bone, parent) in enumerate(
        zip(armature.data.bones, skeleton["parents"], strict=True)
    ):
        pose_bone, rest = armature.pose.bones[bone.name], skeleton["rest"][index]
        if parent >= 0 and leaders[parent] == leaders[index]:  # it only rides on its parent
            pose_bone.matrix_basis = Matrix()
            continue
        inherited = rest if parent < 0 else skinning[:, leaders[parent]] @ rest
        local = np.linalg.inv(inherited) @ skinning[:, leaders[index]] @ rest
        shot_skeleton.key_transforms(action, armature, pose_bone, local)


def _key_weights(meshes: list[Any], given: Arrays, action: Any) -> None:
    """Animate shape keys. A mesh that is given no weights keeps its own, if "keeps_clips"."""
    keyed = given["weight_meshes"].tolist()
    for index, mesh in enumerate(meshes):
        if mesh.data.shape_keys and (index in keyed or not given["keeps_clips"]):
            mesh.data.shape_keys.animation_data_clear()
    for index, name, row in zip(keyed, given["weight_names"], given["weights"], strict=True):
        keys = meshes[index].data.shape_keys
        shot_skeleton.key_values(action, keys, keys.key_blocks[name].path_from_id("value"), row)


def convert(
    _: Arrays,
    source: str,
    target: str,
    fps: float,
    clip: str = "",
    engine: str | None = None,
    credit: str = "",
) -> Arrays:
    """Export `source` to `target`, with only the `clip` of that name, or else with all."""
    if clip:
        glb.keep_clip(Path(source), clip)
    files.import_file(source, fps)
    return _export(target, files.imported_clips(), engine, clip, credit)


def _export(
    target: str,
    clips: list[Any],
    engine: str | None,
    name: str,
    credit: str,
    needs_root: bool = False,
) -> Arrays:
    """Export the scene. For an engine or for root motion, it is rebuilt as Export Shot does."""
    if (engine or needs_root) and len(clips) <= 1:
        first, last = (round(frame) for frame in clips[0].frame_range) if clips else (0, 0)
        name = name or (clips[0].name.rpartition("|")[2] if clips else "")
        meshes = [each for each in bpy.data.objects if each.type == "MESH" and each.data.polygons]
        characters: dict[str, list[str]] = {}
        for mesh in meshes:
            rig = mesh.find_armature() or files.main_armature() or meshes[0]
            characters.setdefault(rig.name, []).append(mesh.name)
        objects = {*meshes, *(bpy.data.objects[rig] for rig in characters)}
        samples = sampling.sample(list(objects), range(first, last + 1))
        clips, _ = staging.stage(characters, samples, name, engines.preset(engine, target))
    files.export_file(target, clips, Path(sys.argv[-1]), engine, credit)
    return {}


def export_shot(
    given: Arrays,
    source: str,
    target: str,
    characters: dict[str, list[str]],
    clip: str,
    engine: str,
    fps: float,
    unit: float,
) -> Arrays:
    """Export the objects of a .blend with the motion that is `given`, and return warnings."""
    files.open_objects(source, fps)
    for image in bpy.data.images:
        if (pixels := given.get(f"pixels.{image.name}")) is not None:
            materials.repaint(image, pixels)
    clips, warnings = staging.stage(characters, given, clip, engines.preset(engine, target), unit)
    warnings += materials.missing_textures()
    files.export_file(target, clips, Path(sys.argv[-1]), engine)
    return {"warnings": np.array(warnings, str)}


def main(folder: Path) -> None:
    """Run the job that `folder` describes."""
    arguments = json.loads((folder / "job.json").read_text())
    jobs: list[Any] = [read_character, read_motions, write_character, convert, export_shot]
    job = {each.__name__: each for each in jobs}[arguments.pop("job")]
    try:
        np.savez(folder / "made.npz", **job(dict(np.load(folder / "given.npz")), **arguments))
    except RuntimeError as error:  # as Blender's operators report
        (folder / "error.txt").write_text(str(error).strip().splitlines()[-1], "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
