"""Checks and converts meshes, rigs and motions in the Jittor rigging contest's .npz layout."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charface.character import humanoid
from charface.character.model import check_mesh_size
from charface.character.rest_pose import world_rotations
from charface.errors import CharfaceError
from charface.formats.npz import length_of, numbers, read_arrays, read_shapes
from charface.geometry.arrays import Float64Array, Indices

Arrays = dict[str, NDArray[Any]]


def read_mesh_arrays(path: Path) -> Arrays:
    """Read the arrays of a mesh or a rig. One too large is refused before it is unpacked."""
    shapes = read_shapes(path)
    check_mesh_size(length_of(shapes, "vertices"), length_of(shapes, "faces"))
    return read_arrays(path)


def arrays_under(arrays: Arrays, name: str) -> Arrays:
    """Return the arrays whose keys start with `name` and a dot, by the rest of their keys."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def mesh_in(arrays: Arrays, path: Path) -> tuple[Float64Array, Indices]:
    """Return the vertices, (vertices, 3), and the triangles, (triangles, 3)."""
    vertices = numbers(arrays, "vertices", (-1, 3), path)
    faces = numbers(arrays, "faces", (-1, 3), path)
    if not ((faces >= 0) & (faces < len(vertices)) & (faces == faces.round())).all():
        raise CharfaceError(
            f"{path} has faces that name no vertex. They count from 0 to {len(vertices) - 1}."
        )
    return vertices, faces.astype(np.intp)


def rig_in(
    arrays: Arrays, vertices: Float64Array, faces: Indices, path: Path
) -> tuple[Float64Array, Float64Array]:
    """Return a mesh's joints, (22 or 52, 3), NaN where it lacks one, and its skin weights."""
    joints = numbers(arrays, "joints", (-1, 3), path)
    if len(joints) not in (humanoid.BODY_JOINTS, humanoid.JOINTS):
        raise CharfaceError(f"{path} has {len(joints)} joints, but a skeleton has 22 or 52.")
    skin = numbers(arrays, "skin", (len(vertices), len(joints)), path)
    if not (len(faces) and np.isfinite(vertices).all() and np.isfinite(skin).all()):
        raise CharfaceError(f"{path} has no faces, or vertices or weights that are not numbers.")
    needed = [
        humanoid.HIPS,
        humanoid.HEAD,
        *humanoid.UPPER_ARMS,
        *humanoid.LOWER_ARMS,
        *humanoid.HANDS,
    ]
    for joint in (*needed, *humanoid.UPPER_LEGS, *humanoid.LOWER_LEGS, *humanoid.FEET):
        if not np.isfinite(joints[joint]).all():
            raise CharfaceError(
                f"{path} lacks the joint {humanoid.NAMES[joint]}, which every rig needs."
            )
    joints[~np.isfinite(joints).all(axis=1)] = np.nan
    return joints, skin


def rotations_in(arrays: Arrays, path: Path) -> Float64Array:
    """Return a motion's world rotations, (frames, 52, 3, 3), from `rotations` or `matrix_basis`."""
    if "rotations" in arrays:
        rotations = numbers(arrays, "rotations", (-1, humanoid.JOINTS, 3, 3), path)
    else:
        basis = numbers(arrays, "matrix_basis", (-1, -1, 4, 4), path)[..., :3, :3]
        if (count := basis.shape[1]) not in (humanoid.BODY_JOINTS, humanoid.JOINTS):
            raise CharfaceError(f"{path} moves {count} joints, but a skeleton has 22 or 52.")
        # Each is in its bone's own frame, and the contest's bones are Mixamo's.
        local = np.tile(np.eye(3), (len(basis), humanoid.JOINTS, 1, 1))
        local[:, :count] = (
            humanoid.T_FRAMES[:count] @ basis @ humanoid.T_FRAMES[:count].swapaxes(1, 2)
        )
        rotations = world_rotations(local)
    if not (len(rotations) and np.isfinite(rotations).all()):
        raise CharfaceError(f"{path} has no frames, or rotations that are not numbers.")
    return rotations
