"""Finds the floor, disc or plinth that a figure stands on, whether separate or fused with it.

Geometry proposes one: a level where the surface narrows abruptly on all sides, to the shins. The
body network then confirms that a whole body stands above it, which rules out a hat or a gown.
"""

from typing import NamedTuple

import numpy as np

from charface.autorig import joints, large_heads, orientation
from charface.autorig.layers import Layers
from charface.autorig.ledges import Ledge, faces_under, find_ledges, is_customary
from charface.autorig.preprocess import NoHumanoid, WeldedMesh
from charface.autorig.surface import Patches, face_vectors, sample_surface
from charface.character import axes, humanoid
from charface.character.model import Character
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.connectivity import group_equal_rows
from charface.geometry.rotations import frame_from

_SAMPLES, _MOST_TRIED = 8000, 4
# The spread of the network's votes. A body that is upside down gives over 0.15.
_STANDS, _SURELY_STANDS = 0.11, 0.04


class Base(NamedTuple):
    """What a figure stands on."""

    faces: Mask  # (triangles,)
    up: Float64Array  # (3,)
    welded: Indices  # for each vertex, a number that those at the same place share


def find_base(net: Layers, character: Character) -> Base | None:
    """Return the base that a character stands on, or None."""
    vertices, faces, usual = character.vertices, character.faces, character.armature.format_axes
    if not (len(faces) and (np.abs(vertices) < 1e15).all()):
        return None
    vectors = face_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    if not areas.any():
        return None
    # Samples by area would miss a figure on a vast floor, so as many are spread by triangle.
    density = 1 / areas.sum() + 1 / np.maximum(areas, 1e-30) / np.count_nonzero(areas)
    samples = sample_surface(vertices, faces, _SAMPLES, np.random.default_rng(0), density)
    points, welded, tried = samples.of(vertices), None, 0
    for frame in _possible_frames(vectors, areas, usual):
        for ledge in find_ledges(points, frame):
            if welded is None:
                welded = group_equal_rows(np.round(vertices / (1e-5 * ledge.height)))[1]
            if (found := faces_under(ledge, vertices @ frame, faces, welded)) is None:
                continue
            base, is_doubtful = found
            if is_doubtful and not is_customary(frame):
                continue
            if _stands_on(net, ledge, vertices, faces[~base], is_doubtful):
                return Base(base, frame[:, 2], welded)
            if (tried := tried + 1) == _MOST_TRIED:
                return None
    return None


def _possible_frames(
    vectors: Float64Array, areas: Float64Array, usual: Float64Array
) -> list[Float64Array]:
    """Return a frame for each way up: along the axes, and across a large, tilted plane."""
    frames = [axes.square_frame(usual, sign * up) for up in usual.T[::-1] for sign in (1, -1)]
    chosen = np.random.default_rng(0).choice(len(areas), 300, p=areas / areas.sum())
    normals = vectors[chosen] / areas[chosen, None]
    alike = (np.abs(normals @ normals.T) > 0.9995).mean(axis=1)
    normal = normals[alike.argmax()]
    if alike.max() > 0.08 and np.abs(normal).max() < 0.99999:
        for up in (normal, -normal):
            left = axes.square_frame(usual, np.eye(3)[np.abs(up).argmax()])[:, 0]
            frames.insert(0, frame_from(left - up * (left @ up), up))
    return frames


def _stands_on(
    net: Layers, ledge: Ledge, vertices: Float64Array, faces: Indices, is_doubtful: bool
) -> bool:
    """Whether `faces` are a body that is upright over the ledge, with a foot on it."""
    try:
        mesh = WeldedMesh(vertices, faces, np.zeros(len(vertices), bool))
    except NoHumanoid:
        return False
    patches, up = joints.body_patches(mesh, 0), ledge.frame[:, 2]
    most = _SURELY_STANDS if is_doubtful else _STANDS

    def stands(seen: Patches, frame: Float64Array) -> bool:
        view = orientation.look(net, seen, frame)
        ankles = (view.landmarks[humanoid.FEET] * mesh.size + mesh.middle) @ up
        is_down = abs(ankles.min() - ledge.level) < 0.15 * ledge.height
        return bool(view.spread < most and view.torso[:, 2] @ up > 0.5 and is_down)

    frames = ledge.frame @ orientation.QUARTER_ROTATIONS[: 1 if is_doubtful else 2]
    if any(stands(patches, frame) for frame in frames):
        return True
    heads = [] if is_doubtful else large_heads.find_heads(mesh, [patches])
    return any(
        stands(joints.body_patches(head.shrunk(mesh), 0), ledge.frame)
        for head in heads
        if head.up @ up > 0.7
    )
