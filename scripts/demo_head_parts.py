"""What the demo head has that MakeHuman's mesh lacks: colours, eyeballs, teeth and brows."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SKIN = (0.86, 0.66, 0.56)
LIPS = (0.74, 0.4, 0.4)
MOUTH = (0.25, 0.07, 0.08)
TONGUE = (0.72, 0.33, 0.36)
ENAMEL = (1.0, 0.98, 0.93)
HAIR = (0.22, 0.15, 0.11)
WHITE = (0.95, 0.93, 0.9)
IRIS = (0.3, 0.45, 0.5)
PUPIL = (0.02, 0.02, 0.02)
LIP_LINE = 6.615  # the height at which the lips meet


class Piece(NamedTuple):
    """One mesh of the head, before it has shapes or weights."""

    name: str
    points: np.ndarray
    faces: np.ndarray  # quads
    colours: np.ndarray
    follows: tuple[np.ndarray, np.ndarray] | None  # three source vertices for each, and shares


def ramp(x: np.ndarray, start: float, end: float) -> np.ndarray:
    t = np.clip((x - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def front_hits(points: np.ndarray, quads: np.ndarray, spots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where rays from the front through (x, y) `spots` first meet the mesh: corners and shares."""
    triangles = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    flat = np.concatenate([points[triangles, :2], np.ones((len(triangles), 3, 1))], axis=2)
    usable = np.abs(np.linalg.det(flat)) > 1e-10
    triangles, inverses = triangles[usable], np.linalg.inv(flat[usable])
    corners, shares = [], []
    for x, y in spots:
        weights = np.array([x, y, 1]) @ inverses
        depth = np.where(weights.min(axis=1) > -1e-6, (weights * points[triangles, 2]).sum(1), -9)
        corners.append(triangles[depth.argmax()])
        shares.append(weights[depth.argmax()])
    return np.array(corners), np.array(shares)


def lip_masks(points: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each vertex is lip, and how far it is inside the mouth."""
    x, y, z = points.T
    rise = np.where(y > LIP_LINE, 0.088, 0.1) * np.sqrt(np.clip(1 - (x / 0.27) ** 2, 1e-3, 1))
    lips = (1 - ramp(abs(y - LIP_LINE) / rise, 0.75, 1.15)) * (abs(x) < 0.27) * (z > 1.2)
    # Whatever lies well behind the face's surface, near the mouth, is the inside of it.
    near = np.flatnonzero((abs(x) < 0.42) & (y > 6.33) & (y < 7.0) & (z > 0.5))
    corners, shares = front_hits(points, quads, points[near, :2] + (0, 1e-4))
    inside = np.zeros(len(points))
    inside[near] = ramp((points[corners, 2] * shares).sum(axis=1) - z[near], 0.04, 0.14)
    # So is the throat's skin behind the chin, but that is not joined to the mouth's.
    edges = np.column_stack([quads.ravel(), np.roll(quads, 1, axis=1).ravel()])
    edges = edges[(inside[edges] > 0).all(axis=1)]
    joined = coo_array((np.ones(len(edges)), edges.T), (len(points), len(points)))
    patches = connected_components(joined, directed=False)[1]
    return lips, inside * (patches == np.bincount(patches, inside).argmax())


def paint_skin(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    lips, inside = lip_masks(points, quads)
    colours = SKIN + lips[:, None] * np.subtract(LIPS, SKIN)
    return colours + inside[:, None] * (MOUTH - colours)


def grid(rows: int, columns: int, wrap: bool = False) -> np.ndarray:
    index = np.arange(rows * columns).reshape(rows, columns)
    index = np.hstack([index, index[:, :1]]) if wrap else index
    corners = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack(corners, axis=-1).reshape(-1, 4)


def eyeball(name: str, centre: np.ndarray) -> Piece:
    """An eyeball: rings about the line of sight, doubled where the colour changes."""
    rings = {0.1: PUPIL, 9: PUPIL, 10.5: IRIS, 18: IRIS, 23: (0.16, 0.25, 0.3), 25: WHITE}
    rings |= dict.fromkeys((35, 47, 60, 75, 95, 120), WHITE)
    out, around = np.meshgrid(np.radians(list(rings)), np.arange(20) * np.pi / 10, indexing="ij")
    unit = np.stack([np.sin(out) * np.cos(around), np.sin(out) * np.sin(around), np.cos(out)], -1)
    colours = np.repeat(list(rings.values()), 20, axis=0)
    return Piece(
        name, centre + 0.138 * unit.reshape(-1, 3), grid(len(rings), 20, True), colours, None
    )


def teeth(points: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> Piece:
    """Two arches of twelve teeth. Each follows the nearest of its own source vertices."""
    along = (np.arange(-6, 6)[:, None] + (0, 0.12, 0.5, 0.88)).ravel() / 6
    angle, gap = 1.25 * np.append(along, 1), np.arange(49) % 4 == 0
    placed, follows = [], []
    for own, front, edge, root in ((upper, 1.485, 6.572, 6.76), (lower, 1.45, 6.6, 6.47)):
        x, z = 0.29 * np.sin(angle), front - 0.42 * (1 - np.cos(angle))
        edges = edge + 0.06 * (1 - np.cos(angle)) + 0.04 * (root - edge) * gap
        arch = np.stack([np.column_stack([x, y, z]) for y in (edges, root + 0 * x)], axis=1)
        placed.append(arch.reshape(-1, 3))
        follows.append(own[np.linalg.norm(placed[-1][:, None] - points[own], axis=2).argmin(1)])
    shade = np.tile(np.repeat(np.where(gap, 0.8, 1) * (1 - 0.25 * angle**2), 2), 2)
    faces = np.vstack([grid(49, 2), grid(49, 2)[:, ::-1] + 98])
    tied = np.column_stack([np.concatenate(follows)] * 3), np.tile([1.0, 0, 0], (196, 1))
    return Piece("teeth", np.vstack(placed), faces, shade[:, None] * ENAMEL, tied)


def paint_tongue(points: np.ndarray) -> np.ndarray:
    """It darkens towards the throat, since nothing casts a shadow there."""
    return MOUTH + ramp(points[:, 2:], 1.0, 1.42) * np.subtract(TONGUE, MOUTH)


def brows(points: np.ndarray, quads: np.ndarray) -> Piece:
    """The brows: two strips that lie just off the skin, and move with it."""
    along, across = np.meshgrid(np.linspace(0, 1, 14), (-1, 0, 1), indexing="ij")
    width = 0.03 * (1 - 0.8 * along**2) * (0.55 + 0.45 * ramp(along, 0, 0.12))
    height = 7.455 + 0.05 * np.sin(np.pi * along**1.3) - 0.012 * along + across * width
    left = np.column_stack([(0.11 + 0.44 * along).ravel(), height.ravel()])
    corners, shares = front_hits(points, quads, np.vstack([left, left * (-1, 1)]))
    placed = (points[corners] * shares[:, :, None]).sum(axis=1) + np.array([0, 0, 0.018])
    faces = np.vstack([grid(14, 3), grid(14, 3)[:, ::-1] + len(left)])
    return Piece("brows", placed, faces, np.tile(HAIR, (len(placed), 1)), (corners, shares))
