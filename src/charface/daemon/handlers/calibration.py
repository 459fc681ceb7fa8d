"""The requests that calibration makes: sample a performer, and replace or restore a profile."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from charface.calibration.learn import RawSample, learn
from charface.daemon.handlers.settings import PerformerArguments
from charface.daemon.rpc import DeferredReply, in_background
from charface.engine.engine import Engine
from charface.engine.events import NEVER, SECOND, Event, Retune, recipe_for
from charface.engine.performer import Performer
from charface.engine.pose import Pose
from charface.errors import CharfaceError
from charface.face.channels import RAW
from charface.face.observation import Observation
from charface.face.profile import Profile
from charface.ports import Output, clock
from charface.profiles import (
    UndoneProfile,
    checked_profile,
    profile_path,
    save_profile,
    stored_profiles,
    undo_profile,
)
from charface.util.documents import Document
from charface.wire.ops import ProfileReply, SampleReply, StoredProfileReply, UndoProfileReply


class SampleArguments(PerformerArguments):
    """The arguments of `sample`."""

    seconds: Annotated[float, Field(gt=0, le=30)] = 1


class RestArguments(SampleArguments):
    """The arguments of `set_rest`. The countdown is in seconds."""

    countdown: Annotated[float, Field(ge=0, le=30)] = 3


class ProfileArguments(PerformerArguments):
    """The arguments of `profile`."""

    profile: Document | None = None


class _Sampler(NamedTuple):
    performer: str
    start: int
    end: int
    observations: list[Observation]  # those with a face
    finished: Future[list[Observation]]


class CalibrationHandlers(Output):
    """As an output, it collects the raw input of performers who are being sampled."""

    def __init__(self, engine: Engine, submit: Callable[[Event], None]) -> None:
        self._engine, self._submit = engine, submit
        self._samplers: list[_Sampler] = []

    def sample(self, given: SampleArguments, now: int) -> DeferredReply[SampleReply]:
        """Collect a performer's raw channels for some seconds, and reply with them."""
        sampled = self._start_sampling(given, now)

        def reply() -> SampleReply:
            rows, shape, made_by = RawSample.of(sampled.result())
            channels, learned = (
                part.astype("<f4").tobytes() for part in np.hsplit(rows, [len(RAW)])
            )
            return SampleReply(
                width=len(RAW), channels=channels, learned=learned, shape=shape, made_by=made_by
            )

        return DeferredReply(in_background(reply))

    def profile(
        self, given: ProfileArguments, now: int
    ) -> ProfileReply | DeferredReply[StoredProfileReply]:
        """Reply with a performer's profile or, if one is given, store and apply that."""
        if given.profile is None:
            own = self._in_force(given)
            return {"profile": own.model_dump(), "learned_peaks": own.learned_peaks}
        profile = checked_profile(given.profile, "Profile")
        return DeferredReply(in_background(lambda: _store_if_new(profile)), self._apply)

    def set_rest(self, given: RestArguments, now: int) -> DeferredReply[StoredProfileReply]:
        """Sample a performer's neutral face after a countdown, and store it in their profile."""
        base = self._in_force(given)
        sampled = self._start_sampling(given, now + round(given.countdown * SECOND))
        learnt = in_background(
            lambda: _store(learn(base, RawSample.of(sampled.result()), {}).profile)
        )
        return DeferredReply(learnt, self._apply)

    def undo(self, given: PerformerArguments, now: int) -> DeferredReply[UndoProfileReply]:
        """Put back a performer's previous profile. They need not be sending."""
        name, source, roster = given.performer, None, self._engine.roster
        if any(one.name == name for one in roster) or (not name and roster.sending()):
            one = roster.named(name)
            name, source = one.name, one.source.name
        return DeferredReply(
            in_background(lambda: undo_profile(name or None, source)), self._restore
        )

    def send(self, event: Event | None, poses: list[Pose]) -> None:
        """Collect the tracked observations of the performers who are being sampled."""
        for sampler in self._samplers:
            for pose in poses:
                wanted = pose.performer == sampler.performer and sampler.start <= pose.time
                wanted = wanted and pose.source.part != "mouth"  # while their face is away
                if wanted and pose.observation and pose.observation.channels is not None:
                    sampler.observations.append(pose.observation)

    def poll(self, now: int) -> None:
        """Finish each sampling whose time is up."""
        for sampler in self._samplers:
            if now >= sampler.end:
                sampler.finished.set_result(sampler.observations)
        self._samplers = [sampler for sampler in self._samplers if now < sampler.end]
        self.due = min((sampler.end for sampler in self._samplers), default=NEVER)

    def _start_sampling(self, given: SampleArguments, start: int) -> Future[list[Observation]]:
        name = self._with_a_face(given).name
        end = start + round(given.seconds * SECOND)
        self._samplers.append(_Sampler(name, start, end, [], Future()))
        self.due = min(self.due, end)
        return self._samplers[-1].finished

    def _with_a_face(self, given: PerformerArguments) -> Performer:
        one = self._engine.roster.named(given.performer)
        if one.source.part == "mouth":
            raise CharfaceError(
                f"{one.name!r:.60} is only a voice, which needs no calibration. "
                "Its strengths are under lip_sync in the settings"
            )
        return one

    def _in_force(self, given: PerformerArguments) -> Profile:
        if self._engine.recipe.profile:
            raise CharfaceError(
                "The daemon was started with one profile for everyone. Start it without, first."
            )
        one = self._with_a_face(given)
        found = recipe_for(self._engine.recipes, one.origin).profile_for(one.name, one.source.name)
        return found or Profile(version=1, performer=one.name, source=one.source.name)

    def _apply(self, stored: tuple[Profile, Path]) -> StoredProfileReply:
        for origin, recipe in list(self._engine.recipes.items()):
            self._submit(Retune(clock(), recipe.including(stored[0]), origin))
        return {"path": str(stored[1]), "applied": self._engine.recipe.profile is None}

    def _restore(self, undone: UndoneProfile) -> UndoProfileReply:
        key = undone.removed.performer, undone.removed.source
        for origin, recipe in list(self._engine.recipes.items()):
            changed = recipe.only_for(recipe.profiles.keys() - {key})
            if undone.restored:
                changed = changed.including(undone.restored)
            self._submit(Retune(clock(), changed, origin))
        return undone.as_reply()


def _store_if_new(profile: Profile) -> tuple[Profile, Path]:
    """A profile that is stored already is not written again, or undo would need two steps."""
    for path, stored in stored_profiles().items():
        if stored == profile:
            return profile, path
    return _store(profile)


def _store(profile: Profile) -> tuple[Profile, Path]:
    path = profile_path(profile.performer, profile.source)
    save_profile(profile, path)
    return profile, path
