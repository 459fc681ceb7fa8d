"""Runs an estimator anew on the webcam's packets in a recording."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

from charface.engine.events import Event, Packet, Recentre, Retune, recipe_for
from charface.engine.recipe import Recipe
from charface.face.observation import BadPacket
from charface.rig import Rig
from charface.webcam.estimators import Estimating, Surveying, estimated
from charface.webcam.landmarks import Landmarks
from charface.webcam.rest import RestFinder
from charface.webcam.source import SOURCE, decode

_LOOK_AHEAD = 5000  # events

# An origin and a performer, since a replayed webcam may run beside a live one.
Who = tuple[str, str]


def estimate_anew(
    read: Callable[[bool], Iterable[Event]],
    recipe: Recipe,
    rig: Callable[[], Rig],
    warn: Callable[[str], None],
    asked: bool,
) -> Iterator[Event]:
    """A recording's events, with new estimates. `recipe` is in force until one of them changes it.

    `read` gives the events; with True, for a look ahead. Unless `asked`, none need be a webcam's.
    """
    recipes, events = {"": recipe}, iter(read(False))
    webcams: dict[Who, Estimating] = defaultdict(lambda: Estimating(rig))
    finders: dict[Who, RestFinder] = {}
    faults: Counter[str] = Counter()
    if asked:
        Estimating(rig).load(recipe)  # fail at once
    with contextlib.ExitStack() as limits:
        while (event := next(events, None)) is not None:
            if isinstance(event, Retune):
                recipes[event.origin] = event.recipe
            elif isinstance(event, Recentre):
                finders = {who: each for who, each in finders.items() if not event.reaches(*who)}
            elif isinstance(event, Packet) and (seen := _with_a_face(event)):
                who, now = (event.origin, seen.performer), recipe_for(recipes, event.origin)
                newcomer, estimator = who not in webcams, webcams[who].load(now)
                if newcomer:
                    from threadpoolctl import threadpool_limits  # slow to import

                    limits.enter_context(threadpool_limits(1))  # these matrices are small
                    if isinstance(estimator, Surveying):
                        _survey(who, estimator, read(True))
                if who not in finders:
                    events, ahead = tee(events)
                    finders[who] = _find_rest(who, chain([event], islice(ahead, _LOOK_AHEAD)))
                    del ahead  # or it would hold on to every event
                if estimator:
                    seen = estimated(seen, estimator, now, finders[who])
                    faults.update(filter(None, [seen.fault]))
                    event = event._replace(data=seen.pack())
            yield event
    if asked and not webcams:
        warn("no webcam saw a face in it, so nothing was solved")
    for fault, count in faults.items():
        warn(f"{count} frames were not solved: {fault}")


def _with_a_face(packet: Packet) -> Landmarks | None:
    with contextlib.suppress(BadPacket):
        if packet.source == SOURCE.name and decode(packet.data).channels is not None:
            return Landmarks.unpack(packet.data)
    return None


def _face_of(who: Who, event: Event) -> Landmarks | None:
    seen = _with_a_face(event) if isinstance(event, Packet) and event.origin == who[0] else None
    return seen if seen and seen.performer == who[1] else None


def _survey(who: Who, estimator: Surveying, events: Iterable[Event]) -> None:
    anew = False
    for event in events:
        anew |= isinstance(event, Recentre) and event.reaches(*who)
        if seen := _face_of(who, event):
            estimator.survey(seen, anew)
            anew = False


def _find_rest(who: Who, events: Iterable[Event]) -> RestFinder:
    """Find one webcam's rest by looking ahead, so that it holds from the first frame."""
    finder = RestFinder()
    for event in events:
        if seen := _face_of(who, event):
            finder.add(seen)
        if finder.done:
            break
    finder.done = True
    return finder
