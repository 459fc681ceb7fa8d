"""Runs an estimator in the worker, where it cannot delay a phone."""

import queue
import threading
from collections.abc import Callable

from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.rig import Rig
from charface.webcam.estimators import Estimating, Estimator, estimated
from charface.webcam.job import Orders
from charface.webcam.landmarks import Landmarks
from charface.webcam.rest import RestFinder


class LiveEstimator:
    """Runs the ordered estimator. Pictures pass as they are while a thread loads it.

    Only the caller of `step` touches the estimator and the finder.
    """

    def __init__(self, dna: str, report_rest: Callable[[int, bytes], None]) -> None:
        """`report_rest` is told each rest that is found, with its epoch."""
        self._unready: str | None = None  # why it did not load
        self._fault: str | None = None  # of the last picture
        self.obeyed = threading.Event()  # the first orders
        self._estimating = Estimating(lambda: Rig.load(dna))
        self._report_rest = report_rest
        self._ready: tuple[Estimator, Recipe, Orders] | None = None
        self._epoch, self._finder = -1, RestFinder()
        self._orders: queue.SimpleQueue[Orders] = queue.SimpleQueue()
        threading.Thread(target=self._obey, daemon=True).start()

    @property
    def problem(self) -> str | None:
        return self._fault if self._ready else self._unready

    def order(self, orders: Orders) -> None:
        self._orders.put(orders)

    def step(self, seen: Landmarks) -> Landmarks:
        if not (ready := self._ready) or not seen.landmarks:
            return seen
        estimator, recipe, orders = ready
        if orders.epoch != self._epoch:
            self._epoch, self._finder = orders.epoch, RestFinder(orders.rest)
        was_done = self._finder.done
        seen = estimated(seen, estimator, recipe, self._finder)
        if self._finder.done and not was_done:
            self._report_rest(self._epoch, self._finder.pack())
        self._fault = seen.fault
        return seen

    def _obey(self) -> None:
        while True:
            orders = self._orders.get()
            try:
                self._ready, self._unready = self._prepare(orders), None
            except CharfaceError as error:
                self._ready, self._unready = None, str(error)
            except Exception as error:  # the scores must go on
                self._ready, self._unready = None, f"it could not start ({error!r:.200})"
            self.obeyed.set()

    def _prepare(self, orders: Orders) -> tuple[Estimator, Recipe, Orders] | None:
        recipe = Recipe.from_document(orders.recipe) if orders.recipe else None
        if not (recipe and (estimator := self._estimating.load(recipe))):
            return None
        from threadpoolctl import threadpool_limits  # slow to import

        threadpool_limits(1)  # these matrices are too small to share out
        return estimator, recipe, orders
