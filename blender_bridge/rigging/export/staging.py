"""Rebuilds sampled characters as engines want them, in place of all else in the file.

Each becomes one armature at the origin, with one root bone, no scale, and every mesh skinned to it.
"""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...common.bones import CONTROL
from ...common.objects import points_of
from .engines import Engine
from .meshes import rest_data
from .sampling import Arrays
from .skeleton import Joint, build_armature, key_joints, key_values, with_root, without_scale

_RIGID = 1e-4  # a prop that moves less than this share of its own matrix only rides on its bone


def stage(
    characters: dict[str, list[str]], samples: Arrays, clip: str, engine: Engine, unit: float = 1.0
) -> tuple[list[Any], list[str]]:
    """Rebuild `characters`, which are meshes' names by their rig's or topmost object's.

    `unit` is the samples' in metres. Returns the clips, of which an empty name gives none, and
    warnings.
    """
    old, warnings = list(bpy.data.objects), list[str]()
    named = {each.name: each for each in sorted(old, key=lambda each: not each.library)}
    scale = np.diag([*[unit / engine.unit] * 3, 1])
    bpy.data.batch_remove(list(bpy.data.actions))
    action = bpy.data.actions.new(clip) if clip else None
    deformers = {each: each.find_armature() for each in old if each.type == "MESH"}
    for armature in bpy.data.armatures:
        armature.pose_position = "REST"
    names = {}
    for root, meshes in characters.items():
        figure = _Figure(named[root], samples, scale)
        for name in meshes:
            mesh = named[name]
            data = rest_data(mesh, warnings)
            names[figure.add(mesh, data, deformers[mesh] == figure.rig)] = name
        names[figure.build(action)] = engine.armature_name or root
    bpy.data.batch_remove([each for each in bpy.data.objects if each not in names])
    bpy.data.batch_remove([each for each in bpy.data.meshes if not each.users])
    for each, name in names.items():
        each.name = each.data.name = name
    if engine.armature_name and len(characters) > 1:
        warnings.append("Unreal takes one skeleton from a file. Export each rig by itself.")
    bpy.context.scene.unit_settings.scale_length = engine.unit
    return [action] if action else [], warnings


class _Figure:
    """One character on its way to the file."""

    def __init__(self, rig: Any, samples: Arrays, scale: Any) -> None:
        self.rig, self.samples, self.scale = rig, samples, scale
        self.world = scale @ samples[f"world.{rig.name}"]
        # At rest it stands as in the first frame, but above the origin.
        self.placement = self.world[0].copy()
        self.placement[:2, 3] = 0
        self.joints: dict[str, Joint] = {}
        self.weights: dict[Any, Any] = {}  # of each new mesh's shape keys, or None
        self.weighted: set[str] = set()  # the joints that deform a skin
        self.props: set[str] = set()  # those that carry a rigid mesh
        bones = list(rig.data.bones) if rig.type == "ARMATURE" else []
        for index, bone in sorted(enumerate(bones), key=lambda b: len(b[1].parent_recursive)):
            if CONTROL in bone:
                continue
            rest = self.placement @ np.array(bone.matrix_local)
            skinning = self.world @ samples[f"pose.{rig.name}"][:, index] @ np.linalg.inv(rest)
            parent = self.joints.get(bone.parent.name) if bone.parent else None
            length = bone.length * float(np.linalg.norm(rest[:3, 1]))
            self.joints[bone.name] = Joint(bone.name, parent, without_scale(rest), skinning, length)
        self.bone_names = set(self.joints)
        self.deforming = {bone.name for bone in bones if bone.use_deform} & self.bone_names

    def add(self, source: Any, data: Any, is_skinned: bool) -> Any:
        """Return a new object with `data` in the rest pose, to move as `source` did."""
        mesh = bpy.data.objects.new("staged", data)
        world = self.scale @ self.samples[f"world.{source.name}"]
        rest = self.placement @ np.linalg.pinv(self.world[0]) @ world[0]
        for group in list(mesh.vertex_groups):
            if not (is_skinned and group.name in self.deforming):
                mesh.vertex_groups.remove(group)
        used, loose = set(), []
        for vertex in data.vertices:
            groups = [each.group for each in vertex.groups if each.weight > 0]
            used.update(groups)
            if not groups:
                loose.append(vertex.index)
        self.weighted.update(mesh.vertex_groups[index].name for index in used)
        if not used and (parent := self._parent_joint(source)):
            rest = np.linalg.pinv(parent.skinning[0]) @ world[0]
        if loose:
            name = self._carrier(source, world, rest).name
            group = mesh.vertex_groups.get(name) or mesh.vertex_groups.new(name=name)
            group.add(loose, 1.0, "REPLACE")
            self.props.add(name)
        _transform(data, rest)
        self.weights[mesh] = self.samples.get(f"keys.{source.name}")
        return mesh

    def _parent_joint(self, part: Any) -> Joint | None:
        while part and part.parent != self.rig:
            part = part.parent
        return self.joints.get(part.parent_bone) if part and part.parent_type == "BONE" else None

    def _carrier(self, source: Any, world: Any, rest: Any) -> Joint:
        """Return the joint that moves as a mesh object does, which is new if none does."""
        parent = self._parent_joint(source)
        tolerance = _RIGID * np.abs(world[:, :3]).max()
        if parent and np.allclose(parent.skinning @ rest, world, atol=tolerance):
            return parent
        name = f"{source.name[:50]}_bone"
        while name in self.joints:
            name += "_"
        self.joints[name] = Joint(name, parent, without_scale(rest), world @ np.linalg.pinv(rest))
        return self.joints[name]

    def build(self, action: Any) -> Any:
        """Make the armature, bind the meshes, key all in `action`, and return the armature."""
        heights = np.concatenate([points_of(mesh.data.vertices)[:, 2] for mesh in self.weights])
        floor, height = float(heights.min()), float(np.ptp(heights))
        needed = {
            each for name in self.deforming | self.props for each in self.joints[name].lineage()
        }
        joints = [joint for joint in self.joints.values() if joint in needed]
        own = [joint for joint in joints if joint.lineage()[-1].name in self.bone_names]
        rooted = with_root(own or joints, self.weighted | self.props, floor, height)
        for joint in joints:
            if joint not in rooted:
                joint.parent = rooted[0]
                rooted.append(joint)
        armature = build_armature("staged", rooted, height)
        for mesh, weights in self.weights.items():
            bpy.context.scene.collection.objects.link(mesh)
            mesh.parent = armature
            mesh.modifiers.new("Armature", "ARMATURE").object = armature
            keys = mesh.data.shape_keys
            for index, block in enumerate(keys.key_blocks[1:] if keys else [], 1):
                if np.ptp(weights[:, index]) == 0:
                    block.value = weights[0, index]
                if action:
                    key_values(action, keys, block.path_from_id("value"), weights[:, index])
        if action:
            key_joints(armature, rooted, action)
        return armature


def _transform(data: Any, matrix: Any) -> None:
    """Transform a mesh with its shape keys. Its custom normals and its outside stay as shown."""
    normals = np.empty((len(data.loops), 3), "f4")
    data.corner_normals.foreach_get("vector", normals.ravel())
    data.transform(Matrix(matrix.tolist()), shape_keys=True)
    if np.linalg.det(matrix) < 0:
        data.flip_normals()
    elif data.has_custom_normals:
        normals = normals @ np.linalg.pinv(matrix[:3, :3])
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        data.normals_split_custom_set((normals / np.maximum(lengths, 1e-30)).tolist())
