"""Turns a recording into finished curves, a chunk at a time, in bounded memory."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from charface.body.pose import SkeletonPose, blend
from charface.engine.events import SECOND
from charface.engine.pose import Fused, Pose
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.face.channels import HEAD
from charface.face.source import SILENCE_SECONDS
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import quaternion
from charface.offline.body_track import no_body_error
from charface.offline.curves import Curves
from charface.offline.dropouts import list_spans
from charface.offline.fusion import fuse_offline
from charface.offline.options import ProcessOptions
from charface.offline.resample import resample
from charface.offline.timeline import PerformerTrack, Timeline
from charface.recording.base import Recording
from charface.recording.sound import SoundRecording

CHUNK_ROWS = 12_000  # rows
_MARGIN = 1300  # rows on either side that a chunk can see: over the longest hold and ease
_SAME = 1e-4  # seconds: timecodes are rounded
_LEAST_STEP = 0.004  # seconds from a row between two frames to the next frame
_LONG_SILENCE = 1.0  # seconds without a packet, by which the face has eased to rest
_LONGEST = 48 * 3600  # seconds that may be resampled

Chunks = Iterable[tuple[PerformerTrack, Curves]]


class ChoosePerformer(CharfaceError):
    """A recording has several performers, or not the one who was named."""

    def __init__(self, timeline: Timeline, cause: str) -> None:
        listed = ", ".join(repr(name) for track in timeline.tracks for name in track.names)
        super().__init__(f"{timeline.recording.path} {cause}. Choose with --performer: {listed}")
        self.names = [track.names[0] for track in timeline.tracks]


def process(
    recording: Recording,
    options: ProcessOptions,
    performer: str | None = None,
    everyone: bool = False,
    needs_body: bool = False,
) -> Iterator[tuple[PerformerTrack, Curves]]:
    """Yield the chunks of `everyone`, or of `performer`, who need not be named if alone.

    Times count from each track's first row, which lies `PerformerTrack.offset` into the range.
    If it `needs_body`, or the options ask for one, a result without one is refused.
    """
    needs_body |= options.body in ("upper", "full")
    if needs_body and (options.body == "off" or not _may_have_body(recording, options)):
        raise no_body_error(recording, options)
    timeline = Timeline(recording, options)
    processors: dict[PerformerTrack, _ChunkProcessor] = {}
    was_streamed = recording.opening is not None
    for track, seconds, pose in (poses := iter(timeline)):
        if track not in processors:
            if not pose.observation or performer not in (None, pose.performer):
                continue
            if processors and performer is None and not everyone:
                for _ in poses:  # to learn everyone's name
                    pass
                raise ChoosePerformer(timeline, "has several performers")
            # That may be later than the track's start, if it was chosen by a new name.
            track.first, delay = pose, timeline.start_of(track) + seconds
            if options.since_record and timeline.recorded:
                delay = track.after(timeline.recorded)
            processors[track] = _ChunkProcessor(track, options, seconds, delay, was_streamed)
        if processors[track].add(seconds, pose):
            yield from ((track, curves) for curves in processors[track].take())
    if not timeline.tracks:
        raise timeline.nobody()
    if not processors:
        raise ChoosePerformer(timeline, f"has no performer {performer!r:.60}")
    for track in timeline.tracks:
        if track in processors:
            yield from ((track, curves) for curves in processors[track].take(last=True))
    if not any(track.length for track in processors):
        first = min(processor.delay for processor in processors.values())
        last = max(processor.delay + processor.latest for processor in processors.values())
        raise CharfaceError(
            f"No frame of {recording.path} lies in that range: "
            f"it runs from {round(first, 2):g} to {last:.2f} s"
        )
    if needs_body and not any(processor.has_body for processor in processors.values()):
        raise no_body_error(recording, options)
    _check_faces(timeline, options, processors)


def _may_have_body(recording: Recording, options: ProcessOptions) -> bool:
    if recording.needs_tracking:
        return options.tracks_body is not None
    return not isinstance(recording, SoundRecording)


def _check_faces(
    timeline: Timeline, options: ProcessOptions, processors: "dict[PerformerTrack, _ChunkProcessor]"
) -> None:
    """Refuse a result with no face or body in any frame, and warn of what the rows lack."""
    recording = timeline.recording
    if not any(processor.tracked or processor.has_body for processor in processors.values()):
        where = " in that range" if options.start or options.end is not None else ""
        causes = f" ({'; '.join(recording.warnings)})" if recording.warnings else ""
        if len(processors) < len(timeline.tracks):
            causes = f" of {next(iter(processors)).names[-1]!r:.60}"
        raise CharfaceError(f"No frame of {recording.path}{where} has a face{causes}")
    for track, processor in processors.items():
        name = f"{track.names[-1]!r:.60}"
        body_alone = processor.has_body and not processor.tracked
        if processor.tracked < processor.frames / 2 and not body_alone:
            count = f"{processor.tracked:,} of {processor.frames:,} frames"
            recording.warn(f"the face of {name} was seen in only {count}")
        # A camera's outages and a table's gaps have their own warnings.
        if processor.silences and not track.timing.exact:
            recording.warn(f"nothing came from {name} {list_spans(processor.silences, 0)}")


class _Row(NamedTuple):
    time: float
    tracked: bool
    channels: Float64Array
    extras: dict[str, float]
    recipe: Recipe
    measured: bool  # False for a row that was made up to span a silence
    body: SkeletonPose | None
    fused: Fused | None

    @property
    def between_frames(self) -> bool:
        return self.fused is not None and self.fused.between_frames


class _ChunkProcessor:
    """Collects one track's poses, and smooths and resamples them in overlapping chunks."""

    def __init__(
        self,
        track: PerformerTrack,
        options: ProcessOptions,
        start: float,
        delay: float,
        was_streamed: bool,
    ) -> None:
        """`start` is the track's own time at its first pose, and `delay` the take's time then.

        What `was_streamed` keeps its mouth as it was fused live, unless it is smoothed offline.
        """
        self._was_streamed = was_streamed
        self._track, self._options, self._start = track, options, start
        track.begins, self.latest = max(options.start - delay, 0), 0.0
        self.delay, track.fps = delay, options.fps
        self.frames = self.tracked = 0  # rows given so far: all, and those with a face
        self.has_body = False
        self._needs_smoothing = False  # a voice alone is smooth already, and its closures are sharp
        self.silences: list[tuple[int, int]] = []  # long ones, in nanoseconds of the take's time
        self._end = math.inf if options.end is None else options.end - delay
        self._rows: list[_Row] = []
        self._given = 0  # rows at the start that are only there as a margin
        self._next_frame = 0

    def add(self, seconds: float, pose: Pose) -> bool:
        """Keep a pose, and say whether a chunk is ready for `take`."""
        rows, measured, seconds = self._rows, pose.observation is not None, seconds - self._start
        if measured:
            self._needs_smoothing |= pose.source.part != "mouth"
            self._track.floor.add(seconds, (pose.time - self._track.first.time) / SECOND)
            in_range = seconds > self._track.begins and self.latest < self._end
            if seconds - self.latest > _LONG_SILENCE and in_range:
                start, end = (
                    round((self.delay + each) * SECOND) for each in (self.latest, seconds)
                )
                self.silences.append((start, end))
            self.latest = seconds
            # Rows between frames are timed by arrival, so a frame that came late may precede some.
            while rows and rows[-1].between_frames and rows[-1].time > seconds - _LEAST_STEP:
                rows.pop()
        if measured and rows and not rows[-1].measured:
            self._end_silence(seconds)
            if self._options.smoothing == "offline" and self._track.has_fitted_body and pose.body:
                self._bridge_body(seconds, pose.body)
        face, fused = (pose.tracked, pose.channels, pose.extras), pose.fused
        kept = measured or (fused is not None and fused.between_frames)
        rows.append(_Row(seconds, *face, pose.recipe, kept, pose.body, fused))
        return measured and len(rows) >= self._given + CHUNK_ROWS + _MARGIN

    def _end_silence(self, seconds: float) -> None:
        rows = self._rows
        # Packets that the network held up show that the silence was shorter than it seemed.
        while (rows[-1].between_frames or not rows[-1].measured) and rows[-1].time >= seconds:
            rows.pop()
        if not rows[-1].measured:  # rows to glide back on
            last, lead_in = rows[-1], seconds - np.arange(SILENCE_SECONDS, 0.01, -1 / 60)
            rows += [last._replace(time=time) for time in lead_in if time > last.time]

    def _bridge_body(self, seconds: float, body: SkeletonPose) -> None:
        """Move the body through a short silence, in which it has only held its pose."""
        rows = self._rows
        first = len(rows) - 1
        while not rows[first].measured and (before := rows[first - 1].body) and before.has_body:
            first -= 1
        start, gap = rows[first], seconds - rows[first].time
        if start.body and start.body.has_body and gap <= _LONG_SILENCE:
            for index, row in enumerate(rows[first + 1 :], first + 1):
                fraction = (row.time - start.time) / gap
                rows[index] = row._replace(body=blend(start.body, body, fraction))

    def take(self, last: bool = False) -> Iterator[Curves]:
        """Finish the rows so far. Unless they are the `last`, a margin stays for the next time."""
        for curves in self._finish(last):
            if not self.frames:
                self._track.offset = self._offset(curves)
            self.frames += len(curves.time)
            self.tracked += int(curves.tracked.sum())
            self.has_body = self.has_body or curves.has_body
            yield curves

    def _offset(self, first: Curves) -> float:
        """Seconds from the range's start to the first row, on a whole frame if there is a rate."""
        late, fps = max(self.delay - self._options.start, 0), self._options.fps
        if fps:
            return round(late * fps) / fps
        # Senders tick out of phase. One who was already sending starts with the others.
        step = np.median(np.diff(first.time)) if len(first.time) > 1 else 0
        return late if late > 1.5 * step else 0.0

    def _smoothed(self, rows: list[_Row]) -> Curves:
        curves, smooth = _as_curves(rows), None
        if self._options.smoothing == "offline" and self._needs_smoothing:
            from charface.offline.smoothing import smooth_offline  # SciPy is slow to import

            smooth = functools.partial(smooth_offline, fitted_body=self._track.has_fitted_body)
        if curves.body and self._options.body == "upper":
            curves = curves._replace(body=curves.body.upper_body())
        if (smooth or not self._was_streamed) and any(row.fused for row in rows):
            return fuse_offline(curves, [row.fused for row in rows], smooth)
        return smooth(curves) if smooth else curves

    def _finish(self, last: bool) -> Iterator[Curves]:
        rows, fps, track = self._rows, self._options.fps, self._track
        while not rows[-1].measured:
            rows.pop()
        curves, end = self._smoothed(rows), len(rows) - (0 if last else _MARGIN)
        if fps is None:
            measured = np.array([row.measured for row in rows])
            measured[: self._given] = measured[end:] = False
            measured &= (curves.time > track.begins - _SAME) & (curves.time < self._end + _SAME)
            if measured.any():
                kept = curves.rows(measured)
                track.begins = track.begins if track.length else float(kept.time[0])
                step = np.median(np.diff(curves.time)) if len(rows) > 1 else 1 / 60
                track.length = float(kept.time[-1] - track.begins + step)
                yield kept._replace(time=kept.time - track.begins)
        else:
            if rows[end - 1].time > _LONGEST:
                raise CharfaceError("The recording spans over 48 hours, the limit for resampling")
            # Half a frame counts as one, whichever way the sum of the steps was rounded.
            curves = curves._replace(time=curves.time - track.begins)
            until = min(rows[end - 1].time, self._end) - track.begins
            frames = range(self._next_frame, round(until * fps + 1e-6) + 1)
            self._next_frame += len(frames)
            track.length = self._next_frame / fps
            for start in range(0, len(frames), CHUNK_ROWS):
                yield resample(curves, fps, frames[start : start + CHUNK_ROWS])
        self._rows, self._given = rows[end - _MARGIN :], _MARGIN


def _as_curves(rows: list[_Row]) -> Curves:
    times, tracked, channels, extras, recipes, *_ = zip(*rows, strict=True)
    pose, names = np.array(channels), tuple(sorted(set().union(*extras)))
    if names:
        pose = np.column_stack([pose, [[row.get(name, 0.0) for name in names] for row in extras]])
    return Curves(
        np.array(times), np.array(tracked), pose, np.array(recipes), names, _body_tracks(rows)
    )


def _body_tracks(rows: list[_Row]) -> SkeletonPose | None:
    """Stack the rows' skeletons, if any has a body. In the others, only the head is driven."""
    if all(row.body is None for row in rows):
        return None
    skeletons = [row.body or SkeletonPose.of_head(quaternion(*row.channels[HEAD])) for row in rows]
    return SkeletonPose(*(np.array(track) for track in zip(*skeletons, strict=True)))
