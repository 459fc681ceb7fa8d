"""Samples what the scene shows at each frame, and leaves the scene as it was."""

import contextlib
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ...common.bones import TRANSFORMS

Arrays = dict[str, Any]


def sample(objects: list[Any], frames: range) -> Arrays:
    """Return the evaluated motion of meshes and armatures, with a row for each frame.

    "world.NAME" has an object's matrix, "pose.NAME" its bones' in its own space, (frames, bones,
    4, 4), and "keys.NAME" its shape keys' weights, (frames, keys).
    """
    scene = bpy.context.scene
    rows: dict[str, list[Any]] = {}
    with restoring(scene):
        for frame in frames:
            scene.frame_set(frame)
            depsgraph = bpy.context.evaluated_depsgraph_get()
            for each in objects:
                for kind, row in _state(each, depsgraph).items():
                    rows.setdefault(f"{kind}.{each.name}", []).append(row)
    return {key: np.array(values, "f4") for key, values in rows.items()}


def _state(original: Any, depsgraph: Any) -> Arrays:
    evaluated = original.evaluated_get(depsgraph)
    state = {"world": np.array(evaluated.matrix_world)}
    if original.pose:
        matrices = np.empty((len(evaluated.pose.bones), 4, 4), "f4")
        evaluated.pose.bones.foreach_get("matrix", matrices.ravel())
        order = [evaluated.pose.bones.find(bone.name) for bone in original.data.bones]
        state["pose"] = matrices[order].swapaxes(1, 2)
    elif original.type == "MESH" and (keys := original.data.shape_keys):
        blocks = keys.evaluated_get(depsgraph).key_blocks
        state["keys"] = np.array([0.0 if block.mute else block.value for block in blocks])
    return state


@contextlib.contextmanager
def restoring(scene: Any) -> Iterator[None]:
    """Put back the frame, and the poses and weights that were changed but not yet keyed."""
    frame, subframe = scene.frame_current, scene.frame_subframe
    posed = [*scene.objects]
    posed += [bone for each in scene.objects if each.pose for bone in each.pose.bones]
    vectors = [(each, name, getattr(each, name)[:]) for each in posed for name in TRANSFORMS]
    weights = [(block, block.value) for keys in bpy.data.shape_keys for block in keys.key_blocks]
    try:
        yield
    finally:
        scene.frame_set(frame, subframe=subframe)
        for each, name, vector in vectors:
            if getattr(each, name)[:] != vector:
                setattr(each, name, vector)
        for block, weight in weights:
            if block.value != weight:
                block.value = weight
        bpy.context.view_layer.update()
