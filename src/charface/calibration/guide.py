"""Guided calibration against a running daemon. The caller shows the prompts."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from charface.calibration.learn import Result, Sample, learn
from charface.calibration.routine import routine
from charface.documents import look_up
from charface.face.profile import Profile
from charface.geometry.arrays import Floats
from charface.inputs.table import SOURCES
from charface.wire.connection import Connection

_REST = "Relax your face, lips together, and look straight ahead"


class Cue(NamedTuple):
    step: int  # 0 is rest
    steps: int
    prompt: str
    note: str  # a countdown, or how the pose went
    channels: list[str]  # those that the pose should move
    good: bool = False  # the note says that the pose went well


def profile_in_force(daemon: Connection, performer: str | None) -> Profile:
    return Profile(**daemon.request("profile", performer=performer)["profile"])


def put_in_force(daemon: Connection, profile: Profile) -> str:
    """Have the daemon use and keep `profile`, and give the path at which it keeps it."""
    return str(daemon.request("profile", profile=profile.model_dump(exclude_none=True))["path"])


def guide(
    daemon: Connection, base: Profile, neutral_only: bool, pace: float
) -> Iterator[Cue | Result]:
    """Give cues to show at once, and last the result. `pace` is the seconds for each pose."""

    def sample(seconds: float) -> Sample:
        reply = daemon.request("sample", wait=seconds, performer=base.performer, seconds=seconds)
        rows = np.frombuffer(reply["channels"], "<f4").reshape(-1, reply["width"])
        return Sample(rows.astype(float), reply["shape"], reply.get("made_by"))

    source = look_up(SOURCES, base.source, "source")
    steps = [] if neutral_only else routine(source, bool(base.taught))
    for count in "321":
        yield Cue(0, len(steps), _REST, count, [])
        time.sleep(pace / 4)
    yield Cue(0, len(steps), _REST, "Hold still", [])
    rest = sample(pace / 2)
    learn(base, rest, {})  # with no face, fail now
    motions: dict[str, Floats] = {}
    for number, step in enumerate(steps, 1):
        cue = Cue(number, len(steps), step.prompt, "", step.channels)
        yield cue
        these = dict.fromkeys(step.channels, frames := sample(pace).rows)
        if len(weak := learn(base, rest, these).weak) == len(these):
            yield cue._replace(note="Once more, bigger" if len(frames) else "No face. Once more")
            these = dict.fromkeys(step.channels, sample(pace).rows)
            weak = learn(base, rest, these).weak
        yield cue._replace(note=f"Weak: {', '.join(weak)}" if weak else "Good", good=not weak)
        time.sleep(pace / 6)
        motions |= these
    yield learn(base, rest, motions)
