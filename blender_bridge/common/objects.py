"""Reads objects, their vertices, and the scene that they are in."""

from typing import Any

import numpy as np


def lineage(part: Any) -> list[Any]:
    """Return an object, and then each of its ancestors."""
    return [part, *lineage(part.parent)] if part else []


def points_of(vertices: Any) -> Any:
    """Return the positions, (n, 3), of a mesh's vertices or of a shape key's points."""
    points = np.empty((len(vertices), 3), "f4")
    vertices.foreach_get("co", points.ravel())
    return points


def scene_fps(scene: Any) -> float:
    """Return the scene's frame rate."""
    return scene.render.fps / scene.render.fps_base
