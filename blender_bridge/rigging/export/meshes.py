"""Makes a mesh's data fit to export: modifiers applied, and each shape key whole in itself."""

from typing import Any

import bpy

from ...common.objects import points_of

_SIMULATIONS = {"CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "DYNAMIC_PAINT", "FLUID"}
# These follow something that moves, which no file can repeat.
_FOLLOWERS = {"SURFACE_DEFORM", "MESH_DEFORM", "HOOK", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "WAVE"}
_WEIGHT_LIMIT = 10.0  # Blender's widest range for a shape key


def rest_data(mesh: Any, warnings: list[str]) -> Any:
    """Return new data for a mesh object, which is changed on the way."""
    for modifier in list(mesh.modifiers):
        is_lost = modifier.type in _SIMULATIONS | _FOLLOWERS
        if is_lost and modifier.show_viewport:
            warnings.append(f"{mesh.name}: what {modifier.name} moves cannot be exported.")
        if is_lost or modifier.type in ("ARMATURE", "COLLISION") or not modifier.show_viewport:
            mesh.modifiers.remove(modifier)
    materials = [slot.material for slot in mesh.material_slots]
    data = mesh.data = mesh.data.copy()
    for index, material in enumerate(materials):
        data.materials[index] = material
    mesh.show_only_shape_key = False
    if data.shape_keys and not data.shape_keys.use_relative:
        warnings.append(f"{mesh.name}: its absolute shape keys are left out.")
        mesh.shape_key_clear()
    blocks = data.shape_keys.key_blocks[1:] if data.shape_keys else []
    if data.shape_keys:
        data.shape_keys.animation_data_clear()
    for block in blocks:
        block.mute, block.slider_min, block.slider_max = False, -_WEIGHT_LIMIT, _WEIGHT_LIMIT
        block.value = 0
    is_plain = all(
        not block.vertex_group and block.relative_key == data.shape_keys.reference_key
        for block in blocks
    )
    if is_plain and not mesh.modifiers:
        return data
    if applied := _applied(mesh, blocks):
        return applied
    names = ", ".join(modifier.name for modifier in mesh.modifiers)
    warnings.append(f"{mesh.name} is without {names}: its shape keys would differ in vertices.")
    mesh.modifiers.clear()
    return _applied(mesh, blocks)


def _applied(mesh: Any, blocks: list[Any]) -> Any:
    """Evaluate the mesh once for each shape key. Return None if its vertex count varies."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    data = bpy.data.meshes.new_from_object(
        mesh.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    holder = bpy.data.objects.new("holder", data)
    holder.shape_key_clear()
    if blocks:
        holder.shape_key_add(name="Basis")
    for block in blocks:
        block.value = 1
        depsgraph.update()
        points = points_of(mesh.evaluated_get(depsgraph).data.vertices)
        block.value = 0
        if len(points) != len(data.vertices):
            return None
        made = holder.shape_key_add(name=block.name, from_mix=False)
        made.data.foreach_set("co", points.ravel())
        made.slider_min, made.slider_max, made.value = -_WEIGHT_LIMIT, _WEIGHT_LIMIT, 0
    return data
