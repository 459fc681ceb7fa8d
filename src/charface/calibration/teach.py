"""Fits the map from a webcam's scores to what a phone read of the same face."""

from typing import Any

import numpy as np

from charface.calibration.sync import Pair
from charface.engine.recipe import Recipe
from charface.face.channels import POSE, SLOT, WEIGHTS, Floats, opposite, region
from charface.face.derived import derive
from charface.face.profile import Calibration, Lesson, Profile, lesson_inputs, lip_ratio

# Ridge penalties. A channel may lean on its own score and on its half of the face, but hardly on
# the other half: that the brows went up whenever the jaw opened is an accident of one recording.
_OWN, _SAME_HALF, _OTHER_HALF = 0.01, 0.02, 1.0
_LEAST_SPREAD = 0.05  # keeps a score that never moved from being amplified
_HALVES = {"brows": 1, "eyes": 1, "gaze": 1, "cheeks": 0, "nose": 0}  # the rest are -1
_FOLDS = 5
_JAW, _CLOSE = SLOT["JawOpen"], SLOT["MouthClose"]


def fit(webcam: Floats, phone: Floats) -> dict[str, Lesson]:
    """Both are (frames, 52). With nothing to learn from, a channel stays the webcam's own."""
    inputs = lesson_inputs(webcam)[:, 1:]
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + _LEAST_SPREAD
    scaled = (inputs - mean) / spread
    wanted = phone.copy()
    wanted[:, _CLOSE] = [lip_ratio(*frame) for frame in phone[:, [_JAW, _CLOSE]].tolist()]
    errors = wanted - webcam
    covariance, pulls = scaled.T @ scaled / len(scaled), scaled.T @ errors / len(scaled)
    lessons = {}
    for slot, name in enumerate(WEIGHTS):
        if name == "TongueOut":  # no score sees it, so any fit would be an accident
            continue
        penalties = np.tile([_penalty(name, other) for other in WEIGHTS], 2)
        shares = np.linalg.solve(covariance + np.diag(penalties), pulls[:, slot]) / spread
        constant = errors[:, slot].mean() - shares @ mean
        shares[slot] += 1
        linear, root = (
            {other: share for other, share in zip(WEIGHTS, part, strict=True) if share}
            for part in shares.round(4).reshape(2, -1).tolist()
        )
        lessons[name] = Lesson(constant=round(constant, 4), linear=linear, root=root)
    return lessons


def _penalty(channel: str, score: str) -> float:
    if score in (channel, opposite(channel)):
        return _OWN if score == channel else _SAME_HALF
    apart = _HALVES.get(region(channel), -1) * _HALVES.get(region(score), -1) < 0
    return _OTHER_HALF if apart else _SAME_HALF


def held_out_errors(pairs: list[Pair], recipe: Recipe) -> tuple[float, float]:
    """The controls' RMSE against the phone's, untaught and taught.

    Each fifth of every recording is predicted by a map that was fitted without it.
    """
    webcam, phone = (np.concatenate([pair[side] for pair in pairs]) for side in (0, 1))
    fold = np.concatenate([np.arange(len(p.webcam)) * _FOLDS // len(p.webcam) for p in pairs])
    taught = np.empty_like(webcam)
    for held in range(_FOLDS):
        lessons = fit(webcam[fold != held], phone[fold != held])
        profile = Profile(version=1, performer="", source="webcam", taught=lessons)
        taught[fold == held] = list(
            map(Calibration(profile, "webcam").measure, webcam[fold == held])
        )
    taught[:, _CLOSE] *= taught[:, _JAW]
    truth = _controls(phone, recipe)
    before, after = (np.mean((_controls(each, recipe) - truth) ** 2) for each in (webcam, taught))
    return float(np.sqrt(before)), float(np.sqrt(after))


def _controls(weights: Floats, recipe: Recipe) -> Floats:
    poses = np.pad(weights, ((0, 0), (0, len(POSE) - len(WEIGHTS))))
    for pose in poses:
        cells: Any = pose.data
        derive(cells, recipe.gains)
    return recipe.map(poses).astype(float)
