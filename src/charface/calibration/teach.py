"""Fits the map from a webcam's scores to what a phone read of the same face.

It is a ridge regression from the scores and their square roots to the phone's channels, in the
webcam's own sides. The error that is reported is five-fold cross-validated, so expressions that
the recordings never showed do less well.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from charface.calibration.learn import reset_learnt_values, shows_another_face
from charface.calibration.samples import CalibrationClip
from charface.calibration.sync import AlignedPair, align_recordings
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.face.channels import CHANNEL_INDEX, SIDES, WEIGHTS, opposite, region
from charface.face.derived import poses_of
from charface.face.observation import MadeBy
from charface.face.profile import Calibration, Profile, Regression, Response, lip_ratio, regressors
from charface.face.tuning import SCORES
from charface.geometry.arrays import Float64Array
from charface.recording.app_export import video_in
from charface.vision.source import SOURCE

# Ridge penalties. A channel may lean on its own score and on its half of the face, but hardly on
# the other half: that the brows went up whenever the jaw opened is an accident of one recording.
_OWN, _SAME_HALF, _OTHER_HALF = 0.01, 0.02, 1.0
_MIN_SPREAD = 0.05  # keeps a score that never moved from being amplified
_HALVES = {"brows": 1, "eyes": 1, "gaze": 1, "cheeks": 0, "nose": 0}  # the rest are -1
_FOLDS = 5
_JAW, _CLOSE = CHANNEL_INDEX["JawOpen"], CHANNEL_INDEX["MouthClose"]


@contextlib.contextmanager
def webcam_half(path: Path) -> Iterator[Path]:
    """Yield the video in a take folder or zip, which holds a whole pair, or else `path`."""
    with tempfile.TemporaryDirectory() as scratch:
        yield video_in(path, Path(scratch)) or path


def checked_pair(
    webcam: CalibrationClip, phone: CalibrationClip, webcam_path: Path, phone_path: Path
) -> AlignedPair:
    """Line up two recordings, or say why they are no webcam's and phone's of one performance."""
    both = f"{webcam_path} and {phone_path}"
    if phone.source == SOURCE.name or (_like_mediapipe(phone) and not _like_mediapipe(webcam)):
        raise CharfaceError(f"{phone_path} is a webcam's. In each pair, the iPhone's is second.")
    if np.array_equal(webcam.raw, phone.raw):
        raise CharfaceError(f"{both} hold the same numbers. The first must be the webcam's.")
    try:
        return align_recordings(webcam, phone)
    except CharfaceError as error:
        raise CharfaceError(f"Cannot learn from {both}: {error}") from None


def _like_mediapipe(samples: CalibrationClip) -> bool:
    """Whether the channels are still in which a phone always sees motion, and MediaPipe never."""
    dead = [CHANNEL_INDEX[name + side] for name in ("CheekSquint", "NoseSneer") for side in SIDES]
    return bool(samples.raw[:, dead].max() < 0.01)


def taught_profile(
    base: Profile,
    pairs: list[AlignedPair],
    made_by: dict[str, str] | None,
    shape: str | None = None,
) -> Profile:
    """Return `base` with a regression fitted to `pairs`, and its rest values and peaks reset.

    `shape` is the packed landmarks of the face that taught it, if the recording has any.
    """
    if shows_another_face(base, shape):
        base = reset_learnt_values(base)
    taught = _regress(*_concatenate(pairs))
    fresh = Response().model_dump(include={"rest", "peak"})
    channels = {name: each.model_copy(update=fresh) for name, each in base.channels.items()}
    if made_by:
        made_by = MadeBy(made_by["tracker"], made_by["model"], SCORES).to_document()
    made = {
        "made_by": made_by,
        "face_shape": shape or base.face_shape,
        "learned_peaks": None,
        "learned_weights": None,
    }
    return base.model_copy(update={"taught": taught, "channels": channels, **made})


def _concatenate(pairs: list[AlignedPair]) -> tuple[Float64Array, Float64Array]:
    webcam = np.concatenate([pair.webcam for pair in pairs])
    return webcam, np.concatenate([pair.phone for pair in pairs])


def _regress(webcam: Float64Array, phone: Float64Array) -> dict[str, Regression]:
    """Ridge regression of `phone` on `webcam`, both (frames, 52), shrunk toward identity."""
    inputs = regressors(webcam)[:, 1:]
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + _MIN_SPREAD
    scaled = (inputs - mean) / spread
    targets = phone.copy()
    targets[:, _CLOSE] = [lip_ratio(*frame) for frame in phone[:, [_JAW, _CLOSE]].tolist()]
    residuals = targets - webcam
    covariance, cross = scaled.T @ scaled / len(scaled), scaled.T @ residuals / len(scaled)
    regressions = {}
    for index, name in enumerate(WEIGHTS):
        if name == "TongueOut":  # no score sees it, so any fit would be an accident
            continue
        penalties = np.tile([_penalty(name, other) for other in WEIGHTS], 2)
        coefficients = np.linalg.solve(covariance + np.diag(penalties), cross[:, index]) / spread
        constant = residuals[:, index].mean() - coefficients @ mean
        coefficients[index] += 1
        linear, root = (
            {
                other: coefficient
                for other, coefficient in zip(WEIGHTS, part, strict=True)
                if coefficient
            }
            for part in coefficients.round(4).reshape(2, -1).tolist()
        )
        regressions[name] = Regression(constant=round(constant, 4), linear=linear, root=root)
    return regressions


def _penalty(channel: str, score: str) -> float:
    if score in (channel, opposite(channel)):
        return _OWN if score == channel else _SAME_HALF
    apart = _HALVES.get(region(channel), -1) * _HALVES.get(region(score), -1) < 0
    return _OTHER_HALF if apart else _SAME_HALF


def held_out_errors(pairs: list[AlignedPair], recipe: Recipe) -> tuple[float, float]:
    """Cross-validate the fit: return the controls' RMSE against the phone's, without and with it.

    Each fifth of every recording is predicted by a map that was fitted without it.
    """
    webcam, phone = _concatenate(pairs)
    fold = np.concatenate([np.arange(len(p.webcam)) * _FOLDS // len(p.webcam) for p in pairs])
    taught = np.empty_like(webcam)
    for held_out in range(_FOLDS):
        regressions = _regress(webcam[fold != held_out], phone[fold != held_out])
        profile = Profile(version=1, performer="", source=SOURCE.name, taught=regressions)
        taught[fold == held_out] = list(
            map(Calibration(profile, SOURCE).measure, webcam[fold == held_out])
        )
    taught[:, _CLOSE] *= taught[:, _JAW]
    truth = _controls(phone, recipe)
    before, after = (np.mean((_controls(each, recipe) - truth) ** 2) for each in (webcam, taught))
    return float(np.sqrt(before)), float(np.sqrt(after))


def _controls(weights: Float64Array, recipe: Recipe) -> Float64Array:
    return recipe.target.map(poses_of(weights, recipe.gains)).astype(float)
