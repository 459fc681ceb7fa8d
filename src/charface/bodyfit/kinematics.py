"""The body's degrees of freedom, their limits, and its forward kinematics with their Jacobian.

A joint's rotation is `NEUTRAL @ exp(rotvec)`, and each rotation vector is linear in the *angles*.
So an elbow is a hinge because one angle drives it, and the spine bends evenly because its three
joints share theirs. The right side's angles are mirrored: equal angles make a symmetric pose.
"""

from typing import NamedTuple

import numpy as np

from charface.body.proportions import REST
from charface.bodyfit.skeleton import MARKER_JOINTS, MARKER_OFFSETS
from charface.character import humanoid
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import swing, unit
from charface.geometry.skeleton import Hierarchy

JOINTS = humanoid.BODY_JOINTS
PARENTS = humanoid.PARENTS[:JOINTS]
_HIERARCHY = Hierarchy(PARENTS)
_X, _Y, _Z = _IDENTITY = np.eye(3)

SPINE_SHARES = {humanoid.SPINE: 0.35, humanoid.CHEST: 0.35, humanoid.UPPER_CHEST: 0.3}
_NECK_SHARES = {humanoid.NECK: 0.4, humanoid.HEAD: 0.6}


class _Angle(NamedTuple):
    shares: dict[int, float]  # by joint
    axis: Float64Array
    least: float  # degrees
    resting: float
    greatest: float

    def mirrored(self) -> "_Angle":
        shares = {int(humanoid.TWINS[joint]): share for joint, share in self.shares.items()}
        return self._replace(shares=shares, axis=-self.axis * humanoid.MIRROR)


_TRUNK = [
    _Angle(SPINE_SHARES, _X, -35, 0, 80),  # bend forward
    _Angle(SPINE_SHARES, _Y, -40, 0, 40),  # bend to the left
    _Angle(SPINE_SHARES, _Z, -55, 0, 55),  # twist to the left
    _Angle(_NECK_SHARES, _X, -55, 0, 60),
    _Angle(_NECK_SHARES, _Y, -40, 0, 40),
    _Angle(_NECK_SHARES, _Z, -80, 0, 80),
]
_LEFT = [
    _Angle({humanoid.SHOULDERS[0]: 1.0}, _Y, -40, 0, 12),  # lower the collarbone
    _Angle({humanoid.SHOULDERS[0]: 1.0}, _Z, -25, 0, 25),  # draw it back
    _Angle({humanoid.UPPER_ARMS[0]: 1.0}, _X, -165, -22, 80),  # twist the arm inward
    _Angle({humanoid.UPPER_ARMS[0]: 1.0}, _Y, -125, 46, 80),  # lower it
    _Angle({humanoid.UPPER_ARMS[0]: 1.0}, _Z, -95, 29, 115),  # draw it back
    _Angle({humanoid.LOWER_ARMS[0]: 1.0}, -_Z, 0, 18, 150),  # bend the elbow
    _Angle({humanoid.UPPER_LEGS[0]: 1.0}, -_X, -40, 0, 135),  # lift the thigh forward
    _Angle({humanoid.UPPER_LEGS[0]: 1.0}, -_Y, -35, 1, 80),  # and outward
    _Angle({humanoid.UPPER_LEGS[0]: 1.0}, _Z, -45, 4, 65),  # twist it outward
    _Angle({humanoid.LOWER_LEGS[0]: 1.0}, _X, 0, 2, 155),  # bend the knee
    _Angle({humanoid.FEET[0]: 1.0}, _X, -40, -2, 55),  # point the foot
    _Angle({humanoid.FEET[0]: 1.0}, _Z, -25, 0, 25),  # turn it outward
]
_TABLE = [*_TRUNK, *_LEFT, *(angle.mirrored() for angle in _LEFT)]
ANGLES = len(_TABLE)
# Unseen joints relax to RESTING. body/rest.py has the pose for joints that no solver drives.
LEAST, RESTING, GREATEST = np.radians([(a.least, a.resting, a.greatest) for a in _TABLE]).T

# Indices of angles. Those of limbs are (2, n), left then right.
SPINE, NECK = np.arange(len(_TRUNK)).reshape(2, 3)
_SIDES = np.arange(len(_TRUNK), ANGLES).reshape(2, -1)
COLLARBONE, UPPER_ARM, ELBOW, THIGH, KNEE, ANKLE = np.split(_SIDES, [2, 5, 6, 9, 10], axis=1)

# A step of the solver moves the hips, rotates them about their own axes, and changes the angles.
MOVE, ROTATE, BEND = slice(0, 3), slice(3, 6), slice(6, 6 + ANGLES)
UNKNOWNS = BEND.stop


def _basis() -> Float64Array:
    basis = np.zeros((JOINTS, 3, UNKNOWNS))
    basis[humanoid.HIPS, :, ROTATE] = _IDENTITY
    for column, (shares, axis, *_) in enumerate(_TABLE, BEND.start):
        for joint, share in shares.items():
            basis[joint, :, column] = share * axis
    return basis


def _ancestry() -> Float64Array:
    ancestry = np.eye(JOINTS)
    for joint in range(1, JOINTS):
        ancestry[joint] += ancestry[PARENTS[joint]]
    return ancestry


_BASIS = _basis()
ROTVECS_OF_ANGLES = np.ascontiguousarray(_BASIS[..., BEND])  # (22, 3, angles)
_ANCESTRY = _ancestry()  # (22, 22): 1 where the column is the row's joint, or above it
_MARKER_ANCESTRY = _ANCESTRY[MARKER_JOINTS]
_ABOVE = PARENTS.clip(0)
_BONES = (REST[:JOINTS] - REST[_ABOVE])[..., None]
_CROSS = np.cross(_IDENTITY[:, None], _IDENTITY).swapaxes(1, 2).reshape(3, 9)

# The upper arms' angles count from the middle of their range, so that none comes near a half turn.
NEUTRAL = np.tile(_IDENTITY, (JOINTS, 1, 1))
NEUTRAL[humanoid.UPPER_ARMS[0]] = swing(_X, unit([0.65, -0.55, -0.52]))
NEUTRAL[humanoid.UPPER_ARMS[1]] = NEUTRAL[humanoid.UPPER_ARMS[0]] * np.outer(*[humanoid.MIRROR] * 2)


class BodyState(NamedTuple):
    """What the solver finds, in the camera's axes: x right, y down, z away."""

    position: Float64Array  # (3,) of the hips, in metres
    rotation: Float64Array  # (3, 3) of the hips, from the T-pose in character axes
    angles: Float64Array  # (30,) radians

    def stepped(self, step: Float64Array) -> "BodyState":
        """Return it after a step, (36,), within the joints' limits."""
        turn, _ = exponential(step[None, ROTATE])
        angles = np.minimum(np.maximum(self.angles + step[BEND], LEAST), GREATEST)
        return BodyState(self.position + step[MOVE], self.rotation @ turn[0], angles)


class PosedBody(NamedTuple):
    """A state's forward kinematics, in the camera's axes."""

    rotations: Float64Array  # (22, 3, 3) of the joints, from the T-pose in character axes
    joints: Float64Array  # (22, 3) metres
    markers: Float64Array  # (21, 3) metres
    axes: Float64Array  # (22, 3, 3): each joint's angular velocity for that of its rotation vector


def cross_matrices(vectors: Float64Array) -> Float64Array:
    """Return the matrices, (n, 3, 3), that take the cross product with `vectors`, (n, 3)."""
    return (vectors @ _CROSS).reshape(-1, 3, 3)


def exponential(rotvecs: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the rotations of `rotvecs`, (n, 3), and their right Jacobians, both (n, 3, 3)."""
    squared = np.vecdot(rotvecs, rotvecs)[:, None, None] + 1e-10
    angle = np.sqrt(squared)
    sine, versine = np.sin(angle) / angle, (1 - np.cos(angle)) / squared
    cross = cross_matrices(rotvecs)
    twice = cross @ cross
    rotations = _IDENTITY + sine * cross + versine * twice
    return rotations, _IDENTITY - versine * cross + (1 - sine) / squared * twice


def logarithm(rotations: Float64Array) -> Float64Array:
    """Return the rotation vectors, (n, 3), of `rotations`, (n, 3, 3), short of a half turn.

    SciPy's checks its input, which for one frame takes as long as a step of the solver.
    """
    sines = rotations.reshape(-1, 9) @ _CROSS.T / 2
    sine = np.sqrt(np.vecdot(sines, sines)) + 1e-12
    cosine = (np.trace(rotations, axis1=1, axis2=2) - 1) / 2
    return np.asarray(sines * (np.arctan2(sine, cosine) / sine)[:, None])


def local_rotations(angles: Float64Array) -> Float64Array:
    """Return each joint's rotation relative to its parent, (..., 22, 3, 3). The hips have none."""
    rotvecs = np.einsum("jan,...n->...ja", ROTVECS_OF_ANGLES, angles)
    rotations, _ = exponential(rotvecs.reshape(-1, 3))
    return np.asarray(NEUTRAL @ rotations.reshape(*rotvecs.shape, 3))


def forward_kinematics(state: BodyState) -> PosedBody:
    """Pose the skeleton and its markers."""
    turns, jacobians = exponential(ROTVECS_OF_ANGLES @ state.angles)
    local = NEUTRAL @ turns
    local[humanoid.HIPS] = state.rotation
    rotations = _HIERARCHY.forward_kinematics(local)
    joints = state.position + _ANCESTRY @ (rotations[_ABOVE] @ _BONES)[..., 0]
    offsets = (rotations[MARKER_JOINTS] @ MARKER_OFFSETS[..., None])[..., 0]
    return PosedBody(rotations, joints, joints[MARKER_JOINTS] + offsets, rotations @ jacobians)


def marker_jacobian(body: PosedBody) -> Float64Array:
    """Return the markers' derivatives by a step, (21, 3, 36).

    A marker m moves by the sum of w x (m - j) over the joints j above it, of angular velocity w.
    """
    velocities = body.axes @ _BASIS
    moments = cross_matrices(body.joints - body.joints[0]) @ velocities
    shape = (-1, 3, UNKNOWNS)
    total = (_MARKER_ANCESTRY @ velocities.reshape(JOINTS, -1)).reshape(shape)
    jacobian = (_MARKER_ANCESTRY @ moments.reshape(JOINTS, -1)).reshape(shape)
    jacobian -= cross_matrices(body.markers - body.joints[0]) @ total
    jacobian[..., MOVE] = _IDENTITY
    return np.asarray(jacobian)
