"""The model that the page shows: a DNA's head, or a character that was dropped there.

The page fetches `mesh()` and `geometry` once, and then a `pose()` for each frame. Lengths are in
the heights of the model's portrait, from its middle: X to its left, Y up and Z to its front.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from charface.body.pose import SkeletonPose
from charface.character import humanoid
from charface.geometry.arrays import Float32Array, Float64Array
from charface.geometry.skinning import Skinning
from charface.monitor.buffers import pack_arrays, strongest_influences
from charface.render.figure import Figure
from charface.render.head import HeadMesh
from charface.render.picture import framing
from charface.settings import Settings
from charface.targets.target import Target
from charface.util.documents import Document

_numbers = itertools.count(1)
_MARGIN = 1.15  # a framing's size over that of what it frames
_FACE = {"centre": [0, 0.03, 0], "size": [0.8, 1.05]}


class ControlPose(NamedTuple):
    """Control values by name, the head's rotation, and any body."""

    controls: dict[str, float]
    head_wxyz: Sequence[float]
    body: SkeletonPose | None = None


REST_POSE = ControlPose({}, [1, 0, 0, 0])


class DnaHeadView:
    """A DNA's head, posed by RigLogic for the page."""

    number = 0  # tabs load the mesh again when it changes
    figure = None
    shown = None

    def __init__(self, head: HeadMesh) -> None:
        self._head, (self._centre, self._span) = head, framing(head)
        self._neutral = np.asarray((head.neutral - self._centre) / self._span, np.float32)
        self._last: tuple[object, Float32Array] = None, self._neutral
        self._layout, self.geometry = pack_arrays(
            rest=self._neutral, triangles=head.triangles, colours=head.colours
        )

    @functools.cached_property
    def target(self) -> Target:
        """The shipped mapping's target, for calibration's example poses."""
        return Settings().recipe().target

    def mesh(self) -> Document:
        """Return where `geometry` holds each array, and the framings."""
        framings = {"face": _FACE, "whole": _framing(self._neutral)}
        return {"arrays": self._layout, "framings": framings, "framing": "face"}

    def pose(self, pose: ControlPose) -> Float32Array:
        """Return the posed vertices, (vertices, 3)."""
        asked, (answered, vertices) = (pose.controls, list(pose.head_wxyz)), self._last
        if asked != answered:  # a page at rest asks for the same pose again and again
            rig = self._head.rig
            gui = rig.gui_of(pose.controls).clip(*rig.gui_ranges.T)
            vertices = (self._head.pose(gui, pose.head_wxyz) - self._centre) / self._span
            self._last = asked, vertices
        return vertices


class CharacterView:
    """A glb or VRM character, which the page morphs and skins."""

    def __init__(self, figure: Figure, name: str) -> None:
        self.figure, self.number = figure, next(_numbers)
        self.target = Target(figure.mapping, Settings()) if figure.mapping else None
        self.shown = {"name": name, "summary": figure.plan["summary"] if figure.mapping else ""}
        joints, weights = strongest_influences(figure.skin)
        self._layout, self.geometry = pack_arrays(
            rest=figure.rest,
            triangles=np.vstack([each.triangles for each in figure.surfaces]),
            colours=figure.colours,
            uvs=figure.uvs,
            welded=figure.welded,
            joints=joints,
            weights=weights,
            morph_starts=figure.morphs.indptr,
            morph_coordinates=figure.morphs.indices,
            morph_deltas=figure.morphs.data,
        )

    def mesh(self) -> Document:
        """Return where `geometry` holds each array, the materials and the framings."""
        figure, framings = self.figure, self._framings()
        return {
            "arrays": self._layout,
            "surfaces": [
                each._asdict() | {"triangles": len(each.triangles)} for each in figure.surfaces
            ],
            "matrices": figure.skin.shape[1],
            "framings": framings,
            "framing": "face" if figure.has_face and figure.mapping else "whole",
        }

    def pose(self, pose: ControlPose) -> Float32Array:
        """Return one row: a header, the morph weights, and the skinning matrices, each 3 x 4.

        The header is how much of a body there is (0 none, 1 upper, 2 whole) and the head's offset.
        """
        figure, extent = self.figure, 0
        values = np.array([pose.controls.get(name, 0) for name in figure.plan["controls"]], float)
        matrices, head_offset = figure.matrices(values, list(pose.head_wxyz), pose.body)
        if pose.body and figure.body:
            extent = 2 if pose.body.confidence[humanoid.UPPER_LEGS].any() else 1
        return np.concatenate([[extent], head_offset, values, matrices.ravel()], dtype="f4")

    def _framings(self) -> Document:
        figure = self.figure
        values = np.zeros(len(figure.plan["controls"]))
        matrices = figure.matrices(values, [1, 0, 0, 0])[0].astype("f4")
        standing = Skinning(figure.skin).deform(matrices, figure.rest.astype("f4"))
        framings = {"face": _FACE} if figure.has_face else {}
        if figure.body:
            waist = figure.to_view[1] @ np.append(figure.body.rest_joints[humanoid.HIPS], 1)
            if (above := standing[:, 1] > waist).any():
                framings["upper"] = _framing(standing[above], least_aspect=1.2)  # for gestures
        return framings | {"whole": _framing(standing, least_aspect=0.7 if figure.body else 0)}


ModelView = DnaHeadView | CharacterView


def _framing(points: Float32Array, least_aspect: float = 0) -> Document:
    """Return the centre, and the width and height, of a view of `points` from the front."""
    finite = np.nan_to_num(points.astype(float), posinf=0, neginf=0)
    low, high = finite.min(axis=0), finite.max(axis=0)
    width, height, depth = np.maximum(high - low, 1e-3)
    nearer = depth / 6  # perspective enlarges the front, which is seen from three heights away
    size = _MARGIN * np.array([max(width, least_aspect * height), height]) + nearer
    return {"centre": ((low + high) / 2).tolist(), "size": size.tolist()}


def pose_from_channels(channels: Float64Array, target: Target | None) -> ControlPose:
    """Map one row of `POSE` channels to a pose, with the head at rest."""
    named = zip(target.controls, target.map(channels).tolist(), strict=True) if target else ()
    return REST_POSE._replace(controls=dict(named))
