"""Finds the shape key or the bone's axis that each control of a mapping drives."""

import re
from typing import NamedTuple

from charface.targets.description import Description
from charface.targets.mapping import BONE_AXIS

KeyPositions = dict[str, dict[str, int]]  # by mesh, then by shape key
AxisPositions = dict[str, list[int | None]]  # by bone: for X, Y and Z


class ControlPositions(NamedTuple):
    """Each control's position in a frame's values, by what it drives."""

    keys: KeyPositions
    locations: AxisPositions
    rotations: AxisPositions
    unused: list[str]  # the controls that the character has nothing for


def locate_controls(controls: list[str], character: Description) -> ControlPositions:
    """Find the shape key, or the bone's axis, that each control names."""
    positions = {name: position for position, name in enumerate(controls)}
    bones = {bone[0] for bone in character.bones}
    keys: KeyPositions = {}
    for mesh, each in character.meshes.items():
        for key in each.keys:
            if (position := positions.get(f"{mesh}/{key}", positions.get(key))) is not None:
                keys.setdefault(mesh, {})[key] = position
    used = {position for own in keys.values() for position in own.values()}
    by_kind: dict[str, AxisPositions] = {"t": {}, "r": {}}
    for name, position in positions.items():
        if (parsed := re.fullmatch(BONE_AXIS, name)) and position not in used:
            bone, kind, axis = parsed.groups()
            if bone in bones:
                by_kind[kind].setdefault(bone, [None] * 3)["xyz".index(axis)] = position
                used.add(position)
    unused = [name for name, position in positions.items() if position not in used]
    return ControlPositions(keys, by_kind["t"], by_kind["r"], unused)
