"""A lit portrait of a posed head, from the front."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from charface.render.head import Head
from charface.render.raster import rasterise
from charface.rig.steps import Array, Indices

Pixels = NDArray[np.uint8]

_OVERSAMPLING = 2


class Look(NamedTuple):
    lights: ArrayLike = ((0.3, 0.42, 0.5), (-0.2, 0.02, 0.22))  # toward each, by strength
    ambient: float = 0.28
    contrast: float = 0.7
    tint: ArrayLike = 1.0
    background: ArrayLike = (0.13, 0.14, 0.16)
    distance: float = 3.0  # of the camera, in picture heights


def framing(head: Head) -> tuple[Array, float]:
    """The centre and height of a portrait. Meshes differ in their chests, so the crown decides."""
    low, high = head.neutral.min(axis=0), head.neutral.max(axis=0)
    crown = head.neutral[head.neutral[:, 1] >= high[1] - 0.3 * (high - low)[1]]
    span = 1.85 * max(float(np.ptp(crown[:, 0])), 1e-6)
    return np.array([(low[0] + high[0]) / 2, high[1] - 0.45 * span, crown[:, 2].mean()], "f4"), span


def portrait(head: Head, vertices: Array, size: int) -> Pixels:
    centre, span = framing(head)
    return draw((vertices - centre) / span, head.triangles, head.colours, size, Look())


def project(view: Array, size: int, distance: float = Look().distance) -> Array:
    """From picture heights about the middle, to pixels right and down, and nearness."""
    zoom = distance / np.maximum(distance - view[:, 2], 0.1)
    points = np.column_stack([0.5 + view[:, 0] * zoom, 0.5 - view[:, 1] * zoom, zoom])
    return np.asarray(points * size, "f4")


def draw(view: Array, triangles: Indices, colours: Array, size: int, look: Look) -> Pixels:
    """(size, size, 3) RGB."""
    normals, fine = _normals(view, triangles), size * _OVERSAMPLING
    normals *= np.where(normals[:, 2:] < 0, -1, 1).astype("f4")  # either winding will do
    lit = np.maximum(normals @ np.transpose(look.lights), 0).sum(axis=1, keepdims=True)
    shaded = np.asarray(
        colours * np.asarray(look.tint) * (look.ambient + lit) ** look.contrast, "f4"
    )
    canvas = np.tile(np.array(look.background, "f4"), (fine, fine, 1))
    rasterise(project(view, fine, look.distance), triangles, shaded, canvas)
    steps = range(_OVERSAMPLING)
    total = sum(canvas[y::_OVERSAMPLING, x::_OVERSAMPLING] for y in steps for x in steps)
    return np.asarray(np.clip(total * (255 / _OVERSAMPLING**2), 0, 255), np.uint8)


def _normals(vertices: Array, triangles: Indices) -> Array:
    first, second, third = vertices[triangles.T]
    faces = np.cross(second - first, third - first).repeat(3, axis=0)
    sums = np.column_stack([np.bincount(triangles.ravel(), f, len(vertices)) for f in faces.T])
    return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-20), "f4")
