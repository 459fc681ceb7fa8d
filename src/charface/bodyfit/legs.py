"""The legs of a `SkeletonPose`: where its feet are, and two-bone IK to put them elsewhere.

All is in character axes, for one frame or with a leading axis of frames. Sides are left, right.
"""

from typing import NamedTuple, Self

import numpy as np

from charface.body.pose import SkeletonPose
from charface.body.proportions import REST
from charface.bodyfit import kinematics, skeleton
from charface.bodyfit.evidence import Evidence
from charface.character import humanoid
from charface.character.axes import UP
from charface.geometry.arrays import Float64Array, Mask
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import matrices_from_wxyz, swing, unit, wxyz_from_matrices

_JOINTS = np.array([humanoid.UPPER_LEGS, humanoid.LOWER_LEGS, humanoid.FEET])
_SOCKETS = REST[humanoid.UPPER_LEGS] - REST[humanoid.HIPS]
_THIGH, _SHIN = -np.diff(REST[_JOINTS[:, 0], 2])
LONGEST = (_THIGH + _SHIN) * 0.9995  # metres from the hip to the ankle
_SHORTEST = (_THIGH + _SHIN) * np.cos(kinematics.GREATEST[kinematics.KNEE].max() / 2)
_ANKLE_HEIGHT = REST[humanoid.FEET[0], 2]
# The heel and the ball, from the ankle. The toes bend, so they bear nothing.
_SOLE = np.array([(0, 0.04, -_ANKLE_HEIGHT), (0, -0.13, -_ANKLE_HEIGHT)])
_KNEE_RADIUS, _SEAT_RADIUS = 0.05, 0.09
# A foot is raised if it is this many metres over the other, beyond what an error of tilt explains.
_RAISED, _FLOOR_SLOPE = 0.06, 0.1
_ON_TIPTOE = np.sin(np.radians([22, 45]))  # a planted foot that is pitched less lies flat


class Legs(NamedTuple):
    """Both legs. Places are in metres, for a pose whose `root` is zero."""

    pelvis: Float64Array  # (..., 1, 3, 3) rotation
    thighs: Float64Array  # (..., 2, 3, 3) rotations
    feet: Float64Array  # (..., 2, 3, 3) rotations
    hips: Float64Array  # (..., 2, 3)
    knees: Float64Array  # (..., 2, 3)
    ankles: Float64Array  # (..., 2, 3)

    @classmethod
    def of(cls, pose: SkeletonPose) -> Self:
        """Return the legs of `pose`."""
        local = matrices_from_wxyz(pose.rotations_wxyz[..., [humanoid.HIPS, *_JOINTS.flat], :])
        pelvis, thighs, shins, feet = np.split(local, [1, 3, 5], axis=-3)
        thighs = pelvis @ thighs
        shins = thighs @ shins
        hips = REST[humanoid.HIPS] + (pelvis @ _SOCKETS[..., None])[..., 0]
        knees = hips - _THIGH * thighs[..., 2]
        return cls(pelvis, thighs, shins @ feet, hips, knees, knees - _SHIN * shins[..., 2])

    @property
    def soles(self) -> Float64Array:
        """The height of each foot's lowest point, (..., 2)."""
        return self.ankles[..., 2] - ankle_heights(self.feet)

    @property
    def lowest(self) -> Float64Array:
        """The height of what the body rests on, (...): a foot, a knee or the seat."""
        return np.asarray(np.minimum(self.soles.min(axis=-1), self._lowest_but_feet))

    @property
    def low(self) -> Mask:
        """Whether each foot is low enough to be on the floor, (..., 2)."""
        stance = np.linalg.norm(np.diff(self.ankles[..., :2], axis=-2), axis=-1)
        flat = self.ankles[..., 2] - _ANKLE_HEIGHT
        soles = flat + (self.soles - flat) * self._on_tiptoe
        floor = np.minimum(soles.min(axis=-1), self._lowest_but_feet)
        return np.asarray(soles - floor[..., None] < _RAISED + _FLOOR_SLOPE * stance)

    @property
    def _on_tiptoe(self) -> Float64Array:
        return smoothstep(np.abs(self.feet[..., 2, 1]), *_ON_TIPTOE)

    @property
    def _lowest_but_feet(self) -> Float64Array:
        heights = np.minimum(self.knees[..., 2] - _KNEE_RADIUS, self.hips[..., 2] - _SEAT_RADIUS)
        return np.asarray(heights.min(axis=-1))

    def flattened(self, planted: Float64Array) -> Self:
        """Lay each foot flat as far as it is `planted`, (..., 2), unless it is on tiptoe."""
        share = planted * (1 - self._on_tiptoe)
        normals = self.feet[..., 2]
        flat = swing(normals, unit(normals + (UP - normals) * share[..., None] + 1e-9))
        return self._replace(feet=flat @ self.feet)

    def headroom(self, ankles: Float64Array, lengths: Float64Array | float) -> Float64Array:
        """Return how far each hip can rise, (..., 2), until it is `lengths` from `ankles`."""
        spans = self.hips - ankles
        upright = lengths**2 - np.vecdot(spans[..., :2], spans[..., :2])
        # A leg that lies nearly level gains no reach from lower hips.
        return np.asarray(np.sqrt(np.maximum(upright, (0.9 * spans[..., 2]) ** 2)) - spans[..., 2])

    def reach(self, pose: SkeletonPose, ankles: Float64Array) -> None:
        """Bend the legs of `pose` to `ankles`, (..., 2, 3), or else as near as they go."""
        spans = ankles - self.hips
        squared = np.vecdot(spans, spans).clip(_SHORTEST**2, LONGEST**2)
        cos = (squared - _THIGH**2 - _SHIN**2) / (2 * _THIGH * _SHIN)
        bends = np.arccos(cos)[..., None] * (1, 0, 0)
        knees = kinematics.exponential(bends.reshape(-1, 3))[0].reshape(*bends.shape, 3)
        bent = -_THIGH * self.thighs[..., 2] - _SHIN * (self.thighs @ knees)[..., 2]
        thighs = swing(unit(bent), unit(spans)) @ self.thighs
        local = [self.pelvis.mT @ thighs, knees, (thighs @ knees).mT @ self.feet]
        pose.rotations_wxyz[..., _JOINTS, :] = wxyz_from_matrices(np.stack(local, axis=-4))


def ankle_heights(feet: Float64Array) -> Float64Array:
    """Return the ankles' heights, (...), when feet of rotations (..., 3, 3) touch the floor."""
    return np.asarray(np.maximum(-(feet[..., 2, :] @ _SOLE.T).min(axis=-1), _ANKLE_HEIGHT))


def foot_rays(evidence: Evidence) -> Float64Array:
    """Return each foot's ray, (2, 2). Having no depth, it shows best that a foot is still."""
    rays = evidence.rays
    return np.asarray((2 * rays[skeleton.ANKLES] + rays[skeleton.HEELS] + rays[skeleton.TOES]) / 4)
