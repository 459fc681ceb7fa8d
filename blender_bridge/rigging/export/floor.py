"""Finds a body that would stand buried in an engine."""

from typing import Any

import numpy as np

from ...common.objects import points_of
from .sampling import Arrays

FEWEST_BONES = 15  # of a whole body: a head or a bust has no soles to stand on
# Shares of the body's height.
_BURIED = 0.1
_AT_ORIGIN = 0.01


def buried_depth(characters: dict[Any, list[Any]], samples: Arrays) -> float:
    """Return how far below the floor such a body's soles are at rest, or else 0.

    A rig that the user has moved down is meant to be there, and one that its clip lifts is left.
    """
    depth = 0.0
    for rig, meshes in characters.items():
        skins = [mesh for mesh in meshes if mesh.find_armature() == rig]
        if not skins or len(rig.data.bones) < FEWEST_BONES:
            continue
        rows = [samples[f"world.{mesh.name}"][0, 2] for mesh in skins]
        heights = np.concatenate(
            [
                points_of(mesh.data.vertices) @ row[:3] + row[3]
                for mesh, row in zip(skins, rows, strict=True)
            ]
        )
        height, origin = np.ptp(heights), samples[f"world.{rig.name}"][0, 2, 3]
        joints = samples[f"pose.{rig.name}"][0, :, :, 3] @ samples[f"world.{rig.name}"][0, 2]
        is_buried = max(heights.min(), joints.min()) < -_BURIED * height
        if is_buried and abs(origin) < _AT_ORIGIN * height:
            depth = max(depth, -float(heights.min()))
    return depth
