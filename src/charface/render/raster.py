"""A small depth-buffered rasteriser, for triangles with a colour at each corner."""

import numpy as np
from numpy.typing import NDArray

from charface.rig.steps import Array, Indices

_PIXELS_AT_ONCE = 2_000_000


def rasterise(points: Array, triangles: Indices, colours: Array, canvas: Array) -> None:
    """Paint into `canvas`, (height, width, 3). `points` are x right, y down, and nearness."""
    height, width = canvas.shape[:2]
    corners = points[triangles]
    low = np.ceil(corners[:, :, :2].min(axis=1)).clip(0, (width, height)).astype(np.int32)
    high = (np.floor(corners[:, :, :2].max(axis=1)) + 1).clip(0, (width, height)).astype(np.int32)
    edges = corners[:, 1:] - corners[:, :1]
    area = edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 0, 1] * edges[:, 1, 0]
    sizes = np.maximum(high - low, 0)
    pixels = sizes.prod(axis=1) * (np.abs(area) > 1e-6)
    nearest, flat = np.full(height * width, -np.inf, np.float32), canvas.reshape(-1, 3)
    drawn = np.flatnonzero(pixels)
    batches = np.cumsum(pixels[drawn]) // _PIXELS_AT_ONCE
    for batch in np.split(drawn, np.flatnonzero(np.diff(batches)) + 1):
        # Every pixel of each triangle's box, and where it lies in that triangle.
        counts = pixels[batch]
        which = np.repeat(batch, counts)
        step = np.arange(len(which), dtype=np.int32) - np.repeat(np.cumsum(counts) - counts, counts)
        row, column = np.divmod(step, np.repeat(sizes[batch, 0], counts))
        start = low[batch] - corners[batch, 0, :2]
        e = edges[batch] / area[batch, None, None]
        u = _plane(start, e[:, 1, 1], -e[:, 1, 0], counts, column, row)
        v = _plane(start, -e[:, 0, 1], e[:, 0, 0], counts, column, row)
        inside = np.flatnonzero((u >= -1e-4) & (v >= -1e-4) & (u + v <= 1.0001))
        which, u, v = which[inside], u[inside], v[inside]
        place = (low[which, 1] + row[inside]) * width + low[which, 0] + column[inside]
        depth = corners[which, 0, 2] + u * edges[which, 0, 2] + v * edges[which, 1, 2]
        np.maximum.at(nearest, place, depth)
        front = np.flatnonzero(depth == nearest[place])
        first, second, third = colours[triangles[which[front]].T]
        flat[place[front]] = (
            first + u[front, None] * (second - first) + v[front, None] * (third - first)
        )


def _plane(
    start: NDArray[np.floating],
    dx: Array,
    dy: Array,
    counts: Indices,
    column: Indices,
    row: Indices,
) -> Array:
    origin = (start[:, 0] * dx + start[:, 1] * dy).astype(np.float32)
    plane: Array = np.repeat(origin, counts)
    plane += np.repeat(dx, counts) * column.astype(np.float32)
    plane += np.repeat(dy, counts) * row.astype(np.float32)
    return plane
