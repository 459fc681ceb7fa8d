"""Follows a body from frame to frame, in the camera's axes."""

import numpy as np

from charface.body.landmarks import BodyLandmarks
from charface.bodyfit import guess, kinematics, skeleton
from charface.bodyfit.evidence import SEGMENTS, Evidence, read_evidence, shows_a_body
from charface.bodyfit.kinematics import ANGLES, RESTING, BodyState
from charface.bodyfit.sides import SideCheck
from charface.bodyfit.solver import Expectation, FrameFit, solve
from charface.face.tuning import TrackedMode
from charface.geometry.arrays import Float64Array
from charface.geometry.falloff import smoothing_factor, smoothstep

SHORTEST_FRAME = 1e-3  # seconds
_LONGEST_GAP = 0.6  # seconds, after which the last fit says nothing about the next
_FIRST_STEPS, _STEPS = 15, 2

# How far things stray from their prediction in a frame of `_USUAL_FRAME` seconds.
_USUAL_FRAME = 1 / 30
_ANGLE_DRIFT = np.radians(18)
_SEGMENT_DRIFT = np.array([0.05, 0.05, 0.04])  # metres: across the line of sight, and along it
_COASTING_SECONDS = 0.06  # a segment's speed dies away in this time

_RESTING_SECONDS = 0.3  # what is unseen goes most of the way to its rest in this time
_WAITING_SECONDS = 0.25  # it sets off slowly, for it may be back in a frame or two
_RESTING_ERROR = np.radians(3)
_SEAT_ERROR, _SEAT_SECONDS = 0.05, 1.0  # how firmly unseen hips are held, in metres, and how long


class BodyFitter:
    """Starts each frame's fit from the one before, and keeps it near what that predicts."""

    def __init__(self, mode: TrackedMode) -> None:
        self._mode = mode
        self._sides = SideCheck()
        self._last: FrameFit | None = None
        self._elapsed = 0.0  # seconds since then
        self._speeds = np.zeros((len(SEGMENTS), 3))
        self._seat = np.zeros(3)
        self._unseen_for = np.zeros(ANGLES)  # seconds
        self.landmarks: BodyLandmarks | None = None  # the last frame's, with its sides put right

    def step(self, landmarks: BodyLandmarks | None, seconds: float) -> FrameFit | None:
        """Fit a frame taken `seconds` after the one before. Return None if it shows no body."""
        self._elapsed += max(seconds, SHORTEST_FRAME)
        self.landmarks, seconds = landmarks, self._elapsed
        if landmarks is None or landmarks.pose is None:
            return None
        self.landmarks = landmarks = self._sides.step(landmarks, landmarks.pose, seconds)
        assert landmarks.pose is not None
        evidence = read_evidence(landmarks, landmarks.pose)
        if not shows_a_body(evidence):
            return None

        last = self._last
        if last is None or seconds > _LONGEST_GAP or guess.trunk_is_astray(last.body, evidence):
            fit = refit(guess.first_guess(evidence), evidence, _FIRST_STEPS)
            self._speeds, self._seat = np.zeros_like(self._speeds), fit.state.position
        else:
            fit = self._follow(last, evidence, seconds)
            speeds = SEGMENTS @ (fit.body.markers - last.body.markers) / seconds
            self._speeds += (speeds - self._speeds) * smoothing_factor(seconds, _USUAL_FRAME)
            moved = fit.state.position - self._seat
            self._seat = self._seat + moved * smoothing_factor(seconds, _SEAT_SECONDS)
        self._last, self._elapsed = fit, 0.0
        return fit

    def _follow(self, last: FrameFit, evidence: Evidence, seconds: float) -> FrameFit:
        frames = seconds / _USUAL_FRAME
        resting = _resting_weights(evidence)
        self._unseen_for = np.where(resting > 0, self._unseen_for + seconds, 0)
        waited = smoothstep(self._unseen_for, 0, _WAITING_SECONDS)
        pace = waited * smoothing_factor(seconds, _RESTING_SECONDS)
        angle_weights = resting + 1 / (_ANGLE_DRIFT**2 * frames)
        angles = last.state.angles + (RESTING - last.state.angles) * pace * resting / angle_weights

        coasting = _COASTING_SECONDS * smoothing_factor(seconds, _COASTING_SECONDS)
        segments = SEGMENTS @ last.body.markers + self._speeds * coasting
        segment_weights = np.outer(evidence.segment_trust, 1 / _SEGMENT_DRIFT**2)

        held = 1 - evidence.seen[skeleton.HIPS].max() if self._mode == "upper" else 0.0
        expected = Expectation(
            self._seat,
            (held / _SEAT_ERROR) ** 2,
            angles,
            angle_weights,
            segments,
            segment_weights / frames**2,
        )
        start, steps = last.state, _STEPS + int(min(frames / 1.5, 4))
        if (astray := guess.limbs_astray(last.body, evidence)).any():
            start = guess.with_limbs_aimed(start, last.body, evidence, astray)
        return solve(start, evidence, expected, steps)


def refit(start: BodyState, evidence: Evidence, steps: int = 3) -> FrameFit:
    """Fit one frame from `start`, with no regard to other frames. What is unseen is at rest."""
    nothing = np.zeros((len(SEGMENTS), 3))
    expected = Expectation(np.zeros(3), 0.0, RESTING, _resting_weights(evidence), nothing, nothing)
    return solve(start, evidence, expected, steps)


def angles_seen(evidence: Evidence) -> Float64Array:
    """Return how well the markers that each angle moves are seen, (30,), from 0 to 1."""
    seen, result = evidence.seen, np.ones(ANGLES)
    elbows, wrists = seen[skeleton.ELBOWS], seen[skeleton.WRISTS]
    result[kinematics.SPINE] = seen[skeleton.SHOULDERS].max()
    result[kinematics.NECK] = seen[skeleton.FACE].mean()
    result[kinematics.COLLARBONE] = seen[skeleton.SHOULDERS, None]
    result[kinematics.UPPER_ARM] = np.maximum(elbows, wrists)[:, None]
    result[kinematics.ELBOW] = wrists[:, None]
    result[kinematics.THIGH] = seen[skeleton.KNEES, None]
    result[kinematics.KNEE] = seen[skeleton.ANKLES, None]
    result[kinematics.ANKLE] = seen[skeleton.TOES, None]
    return result


def _resting_weights(evidence: Evidence) -> Float64Array:
    unseen = (1 - 2 * angles_seen(evidence)).clip(0)
    return np.asarray((unseen / _RESTING_ERROR) ** 2)
