"""Reads one performer's raw channels from a recording, and calibrates on them."""

from typing import NamedTuple

import numpy as np

from charface.calibration.learn import SCALED, Result, Sample, learn
from charface.errors import CharfaceError
from charface.face.observation import Observation
from charface.face.profile import Profile
from charface.geometry.arrays import Floats
from charface.offline.options import ProcessOptions
from charface.offline.timeline import Timeline, Track
from charface.takes.recordings import Recording

REST_SECONDS = 1.0
MAX_FRAMES = 120_000  # over half an hour at 60 Hz


class Samples(NamedTuple):
    performer: str
    source: str
    time: Floats  # (n,) seconds from the first frame, of the frames with a face
    raw: Floats  # (n, 61)
    rest: Sample  # the first second

    def calibrate(self, base: Profile, neutral_only: bool) -> Result:
        return learn(base, self.rest, {} if neutral_only else dict.fromkeys(SCALED, self.raw))


def read_samples(
    recording: Recording, performer: str | None = None, prefer: str | None = None
) -> Samples:
    """Read the performer who is named or, among several, the only one of the source `prefer`."""
    timeline = Timeline(recording, ProcessOptions(pre_roll=False))
    rows: dict[Track, list[tuple[float, Floats]]] = {}
    resting: dict[Track, list[Observation]] = {}
    for track, seconds, pose in timeline:
        if (seen := pose.observation) and seen.channels is not None:
            rows.setdefault(track, []).append((seconds, seen.channels))
            if seconds < REST_SECONDS:
                resting.setdefault(track, []).append(seen)
            if len(rows[track]) > MAX_FRAMES:
                raise CharfaceError(f"{recording.path} has over {MAX_FRAMES:,} frames, the limit")
    if not timeline.tracks:
        raise timeline.nobody()
    if not rows:
        raise CharfaceError(f"No face is in view in {recording.path}")
    tracks = [track for track in rows if performer is None or performer in track.names]
    tracks = [track for track in tracks if track.first.source.name == prefer] or tracks
    if len(tracks) != 1:
        names = ", ".join(repr(track.names[-1]) for track in rows)
        raise CharfaceError(f"{recording.path} holds {names}. Choose one with --performer.")
    (track,) = tracks
    time, raw = map(np.array, zip(*rows[track], strict=True))
    return Samples(
        track.names[-1], track.first.source.name, time, raw, Sample.of(resting.get(track, ()))
    )
