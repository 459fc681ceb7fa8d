"""Runs an estimator anew on the webcam's packets in a recording."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

from threadpoolctl import threadpool_limits

from charface.engine.events import Event, Packet, Recentre, Retune, recipe_for
from charface.engine.recipe import Recipe
from charface.face.observation import BadPacket
from charface.rig import Rig
from charface.webcam.estimators import Estimating, estimated
from charface.webcam.landmarks import Landmarks
from charface.webcam.rest import RestFinder
from charface.webcam.source import SOURCE, decode

_LOOK_AHEAD = 5000  # events


def estimate_anew(
    events: Iterable[Event], recipe: Recipe, rig: Rig, warn: Callable[[str], None]
) -> Iterator[Event]:
    """The same events, with new estimates. `recipe` is in force until one of them changes it."""
    recipes, events = {"": recipe}, iter(events)
    # By origin and performer, since a replayed webcam may run beside a live one.
    webcams: dict[tuple[str, str], Estimating] = defaultdict(lambda: Estimating(lambda: rig))
    finders: dict[tuple[str, str], RestFinder] = {}
    faults: Counter[str] = Counter()
    Estimating(lambda: rig).load(recipe)  # fail at once, and load BLAS before it is limited
    with threadpool_limits(1):  # these matrices are too small to share out
        while (event := next(events, None)) is not None:
            if isinstance(event, Retune):
                recipes[event.origin] = event.recipe
            elif isinstance(event, Recentre):
                finders = {who: each for who, each in finders.items() if not event.reaches(*who)}
            elif isinstance(event, Packet) and (seen := _with_a_face(event)):
                who, recipe = (event.origin, seen.performer), recipe_for(recipes, event.origin)
                if who not in finders:
                    events, ahead = tee(events)
                    finders[who] = _find_rest(who, chain([event], islice(ahead, _LOOK_AHEAD)))
                    del ahead  # or it would hold on to every event
                if estimator := webcams[who].load(recipe):
                    seen = estimated(seen, estimator, recipe, finders[who])
                    faults.update(filter(None, [seen.fault]))
                    event = event._replace(data=seen.pack())
            yield event
    if not webcams:
        warn("no webcam saw a face in it, so nothing was solved")
    for fault, count in faults.items():
        warn(f"{count} frames were not solved: {fault}")


def _with_a_face(packet: Packet) -> Landmarks | None:
    with contextlib.suppress(BadPacket):
        if packet.source == SOURCE.name and decode(packet.data).channels is not None:
            return Landmarks.unpack(packet.data)
    return None


def _find_rest(who: tuple[str, str], events: Iterable[Event]) -> RestFinder:
    """Find one webcam's rest by looking ahead, so that it holds from the first frame."""
    finder = RestFinder()
    for event in events:
        if isinstance(event, Packet) and (seen := _with_a_face(event)):
            if (event.origin, seen.performer) == who:
                finder.add(seen)
            if finder.done:
                break
    finder.done = True
    return finder
