"""Describes a character to the daemon. docs/reference/protocol.md gives each key."""

import json
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..common.bones import CONTROL
from ..common.objects import points_of
from . import vrm
from .character import SceneCharacter, shape_keys_of
from .empty_keys import EmptyKeys
from .link import Message

_LARGEST_MAPPING = 150_000  # bytes, so that a request has room for it


def describe(character: SceneCharacter, status: Message, empty_keys: EmptyKeys) -> Message:
    """Return the description, or raise ValueError if its mapping file cannot be used."""
    root = character.root
    description = describe_armature(root)
    others = {character.body, *(rig for rig, _ in character.head)} - {root, None}
    description["armatures"] = [describe_armature(rig) for rig in sorted(others, key=repr)]
    description["head"] = [(rig.name, bone) for rig, bone in character.head]
    description["body"] = character.body.name if character.body else None
    if character.is_board:
        axes = dict(zip(status["controls"], status["ranges"], strict=True))
        return description | {"board_axes": axes}
    meshes = [mesh for mesh in character.mesh_objects() if shape_keys_of(mesh)]
    description["meshes"] = {}
    for mesh, empty in zip(meshes, empty_keys.find(meshes), strict=True):
        keys = {"keys": mesh.data.shape_keys.key_blocks.keys()[1:], "empty": empty}
        description["meshes"][mesh.name] = keys | vrm.expressions_of(mesh, root)
    try:
        return description | _read_mapping(character.mapping)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"Cannot use {character.mapping}: {cause}") from None


def describe_armature(rig: Any) -> Message:
    """Return an object's name, its bones with their rest matrices, and which way is up."""
    bones = rig.data.bones if rig.pose else ()
    columns = np.empty((len(bones), 4, 4), "<f4")
    if bones:
        bones.foreach_get("matrix_local", columns.ravel())
    own = {index: b for index, b in enumerate(bones) if CONTROL not in b}
    # Rotating it about the vertical in the scene does not change which way it faces.
    upright = rig.matrix_world.to_quaternion().inverted().to_swing_twist("Z")[0].to_matrix()
    return {
        "name": rig.name,
        "bones": [(b.name, b.parent and b.parent.name, b.head_local[:]) for b in own.values()],
        "connected": [bone.name for bone in own.values() if bone.use_connect],
        "rest": columns[list(own), :3, :3].transpose(0, 2, 1).tobytes(),
        "upright": [row[:] for row in upright],
    }


def _read_mapping(chosen: str) -> Message:
    if not chosen:
        return {}
    path = Path(bpy.path.abspath(chosen))
    if path.suffix.lower() in (".vrm", ".glb"):
        return {"vrm": vrm.read_excerpt(path)}
    if path.stat().st_size > _LARGEST_MAPPING:
        raise ValueError("it is over 150 kB, the limit")
    content = path.read_bytes()
    return {"mapping": content.decode(json.detect_encoding(content)), "mapping_name": path.name}


def measure_motion(root: Any, meshes: list[Any], key: str, bone: str | None) -> list[float]:
    """Return the five sums of where and how far `key` moves the vertices, or those of `bone`."""
    sums = np.zeros(5)
    for mesh in meshes:
        keys, vertices = shape_keys_of(mesh), mesh.data.vertices
        shape = keys.key_blocks[key].data if keys and key in keys.key_blocks else vertices
        rest, moved = points_of(vertices), points_of(shape)
        if bone and mesh.parent_bone != bone:
            group = mesh.vertex_groups.find(bone)
            weights = ((v.index, g.weight) for v in vertices for g in v.groups if g.group == group)
            held = [index for index, weight in weights if weight > 0.5]
            rest, moved = rest[held], moved[held]
        to_root = np.array(root.matrix_world.inverted_safe() @ mesh.matrix_world)[:3]
        distances = np.linalg.norm((moved - rest) @ to_root[:, :3].T, axis=1)
        positions = rest @ to_root[:, :3].T + to_root[:, 3]
        sums += (len(distances), distances.sum(), *distances @ positions)
    return sums.tolist()
