"""Reads a glTF document's clips, and adds one."""

import numpy as np
from scipy.spatial.transform import Rotation

from charface.body.files.gltf import MESHOPT, GlbWriter, Gltf, Json, decomposed
from charface.body.retarget import check_length
from charface.geometry.arrays import Floats


def clip_names(gltf: Gltf) -> list[str]:
    clips = gltf.json.get("animations", [])
    return [str(clip.get("name") or f"clip {n + 1}") for n, clip in enumerate(clips)]


def sampled(gltf: Gltf, number: int) -> tuple[Floats, float]:
    """A clip's world transforms, (frames, nodes, 4, 4), at the rate of its keys, and that rate."""
    clip, tracks = gltf.json["animations"][number], {}
    for channel in clip["channels"]:
        target, sampler = channel["target"], clip["samplers"][channel["sampler"]]
        if target["path"] in ("translation", "rotation", "scale") and "node" in target:
            values = gltf.array(sampler["output"]).astype(float)
            kind = sampler.get("interpolation")
            keys = gltf.array(sampler["input"])[:, 0].astype(float)
            tracks[target["node"], target["path"]] = (
                keys,
                values[1::3] if kind == "CUBICSPLINE" else values,
                kind,
            )
    all_keys = [keys for keys, _, _ in tracks.values()] or [np.zeros(1)]
    start, end = min(keys[0] for keys in all_keys), max(keys[-1] for keys in all_keys)
    densest = max(all_keys, key=len)
    fps = round(1 / np.median(np.diff(densest)), 2) if len(densest) > 1 else 30
    fps = float(fps if 23 < fps <= 240 else 30)
    check_length(count := round((end - start) * fps) + 1)
    times = start + np.arange(count) / fps

    local = np.tile(gltf.local, (count, 1, 1, 1))
    for node in {node for node, _ in tracks}:
        parts = {
            key: value.repeat(count, 0) for key, value in decomposed(gltf.local[[node]]).items()
        }
        for path in (path for path in parts if (node, path) in tracks):
            keys, values, kind = tracks[node, path]
            values = _unflipped(values) if path == "rotation" else values
            at = keys[np.searchsorted(keys, times + 1e-5).clip(1) - 1] if kind == "STEP" else times
            parts[path] = np.column_stack([np.interp(at, keys, column) for column in values.T])
        local[:, node, :3, :3] = (
            Rotation.from_quat(parts["rotation"]).as_matrix() * parts["scale"][:, None]
        )
        local[:, node, :3, 3] = parts["translation"]
    return gltf.chained(local), fps


def _unflipped(quaternions: Floats) -> Floats:
    """The same rotations, each on the same side as the one before, so that they interpolate."""
    flips = np.where(np.vecdot(quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    return np.asarray(quaternions * np.append(1, np.cumprod(flips))[:, None])


def animated_glb(gltf: Gltf, moves: Floats, fps: float, name: str) -> bytes:
    """The document with a first clip in which each node is moved from its rest by `moves`."""
    writer = _copy(gltf)
    times = writer.add_array(np.arange(len(moves)) / fps)
    channels: list[Json] = []
    samplers: list[Json] = []
    for node, parent in enumerate(gltf.parents):
        if np.array_equal(
            moves[:, node], moves[:, parent] if parent >= 0 else [np.eye(4)] * len(moves)
        ):
            continue
        above = moves[:, parent] @ gltf.world[parent] if parent >= 0 else np.eye(4)
        parts = decomposed(np.linalg.inv(above) @ moves[:, node] @ gltf.world[node])
        rest = {key: value[0] for key, value in decomposed(gltf.local[[node]]).items()}
        if writer.json["nodes"][node].pop("matrix", None):  # an animated node may have none
            writer.json["nodes"][node] |= {key: value.tolist() for key, value in rest.items()}
        tracks = {"rotation": _unflipped(parts["rotation"])}
        if (
            np.abs(parts["translation"] - rest["translation"]).max()
            > 1e-3 * np.abs(rest["translation"]).max()
        ):
            tracks["translation"] = parts["translation"]
        for path, values in tracks.items():
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
            samplers.append({"input": times, "output": writer.add_array(values)})
    others = [clip for clip in gltf.json.get("animations", []) if clip.get("name") != name]
    writer.json["animations"] = [
        {"name": name, "channels": channels, "samplers": samplers},
        *others,
    ]
    return writer.glb()


def _copy(gltf: Gltf) -> GlbWriter:
    """The same document, with all of its data inside it."""
    writer = GlbWriter(gltf.json)
    for number, view in enumerate(gltf.json.get("bufferViews", [])):
        writer.add_view(bytes(gltf.view(number)), view.get("target"))
        writer.json["bufferViews"][-1] |= {key: view[key] for key in view.keys() & {"byteStride"}}
    writer.json["accessors"] = list(gltf.json.get("accessors", []))
    if any("uri" in image for image in gltf.json.get("images", [])):
        writer.copy_images(gltf)
    for key in ("extensionsUsed", "extensionsRequired"):
        writer.json[key] = [name for name in gltf.json.get(key, []) if name not in MESHOPT]
    return writer
