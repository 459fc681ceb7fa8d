"""Finds and renames the bones that a VRM names as its humanoid."""

import json
from typing import Any

from ..common import stored_json
from ..common.bones import own_bones
from ..live import vrm
from .job import RiggingError


def human_bones(rig: Any, meshes: list[Any]) -> dict[str, int]:
    """Return the bones that a VRM states, if its import left them on a mesh."""
    excerpt = next((_excerpt_on(mesh.data) for mesh in meshes if vrm.EXCERPT in mesh.data), {})
    stated = excerpt.get("human_bones", {})
    bones = {bone.name: index for index, bone in enumerate(own_bones(rig))}
    return {key: bones[name] for key, name in stated.items() if name and name in bones}


def rename_human_bones(meshes: list[Any], names: dict[str, str]) -> None:
    """Have what a VRM's import left on its meshes follow the bones' new `names`."""
    for data in {mesh.data for mesh in meshes if vrm.EXCERPT in mesh.data}:
        excerpt = _excerpt_on(data)
        stated = excerpt.get("human_bones", {})
        excerpt["human_bones"] = {key: names.get(name) for key, name in stated.items()}
        data[vrm.EXCERPT] = json.dumps(excerpt)


def _excerpt_on(data: Any) -> dict[str, Any]:
    try:
        return stored_json.vrm_excerpt(data, vrm.EXCERPT)
    except ValueError as error:
        raise RiggingError(f"{error}.") from None
