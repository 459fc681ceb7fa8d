"""Solves the webcam's sightings in a recording."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

from threadpoolctl import threadpool_limits

from charface.engine.events import Event, Recentre, Retune, Sighting
from charface.engine.recipe import Recipe
from charface.inputs.livelink import BadPacket
from charface.rig import Rig
from charface.webcam.binding import binding_for
from charface.webcam.face_solver import FaceSolver
from charface.webcam.landmarks import Picture, decode
from charface.webcam.rest import RestFinder

_LOOK_AHEAD = 5000  # events


def solving(
    events: Iterable[Event], recipe: Recipe, rig: Rig, warn: Callable[[str], None]
) -> Iterator[Event]:
    """The same events, with solutions. `recipe` is in force until one of them changes it."""
    binding, solver, finder = binding_for(rig), None, None
    faults: Counter[str] = Counter()
    events = iter(events)
    with threadpool_limits(1):  # these matrices are too small to share out
        while (event := next(events, None)) is not None:
            if isinstance(event, Retune):
                recipe = event.recipe
            elif isinstance(event, Sighting) and (picture := _with_a_face(event)):
                if solver is None or solver.mapping != recipe.mapping:
                    solver = FaceSolver(rig, binding, recipe.mapping)
                if finder is None:
                    events, ahead = tee(events)
                    finder = _find_rest(event, islice(ahead, _LOOK_AHEAD))
                    del ahead  # or it would hold on to every event
                solver.finder = finder
                picture = solver.step(picture, recipe)
                faults.update(filter(None, [picture.fault]))
                event = event._replace(data=picture.pack())
            elif isinstance(event, Recentre) and solver:
                finder = None if event.performer in (None, solver.performer) else finder
            yield event
    if solver is None:
        warn("no webcam saw a face in it, so nothing was solved")
    for fault, count in faults.items():
        warn(f"{count} frames were not solved: {fault}")


def _with_a_face(sighting: Sighting) -> Picture | None:
    with contextlib.suppress(BadPacket):
        if decode(sighting.data).channels is not None:
            return Picture.unpack(sighting.data)
    return None


def _find_rest(first: Sighting, following: Iterable[Event]) -> RestFinder:
    """Looking ahead gives the first frames the same rest as the others."""
    finder = RestFinder()
    for event in chain([first], following):
        if isinstance(event, Sighting) and (picture := _with_a_face(event)):
            finder.add(picture)
            if finder.done:
                break
    finder.done = True
    return finder
