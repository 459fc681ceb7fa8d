"""The solver in the tracker's process, where it cannot delay a phone."""

import queue
import threading
from typing import TYPE_CHECKING, Any

from charface.documents import Document
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.webcam.landmarks import Picture
from charface.webcam.rest import RestFinder

if TYPE_CHECKING:
    from charface.webcam.face_solver import FaceSolver


class LiveSolver:
    """It loads in a thread, so pictures pass unsolved until it is ready."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.obeyed = threading.Event()  # the first order
        self._solver: FaceSolver | None = None
        self._recentrings = 0
        self._ready: tuple[FaceSolver, Recipe] | None = None
        self._orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._obey, daemon=True).start()

    def order(self, order: Any) -> None:
        """None to stop. Otherwise the recipe's document, the DNA, and a count of re-centrings."""
        self._orders.put(order)

    def step(self, picture: Picture) -> Picture:
        if not (ready := self._ready):
            return picture
        picture = ready[0].step(picture, ready[1])
        self.problem = picture.fault
        return picture

    def _obey(self) -> None:
        while True:
            order = self._orders.get()
            try:
                self._ready, self.problem = order and self._prepare(*order), None
            except CharfaceError as error:
                self._ready, self.problem = None, str(error)
            except Exception as error:  # the scores must go on
                self._ready, self.problem = None, f"it could not start ({error!r:.200})"
            self.obeyed.set()

    def _prepare(
        self, document: Document, dna: str, recentrings: int
    ) -> "tuple[FaceSolver, Recipe]":
        recipe = Recipe.from_document(document, "Settings")
        if self._solver is None or self._solver.mapping != recipe.mapping:
            self._solver = _load(dna, recipe)
        if recentrings != self._recentrings:
            self._recentrings, self._solver.finder = recentrings, RestFinder()
        return self._solver, recipe


def _load(dna: str, recipe: Recipe) -> "FaceSolver":
    from threadpoolctl import threadpool_limits  # these are slow to import

    from charface.rig import Rig
    from charface.webcam.binding import binding_for
    from charface.webcam.face_solver import FaceSolver

    threadpool_limits(1)  # these matrices are too small to share out
    rig = Rig.load(dna)
    return FaceSolver(rig, binding_for(rig), recipe.mapping)
