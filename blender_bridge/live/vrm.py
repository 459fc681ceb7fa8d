"""Reads what a VRM says of its shape keys and bones, for the daemon."""

from pathlib import Path
from typing import Any

from ..common import gltf_json, stored_json

EXCERPT = "charface_vrm"  # a custom property that the glTF import leaves on meshes


def excerpt(document: Any) -> dict[str, Any]:
    """Return what the daemon needs of a VRM's JSON."""
    older, newer = (document.get("extensions", {}).get(key, {}) for key in ("VRM", "VRMC_vrm"))
    firsts = [mesh["primitives"][0] for mesh in document.get("meshes", ())]
    stated = (older or newer).get("humanoid", {}).get("humanBones", {})
    if isinstance(stated, list):  # VRM 0
        stated = {each.get("bone"): each for each in stated}
    names = {n: node.get("name") or f"Node_{n}" for n, node in enumerate(document.get("nodes", ()))}
    return {
        "human_bones": {bone: names.get(each.get("node")) for bone, each in stated.items()},
        "expressions": older.get("blendShapeMaster") or newer.get("expressions", {}),
        "nodes": [node.get("mesh") for node in document.get("nodes", ())],
        "meshes": [(len(each.get("targets") or ()), each.get("extras")) for each in firsts],
    }


def read_excerpt(path: Path) -> dict[str, Any]:
    """Return the `excerpt` of a VRM file."""
    try:
        return excerpt(gltf_json.read_document(path))
    except gltf_json.DAMAGE:
        raise ValueError("it is damaged, or no VRM") from None


def expressions_of(mesh: Any, root: Any) -> dict[str, Any]:
    """Return what the import left on a mesh, or else the VRM add-on's expressions for it."""
    if EXCERPT in mesh.data:
        return {"vrm": stored_json.vrm_excerpt(mesh.data, EXCERPT)}
    presets: dict[str, Any] = {}
    if add_on := getattr(root.data, "vrm_addon_extension", None):
        groups = add_on.vrm0.blend_shape_master.blend_shape_groups
        binds = [
            (group.name if group.preset_name == "unknown" else group.preset_name, bind.mesh, bind)
            for group in groups
            for bind in group.binds
        ]
        expressions = add_on.vrm1.expressions
        custom = [(each.custom_name, each) for each in expressions.custom]
        for name, each in [*expressions.preset.name_to_expression_dict().items(), *custom]:
            binds += [(name, bind.node, bind) for bind in each.morph_target_binds]
        for name, _, bind in (each for each in binds if each[1].mesh_object_name == mesh.name):
            presets.setdefault(name, {})[bind.index] = bind.weight
    return {"presets": presets}
