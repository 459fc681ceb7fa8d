"""The small pieces of mesh round one eye, and which of them are its eyeball and its lashes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.face.eyes.eyeball import Ellipsoid
from charface.autorig.face.eyes.opening import grown, largest_patch, sample
from charface.autorig.face.head import Head, Role
from charface.autorig.face.topology import first_copies
from charface.autorig.face.view import Window, front_view
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels, triangle_edges

WINDOW_SIZE, _WINDOW_PIXELS = 1.7, 320
_DEEPEST_PIECE, _DEEPEST_SKIN = 1.8, 0.8  # behind the lids, in face space
_CENTRAL = (0.3, 0.6)  # an iris is this near the opening's middle, in its width and its height
_IRIS_OVER_SKIN = 0.3  # a piece with more of its vertices in front of the lids is no iris

# In the eye's widths.
_LASH_ROOT = 0.15  # a lash comes this near to the lid's margin
_LASH_BODY, _LASH_TIP = 0.4, 0.75  # half of it is this near, and all of it this near
_PROUDEST_IRIS = 0.2  # in front of the lids

# In the eyeball's radii.
_HIGHEST_CORNEA, _FURTHEST_IRIS = 1.2, 0.4  # from its centre, and from its axis


class Piece(NamedTuple):
    """A small part of the mesh that shares no manifold edge with the rest."""

    faces: Indices
    vertices: Indices
    points: Float64Array  # (vertices, 3)
    is_solid: bool  # it has no open border
    is_on_skin: bool  # it touches the skin, and was taken for a part of it

    @property
    def size(self) -> Float64Array:
        """The sides of its bounding box, (3,)."""
        return np.asarray(np.ptp(self.points, axis=0))

    @property
    def middle(self) -> Float64Array:
        """The centre of its bounding box, (3,)."""
        return np.asarray(self.points.min(axis=0) + self.size / 2)


class EyeArea:
    """What lies round one eye: the skin as it is seen from the front, and the small pieces."""

    def __init__(self, head: Head, middle: Float64Array) -> None:
        self.head, self.middle = head, middle
        self.window = Window.around(middle[0], middle[1], WINDOW_SIZE, WINDOW_SIZE, _WINDOW_PIXELS)
        self.pieces = _small_pieces(head, middle)
        self.floor = float(middle[2]) - _DEEPEST_SKIN
        in_front = head.has_role(Role.SKIN) & (head.points[:, 2] > self.floor)
        shown = np.asarray(in_front[head.triangles].any(axis=1))
        for piece in self.pieces:
            shown[piece.faces] = False
        self.skin = front_view(head.points, head.triangles[shown], self.window)
        self.depth = np.maximum(self.skin.depth, self.floor).astype(float)
        materials = np.append(head.appearance.material_of_face[shown], -1)
        self.materials: Indices = materials[self.skin.face]

    def depth_of(self, piece: Piece) -> Float64Array:
        """Return the depth map of one piece alone. It is -inf off the piece."""
        corners = np.searchsorted(piece.vertices, self.head.triangles[piece.faces])
        return front_view(piece.points, corners, self.window).depth.astype(float)

    def showing(self, depth: Float64Array) -> Mask:
        """Return the region in which something with this depth map is in front of the skin."""
        return largest_patch(depth > self.depth)

    def sort(
        self, opening: Mask, rim: Float64Array, ball: Ellipsoid | None, has_lids: bool
    ) -> tuple[list[Piece], list[Piece]]:
        """Return the pieces of the eyeball, and the lashes. `rim` is the outline, (n, 3)."""
        low, size = rim.min(axis=0), np.ptp(rim, axis=0)
        width = size[:2].max()
        inside = grown(opening, 0.03 * width / self.window.pixel).astype(float)
        tree = KDTree(rim)
        eyeball, lashes = [], []
        for piece in self.pieces:
            points = piece.points
            heights = (points[:, 2] - sample(self.depth, self.window, points)) / width
            over_skin = (sample(inside, self.window, points) < 0.5) & (heights > 0)
            is_central = (np.abs(piece.middle - low - size / 2)[:2] < _CENTRAL * size[:2]).all()
            is_central &= points[:, 2].min() < rim[:, 2].max() + _PROUDEST_IRIS * width
            distances = tree.query(points)[0] / width
            if ball is None:
                is_eyeball = is_central and over_skin.mean() < _IRIS_OVER_SKIN
            else:
                is_eyeball = _turns_with(ball, piece, distances, is_central)
            # What is joined to the skin, and has no other skin under it, is a patch of the skin.
            is_patch = piece.is_on_skin and np.median(heights) > _LASH_BODY
            if is_eyeball:
                eyeball.append(piece)
            elif _is_lash(distances) and not is_patch and (has_lids or not piece.is_solid):
                lashes.append(piece)
        return eyeball, lashes


def _turns_with(ball: Ellipsoid, piece: Piece, from_rim: Float64Array, is_central: bool) -> bool:
    """Tell a cornea, an iris or a highlight from what lies along the lids, as a tear line does."""
    if np.median(ball.reach(piece.points)) > _HIGHEST_CORNEA:
        return False
    width, height = piece.size[:2] / ball.radii[:2]
    off_axis = np.linalg.norm(((piece.middle - ball.centre) / ball.radii)[:2])
    is_round = height > 0.7 * width and off_axis < _FURTHEST_IRIS
    is_highlight = is_central and from_rim.min() > _LASH_ROOT and width < 1
    return bool(is_highlight or (is_round and from_rim.max() > _LASH_ROOT))


def _is_lash(from_rim: Float64Array) -> bool:
    return bool((np.quantile(from_rim, (0, 0.5, 1)) < (_LASH_ROOT, _LASH_BODY, _LASH_TIP)).all())


def _small_pieces(head: Head, middle: Float64Array) -> list[Piece]:
    """Return the pieces that lie wholly in the eye's window.

    Only manifold edges join, so an eyeball that touches the skin or its twin is still a piece.
    """
    offsets = head.points - middle
    within = (np.abs(offsets[:, :2]) < WINDOW_SIZE / 2).all(axis=1)
    within &= offsets[:, 2] > -_DEEPEST_PIECE
    faces = np.flatnonzero(within[head.triangles].any(axis=1))
    if not len(faces):
        return []
    # The back of a double-sided triangle goes with its front, and is not counted at its edges.
    fronts, front = np.unique(first_copies(head.topology.triangles[faces]), return_inverse=True)
    nodes = head.topology.triangles[faces[fronts]]
    ends = np.sort(triangle_edges(nodes), axis=1)
    _, edge, uses = np.unique(ends @ (len(offsets), 1), return_inverse=True, return_counts=True)
    by_edge = np.argsort(edge, kind="stable")
    neighbours = by_edge[uses[edge[by_edge]] == 2].reshape(-1, 2) // 3
    labels = component_labels(len(fronts), neighbours)
    is_open = np.bincount(labels.repeat(3), uses[edge] == 1) > 0
    labels = labels[front]
    leaves_window = np.bincount(labels, ~within[head.triangles[faces]].all(axis=1)) > 0
    groups = np.split(faces[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    pieces = []
    for label in np.flatnonzero(~leaves_window):
        vertices = np.unique(head.triangles[groups[label]])
        is_on_skin = bool((head.roles[vertices] == Role.SKIN).all())
        points = head.points[vertices]
        pieces.append(Piece(groups[label], vertices, points, not is_open[label], is_on_skin))
    return pieces
