"""Which way a file's character stands. A *frame* has its left, its back and its up as columns."""

import functools

import numpy as np

from charface.character import humanoid
from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array

Z_UP = np.eye(3)  # as in Blender, and in .npz
Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # as in glTF, OBJ and BVH: facing +Z
UP = np.array([0.0, 0.0, 1.0])  # the vector, in character space
UNITS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254}


def parse_axis(text: str) -> Float64Array:
    """The unit vector that text such as Y, +y or -Z names."""
    word = text.strip().upper().replace("\u2212", "-")
    if word.strip("+-") not in ("X", "Y", "Z") or len(word) > 2:
        raise CharfaceError(
            f"{text!r} is no axis. Write X, Y or Z, with a minus for the other way."
        )
    return np.asarray(np.eye(3)["XYZ".index(word.strip("+-"))] * (-1 if "-" in word else 1))


def axis_name(vector: Float64Array) -> str:
    """Name the signed axis nearest to `vector`, such as -Z."""
    axis = np.abs(vector).argmax()
    return ("+" if vector[axis] > 0 else "-") + "XYZ"[axis]


@functools.cache
def _square_frames() -> Float64Array:
    """Return the 24 rotations that keep a cube, (24, 3, 3). A daemon loads SciPy only if asked."""
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.create_group("O").as_matrix().round())


def square_frame(
    near: Float64Array, up: Float64Array | None = None, front: Float64Array | None = None
) -> Float64Array:
    """The frame along the axes that is nearest to `near`, among those with this up and front."""
    frames = _square_frames()
    if up is not None:
        frames = frames[frames[:, :, 2] @ up > 0.5]
    if front is not None:
        frames = frames[frames[:, :, 1] @ front < -0.5]
    if not len(frames):
        raise CharfaceError("--up and --front must be different axes.")
    return np.asarray(frames[np.einsum("fab,ab->f", frames, near).argmax()])


def straightness(landmarks: Float64Array) -> float:
    """1 for a body that is stretched out from feet to shoulders, and less as it bends."""
    line = landmarks[np.array([humanoid.FEET, humanoid.LOWER_LEGS, humanoid.UPPER_LEGS])]
    trunk = landmarks[humanoid.UPPER_ARMS].mean(axis=0) - line[2].mean(axis=0)
    legs = np.linalg.norm(np.diff(line, axis=0), axis=2).sum(axis=0)
    reach = np.linalg.norm(line[2] - line[0] + trunk, axis=1)
    return float((reach / (legs + np.linalg.norm(trunk) + 1e-30)).min())


def stature(landmarks: Float64Array) -> float:
    """A body's height when it stands straight, whatever pose it is in."""
    line = landmarks[
        [humanoid.FEET[0], humanoid.LOWER_LEGS[0], humanoid.UPPER_LEGS[0], humanoid.HEAD]
    ]
    return 1.2 * float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())


def likely_unit(height: float, stated: bool) -> str:
    """The unit in which `height` is a person's. Metres stand if `stated`, unless absurd."""
    if height < (12 if stated else 5):
        return "m"
    return min(UNITS, key=lambda unit: abs(np.log(height * UNITS[unit] / 1.7)))
