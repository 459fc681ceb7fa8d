"""Tells whether the face in view is the one that a stored shape was taken from.

A face's *embedding* is 16 numbers: its aligned landmarks along the linear discriminants that
`training/face/identity.py` finds. Distances between embeddings are in one person's standard
deviations. They do not depend on the learned estimator's weights.

An owner in a grimace is as far from their shape as a stranger is, but only the owner ever comes
near. So a near face is accepted at once, and then kept until a cumulative sum (CUSUM) of excess
distance shows that someone else has sat down. That sum also dates each change, for hindsight.
"""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from charface.face.profile import unpack_shape
from charface.geometry.align import align
from charface.geometry.arrays import Float64Array
from charface.util.documents import require_version

SHIPPED = Path(__file__).with_name("identity.npz")
IDENTITY_VERSION = 1

# Distances. They were chosen on the tuning people of benchmarks/recognition.py.
_NEAR = 4.25  # within this, the latest frames' mean is the owner's
_SAME_SHAPE = 4.75  # and another calibration's shape, which has only one chance to come near
_USUAL = 6.0  # a frame beyond this counts against the owner, and one within it for them
_JUMP = 5.0  # from one frame to the next, which may be a cut to someone else
_MAX_EXCESS = 3.0  # that one frame can count
_CUSUM_THRESHOLD = 1.5  # the sum of excess distance times seconds that shows a stranger

# Seconds
_GAP = 0.5  # without a face, after which anyone may have sat down
_RECENT = 0.3  # that the latest frames span
_RECONFIRM_AFTER = 30.0  # without coming near, after which a face must, as after a gap or a cut

_SUDDEN = 4.0  # times the recent motion that a jump must be, to count as a cut
_ROTATED = 0.35  # the sine of a rotation from the shape's own direction at which a frame counts 1/e
_MIN_WEIGHT = 0.1


class Embedding(NamedTuple):
    """A face's identity, and the direction from which it is seen."""

    identity: Float64Array  # (16,)
    view: Float64Array  # (2,): x and y of the direction to the camera, in the face's own axes


@functools.cache
def _shipped() -> tuple[Float64Array, Float64Array, Float64Array]:
    """The template, (478, 3), each landmark's stability, and the directions, (1434, 16)."""
    with np.load(SHIPPED, allow_pickle=False) as stored:
        require_version({"version": int(stored["version"])}, IDENTITY_VERSION, SHIPPED)
        return stored["template"], stored["stability"], stored["directions"].astype(float)


def embed(points: Float64Array) -> Embedding | None:
    """The embedding of (478, 3) landmarks, or None if they are no face's."""
    template, stability, directions = _shipped()
    try:
        aligned, rotation = align(points, template, stability)
    except np.linalg.LinAlgError:
        return None
    return Embedding((aligned - template).ravel() @ directions, rotation[2, :2])


def same_face(first: str, second: str) -> bool:
    """Whether two packed shapes are of one person."""
    one, other = embed(unpack_shape(first)), embed(unpack_shape(second))
    return bool(one and other and np.linalg.norm(one.identity - other.identity) < _SAME_SHAPE)


class VerificationResult(NamedTuple):
    """Whether the face is the owner's, and since when."""

    is_owner: bool
    since: int  # the caller's time of the frame from which, in hindsight, it has held


class FaceVerifier:
    """Compares one camera's faces with a shape. A face is a stranger's until it comes near."""

    def __init__(self, shape: Float64Array, margin: float = 0.0) -> None:
        """`shape` is (478, 3) landmarks. A `margin` of distance makes it slower to reject."""
        self._owner, self._margin = embed(shape), margin
        self._result: VerificationResult | None = None
        self._cusum = 0.0  # the sum, from 0 to `_CUSUM_THRESHOLD`
        self._change_began: int | None = None  # since when it has moved against the result
        self._unconfirmed_for = math.inf  # seconds since the face came near; infinite after a break
        self._last_seconds = -math.inf
        self._previous: Float64Array = np.zeros(1)  # the last frame's identity
        self._motion = 0.0  # its mean change over the last few frames
        self._recent: Float64Array = np.zeros(1)  # the latest frames' mean identity
        self._frames = 0  # since the last gap or cut

    def add(self, points: Float64Array, seconds: float, time: int = 0) -> VerificationResult:
        """Verify the next frame's (478, 3) landmarks. `seconds` is by the camera's clock."""
        result = self._result = self._result or VerificationResult(False, time)
        face, owner = embed(points), self._owner
        if not (face and owner):
            return result
        step = self._follow(face.identity, seconds, time)
        near = bool(np.linalg.norm(self._recent - owner.identity) < _NEAR)
        self._unconfirmed_for = 0.0 if near else self._unconfirmed_for + step

        in_doubt = result.is_owner and self._unconfirmed_for > _RECONFIRM_AFTER
        allowed = (_NEAR if in_doubt else _USUAL) + self._margin
        excess = min(float(np.linalg.norm(face.identity - owner.identity)) - allowed, _MAX_EXCESS)
        rotated = float(np.linalg.norm(face.view - owner.view)) / _ROTATED
        weight = max(math.exp(-(rotated**2)), _MIN_WEIGHT)
        self._cusum = min(max(self._cusum + excess * weight * step, 0.0), _CUSUM_THRESHOLD)

        is_owner = self._cusum < _CUSUM_THRESHOLD if result.is_owner else near
        settled = 0.0 if is_owner else _CUSUM_THRESHOLD
        if self._change_began is None:
            self._change_began = time
        if is_owner != result.is_owner:
            self._result, self._cusum = VerificationResult(is_owner, self._change_began), settled
        if self._cusum == settled:
            self._change_began = None
        return self._result

    def _follow(self, identity: Float64Array, seconds: float, time: int) -> float:
        """Take a frame into the latest ones, noting a gap or cut. Gives its seconds."""
        step, self._last_seconds = seconds - self._last_seconds, seconds
        jump, self._previous = float(np.linalg.norm(identity - self._previous)), identity
        cut, gap = jump > max(_JUMP, _SUDDEN * self._motion), not 0 < step < _GAP
        self._motion += (min(jump, _JUMP) - self._motion) / 3
        if gap:
            step, self._cusum, self._change_began = 1 / 30, _CUSUM_THRESHOLD / 2, time
        if gap or cut:
            self._frames, self._unconfirmed_for = 0, math.inf
        self._frames += 1
        rate = min(max(step / _RECENT, 1 / self._frames), 1)
        self._recent = self._recent + rate * (identity - self._recent)
        return step
