"""A character's surface as one mesh that can be moved, cropped and rendered for the tracker."""

from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from charface.autorig.face.view import BACKGROUND, Window, front_view
from charface.character.appearance import CLAY, GAMMA, Appearance
from charface.character.model import Character
from charface.geometry.align import transformed
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask, Pixels
from charface.geometry.mesh import vertex_normals
from charface.geometry.rotations import unit

# Toward each, by strength. They are symmetric, so that they favour neither side of a face.
_LIGHTS = np.array([(0.22, 0.22, 0.36), (-0.22, 0.22, 0.36)], "f4")
_AMBIENT = 0.25
_DARKEST_CREASE = 0.25

Scalar = TypeVar("Scalar", bound=np.generic)


def similarity(rotation: Float64Array, origin: Float64Array, size: float = 1.0) -> Float64Array:
    """Return the map, (4, 4), to a space with this origin and unit, and axes `rotation`'s rows."""
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([rotation, -rotation @ origin]) / size
    return matrix


class Render(NamedTuple):
    """The nearest surface at each pixel of a square window, not yet lit."""

    window: Window
    depth: Float32Array  # (side, side): z, or -inf
    normals: Float32Array  # (side, side, 3): they face the camera
    albedo: Float32Array  # (side, side, 3): linear RGB

    @property
    def hit(self) -> Mask:
        """Whether each pixel shows a surface, (side, side)."""
        return np.isfinite(self.depth)

    def points(self, where: Mask) -> Float64Array:
        """Return the points, (n, 3), that the marked pixels show."""
        pixels = np.argwhere(where)[:, ::-1].astype(float)
        return np.column_stack([self.window.to_plane(pixels), self.depth[where]])

    def sampled(self, image: NDArray[Scalar], points: Float64Array) -> NDArray[Scalar]:
        """Return the pixels of an `image` of this window at the x and y of `points`."""
        pixels = self.window.to_pixels(points).round().astype(np.intp)
        column, row = pixels.clip(0, self.window.width - 1).T
        return np.asarray(image[row, column])

    def depth_at(self, points: Float64Array) -> Float64Array:
        """Return the z, (n,), of the surface at the x and y of `points`, or -inf."""
        return self.sampled(self.depth, points).astype(float)

    def hull(self, points: Float64Array) -> Mask:
        """Mark the pixels, (side, side), in the convex hull of `points`."""
        outline = cv2.convexHull(self.window.to_pixels(points).round().astype(np.int32))
        return cv2.fillConvexPoly(np.zeros(self.depth.shape, np.uint8), outline, 1) > 0

    def cavity(self, radius: float) -> Float32Array:
        """How far each pixel lies behind the surface within `radius` of it, in radii."""
        hit, sigma = self.hit, radius / self.window.pixel
        depth = np.where(hit, self.depth, 0).astype("f4")
        total, weight = (
            cv2.GaussianBlur(each, (0, 0), sigma) for each in (depth, hit.astype("f4"))
        )
        return np.asarray(hit * (total / np.maximum(weight, 1e-6) - depth) / radius, "f4")

    def lit(self, in_colour: bool, crease: float = 0.0) -> Pixels:
        """Return an sRGB picture, (side, side, 3), with shadow in creases of about this width."""
        hit = self.hit
        light = _AMBIENT + np.maximum(self.normals[hit] @ _LIGHTS.T, 0) @ np.ones((2, 1), "f4")
        if crease:
            light *= (1 - self.cavity(crease)[hit, None]).clip(_DARKEST_CREASE, 1)
        colours = self.albedo[hit] if in_colour else np.array(CLAY[:3], "f4")
        picture = np.empty((*hit.shape, 3), np.uint8)
        picture[:] = 255 * np.power(BACKGROUND, 1 / GAMMA)
        picture[hit] = 255 * (light * colours).clip(0, 1) ** (1 / GAMMA)
        return picture

    def has_colours(self) -> bool:
        """Whether it would look any different as clay."""
        return bool(self.hit.any() and np.ptp(self.albedo[self.hit], axis=0).max() > 0.02)

    def rolled(self) -> "Render":
        """Return it as if the mesh were rotated by 90 degrees about Z, at the window's centre."""
        depth, normals, albedo = map(np.rot90, (self.depth, self.normals, self.albedo))
        normals = normals[..., [1, 0, 2]] * np.array([-1, 1, 1], "f4")
        return Render(self.window, depth, normals, albedo)


class Scene(NamedTuple):
    """Triangles and their look, in any space."""

    points: Float64Array  # (vertices, 3)
    normals: Float64Array  # (vertices, 3)
    triangles: Indices  # (triangles, 3)
    appearance: Appearance

    @classmethod
    def of(cls, character: Character) -> "Scene":
        """Return all of a character's meshes, in its own space. It must have a triangle."""
        points = character.vertices
        local = (points - points.mean(axis=0)) / max(np.ptp(points, axis=0).max(), 1e-30)
        # A mesh that is made two-sided has each triangle twice, and their normals would cancel.
        keys = np.sort(character.faces, axis=1) @ len(points) ** np.arange(3, dtype=np.int64)
        once = character.faces[np.unique(keys, return_index=True)[1]]
        normals = vertex_normals(local.astype("f4"), once).astype(float)
        appearance = Appearance.joined([mesh.look() for mesh in character.meshes])
        return cls(points, normals, character.faces, appearance)

    def moved(self, matrix: Float64Array) -> "Scene":
        """Return it after a similarity, (4, 4)."""
        normals = self.normals @ unit(matrix[:3, :3]).T
        return self._replace(points=transformed(self.points, matrix), normals=normals)

    def part(self, kept: Mask) -> "Scene":
        """Return the triangles that are `kept`, (triangles,), with only their own vertices."""
        used = np.zeros(len(self.points), bool)
        used[self.triangles[kept]] = True
        look = self.appearance
        appearance = look._replace(
            material_of_face=look.material_of_face[kept], uvs=look.uvs[kept], tints=look.tints[kept]
        )
        triangles = (np.cumsum(used) - 1)[self.triangles[kept]]
        return Scene(self.points[used], self.normals[used], triangles, appearance)

    def near(self, to_face: Float64Array, reach: float) -> "Scene":
        """Return, in its own space, the triangles within `reach` of a face along every axis."""
        local = transformed(self.points, to_face)
        beyond = np.packbits(np.hstack([local < -reach, local > reach]), axis=1)[:, 0]
        first, second, third = beyond[self.triangles.T]
        return self.part(first & second & third == 0)

    def render(self, window: Window) -> Render:
        """Look at it along -Z, through a square window."""
        view = front_view(self.points, self.triangles, window, self.appearance)
        hit = view.hit
        corners = self.normals[self.triangles[view.face[hit]]]
        seen = unit(np.einsum("nk,nkc->nc", view.weights[hit], corners))
        normals = np.zeros((*hit.shape, 3), "f4")
        normals[hit] = np.where(seen[:, 2:] < 0, -seen, seen)  # either winding will do
        return Render(window, view.depth, normals, view.colours(self.appearance))
