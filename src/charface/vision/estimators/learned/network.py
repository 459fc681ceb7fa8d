"""The learned estimator's MLPs: the expression regressor, the neutral predictor and the scorer.

A face's *features* are 130 numbers: the PCA components of its aligned landmarks, first the upper
face's and then the lower's, and last the direction of the camera.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from charface.face.channels import CHANNEL_INDEX, WEIGHTS, opposite
from charface.formats.weights import Arrays, load_weights
from charface.geometry.align import align
from charface.geometry.arrays import Float32Array, Float64Array
from charface.vision.estimators.learned.refinement import Refiner

SHIPPED = Path(__file__).with_name("weights.npz")
FIRST = Path(__file__).with_name("first_weights.npz")  # for the takes that were shot with them
WEIGHTS_VERSION = 2  # version 1 has no scorer and no forward model
# How the weights file names each network's layers.
REGRESSOR, PREDICTOR, SCORER = NETWORKS = "reader", "guesser", "scorer"
UPPER, LOWER, VIEW = slice(0, 56), slice(56, 128), slice(128, 130)
MIRRORED = np.array([CHANNEL_INDEX[opposite(name)] for name in WEIGHTS])
# The neutral face's leading PCA components. Later ones encode identity, and overfit.
_LEADING_COMPONENTS = np.r_[0:24, 56:80, 128:130]
_SHAPES = {"template": (478, 3), "stability": (478,), "basis": (3 * 478, 128), "signs": (130,)}


class FaceNetwork:
    """The PCA basis and the networks, run in NumPy on one frame at a time."""

    def __init__(self, arrays: dict[str, Any], sha256: str = "") -> None:
        """`sha256` is of the file that held the arrays, if any."""
        self.arrays, self.sha256 = arrays, sha256
        self._template, self._stability = arrays["template"], arrays["stability"]
        self._basis, self.identity = arrays["basis"].astype("f4"), arrays["identity"]
        self.signs = arrays["signs"].astype("f4")  # what a mirror does to each feature
        self._layers = {name: layers_of(arrays, name) for name in NETWORKS}

    def features(self, points: Float64Array) -> Float32Array:
        """Project landmarks, (478, 3), to features, (130,). Raises `LinAlgError` for a line."""
        aligned, rotation = align(points, self._template, self._stability)
        shape = (aligned - self._template).astype("f4").ravel()
        return np.concatenate([shape @ self._basis, 4 * rotation[2, :2]], dtype="f4")

    def approximate_scores(self, features: Float32Array) -> Float32Array:
        """Predict MediaPipe's 51 scores, for a twentieth of what its own network costs."""
        return np.asarray(self._run(SCORER, features)).clip(0, 1)

    def regress_expression(
        self, features: Float32Array, scores: Float32Array, neutral: Float32Array
    ) -> Float32Array:
        """Predict the 52 weights from features, the 51 scores and the neutral face's features.

        It averages the face and its mirror image, as test-time augmentation.
        """
        scores = np.array([scores, scores[MIRRORED[:-1]]])
        features, neutral = (np.array([each, each * self.signs]) for each in (features, neutral))
        plain, mirrored = self._run(REGRESSOR, regressor_inputs(np, features, scores, neutral))
        return np.asarray((plain + mirrored[MIRRORED]) / 2).clip(0, 1)

    def predict_neutral(
        self, features: Float32Array, scores: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Predict an unknown face's 52 weights, and the features of its neutral face, (130,)."""
        predicted = self._run(PREDICTOR, predictor_inputs(np, features[None], scores[None]))[0]
        neutral = features.copy()
        neutral[: VIEW.start] -= predicted[len(WEIGHTS) :]
        return predicted[: len(WEIGHTS)].clip(0, 1), neutral

    def _run(self, name: str, rows: Any) -> Any:
        """Run a residual MLP. Each matrix has its bias as a last row."""
        first, *inner, last = self._layers[name]
        rows = rows @ first[:-1] + first[-1]
        for layer in inner:
            rows = rows + np.maximum(rows, 0) @ layer[:-1] + layer[-1]
        return np.maximum(rows, 0) @ last[:-1] + last[-1]


def layers_of(arrays: dict[str, Any], name: str) -> list[Float32Array]:
    """One network's matrices, which are stored as `name` followed by 0, 1, 2 and so on."""
    count = sum(key.startswith(name) for key in arrays)
    return [arrays[f"{name}{number}"].astype("f4") for number in range(count)]


def regressor_inputs(xp: Any, features: Any, scores: Any, neutral: Any) -> Any:
    """Stack the expression regressor's input rows. `xp` is NumPy, or PyTorch in training."""
    return xp.hstack([2 * (features - neutral), 0.5 * neutral[:, _LEADING_COMPONENTS], 3 * scores])


def predictor_inputs(xp: Any, features: Any, scores: Any) -> Any:
    """Stack the neutral predictor's input rows. `xp` is NumPy, or PyTorch in training."""
    return xp.hstack([features, 3 * scores])


def load_network(path: Path) -> FaceNetwork:
    """Load a weights file. Raises `CharfaceError` if it is damaged or of another version."""
    fault = "is missing, damaged, or not the learned estimator's weights"
    return load_weights(path, WEIGHTS_VERSION, _tried_network, fault)


def _tried_network(arrays: Arrays, sha256: str) -> FaceNetwork:
    if any(arrays[name].shape != shape for name, shape in _SHAPES.items()):
        raise ValueError("it is for other landmarks or features")
    network = FaceNetwork(arrays, sha256)
    features, scores = network.features(arrays["template"]), np.zeros(len(WEIGHTS) - 1, "f4")
    weights = network.regress_expression(
        features, scores, network.predict_neutral(features, scores)[1]
    )
    if arrays["version"] > 1:
        network.regress_expression(features, network.approximate_scores(features), features)
        Refiner(arrays).refine(weights, features @ network.identity @ network.identity.T, 0.0)
    return network


@functools.cache
def shipped_network() -> FaceNetwork:
    """Load the weights that come with charface, once."""
    return load_network(SHIPPED)


@functools.cache
def first_network() -> FaceNetwork:
    """Load the weights of the first release, once."""
    return load_network(FIRST)
