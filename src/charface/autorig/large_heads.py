"""Shrinks a chibi's head and hair, so that the networks see a body of the kind that they know.

The head is the largest ball that the surface encloses. It is shrunk toward the neck, with all that
hangs from it, and that is kept only if the network's votes then agree better.
"""

import copy
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from charface.autorig import joints, orientation
from charface.autorig.inference import Prediction
from charface.autorig.layers import Layers
from charface.autorig.preprocess import WeldedMesh
from charface.autorig.surface import Patches
from charface.character import axes, humanoid
from charface.geometry.arrays import Float32Array, Float64Array, Mask
from charface.geometry.connectivity import component_labels

_CELLS = 24  # along the longest side
_LARGE = 0.12  # the head's radius, over the length of the whole
_USUAL = 0.12  # the radius that it is given, over the length from the neck to the soles
_NECK_DEPTHS = np.arange(0.7, 1.55, 0.05)  # below the head's centre, in its radii
_NECK_WIDTH = 0.55  # in the head's radii: what passes the neck's level farther out is hair
_PLAIN, _CLEAR = 0.036, 0.05  # the spread of the votes: needs no help; needs no second opinion
_HUGE = 0.3  # a head that needs this scale is tried, however well the votes agree
_GAIN = 0.7  # shrinking must bring the votes this much closer together
_MOST_TRIED = 2


class ShrunkHead(NamedTuple):
    """How a head is shrunk."""

    vertices: Mask  # those of the head and its hair
    neck: Float64Array  # (3,): the point that they moved toward
    up: Float64Array  # (3,): from the neck to the head, along an axis
    scale: float
    radius: float  # of the head, once shrunk

    def shrunk(self, mesh: WeldedMesh) -> WeldedMesh:
        """Return a copy of `mesh` in which the head is small."""
        small = copy.copy(mesh)
        moved = self.neck + self.scale * (mesh.vertices - self.neck)
        small.vertices = np.where(self.vertices[:, None], moved, mesh.vertices)
        small.areas = mesh.areas * np.where(self.vertices[mesh.faces].all(axis=1), self.scale**2, 1)
        return small

    def restore(self, mesh: WeldedMesh, skin: Float32Array, landmarks: Float64Array) -> None:
        """Give the head its hair's weights, and its bone its full length, in place."""
        distances = np.linalg.norm(mesh.vertices[self.vertices] - self.neck, axis=1)
        rigid = np.clip(2 * distances / self.radius - 0.5, 0, 1)
        skin[self.vertices] *= 1 - rigid[:, None]
        skin[self.vertices, humanoid.HEAD] += rigid
        top = humanoid.TAILS[humanoid.HEAD]
        landmarks[top] = self.neck + (landmarks[top] - self.neck) / self.scale


class Figure(NamedTuple):
    """A mesh as the networks are to see it."""

    mesh: WeldedMesh
    samplings: list[Patches]
    torso: Float64Array  # (3, 3)
    prediction: Prediction  # that found the torso
    head: ShrunkHead | None = None


def orient(net: Layers, mesh: WeldedMesh, samplings: list[Patches], usual: Float64Array) -> Figure:
    """Find the torso's rotation, with the head shrunk if that helps. `usual` is the format's."""
    first = orientation.look(net, samplings[0], usual)
    rivals: list[tuple[float, Figure]] = []
    for head in islice(find_heads(mesh, samplings), _MOST_TRIED):
        if first.spread < _PLAIN and (head.scale > _HUGE or head.up @ first.torso[:, 2] < 0.7):
            continue
        small = head.shrunk(mesh)
        patches = [joints.body_patches(small, seed) for seed in (0, 1)]
        frame = axes.square_frame(usual, head.up)
        view = orientation.look(net, patches[0], frame)
        if view.torso[:, 2] @ head.up > 0.7 and view.spread < 2 * _CLEAR:
            view = orientation.best_view(net, patches, frame, view)
            spread = view.spread
            if spread < _CLEAR:  # or else a trunk could win as a head, by making all smaller
                spread *= patches[0].radius / samplings[0].radius
            rivals.append(
                (spread / _GAIN, Figure(small, patches, view.torso, view.prediction, head))
            )
            if view.spread < _CLEAR and spread < _GAIN * first.spread:
                return rivals[-1][1]
    view = orientation.best_view(net, samplings, usual, first)
    rivals.append((view.spread, Figure(mesh, samplings, view.torso, view.prediction)))
    return min(rivals, key=lambda rival: rival[0])[1]


def find_heads(mesh: WeldedMesh, samplings: list[Patches]) -> Iterator[ShrunkHead]:
    """Yield the largest ball as a head, for each side of it that has something like a neck."""
    points = np.vstack([patches.points for patches in samplings])
    centre, radius = _largest_ball(points)
    offsets, sides = (points - centre) / radius, []
    for up in np.vstack([np.eye(3), -np.eye(3)]):
        depths = -offsets @ up
        is_central = np.linalg.norm(offsets + np.outer(depths, up), axis=1) < 0.8
        length = depths[is_central].max(initial=0)
        if length > 1.7 and 1 / np.ptp(depths) > _LARGE:
            sides.append((length, up, offsets[is_central]))
    for length, up, central in sorted(sides, key=lambda side: -side[0]):
        if (neck := _neck(central, up)) is not None:
            scale = min(_USUAL * (length + neck @ up), 0.8)
            neck = centre + radius * neck
            vertices = _head_and_hair(mesh, neck, up, radius)
            yield ShrunkHead(vertices, neck, up, scale, scale * radius)


def _largest_ball(points: Float64Array) -> tuple[Float64Array, float]:
    """Return the centre and radius of the largest ball inside a surface's outermost shell."""
    low, step = points.min(axis=0), np.ptp(points, axis=0).max() / _CELLS
    cells = ((points - low) / step).astype(np.intp) + 1
    is_surface = np.zeros(cells.max(axis=0) + 2, bool)
    is_surface[tuple(cells.T)] = True
    walls = np.zeros(is_surface.shape, int)  # of the six directions, those that meet the surface
    for axis in range(3):
        walls += np.maximum.accumulate(is_surface, axis)
        walls += np.flip(np.maximum.accumulate(np.flip(is_surface, axis), axis), axis)
    inside = np.argwhere(walls == 6)
    depths = KDTree(np.argwhere(walls < 6)).query(inside)[0]
    centre = low + step * (inside[depths > depths.max() - 0.5].mean(axis=0) - 0.5)
    return centre, float(step * (depths.max() - 0.5))


def _neck(offsets: Float64Array, up: Float64Array) -> Float64Array | None:
    """Return the middle of the narrowest slice under the head, from `offsets` in its radii."""
    narrowest, neck = _NECK_WIDTH, None
    for depth in _NECK_DEPTHS:
        ring = offsets[np.abs(offsets @ up + depth) < 0.05]
        if len(ring) > 5:
            middle = np.median(ring, axis=0)
            width = np.median(np.linalg.norm(ring - middle, axis=1)) * (1 + abs(depth - 1))
            if width < narrowest:
                narrowest, neck = width, middle
    return neck


def _head_and_hair(mesh: WeldedMesh, neck: Float64Array, up: Float64Array, radius: float) -> Mask:
    """Mask what is above the neck, and what hangs from there without passing through it."""
    offsets = (mesh.vertices - neck) / radius
    levels = offsets @ up
    is_above = levels > 0
    components = mesh.components
    is_high = np.bincount(components, levels > 0.5) > 0
    is_high |= np.bincount(components, ~is_above) == 0

    ends_above = is_above[mesh.edges]
    pieces = component_labels(len(levels), mesh.edges[~ends_above.any(axis=1)])
    crossing = mesh.edges[ends_above[:, 0] != ends_above[:, 1]]
    first, second = crossing.T
    along = levels[first] / (levels[first] - levels[second])
    places = offsets[first] + along[:, None] * (offsets[second] - offsets[first])
    lower = np.where(is_above[first], second, first)
    is_trunk = np.isin(pieces, pieces[lower[np.linalg.norm(places, axis=1) < _NECK_WIDTH]])
    return np.asarray(is_high[components] & (is_above | ~is_trunk))
