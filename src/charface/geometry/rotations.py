"""Conversions between angles, quaternions and matrices. Angles are in radians.

Yaw turns a character to its left, pitch then lifts its face, and roll then tips it toward its right
shoulder. *Character space* has Z up, and the character faces -Y. *Camera space* has X right, Y up
and Z toward the camera, and the character faces the camera.

What runs for every packet uses `math`: on a single rotation, NumPy is slower.
"""

from collections.abc import Sequence
from math import asin, atan2, cos, hypot, sin

import numpy as np
from numpy.typing import ArrayLike

from charface.geometry.arrays import Float32Array, Float64Array

Quaternion = tuple[float, float, float, float]  # w, x, y, z


def quaternion(yaw: float, pitch: float, roll: float) -> Quaternion:
    """The rotation by these angles in character space: Rz(yaw) Rx(-pitch) Ry(-roll)."""
    z, x, y = 0.5 * yaw, -0.5 * pitch, -0.5 * roll
    cz, sz, cx, sx, cy, sy = cos(z), sin(z), cos(x), sin(x), cos(y), sin(y)
    cc, ss, cs, sc = cz * cx, sz * sx, cz * sx, sz * cx
    return cc * cy - ss * sy, cs * cy - sc * sy, cc * sy + ss * cy, cs * sy + sc * cy


def angles_between(rest: Quaternion, now: Quaternion) -> list[float]:
    """Yaw, pitch and roll of rest^-1 now, in character space: the rotation seen from `rest`."""
    a, b, c, d = rest
    e, f, g, h = now
    w = a * e + b * f + c * g + d * h
    x = a * f - b * e - c * h + d * g
    y = a * g + b * h - c * e - d * f
    z = a * h - b * g + c * f - d * e
    down = 2.0 * (w * x + y * z)
    return [
        atan2(2.0 * (w * z - x * y), 1.0 - 2.0 * (x * x + z * z)),
        -asin(down if -1.0 < down < 1.0 else round(down)),
        -atan2(2.0 * (w * y - x * z), 1.0 - 2.0 * (x * x + y * y)),
    ]


def camera_angles(rows: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """Yaw, pitch and roll of a 3 x 3 or 4 x 4 in camera space: Ry(yaw) Rx(-pitch) Rz(roll)."""
    return (
        atan2(rows[0][2], rows[2][2]),
        atan2(rows[1][2], hypot(rows[1][0], rows[1][1])),
        atan2(rows[1][0], rows[1][1]),
    )


def quaternion_root(wxyz: Quaternion, parts: int) -> Quaternion:
    """Return the rotation that makes up `wxyz` when it is applied `parts` times."""
    w, x, y, z = wxyz
    sine = hypot(x, y, z)
    half = atan2(sine, w) / parts
    scale = sin(half) / max(sine, 1e-12)
    return cos(half), x * scale, y * scale, z * scale


def quaternion_matrix(w: float, x: float, y: float, z: float) -> Float64Array:
    """The 3 x 3 of a quaternion of any length."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w))


def xyzw_from_wxyz(wxyz: ArrayLike) -> Float64Array:
    """Reorder quaternions, (..., 4), from ours and Blender's order to glTF's and SciPy's."""
    return np.asarray(wxyz, float)[..., [1, 2, 3, 0]]


def wxyz_from_xyzw(xyzw: ArrayLike) -> Float64Array:
    """Reorder quaternions, (..., 4), from glTF's and SciPy's order to ours and Blender's."""
    return np.asarray(xyzw, float)[..., [3, 0, 1, 2]]


def y_up_wxyz(wxyz: ArrayLike) -> Quaternion:
    """Convert a rotation from character space to the axes of DNA and glTF: X left, Y up."""
    w, x, y, z = np.asarray(wxyz, float).tolist()
    return w, x, z, -y


def matrices_from_wxyz(wxyz: ArrayLike) -> Float64Array:
    """Convert quaternions of any length but zero, (..., 4), to matrices, (..., 3, 3)."""
    from scipy.spatial.transform import Rotation

    xyzw = xyzw_from_wxyz(wxyz)
    matrices = Rotation.from_quat(xyzw.reshape(-1, 4)).as_matrix()
    return np.reshape(matrices, (*xyzw.shape[:-1], 3, 3))


def wxyz_from_matrices(matrices: Float64Array) -> Float64Array:
    """Convert rotation matrices, (..., 3, 3), to unit quaternions with w >= 0, (..., 4)."""
    from scipy.spatial.transform import Rotation

    xyzw = Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_quat()
    xyzw[xyzw[:, 3] < 0] *= -1
    return wxyz_from_xyzw(xyzw).reshape(*matrices.shape[:-2], 4)


def euler_matrices(angles: Float32Array) -> Float32Array:
    """The matrices Rz Ry Rx, (n, 3, 3), of angles about x, y and z, (n, 3)."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(angles.T), np.sin(angles.T)
    sxsy, cxsy = sx * sy, cx * sy
    rows = [cy * cz, sxsy * cz - cx * sz, cxsy * cz + sx * sz]
    rows += [cy * sz, sxsy * sz + cx * cz, cxsy * sz - sx * cz, -sy, sx * cy, cx * cy]
    return np.array(rows).T.reshape(-1, 3, 3)


def unit(vectors: ArrayLike) -> Float64Array:
    """`vectors`, (..., 3), at length 1. One of no length stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-30))


def swing(start: Float64Array, end: Float64Array) -> Float64Array:
    """The least rotations, (..., 3, 3), that take unit vectors `start` to `end`, (..., 3)."""
    halfway = start + end
    any_normal = np.cross(start, np.eye(3)[np.abs(start).argmin(axis=-1)])
    opposed = np.linalg.norm(halfway, axis=-1, keepdims=True) < 1e-6
    halfway = unit(np.where(opposed, any_normal, halfway))
    first, second = (np.eye(3) - 2 * v[..., :, None] * v[..., None, :] for v in (start, halfway))
    return np.asarray(second @ first)  # two reflections


def frame_from(x: ArrayLike, toward_z: ArrayLike) -> Float64Array:
    """The rotation whose X axis lies along `x`, and whose Z axis is nearest to `toward_z`."""
    x = unit(x)
    y = unit(np.cross(np.asarray(toward_z), x))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def rotation_of(transforms: Float64Array) -> Float64Array:
    """The rotations, (..., 3, 3), in `transforms`, (..., 4, 4), which may scale and mirror.

    A mirror is always taken to flip the local X axis, so that it cancels between two frames.
    """
    linear = transforms[..., :3, :3].copy()
    linear[np.linalg.det(linear) < 0, :, 0] *= -1
    return nearest_rotation(linear)


def nearest_rotation(matrices: Float64Array) -> Float64Array:
    """The rotations nearest to `matrices`, (..., 3, 3). Of a sum of rotations, it is their mean."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)


def matrices_from_rotvecs(rotvecs: Float64Array) -> Float64Array:
    """Convert rotation vectors, (..., 3), each an axis times an angle, to matrices, (..., 3, 3)."""
    from scipy.spatial.transform import Rotation

    return np.reshape(Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_matrix(), (*rotvecs.shape, 3))


def rotvecs_from_matrices(matrices: Float64Array) -> Float64Array:
    """Convert rotation matrices, (..., 3, 3), to rotation vectors, (..., 3)."""
    from scipy.spatial.transform import Rotation

    rotvecs = Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec()
    return np.reshape(rotvecs, matrices.shape[:-1])
