"""Turns an older VRM, which faces away from every engine's front."""

from typing import Any

import numpy as np

from ...common.bones import own_bones
from ..vrm_bones import human_bones
from .sampling import Arrays

_UNTURNED = 0.999  # the cosine between an object's X axis and the world's


def turn_to_front(characters: dict[Any, list[Any]], samples: Arrays) -> list[str]:
    """Give the shot a half turn, in place, if all its rigs face away. Return what to tell."""
    rigs = [rig for rig in characters if rig.pose]
    if not rigs or not all(_faces_away(rig, characters[rig], samples) for rig in rigs):
        return []
    turn = np.diag([-1.0, -1, 1, 1])
    turn[:2, 3] = 2 * samples[f"world.{rigs[0].name}"][0, :2, 3]
    for key in (each for each in samples if each.startswith("world.")):
        samples[key][:] = turn @ samples[key]
    return ["It faced backward, as an older VRM does, and is turned to the front."]


def _faces_away(rig: Any, meshes: list[Any], samples: Arrays) -> bool:
    """Whether an unturned VRM has its left leg at -X, both at rest and in the first frame."""
    stated = human_bones(rig, meshes)
    if not {"leftUpperLeg", "rightUpperLeg"} <= stated.keys():
        return False
    left, right = stated["leftUpperLeg"], stated["rightUpperLeg"]
    axis, posed = samples[f"world.{rig.name}"][0, :3, 0], samples[f"pose.{rig.name}"][0, :, 0, 3]
    return bool(
        axis[0] > _UNTURNED * np.linalg.norm(axis)
        and own_bones(rig)[left].head_local.x < own_bones(rig)[right].head_local.x
        and posed[left] < posed[right]
    )
