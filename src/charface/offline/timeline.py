"""Runs a recording through a stage, and lays each performer's frames on one timeline."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from charface.engine.engine import Stage
from charface.engine.events import SECOND
from charface.engine.pose import Frame
from charface.errors import CharfaceError
from charface.face.channels import Source
from charface.offline.options import Overrides
from charface.rig import Rig
from charface.settings import Settings
from charface.takes.reader import TakeReader
from charface.takes.recordings import Recording
from charface.webcam.video import Video


@dataclass(eq=False)
class Track:
    """One performer in a recording, through renaming and through long absences."""

    first: Frame
    last: Frame  # the latest that came from a packet
    seconds: float = 0.0  # from `first` to `last`
    seq: int = 0
    names: list[str] = field(default_factory=list)

    @property
    def source(self) -> Source:
        return "webcam" if self.first.packet and self.first.packet.camera_time else "livelink"

    def timecode_seconds(self) -> float | None:
        """The time of day of the first frame, by the sender's clock."""
        time = self.first.packet.time if self.first.packet else None
        return (time.seconds() or 0.0) % 86400 if time and time.timecode() else None

    def place(self, frame: Frame) -> float:
        """The frame's time, in seconds from the first."""
        by_arrival = (frame.time - self.last.time) / SECOND
        forgotten, self.seq = frame.seq < self.seq, frame.seq
        if frame.packet is None:
            return self.seconds + by_arrival
        self.seconds += by_arrival if forgotten else frame.elapsed - self.last.elapsed
        self.last = frame
        return self.seconds


class Timeline:
    def __init__(
        self, recording: Recording, overrides: Overrides | None = None, pre_roll: bool = True
    ) -> None:
        overrides = overrides or Overrides()
        self.recording = recording
        self.stage = Stage(overrides.over(overrides.present or Settings().recipe()))
        self.tracks: list[Track] = []
        self._events = overrides.applied(recording.events())
        wanted = self.stage.recipe.tuning.solve.enabled
        if overrides.solve or (wanted and (overrides.replace or isinstance(recording, Video))):
            from charface.webcam.estimating_offline import solving  # SciPy is slow to import

            rig = overrides.rig or Rig.load(overrides.dna)
            self._events = solving(self._events, self.stage.recipe, rig, self._warn)
        self._unheeded: str | None = None
        self._by_name: dict[str, Track] = {}
        opening = recording.opening if isinstance(recording, TakeReader) else None
        self._start = opening.time + opening.pre_roll if opening and not pre_roll else 0
        if opening and opening.recipe.tuning.solve.enabled and overrides.solve is None:
            if overrides.replace and not wanted:
                self._unheeded = (
                    "it was solved live, but these settings use the scores: give --solve"
                )
            elif overrides.profile and not overrides.replace:
                self._unheeded = "it keeps its live solve: give --solve to use this profile's rest"

    def __iter__(self) -> Iterator[tuple[Track, float, Frame]]:
        for event in self._events:
            for frame in self.stage.apply(event):
                track = self._by_name.get(frame.performer)
                if track is None:
                    if frame.packet is None or frame.time < self._start:
                        continue
                    track = self._by_name[frame.performer] = self._track_for(frame)
                    track.names.append(frame.performer)
                yield track, track.place(frame), frame
        if self._unheeded:
            self._warn(self._unheeded)

    def _warn(self, warning: str) -> None:
        self.recording.warnings.append(warning)

    def nobody(self) -> CharfaceError:
        """The error for a recording that gave no frames."""
        causes = [why for _, why in self.stage.complaints.values()] + self.recording.warnings[::-1]
        because = f" ({causes[0]})" if causes else ""
        return CharfaceError(f"{self.recording.path} holds no performance{because}")

    def _track_for(self, frame: Frame) -> Track:
        for track in self.tracks:
            before, now = track.last.packet, frame.packet
            if before and now and before.device == now.device and frame.seq == track.seq + 1:
                return track  # renamed
        self.tracks.append(Track(frame, frame))
        return self.tracks[-1]
