"""Adds a clip to a glTF document."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from charface.character.clips import RetargetedClip, neck_bones
from charface.character.model import SkinnedMesh
from charface.character.retarget import STILL
from charface.formats.gltf import GlbWriter, Gltf, Json
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import rotation_of, rotvecs_from_matrices

_UNCHANGED = 1e-6  # of a quaternion's component or a weight
_NEGLIGIBLE = 1e-4  # of a node's own translation or scale
# In a clip's extras: the rotations that were layered on bones that the body moves too.
LAYER_KEY, LAYER_VERSION = "charface_layer", 1
Track = tuple[int, str, Float64Array]  # a node, what of it moves, and the values, (frames, n)


def add_clip(
    writer: GlbWriter, gltf: Gltf, clip: RetargetedClip, meshes: list[tuple[int, SkinnedMesh]]
) -> None:
    """Put `clip` first in a copy of `gltf`, in place of any of its name.

    Its bones are nodes. `meshes` are the character's, each with the node that shows it.
    """
    tracks = [*_bone_tracks(gltf, clip), *_weight_tracks(clip, meshes)]
    if not tracks:  # glTF has no empty clips
        tracks = [(0, "rotation", np.tile(gltf.transform(0)["rotation"], (clip.frames, 1)))]
    times = np.arange(clip.frames) / clip.fps
    inputs: dict[int, int] = {}  # by their number of keys
    channels: list[Json] = []
    samplers: list[Json] = []
    for node, path, values in tracks:
        if writer.json["nodes"][node].pop("matrix", None):  # an animated node may have none
            writer.json["nodes"][node] |= {k: v.tolist() for k, v in gltf.transform(node).items()}
        keys = np.arange(clip.frames)
        # One track keeps every key, which tells the frame rate.
        if samplers and np.ptp(values, axis=0).max() <= _UNCHANGED:
            keys = np.unique(keys[[0, -1]])
        if len(keys) not in inputs:
            inputs[len(keys)] = writer.add_array(times[keys])
        output = writer.add_array(values[keys].ravel() if path == "weights" else values[keys])
        channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
        samplers.append({"input": inputs[len(keys)], "output": output})
    others = [each for each in writer.json.get("animations", []) if each.get("name") != clip.name]
    added: Json = {"name": clip.name, "channels": channels, "samplers": samplers}
    if (clip.offsets or clip.weights) and (clip.matrices.joint_of_bone != STILL).any():
        added["extras"] = {LAYER_KEY: _layer(gltf, clip)}
    writer.json["animations"] = [added, *others]


def _layer(gltf: Gltf, clip: RetargetedClip) -> Json:
    """Describe what the face adds to the neck and head, so that it can go on another motion.

    By its name, each bone has a rotation vector in radians for each frame, end to end.
    """
    necks, rotations = neck_bones(gltf.armature()), {}
    for node, offsets in clip.offsets.items():
        if node in necks:
            vectors = rotvecs_from_matrices(rotation_of(offsets))
            rotations[str(gltf.nodes[node].get("name"))] = vectors.round(4).ravel().tolist()
    return {"version": LAYER_VERSION, "fps": float(clip.fps), "rotations": rotations}


def _bone_tracks(gltf: Gltf, clip: RetargetedClip) -> Iterator[Track]:
    """Yield a track for each part of a node's transform that leaves its rest."""
    matrices, joint_of_node = clip.matrices
    for node, parent in enumerate(gltf.parents):
        joint, above = joint_of_node[node], joint_of_node[parent] if parent >= 0 else STILL
        own, carried = matrices[:, joint], matrices[:, above]
        if joint != above and not np.array_equal(own, carried):
            outer = carried @ gltf.world[parent] if parent >= 0 else np.eye(4)
            local = np.linalg.inv(outer) @ own @ gltf.world[node]
        elif node in clip.offsets:
            local = gltf.local[node]
        else:
            continue
        rest, offsets = gltf.transform(node), clip.offsets.get(node, np.eye(4)[None])
        local = local @ offsets
        linear = local[:, :3, :3] * np.sign(rest["scale"])  # the node keeps its own mirror
        rotations = Rotation.from_matrix(linear / np.linalg.norm(linear, axis=1, keepdims=True))
        quaternions = unflipped(rotations.as_quat(), rest["rotation"])
        if np.abs(quaternions - rest["rotation"]).max() > _UNCHANGED:
            yield node, "rotation", quaternions
        scales = rest["scale"] * np.linalg.norm(offsets[:, :3, :3], axis=1)
        for path, values in (("translation", local[:, :3, 3]), ("scale", scales)):
            least = max(_NEGLIGIBLE * np.abs(rest[path]).max(), _UNCHANGED)
            if np.abs(values - rest[path]).max() > least:
                yield node, path, values


def unflipped(quaternions: Float64Array, start: Float64Array) -> Float64Array:
    """The same rotations, each on the same side as the one before, so that they interpolate."""
    before = np.vstack([start, quaternions[:-1]])
    flips = np.where(np.vecdot(quaternions, before) < 0, -1, 1)
    return np.asarray(quaternions * np.cumprod(flips)[:, None])


def _weight_tracks(clip: RetargetedClip, meshes: list[tuple[int, SkinnedMesh]]) -> Iterator[Track]:
    """Yield a track for each mesh whose weights leave their defaults. glTF keys them together."""
    for index, (node, mesh) in enumerate(meshes):
        defaults = [target.default_weight for target in mesh.morph_targets]
        weights = np.tile(np.array(defaults, float), (clip.frames, 1))
        for column, target in enumerate(mesh.morph_targets):
            weights[:, column] = clip.weights.get((index, target.name), target.default_weight)
        if np.abs(weights - defaults).max(initial=0) > _UNCHANGED:
            yield node, "weights", weights
