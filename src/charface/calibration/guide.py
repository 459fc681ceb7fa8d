"""Guided calibration against a running daemon. The caller shows the prompts."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from charface.calibration import sides
from charface.calibration.learn import CalibrationResult, RawSample, learn
from charface.calibration.routine import routine
from charface.errors import CharfaceError
from charface.face.estimator_table import estimator_spec
from charface.face.profile import Profile
from charface.geometry.arrays import Float64Array
from charface.inputs.table import SOURCES
from charface.util.documents import look_up
from charface.wire import ops
from charface.wire.connection import Connection

_REST = "Relax your face, lips together, and look straight ahead"


class Cue(NamedTuple):
    """What to show the performer at one moment of a guided calibration."""

    step: int  # 0 is rest
    steps: int
    prompt: str
    note: str  # a countdown, or how the pose went
    channels: list[str]  # those that the pose should move
    good: bool = False  # the note says that the pose went well


def profile_in_force(daemon: Connection, performer: str | None) -> Profile:
    """Ask the daemon for a performer's profile. It is blank if they have none."""
    return Profile(**daemon.call(ops.GET_PROFILE, performer=performer)["profile"])


def put_in_force(daemon: Connection, profile: Profile) -> str:
    """Have the daemon use and keep `profile`, and give the path at which it keeps it."""
    return daemon.call(ops.SET_PROFILE, profile=profile.model_dump(exclude_none=True))["path"]


def guide(
    daemon: Connection, base: Profile, neutral_only: bool, pace: float
) -> Iterator[Cue | CalibrationResult]:
    """Yield cues to show at once, and last the result. `pace` is the seconds for each pose."""

    def sample(seconds: float) -> RawSample:
        reply = daemon.call(ops.SAMPLE, wait=seconds, performer=base.performer, seconds=seconds)
        rows = np.frombuffer(reply["channels"], "<f4").reshape(-1, reply["width"])
        if learned := reply["learned"]:
            rows = np.hstack([rows, np.frombuffer(learned, "<f4").reshape(len(rows), -1)])
        return RawSample(rows.astype(float), reply["shape"], reply["made_by"])

    source = look_up(SOURCES, base.source, "source")
    absent, estimator = list[str](), ""
    for performer in daemon.call(ops.STATUS)["performers"]:
        if performer["name"] == base.performer:
            absent, estimator = performer["absent"], performer["estimator"] or ""
    sees_all = bool(base.taught) or estimator_spec(estimator).calibrates_peaks
    steps = [] if neutral_only else routine(source, sees_all, absent)
    checks_sides = source.unsure_sides and not neutral_only
    total = len(steps) + 1 if checks_sides else len(steps)
    for count in "321":
        yield Cue(0, total, _REST, count, [])
        time.sleep(pace / 4)
    yield Cue(0, total, _REST, "Hold still", [])
    rest = sample(pace / 2)
    learn(base, rest, {})  # with no face, fail now
    motions: dict[str, Float64Array] = {}
    if checks_sides:
        cue = Cue(1, total, sides.PROMPT, "", ["EyeBlinkLeft"])
        yield cue
        found = sides.detect_mirroring(rest.rows, sample(pace).rows)
        if found.face_mirrored is None:
            yield cue._replace(note="Once more, and hold it")
            found = sides.detect_mirroring(rest.rows, sample(pace).rows)
        yield cue._replace(
            note=_apply_side_swap(daemon, source.name, found), good=found.face_mirrored is False
        )
        time.sleep(pace / 2)
    for number, step in enumerate(steps, 1 + total - len(steps)):
        cue = Cue(number, total, step.prompt, "", step.channels)
        yield cue
        frames = sample(pace).rows
        performed = dict.fromkeys(step.channels, frames)
        weak = learn(base, rest, performed).weak
        if len(weak) == len(performed):
            yield cue._replace(note="Once more, bigger" if len(frames) else "No face. Once more")
            performed = dict.fromkeys(step.channels, sample(pace).rows)
            weak = learn(base, rest, performed).weak
        yield cue._replace(note=f"Weak: {', '.join(weak)}" if weak else "Good", good=not weak)
        time.sleep(pace / 6)
        motions |= performed
    result = learn(base, rest, motions)
    if checks_sides:
        # A caller that cancels stops at a cue, so nothing is saved after that.
        cue = Cue(total, total, "Done", "", [])
        yield cue
        key = f"swap_sides.{source.name}"
        try:
            daemon.call(ops.SAVE_SETTINGS, wait=5, only=[key])
        except CharfaceError as error:  # no reason to lose the calibration
            yield cue._replace(note=f"{key} holds only until the daemon stops. {error}")
            time.sleep(pace)
    yield result


def _apply_side_swap(daemon: Connection, source: str, found: sides.MirrorCheck) -> str:
    """Set the source's switch by what was found, without saving it, and say so."""
    if found.face_mirrored is None:
        return "No wink was seen, so the sides were not checked"
    if found.head_mirrored:
        if found.face_mirrored:
            return f"It came back mirrored, head too. Undo that in the app, or set mirror.{source}"
        return "The head came back mirrored, but not the face: see head.yaw.invert"
    swapped: bool = daemon.call(ops.SETTINGS)["settings"]["swap_sides"].get(source, False)
    if swapped != found.face_mirrored:
        daemon.call(ops.SETTINGS, changes={"swap_sides": {source: found.face_mirrored}})
    if found.face_mirrored:
        return f"It came back mirrored. The setting swap_sides.{source} now mends that"
    if swapped:
        return f"The sides are right, so swap_sides.{source} is now off"
    return "The sides are right"
