"""Moves the lids of one open eye: a motion of their margins is spread over the skin.

The *rim* is the eye's outline as one array: the upper lid's columns, and then the lower's.
"""

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from charface.autorig.face.eyes import opening as regions
from charface.autorig.face.eyes.finding import EYEBALL_ROLES, Eye, EyeKind
from charface.autorig.face.head import Head, Role
from charface.autorig.face.view import Window, front_view
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.falloff import smoothstep
from charface.geometry.mesh import submesh

_PIXELS = 176

# In the eye's widths.
_UPPER_REACH, _LOWER_REACH, _SHORTEST_REACH = 0.33, 0.3, 0.25  # of a lid, from its margin
_TALL_REACH = 1.1  # of a tall eye's upper lid, in the opening's heights
_LINING = {EyeKind.BALL: (0.25, 0.6), EyeKind.CARDS: (0.08, 0.35)}  # it fades between these depths
_THICKNESS = 0.03  # of a lid: skin that is further behind what is seen is its lining
_CLEARANCE = 0.015  # between a lid's outside and the eyeball
_LARGEST_PUSH, _PUSH_SPREAD = 0.3, 0.05
_BARELY_MOVING = 0.02

_CHECKED_WEIGHTS = (0.35, 0.65, 1.0)  # a shape moves in a straight line, which cuts the eyeball
_SAMPLES = np.array([(a, b, 3 - a - b) for a in range(4) for b in range(4 - a)]) / 3  # barycentric


class Lids:
    """The skin round one eye. Deltas are those of its `vertices`, (n, 3), in face space."""

    def __init__(self, head: Head, eye: Eye) -> None:
        self.eye, self.rim = eye, np.vstack([eye.upper, eye.lower])
        self.gap = eye.upper[:, 1] - eye.lower[:, 1]  # the opening's height in each column
        self.width = width = float(eye.upper[-1, 0] - eye.upper[0, 0])
        middle = (self.rim.min(axis=0) + self.rim.max(axis=0)) / 2
        size = max(width, self.gap.max())
        self.window = Window.around(middle[0], middle[1], 1.6 * size, 1.6 * size, _PIXELS)
        self.floor = float(self.rim[:, 2].min()) - width

        near = head.has_role(Role.SKIN) & (head.points[:, 2] > self.floor)
        near &= (np.abs(head.points - middle)[:, :2] < (size, 1.6 * size)).all(axis=1)
        self.vertices, self.triangles = submesh(head.triangles[near[head.triangles].any(axis=1)])
        self.points = head.points[self.vertices]
        self.view = front_view(self.points, self.triangles, self.window)
        is_eyeball = head.has_role(EYEBALL_ROLES[eye.side])[head.triangles].all(axis=1)
        self.eyeball, self.eyeball_triangles = submesh(head.triangles[is_eyeball])
        self.eyeball_points = head.points[self.eyeball]

        pixels = np.indices((_PIXELS, _PIXELS)).reshape(2, -1)[::-1].T.astype(float)
        heights = self._height_in_opening(self.window.to_plane(pixels))
        self.opening = (np.abs(heights - 0.5) < 0.5).reshape(_PIXELS, _PIXELS)

        self._weights, distances = self.column_weights(self.points)
        ahead = (self.points[:, 2] - self._weights @ self.rim[:, 2]) / width
        reach = self._weights @ self._reaches(head)
        # Skin that overhangs the lid moves less, and so the lid unfolds from under it.
        overhang = (ahead - 2 * _THICKNESS).clip(0) * np.minimum(3 * distances, width / 2)
        beside = smoothstep(np.hypot(distances, overhang) / reach, 1, 0)
        # However tall the eye, its lids end before the nose's ridge and the edge of `near`.
        outward = (self.points[:, 0] - middle[0]) * np.sign(middle[0])
        room = max(min(size, abs(middle[0])), 0.51 * width)
        beside *= smoothstep(outward, size, width / 2) * smoothstep(-outward, room, width / 2)
        deep = smoothstep(-ahead, *_LINING[eye.kind])
        self.falloff = beside * (1 - deep)
        self.socket = beside * deep * ~self._is_outside(self.points)  # 1 where nothing may move it

        self._margins = self._margin_matrix()
        self.rest_depth = self.eyeball_depth(self.eyeball_points)
        samples = (_SAMPLES @ self.points[self.triangles]).reshape(-1, 3)
        gaps = samples[:, 2] - regions.sample(self.rest_depth, self.window, samples)
        is_outer = self._is_outside(samples) & (gaps > _CLEARANCE * width / 2)
        clearances = np.where(is_outer, np.minimum(gaps / 2, _CLEARANCE * width), -np.inf)
        self._clearances = clearances.reshape(len(self.triangles), len(_SAMPLES))

    def spread(self, rim_deltas: Float64Array) -> Float64Array:
        """Return the deltas that give the margins these, (2 * columns, 3)."""
        return np.asarray(self.falloff[:, None] * (self._weights @ rim_deltas))

    def slide(self, upper: Float64Array, lower: Float64Array) -> Float64Array:
        """Return the deltas that raise the margins by these, (columns,), over the eyeball."""
        rises = np.concatenate([upper, lower])
        deltas = self.spread(np.outer(rises, (0, 1, 0)))
        if self.eye.kind is EyeKind.BALL:
            # A parabola stands in for the ball, since it goes on past the ball's edge.
            heights = self.points[:, 1] - self.eye.centre[1]
            radius = max(self.rim[:, 2].max() - self.eye.centre[2], self.eye.radius)
            deltas[:, 2] = (heights**2 - (heights + deltas[:, 1]) ** 2) / (2 * radius)
        else:
            slopes = (self.eye.upper - self.eye.lower)[:, 2] / (self.gap + 0.05 * self.width)
            deltas += self.spread(np.outer(rises * np.tile(slopes, 2), (0, 0, 1)))
        return deltas

    def column_weights(self, points: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the weights of points on the rim, and their distances outside the opening.

        A point in the opening is between the two margins in its column, and stays so.
        """
        weights, distances = regions.rim_weights(points[:, :2], self.rim[:, :2])
        heights = self._height_in_opening(points)
        inside = np.flatnonzero(np.abs(heights - 0.5) <= 0.5)
        across = self.eye.upper[:, 0]
        columns = np.column_stack(
            [np.interp(points[inside, 0], across, unit) for unit in np.eye(len(across))]
        )
        up = heights[inside, None]
        weights[inside], distances[inside] = np.hstack([up * columns, (1 - up) * columns]), 0
        return weights, distances

    def at_rim(self, deltas: Float64Array | Float32Array) -> Float64Array:
        """Return how the margins move, (2 * columns, 3), when the skin has these deltas."""
        return np.asarray(self._margins @ deltas)

    def eyeball_depth(self, points: Float64Array) -> Float64Array:
        """Return the depth map of the eyeball with its vertices at `points`."""
        return self._depth(points, self.eyeball_triangles)

    def skin_depth(self, deltas: Float64Array) -> Float64Array:
        """Return the depth map of the skin when it has these deltas."""
        return self._depth(self.points + deltas, self.triangles)

    def shortfall(
        self, deltas: Float64Array, moved: Float64Array | None = None, retreat: float = 0.0
    ) -> Float64Array:
        """Return how much further forward each triangle must go to clear the eyeball.

        At weight 1 the eyeball has the depth map `moved`, and is `retreat` further back.
        """
        moves = np.asarray(deltas.any(axis=1))[self.triangles].any(axis=1)
        rows = np.flatnonzero(moves & np.isfinite(self._clearances).any(axis=1))
        shortfall = np.zeros(len(self.triangles))
        for weight in _CHECKED_WEIGHTS:
            corners = (self.points + weight * deltas)[self.triangles[rows]]
            samples = (_SAMPLES @ corners).reshape(-1, 3)
            depth = self.rest_depth
            if moved is not None and weight == 1:
                depth = np.maximum(depth, moved)
            sunk = regions.sample(depth, self.window, samples) - samples[:, 2]
            sunk = sunk.reshape(-1, len(_SAMPLES)) / weight + self._clearances[rows] - retreat
            shortfall[rows] = np.maximum(shortfall[rows], sunk.max(axis=1))
        return np.minimum(shortfall, _LARGEST_PUSH * self.width)

    def kept_outside(
        self, deltas: Float64Array, moved: Float64Array | None = None, retreat: float = 0.0
    ) -> Float64Array:
        """Return deltas that are pushed forward wherever they take a lid into the eyeball."""
        shortfall = self.shortfall(deltas, moved, retreat)
        if not shortfall.any():
            return deltas
        # Smoothed as a picture, the push is the same on both sides of a seam and of a lid.
        pixels = np.rint(self.window.to_pixels(self.points)).astype(np.intp).clip(0, _PIXELS - 1)
        columns, rows = pixels[self.triangles].T
        push = np.zeros((_PIXELS, _PIXELS))
        np.maximum.at(push, (rows, columns), np.broadcast_to(shortfall, rows.shape))
        spread = _PUSH_SPREAD * self.width / self.window.pixel
        push = ndimage.maximum_filter(push, 2 * round(1.5 * spread) + 1)
        forward = regions.sample(ndimage.gaussian_filter(push, spread), self.window, self.points)
        forward *= smoothstep(np.linalg.norm(deltas, axis=1), 0, _BARELY_MOVING * self.width)
        return np.asarray(deltas + np.outer(forward, (0, 0, 1)))

    def _depth(self, points: Float64Array, triangles: Indices) -> Float64Array:
        depth = front_view(points, triangles, self.window).depth
        return np.maximum(depth, self.floor).astype(float)

    def _height_in_opening(self, points: Float64Array) -> Float64Array:
        """Return 0 for points on the lower lid and 1 on the upper, (n,). It is inf beside them."""
        across, bottom = self.eye.lower[:, 0], self.eye.lower[:, 1]
        heights = points[:, 1] - np.interp(points[:, 0], across, bottom)
        gaps = np.interp(points[:, 0], across, self.gap)
        return np.where(gaps > 1e-9, heights / np.maximum(gaps, 1e-9), np.inf)

    def _is_outside(self, points: Float64Array) -> Mask:
        """Mark the points that are on the skin that is seen, and not in the opening."""
        seen = ndimage.minimum_filter(np.maximum(self.view.depth, self.floor), 3).astype(float)
        is_seen = points[:, 2] > regions.sample(seen, self.window, points) - _THICKNESS * self.width
        return np.asarray(is_seen & (np.abs(self._height_in_opening(points) - 0.5) > 0.5))

    def _reaches(self, head: Head) -> Float64Array:
        """Return how far the skin follows each point of the rim. It stops short of a brow."""
        upper = max(_UPPER_REACH * self.width, _TALL_REACH * self.gap.max())
        above = head.points[head.has_role(Role.RIDER)] - self.eye.upper[self.gap.argmax()]
        above = above[(np.abs(above[:, 0]) < self.width / 2) & (above[:, 1] > 0), 1]
        if len(above):
            upper = np.clip(np.quantile(above, 0.2), _SHORTEST_REACH * self.width, upper)
        lower = _LOWER_REACH * self.width
        arch = np.sqrt(self.gap.clip(0) / self.gap.max())
        return np.concatenate([lower + (upper - lower) * arch, np.full(len(arch), lower)])

    def _margin_matrix(self) -> csr_array:
        """Return the blend of vertices, (2 * columns, n), that each margin's front is."""
        pixels = regions.margin_pixels(self.view, self.eye.upper, self.eye.lower)
        rows = np.flatnonzero(self.view.hit[pixels])
        corners, weights = self.triangles[self.view.face[pixels][rows]], self.view.weights[pixels]
        entries = weights[rows].ravel(), (rows.repeat(3), corners.ravel())
        return csr_array(entries, (len(self.rim), len(self.points)))
