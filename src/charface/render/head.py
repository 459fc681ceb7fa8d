"""A rig's visible meshes, with their colours, posed by the stream's controls and head rotation."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from charface.errors import CharfaceError
from charface.rig import Rig, Skin
from charface.rig.skeleton import Skeleton
from charface.rig.steps import Array, of_lod

COLOURS_KEY = "charface.colours."  # then a mesh's name; the value is RGB bytes in hex

_SEE_THROUGH = ("saliva", "shell", "edge", "cartilage", "lash")  # they need textures
_PLAIN = {"teeth": (0.88, 0.85, 0.78), "eye": (0.92, 0.9, 0.88), "": (0.8, 0.62, 0.53)}
_LEFT_UP_FRONT = (0, 2, 4)


class Part(NamedTuple):
    name: str
    skin: Skin
    colours: Array  # (vertices, 3), sRGB from 0 to 1


class Head:
    """Its meshes end to end, in DNA's axes: X left, Y up, Z front."""

    def __init__(self, rig: Rig) -> None:
        self.rig, description = rig, rig._dna["desc"]
        if (description.x, description.y, description.z) != _LEFT_UP_FRONT:
            raise CharfaceError("This DNA's axes are not a MetaHuman's: X left, Y up, Z front")
        stored = {entry.key: entry.value for entry in description.metadata}
        self.parts = []
        for index in of_lod(rig._dna["defn"].lod_meshes, 0):
            name = rig.mesh_names[index]
            painted = stored.get(COLOURS_KEY + name)
            if painted or not any(word in name.lower() for word in _SEE_THROUGH):
                skin = Skin(rig, int(index))
                self.parts.append(Part(name, skin, _colours(name, skin.neutral, painted)))
        if not any(len(part.skin.triangles) for part in self.parts):
            raise CharfaceError(f"{rig.path} has no mesh to show. Export it with its geometry.")
        starts = np.cumsum([0, *(len(part.colours) for part in self.parts)])
        self.triangles = np.concatenate(
            [part.skin.triangles + start for part, start in zip(self.parts, starts, strict=False)]
        )
        self._spans = {
            part.name: slice(start, start + len(part.colours))
            for part, start in zip(self.parts, starts, strict=False)
        }
        self.colours = np.concatenate([part.colours for part in self.parts])
        self.neutral = np.concatenate([part.skin.neutral for part in self.parts])
        turned = {name[:-3] for name in rig.quaternion_names} & set(rig.joint_names)
        joints = {name: rig.joint_names.index(name) for name in turned}
        skeleton = Skeleton(rig._dna, np.array(list(joints.values()), int))
        self._neck = {name: skeleton.bind[skeleton.place[j], :3, :3] for name, j in joints.items()}

    def vertices_of(self, part: Part) -> slice:
        return self._spans[part.name]

    def pose(self, gui: ArrayLike, turn: ArrayLike = (1, 0, 0, 0)) -> Array:
        """(vertices, 3). `turn` is w, x, y, z in character space, and the neck shares it."""
        w, x, y, z = np.asarray(turn, float)
        axis = np.array([x, z, -y])
        half = np.arctan2(np.linalg.norm(axis), w) / max(len(self._neck), 1)
        axis *= np.sin(half) / max(np.linalg.norm(axis), 1e-12)
        shares = {name: [*(rest.T @ axis), np.cos(half)] for name, rest in self._neck.items()}
        quaternions = [
            shares.get(name[:-3], (0, 0, 0, 1))["xyzw".index(name[-1])]
            for name in self.rig.quaternion_names
        ]
        return np.concatenate([part.skin.pose(gui, quaternions) for part in self.parts])


def _colours(name: str, neutral: Array, painted: str | None) -> Array:
    if painted and re.fullmatch(f"[0-9a-f]{{{6 * len(neutral)}}}", painted):
        return (np.frombuffer(bytes.fromhex(painted), np.uint8).reshape(-1, 3) / 255).astype("f4")
    kind = next(word for word in _PLAIN if word in name.lower())
    colours = np.tile(np.array(_PLAIN[kind], np.float32), (len(neutral), 1))
    if kind == "eye" and len(neutral):  # an iris and a pupil, so that the gaze can be seen
        low, high = neutral.min(axis=0), neutral.max(axis=0)
        off_axis = np.linalg.norm((neutral - (low + high) / 2)[:, :2], axis=1)
        colours[off_axis < 0.22 * (high - low)[0]] = 0.3, 0.38, 0.42
        colours[off_axis < 0.08 * (high - low)[0]] = 0.03
    return colours
