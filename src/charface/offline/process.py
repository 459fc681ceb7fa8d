"""Turns a performer's frames into finished curves, a stretch at a time, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from charface.documents import Document
from charface.engine.performer import SILENCE_SECONDS
from charface.engine.pose import Frame
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.face.channels import Floats, widened
from charface.offline.curves import Curves
from charface.offline.options import Overrides
from charface.offline.resample import resample
from charface.offline.timeline import Timeline, Track
from charface.takes.recordings import Recording

Smoothing = Literal["live", "offline", "off"]

STRETCH = 12_000  # rows
_MARGIN = 1300  # rows on either side that a stretch can see: over the longest hold and ease
_LONGEST = 48 * 3600  # seconds that may be resampled


@dataclass(frozen=True)
class Options:
    smoothing: Smoothing | None = None  # None keeps the recorded setting
    fps: float | None = None  # None gives a row for each input frame
    overrides: Overrides = field(default_factory=Overrides)
    pre_roll: bool = True
    glide: bool = True  # whether a face that comes back does so gradually, as it does live

    def timeline(self, recording: Recording) -> Timeline:
        offline = self.smoothing == "offline"
        changes: Document = {} if self.glide and not offline else {"face_loss": {"come_back": 0}}
        if self.smoothing:
            changes["smoothing"] = {"mode": "off" if offline else self.smoothing}
        return Timeline(recording, replace(self.overrides, changes=changes), self.pre_roll)


class ChoosePerformer(CharfaceError):
    names: list[str]


class _Row(NamedTuple):
    time: float
    tracked: bool
    pose: Floats
    recipe: Recipe
    measured: bool  # False for a row that was made up to span a silence


class Finisher:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._rows: list[_Row] = []
        self._given = 0  # rows at the start that are only there as a margin
        self._next_frame = 0

    def add(self, seconds: float, frame: Frame) -> bool:
        """Whether a stretch is ready for `take`."""
        rows = self._rows
        if frame.packet and rows and not rows[-1].measured:
            self._end_silence(seconds)
        rows.append(_Row(seconds, frame.tracked, frame.pose, frame.recipe, bool(frame.packet)))
        return bool(frame.packet) and len(rows) >= self._given + STRETCH + _MARGIN

    def _end_silence(self, seconds: float) -> None:
        rows = self._rows
        # Packets that the network held up show that the silence was shorter than it seemed.
        while not rows[-1].measured and rows[-1].time >= seconds:
            rows.pop()
        if not rows[-1].measured:  # rows to glide back on
            last, lead_in = rows[-1], seconds - np.arange(SILENCE_SECONDS, 0.01, -1 / 60)
            rows += [last._replace(time=time) for time in lead_in if time > last.time]

    def take(self, last: bool = False) -> Iterator[Curves]:
        rows, fps = self._rows, self._options.fps
        while not rows[-1].measured:
            rows.pop()
        times, tracked, poses, recipes, from_packets = zip(*rows, strict=True)
        if len(widths := set(map(len, poses))) > 1:  # the solver was switched on or off
            poses = tuple(widened(pose, max(widths)) for pose in poses)
        curves = Curves(*map(np.array, (times, tracked, poses, recipes)))
        measured, end = np.array(from_packets), len(rows) - (0 if last else _MARGIN)
        if self._options.smoothing == "offline":
            from charface.offline.smoothing import finish_offline  # SciPy is slow to import

            curves = finish_offline(curves)
        if fps is None:
            measured[: self._given] = measured[end:] = False
            if measured.any():
                yield curves.rows(measured)
        else:
            if rows[end - 1].time > _LONGEST:
                raise CharfaceError("The recording spans over 48 hours, the limit for resampling")
            frames = range(self._next_frame, round(rows[end - 1].time * fps) + 1)
            self._next_frame = frames.stop
            for start in range(0, len(frames), STRETCH):
                yield resample(curves, fps, frames[start : start + STRETCH])
        self._rows, self._given = rows[end - _MARGIN :], _MARGIN


def finish(
    timeline: Timeline, options: Options, wanted: Callable[[Track], bool]
) -> Iterator[tuple[Track, Curves]]:
    """Each wanted track's stretches, in order."""
    finishers: dict[Track, Finisher] = {}
    for track, seconds, frame in timeline:
        if track not in finishers:
            if not frame.packet or not wanted(track):
                continue
            finishers[track] = Finisher(options)
            track.first, track.seconds, seconds = frame, 0.0, 0.0  # later, if chosen by a new name
        if finishers[track].add(seconds, frame):
            yield from ((track, curves) for curves in finishers[track].take())
    if not timeline.tracks:
        raise timeline.nobody()
    for track, finisher in finishers.items():
        yield from ((track, curves) for curves in finisher.take(last=True))


def finish_one(
    recording: Recording, options: Options, performer: str | None
) -> Iterator[tuple[Track, Curves]]:
    """The stretches of `performer`, who need not be named if there is only one."""
    timeline = options.timeline(recording)

    def choose_one(cause: str) -> ChoosePerformer:
        names = ", ".join(repr(name) for track in timeline.tracks for name in track.names)
        error = ChoosePerformer(f"{recording.path} {cause}. Choose with --performer: {names}")
        error.names = [track.names[0] for track in timeline.tracks]
        return error

    def wanted(track: Track) -> bool:
        if performer is None and len(timeline.tracks) > 1:
            for _ in timeline:  # to learn everyone's name
                pass
            raise choose_one("has several performers")
        return performer is None or performer in track.names

    found = False
    for stretch in finish(timeline, options, wanted):
        found = True
        yield stretch
    if not found:
        raise choose_one(f"has no performer {performer!r:.60}")
