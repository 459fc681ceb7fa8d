"""Every estimator. A new one is one module with an `Estimator`, and one row here."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from charface.documents import Document, look_up
from charface.engine.recipe import Recipe
from charface.face.tuning import AUTO, LEARNED, SCORES, SOLVER
from charface.rig import Rig
from charface.targets.mapping import Mapping
from charface.webcam.binding import binding_for
from charface.webcam.landmarks import Landmarks
from charface.webcam.rest import RestFinder
from charface.webcam.source import SOURCE


class Estimator(Protocol):
    def step(self, seen: Landmarks, recipe: Recipe, finder: RestFinder) -> Document:
        """Read the next picture that has a face, and give what `Landmarks.solved` holds.

        `finder` finds the performer's rest, for an estimator that needs it.
        """


@runtime_checkable
class Surveying(Protocol):
    """An estimator that does better offline if it may see the whole recording first."""

    def survey(self, seen: Landmarks, anew: bool) -> None: ...


def _solver(head: Callable[[], Rig], mapping: Mapping) -> Estimator:
    from charface.webcam.face_solver import FaceSolver

    return FaceSolver(rig := head(), binding_for(rig), mapping)


def _learned(head: Callable[[], Rig], mapping: Mapping) -> Estimator:
    from charface.webcam.learned.estimator import LearnedEstimator

    return LearnedEstimator()


# Each takes a way to load the head, and the mapping. It imports its libraries only then.
ESTIMATORS: dict[str, Callable[[Callable[[], Rig], Mapping], Estimator] | None] = {
    AUTO: _learned,
    LEARNED: _learned,
    SCORES: None,
    SOLVER: _solver,
}


class Estimating:
    """Keeps the estimator that a recipe names loaded."""

    def __init__(self, rig: Callable[[], Rig]) -> None:
        self._rig = rig
        self._loaded_for: tuple[object, Mapping | None] | None = None
        self._estimator: Estimator | None = None

    def load(self, recipe: Recipe) -> Estimator | None:
        """The estimator, or None for the scores. A new one may take a second to load."""
        make = look_up(ESTIMATORS, recipe.tuning.face, "estimator")
        wanted = make, None if make is _learned else recipe.mapping
        if make and wanted != self._loaded_for:
            self._estimator, self._loaded_for = make(self._rig, recipe.mapping), wanted
        return self._estimator if make else None


def estimated(
    seen: Landmarks, estimator: Estimator, recipe: Recipe, finder: RestFinder
) -> Landmarks:
    """`seen` with the estimator's answer and name."""
    solved, name = (
        estimator.step(seen, recipe, finder),
        recipe.estimator_for(seen.performer, SOURCE.name),
    )
    return seen._replace(solved=None if name == SCORES else solved, estimator=name)
