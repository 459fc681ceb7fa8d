"""What the demo head has that MakeHuman's mesh lacks: colours, eyeballs and brows."""

from typing import NamedTuple

import numpy as np

SKIN = (0.86, 0.66, 0.56)
LIPS = (0.74, 0.4, 0.4)
MOUTH = (0.25, 0.07, 0.08)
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


def paint_skin(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    rise = np.where(y > LIP_LINE, 0.088, 0.1) * np.sqrt(np.clip(1 - (x / 0.27) ** 2, 1e-3, 1))
    lips = (1 - ramp(abs(y - LIP_LINE) / rise, 0.75, 1.15)) * (abs(x) < 0.27) * (z > 1.2)
    # Whatever lies well behind the face's surface, near the mouth, is the inside of it.
    near = np.flatnonzero((abs(x) < 0.42) & (y > 6.33) & (y < 6.9) & (z > 0.5))
    corners, shares = front_hits(points, quads, points[near, :2] + (0, 1e-4))
    inside = np.zeros(len(points))
    inside[near] = ramp((points[corners, 2] * shares).sum(axis=1) - z[near], 0.04, 0.14)
    inside *= (abs(x) < 0.36) | (z > 0.75)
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
