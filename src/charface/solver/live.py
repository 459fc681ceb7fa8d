"""The solver in the tracker's process, where it cannot delay a phone."""

import queue
import threading
from typing import TYPE_CHECKING, Any

from charface.errors import CharfaceError
from charface.pipeline.recipe import Recipe
from charface.solver.rest import RestFinder
from charface.sources.webcam import Picture

if TYPE_CHECKING:
    from charface.solver.face import FaceSolver


class LiveSolver:
    """It loads in a thread, so pictures pass unsolved until it is ready."""

    def __init__(self) -> None:
        self.problem: str | None = None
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
        self.problem = picture.fault and f"The solve failed: {picture.fault}"
        return picture

    def _obey(self) -> None:
        solver, recentred = None, 0
        while True:
            if (order := self._orders.get()) is None:
                self._ready = self.problem = None
                continue
            recipe = Recipe.from_document(order[0], "Settings")
            try:
                if solver is None or solver.mapping != recipe.mapping:
                    solver = _load(order[1], recipe)
            except (CharfaceError, OSError) as error:
                self.problem = str(error)
                continue
            if order[2] != recentred:
                recentred, solver.finder = order[2], RestFinder()
            self._ready = solver, recipe


def _load(dna: str, recipe: Recipe) -> "FaceSolver":
    from threadpoolctl import threadpool_limits  # these are slow to import

    from charface.rig.logic import DEMO_HEAD, Rig
    from charface.solver.binding import binding_for
    from charface.solver.face import FaceSolver

    threadpool_limits(1)  # these matrices are too small to share out
    rig = Rig.load(dna or DEMO_HEAD)
    return FaceSolver(rig, binding_for(rig), recipe.mapping)
