"""Every estimator. A new one is one module with an `Estimator`, and one row here."""

from collections.abc import Callable
from typing import Protocol

from charface.documents import Document, look_up
from charface.engine.recipe import Recipe
from charface.face.tuning import SCORES, SOLVER
from charface.rig import Rig
from charface.targets.mapping import Mapping
from charface.webcam.binding import binding_for
from charface.webcam.landmarks import Landmarks
from charface.webcam.rest import RestFinder


class Estimator(Protocol):
    def step(self, seen: Landmarks, recipe: Recipe, finder: RestFinder) -> Document:
        """Read the next picture that has a face, and give what `Landmarks.solved` holds.

        `finder` finds the performer's rest, for an estimator that needs it.
        """


def _solver(rig: Rig, mapping: Mapping) -> Estimator:
    from charface.webcam.face_solver import FaceSolver

    return FaceSolver(rig, binding_for(rig), mapping)


# Each takes the head and the mapping, and imports its libraries only then.
ESTIMATORS: dict[str, Callable[[Rig, Mapping], Estimator] | None] = {
    SCORES: None,
    SOLVER: _solver,
}


class Estimating:
    """Keeps the estimator that a recipe names loaded."""

    def __init__(self, rig: Callable[[], Rig]) -> None:
        self._rig = rig
        self._loaded_for: tuple[str, Mapping] | None = None
        self._estimator: Estimator | None = None

    def load(self, recipe: Recipe) -> Estimator | None:
        """The estimator, or None for the scores. A new one may take a second to load."""
        make = look_up(ESTIMATORS, recipe.tuning.face, "estimator")
        wanted = recipe.tuning.face, recipe.mapping
        if make and wanted != self._loaded_for:
            self._estimator, self._loaded_for = make(self._rig(), recipe.mapping), wanted
        return self._estimator if make else None


def estimated(
    seen: Landmarks, estimator: Estimator, recipe: Recipe, finder: RestFinder
) -> Landmarks:
    """`seen` with the estimator's answer and name."""
    return seen._replace(solved=estimator.step(seen, recipe, finder), estimator=recipe.tuning.face)
