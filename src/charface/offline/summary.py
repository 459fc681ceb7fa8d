"""What a recording holds, found in one pass and in constant memory."""

from dataclasses import dataclass, field

from charface.engine.performer import SILENCE_SECONDS
from charface.engine.pose import Pose
from charface.face.observation import MadeBy
from charface.offline.options import ProcessOptions
from charface.offline.timeline import Timeline, Track
from charface.takes.recordings import Recording

GAPS_KEPT = 10


@dataclass
class PerformerSummary:
    names: list[str]
    timecode: str | None  # of the first frame
    frames: int = 0
    seconds: float = 0.0
    lost: int = 0
    gap_count: int = 0  # times without a face: the phone saw none, or sent nothing
    gap_seconds: float = 0.0
    gaps: list[tuple[float, float]] = field(default_factory=list)  # the first few: from, to
    made_by: dict[MadeBy, None] = field(default_factory=dict)  # a webcam's, in order
    _silent_seconds: float = 0.0
    _silences: int = 0
    _face_seen: float = 0.0
    _in_gap: bool = False
    _lost_so_far: int | None = None

    @property
    def rate(self) -> float:
        """Frames a second while the phone was sending, lost ones included."""
        sending = self.seconds - self._silent_seconds
        return (self.frames - 1 - self._silences + self.lost) / sending if sending > 0 else 0.0

    def add(self, seconds: float, pose: Pose) -> None:
        step, self.seconds = seconds - self.seconds, seconds
        self.frames += 1
        if step > SILENCE_SECONDS:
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
        if self._in_gap:
            self._in_gap = False
            self.gap_count += 1
            self.gap_seconds += self.seconds - self._face_seen
            if len(self.gaps) < GAPS_KEPT:
                self.gaps.append((self._face_seen, self.seconds))


@dataclass
class Summary:
    performers: list[PerformerSummary]
    dropped: dict[str, int]
    complaints: list[str]


def summarise(recording: Recording) -> Summary:
    timeline = Timeline(recording, ProcessOptions(smoothing="off"))
    performers: dict[Track, PerformerSummary] = {}
    for track, seconds, pose in timeline:
        if pose.observation:
            if track not in performers:
                performers[track] = PerformerSummary(track.names, pose.observation.timecode.text())
            performers[track].add(seconds, pose)
    for performer in performers.values():
        performer.end_gap()
    complaints = [why for _, why in timeline.engine.complaints.values()]
    return Summary(list(performers.values()), dict(timeline.engine.dropped), complaints)
