"""What an estimator implements, and how one is loaded from its row in `face/estimator_table.py`."""

import hashlib
from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

from charface.engine.recipe import Recipe
from charface.face.estimator_table import ESTIMATORS, EstimatorSpec, estimator_spec
from charface.rig import Rig
from charface.targets.mapping import Mapping
from charface.util.documents import Document, look_up
from charface.vision.landmarks import Landmarks
from charface.vision.neutral import NeutralEstimator
from charface.vision.source import SOURCE


class EstimatorResult(NamedTuple):
    """An estimator's output for one frame."""

    # From 0 to 1, relative to the neutral face. Any that is left out keeps the tracker's score.
    channels: dict[str, float] | None = None
    controls: dict[str, float] | None = None  # amounts to add to rig controls, by name
    fault: str | None = None  # why this frame failed, for users

    def to_document(self) -> Document:
        """Convert to the map that a packet stores as `Landmarks.solved`, which is never empty."""
        stored = {key: value for key, value in self._asdict().items() if value is not None}
        return stored or {"fault": None}


class Estimator(Protocol):
    """Turns one performer's landmarks into channels, frame by frame."""

    def step(self, frame: Landmarks, recipe: Recipe, neutral: NeutralEstimator) -> EstimatorResult:
        """Estimate the next frame that has a face. A new `neutral` means a new neutral face."""


class TwoPassEstimator(Estimator, Protocol):
    """An estimator that does better offline if it sees the whole recording first."""

    def first_pass(self, frame: Landmarks, time: int, reset: bool) -> None:
        """Observe the frame at `time`, in nanoseconds. With `reset`, a new neutral face starts."""

    def seek(self, time: int) -> None:
        """Set the time of the frame that `step` gets next. The second pass may skip frames."""


class LoadedEstimator(NamedTuple):
    """An estimator that is ready to run."""

    estimator: Estimator
    weights: str  # their SHA-256, as in `MadeBy`

    def apply(self, frame: Landmarks, recipe: Recipe, neutral: NeutralEstimator) -> Landmarks:
        """Add the estimate, the estimator's name and the weights' hash to `frame`.

        A face that does not match the performer's profile is estimated without that profile.
        """
        recipe = recipe.for_face(frame.performer, SOURCE.name, frame.stranger_to)
        result = self.estimator.step(frame, recipe, neutral)
        spec = estimator_spec(recipe.estimator_for(frame.performer, SOURCE.name))
        solved = result.to_document() if spec.estimates else None
        return frame._replace(solved=solved, estimator=spec.name, weights=self.weights)


class EstimatorCache:
    """Keeps the estimator that a recipe names loaded."""

    def __init__(self, load_rig: Callable[[], Rig]) -> None:
        self.preferred_weights = ""  # the SHA-256 of earlier ones to load, if it has them
        self._load_rig = load_rig
        self._key: tuple[str, Mapping | None] | None = None
        self._loaded: LoadedEstimator | None = None

    def load(self, recipe: Recipe) -> LoadedEstimator | None:
        """Return the recipe's estimator, or None for the scores. A new one may take a second."""
        spec = look_up(ESTIMATORS, recipe.tuning.face, "estimator")
        if not spec.estimates:
            return None
        key = spec.name, recipe.mapping if spec.uses_rig else None
        if key != self._key:
            self._loaded = self._create(spec, recipe.mapping)
            self._key = key
        return self._loaded

    def _create(self, spec: EstimatorSpec, mapping: Mapping) -> LoadedEstimator:
        assert spec.factory
        if earlier := spec.earlier.get(self.preferred_weights):
            return LoadedEstimator(resolve_name(earlier)(), self.preferred_weights)
        factory = resolve_name(spec.factory)
        rig = self._load_rig() if spec.uses_rig else None
        estimator = factory(rig, mapping) if rig else factory()
        if spec.weights_hash:
            weights_hash = resolve_name(spec.weights_hash)
            return LoadedEstimator(estimator, weights_hash(rig) if rig else weights_hash())
        if spec.calibrates_peaks:  # a profile tells whose peaks it holds by this hash alone
            return LoadedEstimator(estimator, hashlib.sha256(spec.name.encode()).hexdigest())
        return LoadedEstimator(estimator, "")
