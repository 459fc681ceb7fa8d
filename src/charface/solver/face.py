"""The solver on a webcam's pictures, with MediaPipe's scores as its prior.

Its moves are the mapping's channels, which say how a face's controls go together, and each half
of an axis alone, which costs more. The answer is the channels' amounts, and what remains.
"""

import numpy as np

from charface.channels import SIDES, SLOT, WEBCAM_DEAD, WEIGHTS, Floats, axis_region, region
from charface.pipeline.derived import smoothstep
from charface.pipeline.mapping import Mapping
from charface.pipeline.profile import Calibration, unpack_shape
from charface.pipeline.recipe import Recipe
from charface.rig import Rig
from charface.solver.binding import Binding
from charface.solver.model import LandmarkModel
from charface.solver.rest import RestFinder
from charface.solver.solve import Noise, Prior, Solver
from charface.sources.webcam import Picture, eye_span, picture_channels

_DEVIATION = 0.0025  # eye spans
_DOUBT, _LIMIT = 300.0, 6.0
_COST = 14.0  # of a channel whose score is at rest; a score of 1 divides it by 1 + _EASE
_EASE = 10.0
_DEAD_SCORE = 0.2  # what a score that never moves counts as
_LONE_COST = 14.0
_WEIGHT, _SURE = 3.0, 0.4
_STEADINESS = 0.25  # seconds
_LEAST_VISIBILITY = 1.5  # standard deviations
_HELD_FOR = 0.5  # seconds of failure, after which the scores take over
_GAP = 0.25  # seconds after which the last frame is no guide

# Eyes turn together.
_GAZES = (
    ("EyeLookUpLeft", "EyeLookUpRight"),
    ("EyeLookDownLeft", "EyeLookDownRight"),
    ("EyeLookOutLeft", "EyeLookInRight"),
    ("EyeLookInLeft", "EyeLookOutRight"),
)
_FOLLOWING_LIDS = {f"EyeLook{way}{s}": f"Lids{way}{s}" for way in ("Up", "Down") for s in SIDES}
_GROUPS = (*_GAZES, *((n,) for n in WEIGHTS if region(n) != "gaze" and n != "MouthClose"))


class FaceSolver:
    """For one performer, picture after picture."""

    def __init__(self, rig: Rig, binding: Binding, mapping: Mapping) -> None:
        self.mapping, self.finder = mapping, RestFinder()
        self.performer = ""
        self._binding = binding
        self._rest_from: tuple[Calibration, RestFinder] | None = None  # once it is final
        model = LandmarkModel(rig, binding.vertices, binding.shares.astype(float), binding.mesh)
        model.adopt(binding.responses)
        self._model, self._constants = model, rig.gui_of(mapping.constants)
        self._seal = rig.gui_of(mapping.derived.get("LipsTogether", {}))

        seen = binding.responses.any(axis=1)
        blends = np.array([model.halves(_pose(rig, mapping, group)) * seen for group in _GROUPS])
        names = [rig.gui_names[axis] for axis in model.axis]
        press = sum(rig.gui_of(mapping.derived.get(f"LidPress{side}", {})) for side in SIDES)
        spoken_for = np.abs(press + self._seal + self._constants)[model.axis] > 0
        spoken_for |= blends[np.count_nonzero(blends, axis=1) == 1].any(axis=0)
        lone = ~spoken_for & [axis_region(name) not in (None, "gaze") for name in names]
        noise = Noise(
            _DEVIATION * eye_span(binding.rest),
            binding.modes,
            binding.drift,
            binding.stability.astype(float),
            _DOUBT,
            _LIMIT,
        )
        allowed = np.concatenate([lone, np.ones(len(blends), bool)])
        self._solver = Solver(model, noise, blends, allowed, _LEAST_VISIBILITY)
        self._scores = np.array([[(n in g) / len(g) for n in WEIGHTS] for g in _GROUPS])
        self._floor = _DEAD_SCORE * np.array([g[0].startswith(WEBCAM_DEAD) for g in _GROUPS])
        self._resting_scores = np.zeros(len(WEIGHTS))
        self._last_seconds = self._good_seconds = -np.inf

    def step(self, picture: Picture, recipe: Recipe) -> Picture:
        """`picture` with its solution, if it has a face."""
        points, raw = picture.points(), picture_channels(picture)
        if points is None or raw is None:
            return picture
        self.performer, setup = picture.performer, recipe.setup(picture.performer, "webcam")
        assert setup.calibration
        self._keep_rest(picture, points, raw, recipe, setup.calibration)
        scores = setup.calibration.rescale(raw)[: len(WEIGHTS)].clip(0, 1)
        lips_met = scores[SLOT["MouthClose"]]
        scores = ((scores - self._resting_scores) / (1 - self._resting_scores)).clip(0, 1)

        seconds, self._last_seconds = picture.seconds - self._last_seconds, picture.seconds
        if not 0 < seconds < _GAP:
            self._solver.forget()
        solution = self._solver.solve(
            points,
            prior=self._prior(scores),
            held=self._constants + lips_met * self._seal,
            steadiness=_STEADINESS / max(seconds, 0.004) if setup.cutoffs else 0.0,
        )
        if not solution.fault:
            self._good_seconds = picture.seconds
        elif not 0 <= picture.seconds - self._good_seconds < _HELD_FOR:
            return picture._replace(solved={"fault": solution.fault})
        return picture._replace(
            solved=self._by_name(solution.amounts, scores) | {"fault": solution.fault}
        )

    def _keep_rest(
        self, picture: Picture, points: Floats, raw: Floats, recipe: Recipe, scale: Calibration
    ) -> None:
        profile = recipe.profile_for(picture.performer, "webcam")
        calibrated = profile.rest_shape if profile else None
        if not calibrated and not self.finder.done:
            self.finder.add(picture)
        elif self._rest_from == (scale, self.finder):
            return
        self._rest_from = (scale, self.finder) if calibrated or self.finder.done else None
        if calibrated:
            shape, self._resting_scores = unpack_shape(calibrated), np.zeros(len(WEIGHTS))
        else:
            shape, resting = self.finder.rest() or (points, raw)
            self._resting_scores = scale.rescale(resting)[: len(WEIGHTS)].clip(0, 0.7)
        self._solver.set_rest(shape, like=self._binding.rest.astype(float))

    def _prior(self, scores: Floats) -> Prior:
        expected, lone = self._scores @ scores, np.zeros(len(self._model.axis))
        cost = _COST / (1 + _EASE * np.maximum(expected, self._floor))
        return Prior(np.append(lone + _LONE_COST, cost), np.append(lone, expected), _WEIGHT, _SURE)

    def _by_name(self, amounts: Floats, scores: Floats) -> dict[str, object]:
        halves = len(self._model.axis)
        solved = zip(_GROUPS, amounts[halves:].tolist(), self._solver.allowed[halves:], strict=True)
        channels = {name: amount for group, amount, seen in solved if seen for name in group}
        # Lids differ too much between faces for a rig to tell that an eye is quite shut.
        for name in channels.keys() & {f"EyeBlink{side}" for side in SIDES}:
            channels[name] += (1 - channels[name]) * smoothstep((scores[SLOT[name]] - 0.6) / 0.35)
        gui, names = self._model.gui(amounts[:halves]), self._model.rig.gui_names
        controls = {names[axis]: gui[axis] for axis in np.flatnonzero(gui)}
        return {"channels": channels, "controls": controls}


def _pose(rig: Rig, mapping: Mapping, channels: tuple[str, ...]) -> Floats:
    pushes = [mapping.channels.get(name, {}) for name in channels]
    pushes += [mapping.derived.get(_FOLLOWING_LIDS.get(name, ""), {}) for name in channels]
    return np.asarray(sum(map(rig.gui_of, pushes)))
