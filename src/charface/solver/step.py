"""One linearised problem of the solver, in standard deviations of noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charface.geometry.arrays import Array, Floats
from charface.solver.bounded import minimise

_ROBUST_ROUNDS = 12
_DAMPING = 1e-5  # of the curvature; moves may duplicate one another


class Linear(NamedTuple):
    """Some amounts leave  residual - (amounts - here) @ responses."""

    responses: Array  # (moves, 3 x landmarks)
    products: Floats  # responses @ responses.T
    residual: Array
    here: Floats


class Step:
    def __init__(
        self, linear: Linear, start: Floats, stiffness: float | Floats, anchor: Floats, most: float
    ) -> None:
        """Besides the residual it minimises  stiffness amounts^2 / 2 - anchor amounts."""
        self._linear, self._amounts, self._most = linear, start, most
        damping = _DAMPING * np.diag(linear.products)
        self._stiffness, self._anchor = stiffness + damping, anchor + damping * start
        self._trust(linear.residual, 1.0)
        self.misfit = 0.0  # the median landmark's squared residual

    def fit(self, cost: Floats, allowed: NDArray[np.bool_]) -> Floats:
        pull, start = (self._pull - cost) / self._most, self._amounts / self._most
        self._amounts = self._most * minimise(self._curvature, pull, start, allowed)
        return self._amounts

    def fit_robustly(
        self, cost: Floats, allowed: NDArray[np.bool_], outlier: float, doubt: float
    ) -> Floats:
        """A landmark counts half at `outlier`, and all do at a squared residual of `doubt`.

        What strays is taken off the residual. Reweighting would need new products each round.
        """
        responses, _, residual, here = self._linear
        strays, middle = np.zeros_like(residual), len(residual) // 6
        for _ in range(_ROBUST_ROUNDS):
            amounts = self.fit(cost, allowed)
            left = residual - (amounts - here).astype("f4") @ responses
            squares = np.square(left, dtype=float).reshape(-1, 3).sum(axis=1)
            self.misfit = float(np.partition(squares, middle)[middle])
            kept = 1 / (1 + (squares / max(outlier**2, 9 * self.misfit)) ** 2)
            before, strays = strays, left * (1 - kept).astype("f4").repeat(3)
            settled = np.abs(strays - before).max() < 0.1 * outlier
            if settled and doubt == np.inf:
                return amounts
            self._trust(residual - strays, 1 / (1 + squares @ kept / doubt))
            if settled:
                break
        return self.fit(cost, allowed)

    def _trust(self, residual: Array, trust: float) -> None:
        responses, products, _, here = self._linear
        self._curvature = trust * products
        self._pull = trust * (responses @ residual) + self._curvature @ here + self._anchor
        self._curvature.flat[:: len(here) + 1] += self._stiffness
