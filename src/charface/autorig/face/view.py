"""Orthographic views of a mesh from +Z: which point each pixel shows, and in what colour."""

from typing import NamedTuple

import numpy as np

from charface.character.appearance import CLAY, GAMMA, Appearance
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask, Pixels
from charface.geometry.mesh import vertex_normals
from charface.geometry.raster import fragments

_LIGHTS = np.array([(0.25, 0.35, 0.5), (-0.2, 0.05, 0.25)], "f4")  # toward each, by strength
_AMBIENT = 0.3
BACKGROUND = (0.16, 0.17, 0.2)  # linear


class Window(NamedTuple):
    """A rectangle of the XY plane, divided into square pixels."""

    left: float
    top: float
    pixel: float  # a pixel's side
    width: int
    height: int

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float, columns: int) -> "Window":
        """Return a window that is centred on (x, y), and is `columns` pixels wide."""
        pixel = width / columns
        return cls(x - width / 2, y + height / 2, pixel, columns, max(round(height / pixel), 1))

    def to_pixels(self, points: Float64Array) -> Float64Array:
        """Return the column and row, (n, 2), of points. Whole numbers are pixels' centres."""
        return np.asarray((points[:, :2] - (self.left, self.top)) * (1, -1) / self.pixel - 0.5)

    def to_plane(self, pixels: Float64Array) -> Float64Array:
        """Return x and y, (n, 2), of columns and rows, (n, 2)."""
        return np.asarray((pixels + 0.5) * (1, -1) * self.pixel + (self.left, self.top))


class View(NamedTuple):
    """The nearest surface at each pixel of a window."""

    window: Window
    triangles: Indices  # (triangles, 3): all of the mesh's
    face: Indices  # (height, width): the triangle that is seen, or -1
    weights: Float32Array  # (height, width, 3): barycentric, in that triangle
    depth: Float32Array  # (height, width): its z, or -inf

    @property
    def hit(self) -> Mask:
        """Whether each pixel shows a surface, (height, width)."""
        return self.face >= 0

    def blend(self, values: Float64Array | Float32Array) -> Float64Array:
        """Interpolate the vertices' `values`, (n, ...), at each pixel. It is 0 off the mesh."""
        corners = values[self.triangles[self.face]]
        return np.asarray(np.einsum("hwk,hwk...->hw...", self.weights, corners), float)

    def colours(self, appearance: Appearance) -> Float32Array:
        """Return the unlit colour of each pixel in linear RGB, (height, width, 3)."""
        colours = np.zeros((*self.face.shape, 3), "f4")
        colours[self.hit] = appearance.colours_at(self.face[self.hit], self.weights[self.hit])[
            :, :3
        ]
        return colours


def front_view(
    points: Float64Array,
    triangles: Indices,
    window: Window,
    appearance: Appearance | None = None,
    shown: Mask | None = None,
) -> View:
    """Look at a mesh along -Z, at the triangles that are `shown`, (triangles,), or at all.

    With `appearance`, one sees through whatever is less than half opaque.
    """
    numbers = np.arange(len(triangles)) if shown is None else np.flatnonzero(shown)
    screen = np.column_stack([window.to_pixels(points), points[:, 2]]).astype("f4")
    size, shape = window.width * window.height, (window.height, window.width)
    face, weights = np.full(size, -1, np.intp), np.zeros((size, 3), "f4")
    depth = np.full(size, -np.inf, "f4")
    for batch in fragments(screen, triangles[numbers], window.width, window.height):
        faces, nearness = numbers[batch.triangle], batch.nearness
        if appearance is not None:
            has_alpha = np.array([material.has_alpha for material in appearance.materials])
            rows = np.flatnonzero(has_alpha[appearance.material_of_face[faces]])
            alpha = appearance.colours_at(faces[rows], batch.weights[rows])[:, 3]
            nearness[rows[alpha < 0.5]] = -np.inf
        np.maximum.at(depth, batch.pixel, nearness)
        front = np.flatnonzero((nearness == depth[batch.pixel]) & np.isfinite(nearness))
        face[batch.pixel[front]], weights[batch.pixel[front]] = faces[front], batch.weights[front]
    return View(
        window, triangles, face.reshape(shape), weights.reshape(*shape, 3), depth.reshape(shape)
    )


def shade(view: View, points: Float64Array, appearance: Appearance | None) -> Pixels:
    """Return a lit sRGB picture, (height, width, 3), of a view. With no `appearance` it is clay."""
    normals = view.blend(vertex_normals(points.astype("f4"), view.triangles))
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-9)
    normals *= np.where(normals[..., 2:] < 0, -1, 1)  # either winding will do
    light = _AMBIENT + np.maximum(normals @ _LIGHTS.T, 0).sum(axis=2, keepdims=True)
    colours = CLAY[:3] if appearance is None else view.colours(appearance)
    linear = np.where(view.hit[..., None], light * colours, BACKGROUND)
    return np.asarray(255 * linear.clip(0, 1) ** (1 / GAMMA), np.uint8)
