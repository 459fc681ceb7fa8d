"""Face verification for a recording: marks faces that do not match a profile, and warns."""

import functools
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from charface.engine.events import Event, Packet, Retune, recipe_for
from charface.engine.recipe import Recipe
from charface.face.estimator_table import estimator_spec
from charface.face.observation import peaks_carry_over
from charface.vision.estimators.offline import ReadEvents, WebcamKey, face_in
from charface.vision.face_verification import ProfileVerifier
from charface.vision.landmarks import Landmarks
from charface.vision.source import SOURCE


class _Step(NamedTuple):
    event: Event
    recipe: Recipe  # in force for it
    frame: Landmarks | None  # if it shows a face for which a profile is in force


def _steps(events: Iterable[Event], recipe: Recipe) -> Iterator[_Step]:
    recipes = {"": recipe}
    for event in events:
        frame = None
        if isinstance(event, Retune):
            recipes[event.origin] = event.recipe
        elif isinstance(event, Packet) and event.source == SOURCE.name:
            recipe = recipe_for(recipes, event.origin)
            if recipe.profile or recipe.profiles:
                frame = face_in(event)
            if frame and not recipe.profile_for(frame.performer, SOURCE.name):
                frame = None
        yield _Step(event, recipe, frame)


def mark_strangers(events: Iterable[Event], recipe: Recipe, keeps_own: bool) -> Iterator[Event]:
    """The same events, with each face judged by the frames so far, as it is live.

    With `keeps_own`, a recording that brings its own recipe keeps its own verdicts too.
    """
    verifiers: dict[WebcamKey, ProfileVerifier] = defaultdict(ProfileVerifier)
    for event, current, frame in _steps(events, recipe):
        if frame and isinstance(event, Packet) and (current is recipe or not keeps_own):
            marked = verifiers[event.origin, frame.performer].mark(frame, current)
            event = event._replace(data=marked.pack())
        yield event


class TwoPassVerifier:
    """Two-pass face verification: each change of person is marked from its first frame on."""

    def __init__(self, read: ReadEvents, recipe: Recipe) -> None:
        """`recipe` is in force until an event changes it."""
        self._read, self._recipe = read, recipe

    def read(self, ahead: bool) -> Iterator[Event]:
        """Yield the marked events. `ahead` is as for `ReadEvents`."""
        for event, _, frame in _steps(self._read(ahead), self._recipe):
            if frame and isinstance(event, Packet):
                changes = self._changes[event.origin, frame.performer]
                begun = bisect(changes, event.time, key=lambda change: change[0])
                stranger_to = changes[begun - 1][1] if begun else ""
                if stranger_to != frame.stranger_to:
                    event = event._replace(data=frame._replace(stranger_to=stranger_to).pack())
            yield event

    @functools.cached_property
    def _changes(self) -> dict[WebcamKey, list[tuple[int, str]]]:
        """For each webcam, the times at which `stranger_to` changes, and its new values."""
        verifiers: dict[WebcamKey, ProfileVerifier] = defaultdict(ProfileVerifier)
        changes: dict[WebcamKey, list[tuple[int, str]]] = defaultdict(list)
        for event, recipe, frame in _steps(self._read(True), self._recipe):
            if frame and isinstance(event, Packet):
                key = event.origin, frame.performer
                if result := verifiers[key].add(frame, recipe, event.time):
                    change = result.since, "" if result.is_owner else verifiers[key].face_id
                    if changes[key][-1:] != [change]:
                        changes[key].append(change)
        return changes


def warn_of_profile_mismatches(
    events: Iterable[Event], recipe: Recipe, warn: Callable[[str], None]
) -> Iterator[Event]:
    """Pass the events on. At their end, warn of each profile that did not fit them."""
    faces: Counter[str] = Counter()  # by performer
    unlike: Counter[tuple[str, bool]] = Counter()  # and by whether the user named the profile
    outdated: dict[tuple[str, str], None] = {}  # performers and reasons, in order
    for event, current, frame in _steps(events, recipe):
        yield event
        if not (frame and (profile := current.profile_for(frame.performer, SOURCE.name))):
            continue
        faces[frame.performer] += 1
        if frame.stranger_to and frame.stranger_to == profile.face_id:
            unlike[frame.performer, current.profile is not None] += 1
            continue
        made_by, model = frame.made_by, (profile.made_by or {}).get("model")
        if model and made_by.model and model != made_by.model:
            outdated[frame.performer, "another model of the tracker, and may not fit"] = None
        uses_peaks = profile.learned_peaks and estimator_spec(made_by.estimator).calibrates_peaks
        if uses_peaks and not peaks_carry_over(made_by.weights, profile.peaks_weights):
            outdated[frame.performer, "other weights, so its peaks were left out"] = None
    for (name, named), count in unlike.items():
        frames = f"{count} of {faces[name]} frames"
        if named:
            warn(
                f"in {frames}, the face looks unlike the one that the given profile was made "
                "from. It was applied all the same, and may distort that face"
            )
        else:
            warn(
                f"the profile of {name!r:.60} was set aside for {frames}, which show another "
                "face than it was made from. To apply it all the same, give it with --profile"
            )
    for name, reason in outdated:
        warn(f"the profile of {name!r:.60} was made with {reason}. Calibrate again")
