"""The part of a head that shows in a close-up, which is quick to pose and to draw."""

import numpy as np

from charface.autorig.face.head import Head, Role, Shapes, posed
from charface.autorig.face.view import View, Window, front_view
from charface.character.appearance import Appearance
from charface.geometry.arrays import Float64Array, Mask
from charface.geometry.mesh import submesh

Weights = dict[str, float]  # by shape. A name with no side stands for both sides
_CHIN = 152
_FURTHEST_MOTION, _DEPTH = 0.9, 3.5  # in face space


def face_window(head: Head, columns: int) -> Window:
    """Frame the face, with room for the jaw to drop."""
    top, chin = head.landmarks[:, 1].max(), head.landmarks[_CHIN, 1]
    bottom = chin - 0.25 * (top - chin)
    height = max(top - bottom, 1.2 * np.ptp(head.landmarks[:, 0]))
    return Window.around(0, (top + bottom) / 2, height / 1.15, height, columns)


class CloseUp:
    """The triangles that can show in a window, with their vertices numbered anew."""

    def __init__(
        self, head: Head, shapes: Shapes, window: Window, among: Mask | None = None
    ) -> None:
        """`among`, (triangles,), marks the only triangles to keep."""
        size = np.array([window.width, window.height]) * window.pixel
        middle = (window.left + size[0] / 2, window.top - size[1] / 2, 0)
        reach = np.append(size / 2 + _FURTHEST_MOTION, _DEPTH)
        offsets = head.points - middle
        within = np.hstack([offsets < reach, offsets > -reach])
        kept = np.asarray(within[head.triangles].max(axis=1).all(axis=1))
        if among is not None:
            kept &= among
        self.vertices, self.triangles = submesh(head.triangles[kept])
        self.window, self._head, self._shapes = window, head, shapes
        self.points, self.roles = head.points[self.vertices], head.roles[self.vertices]
        whole = head.appearance
        self.appearance = Appearance(
            whole.materials, whole.material_of_face[kept], whole.uvs[kept], whole.tints[kept]
        )

    def made_of(self, *roles: Role) -> Mask:
        """Mark its triangles whose corners all have one of `roles`."""
        return np.asarray(np.isin(self.roles, roles)[self.triangles].all(axis=1))

    def posed(self, weights: Weights) -> Float64Array:
        """Return its points, (n, 3), in an expression."""
        return posed(self._head, self._shapes, weights, self.vertices)

    def view(self, points: Float64Array, shown: Mask | None = None) -> View:
        """Look at it from the front, with its vertices at `points`."""
        return front_view(points, self.triangles, self.window, self.appearance, shown)
