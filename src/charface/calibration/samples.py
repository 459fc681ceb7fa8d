"""One performer's raw channels in a recording."""

from typing import NamedTuple

import numpy as np

from charface.calibration.learn import rest_shape
from charface.errors import CharfaceError
from charface.face.channels import Floats, Source
from charface.inputs.livelink import Packet
from charface.offline.timeline import Timeline, Track
from charface.takes.recordings import Recording

REST_SECONDS = 1.0
MAX_FRAMES = 120_000  # over half an hour at 60 Hz


class Samples(NamedTuple):
    performer: str
    source: Source
    time: Floats  # (n,) seconds from the first frame, of the frames with a face
    raw: Floats  # (n, 61)
    rest_shape: str | None  # of the first second


def read_samples(
    recording: Recording, performer: str | None = None, prefer: Source | None = None
) -> Samples:
    """Among several performers, the one who is named, or else the only one of source `prefer`."""
    timeline = Timeline(recording, pre_roll=False)
    rows: dict[Track, list[tuple[float, Floats]]] = {}
    resting: dict[Track, list[Packet]] = {}
    for track, seconds, frame in timeline:
        if frame.packet and frame.packet.channels is not None:
            rows.setdefault(track, []).append((seconds, frame.packet.channels))
            if seconds < REST_SECONDS:
                resting.setdefault(track, []).append(frame.packet)
            if len(rows[track]) > MAX_FRAMES:
                raise CharfaceError(f"{recording.path} has over {MAX_FRAMES:,} frames, the limit")
    if not timeline.tracks:
        raise timeline.nobody()
    if not rows:
        raise CharfaceError(f"No face is in view in {recording.path}")
    tracks = [track for track in rows if performer is None or performer in track.names]
    tracks = [track for track in tracks if track.source == prefer] or tracks
    if len(tracks) != 1:
        names = ", ".join(repr(track.names[-1]) for track in rows)
        raise CharfaceError(f"{recording.path} holds {names}. Choose one with --performer.")
    time, raw = map(np.array, zip(*rows[tracks[0]], strict=True))
    return Samples(
        tracks[0].names[-1], tracks[0].source, time, raw, rest_shape(resting.get(tracks[0], ()))
    )
