"""The learned estimator's neutral face estimation: a running mean for each person in view."""

import math

import numpy as np

from charface.face.channels import CHANNEL_INDEX, WEIGHTS, region
from charface.face.derived import smoothstep
from charface.geometry.arrays import Float32Array
from charface.vision.estimators.learned.network import LOWER, UPPER, VIEW, FaceNetwork

_IN_UPPER = np.array([region(name) in ("eyes", "brows", "gaze") for name in WEIGHTS])
# Each channel's part in a frame's *activity*. Those that vary between people count less.
_ACTIVITY_BY_PREFIX = {
    "EyeBlink": 0.8,
    "EyeLook": 0.25,
    "EyeWide": 0.4,
    "BrowDown": 0.4,
    "Brow": 0.6,
    "JawOpen": 2.0,
    "MouthSmile": 1.0,
    "MouthPucker": 1.0,
    "MouthFunnel": 1.0,
    "MouthLowerDown": 0.7,
    "MouthUpperUp": 0.7,
    "MouthLeft": 1.0,
    "MouthRight": 1.0,
    "": 0.4,
}
_ACTIVITY_GAINS = np.array(
    [
        next(gain for prefix, gain in _ACTIVITY_BY_PREFIX.items() if name.startswith(prefix))
        for name in WEIGHTS
    ]
)
# A high score for one of these is an expression on any face.
_SCORED = [CHANNEL_INDEX[n] for n in WEIGHTS if n.startswith(("MouthSmile", "JawOpen"))]

_TEMPERATURE = 0.08  # a frame's weight is exp(-activity / temperature)
_MARGIN = 0.15  # above the neutral face's own activity, from which a frame does not count at all
# The activities from which a predicted expression is subtracted from a frame, and fully.
_SUBTRACT_BETWEEN = 0.25, 0.5
# Distances between two people, in one person's deviations.
_IDENTITY_THRESHOLD, _THRESHOLD_AFTER_GAP = 6.0, 4.0
_CUT = 5.0  # the same, between two frames. It counts as a gap
_GAP, _RECENT, _CONFIRM_AFTER = 0.5, 0.4, 1.0  # seconds


class RunningNeutral:
    """A weighted mean of one person's features in which the calmest frames count most.

    The upper and the lower half of the face are weighted separately.
    """

    def __init__(self, size: int) -> None:
        self.features = np.zeros(size, "f4")
        self._masses, self._activities = [0.0, 0.0], [math.inf, math.inf]

    def add(
        self,
        features: Float32Array,
        predicted: Float32Array,
        neutral_features: Float32Array,
        seconds: float,
    ) -> None:
        """Add a frame that lasts `seconds`, with the neutral predictor's two outputs for it."""
        squares, view_weight = (predicted * _ACTIVITY_GAINS) ** 2, 0.0
        for half, (part, in_half) in enumerate(((UPPER, _IN_UPPER), (LOWER, ~_IN_UPPER))):
            activity, before = math.sqrt(squares @ in_half), self._activities[half]
            if activity > before + _MARGIN:  # so a held smile is never absorbed
                continue
            mass = seconds * math.exp(-activity / _TEMPERATURE)
            self._masses[half] += mass
            weight = mass / self._masses[half]
            self._activities[half] = (
                activity if weight == 1 else before + weight * (activity - before)
            )
            subtracted = smoothstep(
                (activity - _SUBTRACT_BETWEEN[0]) / (_SUBTRACT_BETWEEN[1] - _SUBTRACT_BETWEEN[0])
            )
            calm = features[part] + subtracted * (neutral_features[part] - features[part])
            self.features[part] += weight * (calm - self.features[part])
            view_weight += weight / 2
        self.features[VIEW] += view_weight * (features[VIEW] - self.features[VIEW])


class IdentityTracker:
    """Keeps the neutral face of whoever is in view, and starts another for a new person."""

    def __init__(self, network: FaceNetwork) -> None:
        self._network, self.frames = network, 0
        # Each person's first frame and neutral face. A candidate also has the time of that frame.
        self.neutrals: list[tuple[int, RunningNeutral]] = []
        self._candidate: tuple[int, float, RunningNeutral] | None = None
        self._known = self._recent = self._previous = np.zeros(0)
        self._known_for, self._last, self._gap_ended = 0.0, -math.inf, -math.inf

    def reset(self) -> None:
        """Start a new neutral face at the next frame."""
        self._known_for = 0.0

    def add(self, features: Float32Array, scores: Float32Array, seconds: float) -> None:
        """Add a frame's features, (130,), and scores, (51,). `seconds` is the camera's time."""
        predicted, neutral_features = self._network.predict_neutral(features, scores)
        predicted[_SCORED] = np.maximum(predicted[_SCORED], scores[_SCORED] - 0.1)
        step, self._last = seconds - self._last, seconds
        after_gap = not 0 < step < _GAP
        if after_gap:
            step = 1 / 30
        identity = neutral_features @ self._network.identity
        after_gap |= len(self._previous) > 0 and bool(
            np.linalg.norm(identity - self._previous) > _CUT
        )
        self._previous = identity
        if not self._known_for:
            self.neutrals.append((self.frames, RunningNeutral(len(features))))
            self._known, self._candidate, after_gap = identity, None, True
        if after_gap:
            self._recent, self._gap_ended = identity, seconds
        self._recent = self._recent + (identity - self._recent) * min(step / _RECENT, 1)
        limit = (
            _THRESHOLD_AFTER_GAP
            if seconds - self._gap_ended < 2 * _CONFIRM_AFTER
            else _IDENTITY_THRESHOLD
        )
        if np.linalg.norm(self._recent - self._known) < limit or self._known_for < _RECENT:
            self._candidate, self._known_for = None, self._known_for + step
            self._known = self._known + (identity - self._known) * step / self._known_for
            self.neutrals[-1][1].add(features, predicted, neutral_features, step)
        else:
            first, came, neutral = self._candidate or (
                self.frames,
                seconds,
                RunningNeutral(len(features)),
            )
            self._candidate = first, came, neutral
            neutral.add(features, predicted, neutral_features, step)
            if abs(seconds - came) > _CONFIRM_AFTER:
                self.neutrals.append((first, neutral))
                self._known, self._known_for, self._candidate = self._recent, _RECENT, None
        self.frames += 1
