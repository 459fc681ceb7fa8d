"""Finds the face animation among a glTF document's clips, and lays it over a body's clip."""

from typing import NamedTuple

import numpy as np

from charface.character.bone_matching import match_face_bones
from charface.character.clips import RetargetedClip, neck_bones
from charface.character.model import Character
from charface.character.motion import check_length
from charface.formats.gltf import Gltf, Json
from charface.formats.gltf_character import GltfSource
from charface.formats.gltf_clip_writing import LAYER_KEY, LAYER_VERSION
from charface.formats.gltf_clips import interpolated, local_transforms
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import matrices_from_rotvecs

_STILL = 1e-3  # of a weight, a quaternion's component, or a translation's own size
_SAME_LENGTH = 0.1  # clips whose lengths differ by less than this part are of one performance


class _Survey(NamedTuple):
    """What one stored clip does."""

    number: int
    tracks: dict[int, dict[str, Json]]  # the samplers of each node, by what they move
    moving: set[tuple[int, str]]  # those whose values change
    seconds: float


class FaceAnimation:
    """The clips of a humanoid's file that together are one performance of its face.

    A clip is of the face if it moves the eyes, the jaw or a shape key of the head. One that moves
    the body too counts only as the file's first clip, since the others are a library of actions.
    Exporters split a performance by object, so further clips join the first if they move other
    things, and those of the head alone if they are as long.
    """

    def __init__(self, character: Character, source: GltfSource) -> None:
        self._character, self._gltf = character, source.gltf
        self._mesh_of_node = {own[0].node: index for index, own in enumerate(source.mesh_pieces)}
        armature, necks = character.armature, neck_bones(character.armature)
        self._in_head = character.held_by(necks[-1]) if necks else character.props == 0
        # The nodes that turn the head, those of the eyes and the jaw, and all that are in the head.
        self._necks, self._features, self._parts = set[int](), set[int](), set[int]()
        if necks and character.new_rig is None:  # else the clips' nodes are not its bones
            named = match_face_bones(armature)
            names = {*named.eyes.values(), named.jaw} - {""}
            self._necks = set(necks)
            self._features = {bone for bone, name in enumerate(armature.names) if name in names}
            self._parts = {*np.flatnonzero(armature.subtree(necks[-1])).tolist(), *self._features}
            self._parts -= self._necks
        self._clips = self._chosen()

    @property
    def numbers(self) -> list[int]:
        """The indices of its clips in the file. There are none if the face has no animation."""
        return [clip.number for clip in self._clips]

    @property
    def seconds(self) -> float:
        """When its last key is."""
        return max(clip.seconds for clip in self._clips)

    def laid_over(self, body: RetargetedClip) -> RetargetedClip:
        """Return `body` with this face. The shorter of the two holds its last frame."""
        check_length(frames := max(body.frames, round(self.seconds * body.fps) + 1))
        body, times = body.held_to(frames), np.arange(frames) / body.fps
        offsets, weights = dict(body.offsets), dict(body.weights)
        for clip in self._clips:
            moving = {node for node, _ in clip.moving}
            for node, tracks in clip.tracks.items():
                if "weights" in tracks and node in self._mesh_of_node:
                    curves = self._weights(node, tracks["weights"], times)
                    weights = weights | curves if node in moving else curves | weights
                is_bone = node in self._necks | self._parts and tracks.keys() != {"weights"}
                if is_bone and (node in moving or node not in offsets):
                    offsets[node] = self._offsets(clip, node, body, times)
        return body._replace(offsets=offsets, weights=weights)

    def _chosen(self) -> list[_Survey]:
        stored = self._gltf.json.get("animations", [])
        targets = [channel["target"] for clip in stored for channel in clip["channels"]]
        if not any(t["path"] == "weights" or t.get("node") in self._features for t in targets):
            return []
        surveys = [_surveyed(self._gltf, number) for number in range(len(stored))]
        surveys = [each for each in surveys if each.number == 0 or not self._moves_body(each)]
        faces = [each for each in surveys if self._moves_face(each)]
        if not faces:
            return []
        heads = [
            each
            for each in surveys
            if each.moving
            and not self._moves_body(each)
            and abs(each.seconds - faces[0].seconds) <= _SAME_LENGTH * faces[0].seconds
        ]
        chosen: list[_Survey] = []
        for clip in faces + heads:
            if all(clip.moving.isdisjoint(other.moving) for other in chosen):
                chosen.append(clip)
        return chosen

    def _moves_body(self, clip: _Survey) -> bool:
        moved = {node for node, path in clip.moving if path != "weights"}
        return self._character.new_rig is None and not moved <= self._necks | self._parts

    def _moves_face(self, clip: _Survey) -> bool:
        for node, path in clip.moving:
            if path != "weights" and node in self._features:
                return True
            if path == "weights" and (index := self._mesh_of_node.get(node)) is not None:
                targets = self._character.meshes[index].morph_targets
                in_head = self._in_head[self._character.spans[index]]
                spans = np.ptp(_values(self._gltf, clip.tracks[node][path]), axis=0)
                used = (each for each, span in zip(targets, spans, strict=False) if span > _STILL)
                if any(target.deltas()[in_head].any() for target in used):
                    return True
        return False

    def _weights(
        self, node: int, sampler: Json, times: Float64Array
    ) -> dict[tuple[int, str], Float64Array]:
        index = self._mesh_of_node[node]
        targets = self._character.meshes[index].morph_targets
        curves = interpolated(self._gltf, sampler, times, "weights").T
        return {(index, each.name): curve for each, curve in zip(targets, curves, strict=False)}

    def _offsets(
        self, clip: _Survey, node: int, body: RetargetedClip, times: Float64Array
    ) -> Float64Array:
        """Return a bone's offsets, (frames, 4, 4), from what `body` does with it."""
        gltf, under = self._gltf, self._gltf.local[node]
        tracks = {path: each for path, each in clip.tracks[node].items() if path != "weights"}
        stored = _stored_layer(gltf, clip.number, node, times) if node in self._necks else None
        if stored is not None:
            return stored
        if node in self._necks and self._moves_body(clip):
            # The old body's share of it is not known, so it takes the place of the new body's.
            joints, joint_of_node = body.matrices
            own, above = (
                joints[:, joint_of_node[n]] @ gltf.world[n] for n in (node, gltf.parents[node])
            )
            under = np.linalg.inv(above) @ own
        return np.asarray(np.linalg.inv(under) @ local_transforms(gltf, node, tracks, times))


def _surveyed(gltf: Gltf, number: int) -> _Survey:
    clip = gltf.json["animations"][number]
    accessors = {sampler[key] for sampler in clip["samplers"] for key in ("input", "output")}
    gltf.check_unpacked(gltf.unpacked_size(accessors), "keyframes")
    tracks: dict[int, dict[str, Json]] = {}
    moving, seconds = set(), 0.0
    for channel in (each for each in clip["channels"] if "node" in each["target"]):
        node, path = channel["target"]["node"], channel["target"]["path"]
        sampler = tracks.setdefault(node, {})[path] = clip["samplers"][channel["sampler"]]
        seconds = max(seconds, float(gltf.array(sampler["input"])[-1, 0]))
        values = _values(gltf, sampler)
        if path == "rotation":
            values *= np.where(values @ values[0] < 0, -1, 1)[:, None]
        size = max(np.abs(values).max(), _STILL) if path == "translation" else 1
        if np.ptp(values, axis=0).max() > _STILL * size:
            moving.add((node, path))
    return _Survey(number, tracks, moving, seconds)


def _values(gltf: Gltf, sampler: Json) -> Float64Array:
    """Return a sampler's value at each key, (keys, n), without a spline's tangents."""
    per_key = 3 if sampler.get("interpolation") == "CUBICSPLINE" else 1
    rows = gltf.array(sampler["output"]).reshape(gltf.count(sampler["input"]), per_key, -1)
    return np.array(rows[:, per_key // 2], float)


def _stored_layer(gltf: Gltf, number: int, node: int, times: Float64Array) -> Float64Array | None:
    """Return a bone's offsets at `times`, if charface wrote the clip and noted them in it."""
    extras = gltf.json["animations"][number].get("extras")
    layer = extras.get(LAYER_KEY, {}) if isinstance(extras, dict) else {}
    if layer.get("version") != LAYER_VERSION:
        return None
    noted = layer["rotations"].get(str(gltf.nodes[node].get("name")), [0, 0, 0])
    vectors = np.reshape(noted, (-1, 3))
    keys = np.arange(len(vectors)) / layer["fps"]
    vectors = np.column_stack([np.interp(times, keys, each) for each in vectors.T])
    offsets = np.tile(np.eye(4), (len(times), 1, 1))
    offsets[:, :3, :3] = matrices_from_rotvecs(vectors)
    return offsets
