"""The skeleton that a client describes, by bone names, and which way its character faces."""

from typing import NamedTuple

import numpy as np

from charface.character.armature import Armature
from charface.character.bone_matching import FaceBones, match_face_bones
from charface.character.names import bone_words, side_of
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import unit
from charface.targets.description import ArmatureDescription


class _Bone(NamedTuple):
    """One bone, as a client describes it."""

    name: str
    parent: str | None
    place: tuple[float, float, float]  # of its joint at rest, in the armature's space


class BonesByName:
    """A client's bones, looked up by name."""

    def __init__(self, described: ArmatureDescription) -> None:
        bones, human_bones = [_Bone(*each) for each in described.bones], described.human_bones()
        self._human_bones = {key: bones[index].name for key, index in human_bones.items()}
        self._bones = {bone.name: bone for bone in bones}

    def place(self, name: str) -> Float64Array:
        """Return a bone's rest position in the armature's space, (3,)."""
        return np.array(self._bones[name].place)

    def ancestors(self, name: str) -> list[str]:
        """Return the bones from the parent down to the root."""
        found: list[str] = []
        while (name := self._bones[name].parent or "") in self._bones and len(found) < 100:
            found.append(name)
        return found

    def face_bones(self) -> FaceBones:
        """Find the neck, head, eyes and jaw."""
        names, bones = list(self._bones), self._bones.values()
        indices: dict[str | None, int] = {name: index for index, name in enumerate(names)}
        parents = np.array([indices.get(bone.parent, -1) for bone in bones], np.intp)
        rest = np.tile(np.eye(4), (len(names), 1, 1))
        rest[:, :3, 3] = np.reshape([bone.place for bone in bones], (-1, 3))
        stated = {key: indices[name] for key, name in self._human_bones.items()}
        return match_face_bones(Armature(names, parents, rest, human_bones=stated))

    def leftward(self) -> Float64Array:
        """Sum the vectors from right bones to their left twins, (3,). Zero if it has none."""
        twins: dict[tuple[str, ...], dict[str, Float64Array]] = {}
        for name in self._bones:
            own = bone_words(name)
            if side := side_of(own):
                twins.setdefault(tuple(w for w in own if w != side), {})[side] = self.place(name)
        return sum(
            (pair["l"] - pair["r"] for pair in twins.values() if len(pair) == 2), np.zeros(3)
        )


def character_axes(
    description: ArmatureDescription,
    armature: BonesByName,
    mouth: Float64Array | None = None,
    use_sides: bool = True,
) -> Float64Array:
    """Return the character's left, back and up in the armature's space, as columns, (3, 3).

    The position of the `mouth` shows the front. Without `use_sides`, bones called left and right
    are no evidence.
    """
    trunk = ahead = np.zeros(3)
    if chain := armature.face_bones().head:
        head = armature.place(chain[-1])
        below = armature.ancestors(chain[-1])[:4] or chain
        trunk = head - armature.place(below[-1])
        if mouth is not None:
            ahead = mouth - head
    left = armature.leftward() if use_sides else np.zeros(3)
    return _facing(trunk, left, ahead, unit(np.array(description.upright).T).T)


def _facing(
    trunk: Float64Array, left: Float64Array, ahead: Float64Array, upright: Float64Array
) -> Float64Array:
    """Return a character's left, back and up as columns, in its armature's space.

    `trunk`, `left` and `ahead` are rough hints, and may be zero. `upright` is the answer if the
    character stands in its scene as Blender expects.
    """
    up = upright[:, 2]
    if trunk.any() and (unit(trunk) @ up < 0.5 or np.abs(up).max() < 0.999):  # it is laid down
        up = _squared(unit(trunk), 0.8)
    for hint in (left, np.cross(up, ahead), upright[:, 0], upright[:, 1]):
        if np.linalg.norm(level := hint - up * (hint @ up)) > 0.3 * np.linalg.norm(hint):
            break
    back = unit(np.cross(up, _squared(unit(level), 0.95)))
    return np.column_stack([np.cross(back, up), back, up])


def _squared(direction: Float64Array, least: float) -> Float64Array:
    """The nearest axis, if the cosine to it is over `least`."""
    nearest = np.abs(direction) > least
    return np.sign(direction) * nearest if nearest.any() else direction
