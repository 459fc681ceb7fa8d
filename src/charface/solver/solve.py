"""Bounded Gauss-Newton: the controls that best explain some 3D landmarks.

The unknowns are the amounts, from 0 to 1, of some *moves*: first each half of an axis alone, then
any blends of halves. Residuals are whitened, so that they count in standard deviations of noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charface.geometry.align import align, similarity_modes, tilt
from charface.geometry.arrays import Array, Floats
from charface.solver.model import LandmarkModel
from charface.solver.step import Linear, Step

_LEAST_LANDMARKS = 12
_STEPS = 6
_SETTLED_COLD, _SETTLED_WARM = 0.003, 0.3  # a step this small needs no new derivatives
_EVIDENCE = 3.5  # standard deviations that a move needs, with no prior
_OUTLIER, _LEAST_OUTLIER = 6.0, 0.015  # in deviations, and in the face's RMS radius (1 mm)
_LEAST_AMOUNT, _NEAR_REST = 0.002, 0.1
_UNBOUNDED = 1e4  # standard deviations


@dataclass(frozen=True)
class Noise:
    """How a source's landmarks err, in the rig's units."""

    deviation: float  # of each coordinate on its own
    modes: Array | None = None  # (k, 3 n): errors that landmarks share, one deviation of each
    drift: Array | None = None  # (6, 3 n): the error for each part of `align.tilt`
    stability: Floats | None = None  # (n,) how much each landmark counts in alignment
    doubt: float = np.inf  # the squared residual at which landmarks count half against the prior
    limit: float = 20.0  # the typical residual, in deviations, past which a solve has failed


class Prior(NamedTuple):
    cost: Floats  # of a whole move, by the L1 penalty
    mean: Floats
    weight: float | Floats  # of the squared distance from `mean`
    sure: float  # the amount from which the refit drops a move's penalty altogether
    most: float = 1.0  # above 1, a face that goes further than the rig can needs no other excuse


class Solution(NamedTuple):
    gui: Floats
    amounts: Floats
    fault: str | None = None  # if there is one, the rest is the last good solution


class Solver:
    def __init__(
        self,
        model: LandmarkModel,
        noise: Noise,
        blends: Floats | None = None,
        allowed: NDArray[np.bool_] | None = None,
        least_visibility: float = 1.0,
    ) -> None:
        """`blends` is (blends, halves). `allowed` limits the solve to some of the moves.

        One that shifts the landmarks by under `least_visibility` deviations is left out too.
        """
        self._model, self._noise, halves = model, noise, np.eye(len(model.axis))
        self._moves = halves if blends is None else np.vstack([halves, blends])
        self._pushes = (self._moves > 0).astype("f4")
        self._everywhere = np.ones(len(model.neutral))
        self._stability = self._everywhere if noise.stability is None else noise.stability
        self.rest = model.neutral  # replace it with the performer's, aligned to this
        radius = np.sqrt(model.neutral.var(axis=0).sum())
        self._outlier = max(_OUTLIER, _LEAST_OUTLIER * radius / noise.deviation)
        self._weigh(self._everywhere)
        visible = self._visibility > least_visibility
        self.allowed = visible if allowed is None else visible & allowed
        self._free = np.asarray(self._moves[self.allowed].any(axis=0))  # halves
        self._last = Solution(np.zeros(len(model.rig.gui_names)), np.zeros(len(self._moves)))
        self._warm = False

    def forget(self) -> None:
        """The next frame has nothing to do with the last."""
        self._warm = False

    def solve(
        self,
        points: Floats,
        weights: Floats | None = None,
        prior: Prior | None = None,
        held: Floats | None = None,
        steadiness: float = 0.0,
    ) -> Solution:
        """`points` is (landmarks, 3) in any right-handed frame, at any scale. Weights are 0 to 1.

        `held` is a pose that the moves add to, for controls that are known otherwise.
        `steadiness` is the weight of the squared step from the last frame.
        """
        weights = self._everywhere if weights is None else weights
        seen = np.isfinite(points).all(axis=1) & (weights > 0)
        if seen.sum() < _LEAST_LANDMARKS:
            return self._fail("too few landmarks are in view")
        if not np.array_equal(weights := np.where(seen, weights, 0), self._weights):
            self._weigh(weights)
        held = np.zeros_like(self._last.gui) if held is None else held
        try:
            gui, amounts, misfit = self._descend(
                np.where(seen[:, None], points, 0), prior or self._no_prior, held, steadiness
            )
        except np.linalg.LinAlgError as error:
            return self._fail(str(error))
        if not misfit <= self._noise.limit**2 * 3:
            return self._fail("no pose of the rig is like these landmarks")
        self._last, self._warm = Solution(gui, amounts), True
        return self._last

    def _fail(self, fault: str) -> Solution:
        self._warm = False
        return self._last._replace(fault=fault)

    def _descend(
        self, points: Floats, prior: Prior, held: Floats, steadiness: float
    ) -> tuple[Floats, Floats, float]:
        model, stability = self._model, self._stability * self._weights
        last = amounts = self._last.amounts * self._warm
        stiffness = prior.weight + steadiness * self._warm
        anchor = prior.weight * prior.mean + steadiness * last
        expected = self.rest
        if self._noise.drift is not None:
            turn = tilt(align(points, self.rest, stability)[1])
            expected = expected + (turn @ self._noise.drift).reshape(-1, 3)
        gui = self._pose(amounts, held)
        for _ in range(_STEPS):
            predicted = expected + model.move(gui)
            residual = self._whiten((align(points, predicted, stability)[0] - predicted).ravel())
            here = np.zeros(len(self._moves))
            here[: len(self._free)] = model.halves(gui - held) * self._free
            linear = Linear(*self._linearise(gui, here), residual, here)
            step = Step(linear, amounts, stiffness, anchor, prior.most)
            amounts = step.fit_robustly(prior.cost, self.allowed, self._outlier, self._noise.doubt)
            # The refit. A move that only just came in keeps some penalty, or it would pop.
            remaining = prior.cost * np.maximum(1 - amounts / prior.sure, 0)
            amounts = step.fit(remaining, self._one_way(amounts))
            amounts[amounts < _LEAST_AMOUNT] = 0
            before, gui = gui, self._pose(amounts, held)
            if np.abs(gui - before).max() < (_SETTLED_WARM if self._warm else _SETTLED_COLD):
                break
        return gui, amounts, step.misfit

    def _pose(self, amounts: Floats, held: Floats) -> Floats:
        gui = held + self._model.gui(amounts @ self._moves)
        return np.asarray(gui.clip(*self._model.rig.gui_ranges.T))

    def _one_way(self, amounts: Floats) -> NDArray[np.bool_]:
        """The active moves, less those on the losing side of an axis that is pushed both ways."""
        model = self._model
        losing = model.gui(amounts @ self._moves)[model.axis] * model.reach < 0
        return np.asarray((amounts > 0) & (self._pushes @ losing.astype("f4") == 0))

    def _linearise(self, gui: Floats, here: Floats) -> tuple[Array, Floats]:
        """Each move's response, and their products. Those that are near rest keep theirs."""
        active = np.flatnonzero(here > _NEAR_REST)
        if not len(active):
            return self._responses, self._products
        change = self._whiten(self._model.slopes(gui, active)) - self._responses[active]
        touched = np.flatnonzero(self._pushes[:, active].any(axis=1))
        responses, products = self._responses.copy(), self._products.copy()
        responses[touched] += self._moves[touched][:, active].astype("f4") @ change
        products[touched] = rows = responses[touched] @ responses.T
        products[:, touched] = rows.T
        return responses, products

    def _weigh(self, weights: Floats) -> None:
        """Prepare whitening. What alignment could explain is noise of unbounded size."""
        self._weights = weights
        self._scale = (np.sqrt(weights).repeat(3) / self._noise.deviation).astype("f4")
        rigid = similarity_modes(self._model.neutral) * self._scale
        modes = rigid * (_UNBOUNDED / np.linalg.norm(rigid, axis=1, keepdims=True))
        if self._noise.modes is not None:
            modes = np.vstack([modes, self._noise.modes * self._scale])
        variances, mixes = np.linalg.eigh(modes @ modes.T)
        variances = np.maximum(variances, 1e-6)
        shrink = np.sqrt((1 - (1 + variances) ** -0.5) / variances)
        self._shared = ((mixes * shrink).T @ modes).astype("f4")
        self._responses = self._moves.astype("f4") @ self._whiten(self._model.slopes_at_rest)
        self._products = (self._responses @ self._responses.T).astype(float)
        self._visibility: Floats = np.sqrt(np.diag(self._products))  # deviations, of a whole move
        self._no_prior = Prior(_EVIDENCE * self._visibility, np.zeros(len(self._moves)), 1e-3, 0.01)

    def _whiten(self, rows: Floats | Array) -> Array:
        scaled = rows.astype("f4") * self._scale
        return np.asarray(scaled - scaled @ self._shared.T @ self._shared)
