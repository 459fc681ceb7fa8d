"""Converts an armature's clips and its pose, so that its changed bones move as they did."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..common.bones import ROTATIONS, bone_path, split_path
from . import bone_curves
from .bone_curves import ORIGINAL, Clip, Style

_SAME_AXES = 1e-5


class NewBone(NamedTuple):
    """A bone of the skeleton that an armature is about to get."""

    name: str
    parent: str  # empty for none
    source: str  # the present bone that becomes it, or empty
    rest: Any  # (4, 4), in armature space


class _Link(NamedTuple):
    """How the present bones' bases give one new bone's."""

    bone: NewBone
    above: list[str]  # the bones that move its new parent, and did not move it, from the top
    below: list[str]  # those that moved it and do not move its new parent, ending with its source
    is_hips: bool


class _Keys(NamedTuple):
    clip: Clip
    bone: str
    times: Any
    values: dict[str, Any]
    style: Style


class Conversion:
    """Is made before an armature's bones change, and finished afterwards.

    Each bone goes on rotating in the world as its source did, about its new joint.

    Attributes:
        originals: untouched copies of the actions that change.
    """

    def __init__(self, armature: Any, bones: list[NewBone], hips: str) -> None:
        self._armature = armature
        self._rest = {bone.name: np.array(bone.matrix_local) for bone in armature.data.bones}
        self._names = {bone.source: bone.name for bone in bones if bone.source}
        self._links = _links(armature, bones, hips)
        self._pose = self._converted_pose()
        self._keys: list[_Keys] = []
        self._paths: list[tuple[Clip, Any, str, str]] = []  # a curve, its bone, and its path's rest
        self.originals: list[Any] = []
        for action in {clip.action for clip in bone_curves.clips_of(armature)}:
            if action.library:
                action.make_local()
        clips = [clip for clip in bone_curves.clips_of(armature) if not clip.action.library]
        for action in dict.fromkeys(clip.action for clip in clips):
            self._prepare(action, [clip for clip in clips if clip.action == action])

    def finish(self) -> None:
        """Key the new bones, and pose them."""
        for clip, curve, bone, rest in self._paths:
            if bone in self._names:
                curve.data_path = bone_path(self._names[bone]) + rest
            else:
                clip.curves.remove(curve)
        for keys in self._keys:
            bone_curves.key_bone(*keys)
        for name, values in self._pose.items():
            for key, rows in values.items():
                setattr(self._armature.pose.bones[name], key, rows[0])

    def _prepare(self, action: Any, clips: list[Clip]) -> None:
        keys = [each for clip in clips for each in self._converted_keys(clip)]
        paths = [
            (clip, curve, *split_path(curve.data_path)) for clip in clips for curve in clip.curves
        ]
        paths = [each for each in paths if each[2] in self._rest]
        names = {self._names.get(bone) == bone or self._names.get(bone) for _, _, bone, _ in paths}
        sharers = {user for clip in clips for user in clip.slot.users()} - {self._armature}
        if keys or None in names or (sharers and names - {True}):
            self.originals.append(_set_aside(action, clips, sharers))
        self._keys += keys
        self._paths += paths

    def _converted_keys(self, clip: Clip) -> list[_Keys]:
        transforms, bones, converted = clip.transforms(), self._armature.pose.bones, []
        for link in self._links:
            source = link.bone.source
            keyed = [name for name in link.above + link.below if name in transforms]
            is_alone = keyed == [source]
            if not keyed or (is_alone and self._is_unchanged(link)):
                continue
            curves = [curve for name in keyed for curve in transforms[name].values()]
            times = bone_curves.sample_times(curves)
            bases = {n: bone_curves.sample_bases(bones[n], transforms[n], times) for n in keyed}
            wanted = {prop for name in keyed for prop, _ in transforms[name]}
            if not is_alone:
                wanted.add("location")
            if wanted.intersection(ROTATIONS):
                wanted.update(ROTATIONS)
            first_w = transforms.get(source, {}).get(("rotation_quaternion", 0))
            sign = -1 if first_w and first_w.evaluate(times[0]) < 0 else 1
            new_bases = self._new_bases(link, bases.get, travels="location" in wanted)
            values = bone_curves.basis_values(bones[source], new_bases, sign)
            values = {prop: rows for prop, rows in values.items() if prop in wanted}
            converted.append(_Keys(clip, link.bone.name, times, values, Style.of(curves)))
        return converted

    def _converted_pose(self) -> dict[str, dict[str, Any]]:
        bones = self._armature.pose.bones
        bases = {bone.name: np.array([bone.matrix_basis]) for bone in bones}
        return {
            link.bone.name: bone_curves.basis_values(
                bones[link.bone.source], self._new_bases(link, bases.get, travels=True)
            )
            for link in self._links
            if len(link.above + link.below) > 1 or not self._is_unchanged(link)
        }

    def _is_unchanged(self, link: _Link) -> bool:
        """Whether the bone's own basis means what it did."""
        columns = 4 if link.is_hips else 3
        difference = link.bone.rest - self._rest[link.bone.source]
        return bool(abs(difference[:3, :columns]).max() < _SAME_AXES)

    def _new_bases(self, link: _Link, bases_of: Callable[[str], Any], travels: bool) -> Any:
        """Return a new bone's bases, (times, 4, 4), given the old ones, which are None at rest."""

        def moves(names: list[str]) -> Any:
            own = [(self._rest[name], bases_of(name)) for name in names]
            steps = [rest @ each @ np.linalg.inv(rest) for rest, each in own if each is not None]
            return reduce(np.matmul, steps, np.eye(4))

        frame = link.bone.rest.copy()
        # The hips carry the body just as they did, wherever their joint is now.
        if not (link.is_hips and travels):
            frame[:, 3] = self._rest[link.bone.source][:, 3]
        return np.linalg.pinv(moves(link.above) @ frame) @ moves(link.below) @ frame


def _links(armature: Any, bones: list[NewBone], hips: str) -> list[_Link]:
    by_name, links = {bone.name: bone for bone in bones}, []

    def lineage(name: str) -> list[str]:
        bone = armature.data.bones[name]
        return [each.name for each in reversed([bone, *bone.parent_recursive])]

    for bone in (each for each in bones if each.source):
        leader = by_name.get(bone.parent)
        while leader and not leader.source:
            leader = by_name.get(leader.parent)
        above, below = lineage(leader.source) if leader else [], lineage(bone.source)
        shared = set(above) & set(below)
        above, below = ([name for name in each if name not in shared] for each in (above, below))
        links.append(_Link(bone, above, below, bone.name == hips))
    return links


def _set_aside(action: Any, clips: list[Clip], sharers: set[Any]) -> Any:
    """Return a copy of an action, which the other armatures that play these clips now play."""
    original = action.copy()
    original.name, original.use_fake_user = f"{action.name} (original)", True
    if not sharers:
        original[ORIGINAL] = 1
    slots = {clip.slot.identifier for clip in clips}
    for player in (each for sharer in sharers for each in _players(sharer)):
        slot = player.action_slot.identifier if player.action_slot else None
        if player.action == action and slot in slots:
            player.action = original
            if player.action_slot != original.slots[slot]:
                player.action_slot = original.slots[slot]
    return original


def _players(owner: Any) -> list[Any]:
    """Return all in an object that can play an action."""
    animation = owner.animation_data
    players = [animation] if animation else []
    strips = [s for track in animation.nla_tracks for s in track.strips] if animation else []
    for strip in strips:
        strips += strip.strips
    bones = owner.pose.bones if getattr(owner, "pose", None) else ()
    constraints = [each for bone in bones for each in bone.constraints]
    return players + strips + [c for c in constraints if isinstance(c, bpy.types.ActionConstraint)]
