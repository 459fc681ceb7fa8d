"""What a recording holds, found in one pass and in constant memory."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field

from charface.engine.pose import Pose
from charface.face.observation import MadeBy
from charface.face.source import SILENCE_SECONDS
from charface.offline.options import ProcessOptions
from charface.offline.timeline import PerformerTrack, Timeline
from charface.recording.base import Recording

GAPS_KEPT = 10
_USUAL_RATE = 30  # for a recording too short to show one


@dataclass
class PerformerSummary:
    """One performer's frames, losses and gaps. Times are in seconds."""

    names: list[str]
    timecode: str | None  # of the first frame
    start: float = 0.0  # seconds into the take's one timeline; other times count from here
    frames: int = 0
    seconds: float = 0.0
    lost: int = 0
    has_body: bool = False
    gap_count: int = 0  # times without a face: the phone saw none, or sent nothing
    gap_seconds: float = 0.0
    gaps: list[tuple[float, float]] = field(default_factory=list)  # the first few: from, to
    made_by: dict[MadeBy, None] = field(default_factory=dict)  # a webcam's, in order
    damaged_seconds: float = 0.0  # that the file lacks, which is no fault of the sender's
    _silent_seconds: float = 0.0
    _arrived: int = 0
    _silences: int = 0
    _face_seen: float = 0.0
    _in_gap: bool = False
    _lost_so_far: int | None = None

    @property
    def rate(self) -> float:
        """Frames a second while the phone was sending, lost ones included."""
        sending = self.seconds - self._silent_seconds
        return (self.frames - 1 - self._silences + self.lost) / sending if sending > 0 else 0.0

    def add(self, seconds: float, pose: Pose, damage: Sequence[int]) -> None:
        """Count a packet's pose. `damage` is the times at which the file lacks something."""
        step = seconds - self.seconds
        damaged = self.frames and bisect(damage, pose.time) > bisect(damage, self._arrived)
        if damaged:
            self.end_gap()
        self.seconds, self._arrived = seconds, pose.time
        self.frames += 1
        self.has_body = self.has_body or pose.has_body
        if damaged:
            self.damaged_seconds += step
            self._silent_seconds += step
            self._silences += 1
            self._face_seen = seconds
        elif step > SILENCE_SECONDS:
            self._silent_seconds += step
            self._silences += 1
            self._in_gap = True
        elif self._lost_so_far is not None:
            self.lost += max(pose.lost - self._lost_so_far, 0)
        self._lost_so_far = pose.lost
        if pose.tracked and pose.observation and (made_by := pose.observation.made_by):
            self.made_by[made_by] = None
        if pose.tracked:
            self.end_gap()
            self._face_seen = seconds
        else:
            self._in_gap = True

    def end_gap(self) -> None:
        """Close the open gap, if there is one, at the latest frame."""
        if self._in_gap:
            self._in_gap = False
            self.gap_count += 1
            self.gap_seconds += self.seconds - self._face_seen
            if len(self.gaps) < GAPS_KEPT:
                self.gaps.append((self._face_seen, self.seconds))


@dataclass
class Summary:
    """A recording's performers, and the packets that were dropped, by cause."""

    performers: list[PerformerSummary]
    dropped: dict[str, int]
    complaints: list[str]
    seconds: float  # to the last frame, without the pre-roll: In and Out lie within this


def summarise(recording: Recording) -> Summary:
    """Run a recording through the engine, and count what it holds."""
    timeline = Timeline(recording, ProcessOptions(smoothing="off"))
    performers: dict[PerformerTrack, PerformerSummary] = {}
    after_record: dict[PerformerTrack, float] = {}  # the seconds of each one's first such frame
    for track, seconds, pose in timeline:
        if pose.observation:
            if track not in performers:
                performers[track] = PerformerSummary(track.names, pose.observation.timecode.text())
            performers[track].add(seconds, pose, recording.damage)
            if pose.time >= timeline.recorded:
                after_record.setdefault(track, seconds)
    for track, performer in performers.items():
        performer.end_gap()
        performer.start = timeline.start_of(track)
        if track.timing.off_rate:  # the frames that it skips never were
            performer.lost = 0
    complaints = [why for _, why in timeline.engine.complaints.values()]
    in_order = [performers[track] for track in timeline.tracks]
    end = max((each.start + each.seconds for each in in_order), default=0.0)
    start = min((performers[track].start + at for track, at in after_record.items()), default=end)
    return Summary(in_order, dict(timeline.engine.dropped), complaints, end - start)


def frame_rate(recording: Recording, performer: str | None) -> float:
    """Return the rate that a video states, or else a performer's, in whole frames a second."""
    if stated := recording.frame_rate():
        return stated
    performers = summarise(recording).performers
    rates = [each.rate for each in performers if performer in (None, *each.names)]
    return min(round(max(rates, default=0)), 1000) or _USUAL_RATE
