"""The geometry of a base: levels where a surface narrows to the shins, and what lies under them.

Lengths are in the height of what is above the level.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.surface import face_vectors, sample_surface
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels

_SAMPLES, _SLICES = 4000, 128
_ANGLES = np.arange(8) * np.pi / 4
_COMPASS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_BELOW, _ABOVE = 0.05, 0.08  # the slabs on either side of a level that are compared
_LEDGE = 0.03  # how far a base reaches beyond the shins
_WIDE_LEDGE = 0.12  # no shoes reach so far, so this base may be of many pieces
_FOOT_REACH = 0.15  # from the shin
_SUNK = 0.06  # how deep the feet may be in the base
_ROBE = 0.045  # the least standard deviation across a hem. Two shins have less
_TALL = 0.3  # a base this deep, with no flat top, may be a gown
_FLAT, _TOUCHING, _CELL = 0.002, 0.01, 0.025
_MOST_PIECES = 2000


class Ledge(NamedTuple):
    """A level just above a possible base."""

    frame: Float64Array  # (3, 3): its last column is up
    level: float
    height: float  # of what is above it
    shins: Float64Array  # (n, 2): points of the slab above it
    width: float  # by how much the surface narrows there

    @property
    def box(self) -> Float64Array:
        """The least and the greatest place, (2, 2), that a foot may reach."""
        reach = _FOOT_REACH * self.height
        return np.array([self.shins.min(axis=0) - reach, self.shins.max(axis=0) + reach])


def is_customary(frame: Float64Array) -> bool:
    """Whether up is +Y or +Z. Any other way, a base must be plainer, or heads would pass."""
    return bool(frame[1:, 2].max() > 0.7)


def find_ledges(points: Float64Array, frame: Float64Array) -> Iterator[Ledge]:
    """Yield the levels where the surface narrows abruptly on all sides, from the highest down.

    Of those that adjoin, only the highest is yielded.
    """
    seen = points @ frame
    low, step = seen[:, 2].min(), np.ptp(seen[:, 2]) / _SLICES
    if not step:
        return
    slices = np.minimum((seen[:, 2] - low) / step, _SLICES - 1).astype(np.intp)
    reach = np.full((_SLICES, len(_ANGLES)), -np.inf)
    for own, distances in zip(reach.T, _COMPASS.T @ seen[:, :2].T, strict=True):
        np.maximum.at(own, slices, distances)
    last, slab = _SLICES + 1, _ABOVE / 2 if is_customary(frame) else _ABOVE
    for first in range(3 * _SLICES // 4, 0, -1):
        count = _SLICES - first
        end = first + round(slab * count)
        below = reach[max(first - round(_BELOW * count), 0) : first].max(axis=0)
        above = reach[first:end].max(axis=0)
        if np.isfinite(above[0]) and (width := _surround(below, above) / (count * step)) > _LEDGE:
            if first < last - 1:
                shins = seen[(slices >= first) & (slices < end), :2]
                yield Ledge(frame, low + first * step, count * step, shins, width)
            last = first


def _surround(outer: Float64Array, inner: Float64Array) -> float:
    """How far one outline reaches beyond another, which may lie off its centre or overhang it."""
    margins = outer - inner
    return float(min(np.sort(margins)[2], (margins[:4] + margins[4:]).min() / 1.5))


def _pieces(corners: Indices, chosen: Mask) -> Indices:
    """Number each triangle by the piece that the `chosen` ones join it to."""
    edges = corners[chosen][:, [0, 1, 1, 2]].reshape(-1, 2)
    return np.asarray(component_labels(corners.max() + 1, edges)[corners[:, 0]])


def faces_under(
    ledge: Ledge, seen: Float64Array, faces: Indices, welded: Indices
) -> tuple[Mask, bool] | None:
    """Mask the base's triangles, and say whether it may be a gown. Shoes and hems give None.

    `seen` are the vertices in the ledge's frame.
    """
    height, corners = ledge.height, welded[faces]
    # Each corner's points lie together in memory, which makes reducing over the corners fast.
    triangles = seen.take(faces.T, axis=0).swapaxes(0, 1)
    tops = triangles[..., 2].max(axis=1)
    is_low = tops < ledge.level
    if not is_low.any():
        return None
    low_pieces = _pieces(corners, is_low)
    areas = np.linalg.norm(face_vectors(seen, faces), axis=1)
    bulk = is_low & (low_pieces == np.bincount(low_pieces, areas * is_low).argmax())
    if ledge.width < _WIDE_LEDGE and not _lies_around(ledge, triangles[bulk]):
        return None

    flat, centres = _flat_top(ledge, seen, faces[is_low]), triangles.mean(axis=1)
    top = _uneven_top(ledge, seen, faces[bulk], centres[:, :2]) if flat is None else flat
    ground, is_flat = top + _FLAT * height, flat is not None
    gaps = np.full(len(faces), np.inf)
    is_below = centres[:, 2] < ledge.level + _ABOVE * height
    gaps[is_below] = KDTree(ledge.shins).query(centres[is_below, :2])[0]
    is_near = gaps < _FOOT_REACH * height
    is_foot = is_near & (centres[:, 2] > ground)

    pieces = _pieces(corners, np.ones(len(faces), bool))
    rises = np.bincount(pieces, tops > ledge.level + _ABOVE * height)[pieces] > 0
    is_outside = is_below & ~is_foot & (~is_near | (centres[:, 2] < ground - _SUNK * height))
    is_carrier = np.isin(pieces, pieces[bulk][:1])
    is_fused = bool((is_carrier & rises).any())
    is_robe = np.sqrt(np.linalg.eigvalsh(np.cov(ledge.shins.T, bias=True))[0]) > _ROBE * height
    if is_fused and is_robe and not is_flat:
        return None
    # A separate piece goes whole: a shoe stays, and a pebble or a lower step goes.
    strays = np.bincount(pieces, is_outside)[pieces] > 0
    shows = np.bincount(pieces, is_foot)[pieces] > 0
    base = is_carrier | (~rises & (strays | (~shows & is_flat)))
    if is_fused:
        is_free = is_carrier & (is_foot | ~is_below)
        parts = _pieces(corners, is_free)
        base[is_free & np.isin(parts, parts[is_free & ~is_below])] = False
    bottoms = triangles[..., 2].min(axis=1)
    low = np.flatnonzero(~base & (bottoms < ledge.level + 2 * _ABOVE * height))
    base[low] = ~_attached(triangles[low], pieces[low], rises[low], _TOUCHING * height)
    if base.all() or (centres[:, 2] < ground - _SUNK * height)[~base & is_near].any():
        return None  # legs go on inside it, so it is a skirt
    return base, not is_flat and ledge.level - centres[:, 2].min() > _TALL * height


def _attached(triangles: Float64Array, pieces: Indices, is_body: Mask, gap: float) -> Mask:
    """Mask the triangles whose pieces' boxes lead to the body's, with no wider `gap` on the way."""
    numbers, pieces = np.unique(pieces, return_inverse=True)
    if len(numbers) > _MOST_PIECES:
        return np.ones(len(pieces), bool)
    lows, highs = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
    np.minimum.at(lows, pieces, triangles.min(axis=1))
    np.maximum.at(highs, pieces, triangles.max(axis=1))
    reaches = (lows[:, None] < highs + gap).all(axis=2)
    groups = component_labels(len(numbers), np.argwhere(reaches & reaches.T))[pieces]
    return np.isin(groups, groups[is_body])


def _lies_around(ledge: Ledge, triangles: Float64Array) -> bool:
    """Whether `triangles`, (n, 3, 3), reach beyond both shins."""
    outer = (_COMPASS.T @ triangles[..., :2].reshape(-1, 2).T).max(axis=1)
    inner = (ledge.shins @ _COMPASS).max(axis=0)
    return _surround(outer, inner) > _LEDGE * ledge.height


def _areas_near(ledge: Ledge, seen: Float64Array, faces: Indices) -> Float64Array:
    """Return about how much of each triangle, seen from above, is within reach of the shins."""
    (low, high), flat = ledge.box, seen[faces, :2]
    overlaps = (np.minimum(flat.max(axis=1), high) - np.maximum(flat.min(axis=1), low)).clip(0)
    return np.asarray(np.minimum(np.abs(face_vectors(seen, faces)[:, 2]), overlaps.prod(axis=1)))


def _flat_top(ledge: Ledge, seen: Float64Array, faces: Indices) -> float | None:
    """Return the level of the highest plane among `faces` that lies around the feet, if any."""
    vectors, near = face_vectors(seen, faces), _areas_near(ledge, seen, faces)
    levels, tolerance = seen[faces, 2].mean(axis=1), _FLAT * ledge.height
    is_level = (np.abs(vectors[:, 2]) > 0.998 * np.linalg.norm(vectors, axis=1)) & (near > 0)
    for level in np.arange(ledge.level, ledge.level - 1.5 * _BELOW * ledge.height, -tolerance):
        own = is_level & (np.abs(levels - level) < tolerance)
        least = max(0.25 * near[levels > level - tolerance].sum(), 0.02 * ledge.height**2)
        if near[own].sum() > least and _lies_around(ledge, seen[faces[own]]):
            return float(np.average(levels[own], weights=near[own]))
    return None


def _uneven_top(
    ledge: Ledge, seen: Float64Array, faces: Indices, places: Float64Array
) -> Float64Array:
    """Return a level just over `faces` at `places`, (n, 2), by a quadric that ignores the feet."""
    (low, high), height = ledge.box, ledge.height
    areas = np.linalg.norm(face_vectors(seen, faces), axis=1)
    density = _areas_near(ledge, seen, faces) / np.maximum(areas, 1e-30) + 1e-9
    points = sample_surface(seen, faces, _SAMPLES, np.random.default_rng(0), density).of(seen)
    is_inside = ((points[:, :2] > low) & (points[:, :2] < high)).all(axis=1)
    points = points[is_inside] if is_inside.any() else points
    points = points[np.argsort(-points[:, 2])]
    cells = np.floor((points[:, :2] - low) / (_CELL * height)) @ (1, 1e6)
    highest = points[np.unique(cells, return_index=True)[1]]

    def terms(at: Float64Array) -> Float64Array:
        x, y = ((at.clip(low, high) - (low + high) / 2) / height).T
        return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])

    design, kept = terms(highest[:, :2]), np.ones(len(highest), bool)
    for _ in range(5):
        fit = np.linalg.lstsq(design[kept], highest[kept, 2])[0]
        errors = np.abs(design @ fit - highest[:, 2])
        kept = errors <= np.quantile(errors, 0.7)
    return np.asarray(np.minimum(terms(places) @ fit + 2 * np.median(errors), ledge.level))
