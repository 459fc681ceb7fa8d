"""Chooses the size at which a shot is written."""

import math
from typing import Any

import numpy as np

from ...common.objects import points_of
from .floor import FEWEST_BONES
from .sampling import Arrays

# Heights in metres. The last two are those of `charface.character.axes.likely_unit`.
_GIANT = 5.0  # a taller body may have been modelled in another unit
_ABSURD = 12.0  # a taller one is taken to have been
_PERSON = 1.7
_UNITS = {"decimetres": 0.1, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}


def resizing(
    characters: dict[Any, list[Any]], samples: Arrays, unit: float, height: float
) -> tuple[float, list[str]]:
    """Return the factor by which to scale the whole shot, and what to tell the user.

    `unit` is the scene's and `height` the tallest character's, in metres. With a `height` of 0,
    the shot is scaled only if every body in it is absurdly tall.
    """
    heights = {rig: _rest_height(rig, own, samples) * unit for rig, own in characters.items()}
    if height and (tallest := max(heights.values())):
        return height / tallest, [
            f"It is scaled by {height / tallest:.3g}, to be {height:.2f} m tall."
        ]
    bodies = {
        rig.name: tall
        for rig, tall in heights.items()
        if rig.pose and len(rig.data.bones) >= FEWEST_BONES
    }
    if (shortest := min(bodies.values(), default=0.0)) >= _ABSURD:
        likely = min(_UNITS, key=lambda name: abs(math.log(shortest * _UNITS[name] / _PERSON)))
        return _UNITS[likely], [
            f"At {shortest:.0f} m tall, it is taken to be in {likely}, and is written "
            f"{shortest * _UNITS[likely]:.2f} m tall. Height sets another size."
        ]
    return 1.0, [
        f"{name} is {tall:.1f} m tall. If that is not meant, set Height and export again."
        for name, tall in bodies.items()
        if tall > _GIANT
    ]


def _rest_height(rig: Any, meshes: list[Any], samples: Arrays) -> float:
    """Return its height at rest, in scene units, times the scale that its pose gives."""
    skins = [mesh for mesh in meshes if mesh.find_armature() == rig]
    rows = {mesh: samples[f"world.{mesh.name}"][0, 2] for mesh in skins or meshes}
    levels = np.concatenate(
        [points_of(mesh.data.vertices) @ row[:3] + row[3] for mesh, row in rows.items()]
    )
    if not skins or not rig.data.bones:
        return float(np.ptp(levels))
    scales = np.linalg.norm(samples[f"pose.{rig.name}"][0, :, :3, :3], axis=1)
    return float(np.ptp(levels) * np.median(scales))
