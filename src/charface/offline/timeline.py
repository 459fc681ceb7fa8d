"""Runs a recording through an engine, and lays each performer's poses on one timeline."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from charface.audio.clock_drift import MinDelayTracker
from charface.engine.engine import LOST_STATE, Engine
from charface.engine.events import SECOND, Event
from charface.engine.performer import Performer
from charface.engine.pose import Pose
from charface.errors import CharfaceError
from charface.face.estimator_table import estimator_spec
from charface.face.observation import NO_TIMECODE, Timecode
from charface.inputs.table import SOURCES
from charface.offline import dropouts
from charface.offline.body_track import with_body
from charface.offline.lip_sync import SpeechTrack
from charface.offline.options import ProcessOptions
from charface.offline.timing import Timing
from charface.recording.base import Recording
from charface.rig import Rig
from charface.vision.estimators.offline import reestimate
from charface.vision.exact_scores import with_exact_scores
from charface.vision.face_verification_offline import TwoPassVerifier, warn_of_profile_mismatches


@dataclass(eq=False)
class PerformerTrack:
    """One performer in a recording, through renaming and through long absences."""

    first: Pose
    timing: Timing
    device: bytes
    began: int  # when its very first packet arrived, on the recording's clock
    performer: Performer | None = None  # the engine's, as of the first pose
    seq: int = 0
    names: list[str] = field(default_factory=list)
    has_fitted_body: bool = False  # which is smooth already
    fps: float | None = None  # of its rows, if `process` resamples them
    # `process` fills these in. They are in seconds from `first`.
    floor: MinDelayTracker = field(default_factory=MinDelayTracker)  # of the packets' arrivals
    begins: float = 0.0  # the first row
    length: float = 0.0  # of the rows, with the last one's own frame
    offset: float = 0.0  # from the range's start to the first row: 0 unless they joined late

    @property
    def is_voice(self) -> bool:
        """Whether it began as a voice, with no face."""
        return self.first.source.part == "mouth"

    @property
    def sound_offset(self) -> float:
        """Seconds by which this face arrived later than it was performed and heard."""
        if self.is_voice and self.first.observation:
            return self.first.observation.age
        return self.first.recipe.tuning.sound_offset.of(self.first.source.name)

    def after(self, moment: int) -> float:
        """Return the seconds from `moment`, on the recording's clock, to `first`'s performance."""
        return (self.first.time - moment) / SECOND - self.sound_offset

    @property
    def time_of_day(self) -> float | None:
        """The seconds that the first row's timecode reads."""
        first = self.timecode.time_of_day()
        return None if first is None else (first + self.begins / self.timecode.second()) % 86400

    @property
    def controls(self) -> tuple[str, ...]:
        """The names of the controls that the first frame was mapped to."""
        return self.first.recipe.target.controls

    @property
    def timecode(self) -> Timecode:
        """The sender's timecode for the first frame."""
        return self.first.observation.timecode if self.first.observation else NO_TIMECODE


class Timeline:
    """Iterating it gives each pose, with its track and its time on that, in each track's order."""

    def __init__(self, recording: Recording, options: ProcessOptions) -> None:
        self.recording, speech = recording, SpeechTrack(recording, options)
        options = speech.options
        self.engine = Engine(options.over(options.present), SOURCES)
        self.tracks: list[PerformerTrack] = []
        opening = recording.opening
        estimating = estimator_spec(self.engine.recipe.tuning.face).needs_landmarks
        asked = estimating and bool(options.face or options.replace or recording.needs_tracking)
        # With hindsight, a rest that was found live can be found better.
        own = options.over(opening.recipe) if opening else self.engine.recipe
        hindsight = (
            options.smoothing == "offline" or options.replace or options.profile or options.face
        )
        two_pass = estimator_spec(own.tuning.face).two_pass and (
            hindsight or recording.needs_tracking
        )

        def read(ahead: bool) -> Iterator[Event]:
            anew = ahead and not recording.needs_tracking  # a reader keeps its own warnings
            events = options.retuned((options.open(recording.path) if anew else recording).events())
            if options.face or options.replace or options.profile:
                return with_exact_scores(events, self.engine.recipe, recording.warn)
            return events

        # A take says whom its own profiles did not fit. Any other profile must be checked now.
        other_profiles = bool(options.replace or options.profile or not opening)
        marked = TwoPassVerifier(read, self.engine.recipe).read if other_profiles else read
        events = marked(False)
        if asked or two_pass:
            events = reestimate(
                marked,
                self.engine.recipe,
                functools.cache(lambda: options.rig or Rig.load(options.dna)),
                recording.warn,
                asked,
                keep_recorded=not (options.face or other_profiles),
                follow_newcomers=other_profiles,
                keep_weights=not (options.face or recording.needs_tracking),
            )
        events = warn_of_profile_mismatches(events, self.engine.recipe, recording.warn)
        self._events = speech.events(with_body(events, read, recording, options))
        self._unheeded: str | None = None
        self._by_name: dict[str, PerformerTrack] = {}
        self._sender_clock = options.sender_clock
        self.recorded = opening.time + opening.pre_roll if opening else 0  # the press of Record
        self._start = 0 if options.pre_roll else self.recorded
        if opening and estimator_spec(opening.recipe.tuning.face).uses_rig and options.face is None:
            if options.replace and not estimating:
                self._unheeded = (
                    "it was solved live, but these settings use the scores: give --solve"
                )
            elif options.profile and not options.replace:
                self._unheeded = "it keeps its live solve: give --solve to use this profile's rest"

    def __iter__(self) -> Iterator[tuple[PerformerTrack, float, Pose]]:
        for event in dropouts.watch(self._events, self.recording):
            for pose in self.engine.apply(event):
                if self.recording.needs_tracking and pose.source.part == "body":
                    continue  # the face's packet of the same frame follows
                track = self._by_name.get(pose.performer)
                if track is None:
                    if pose.observation is None or pose.time < self._start:
                        continue
                    track = self._by_name[pose.performer] = self._track_for(pose)
                    track.names.append(pose.performer)
                    track.timing.joins = self.start_of(track)
                track.seq = pose.seq
                if pose.body is not None and not track.has_fitted_body:
                    track.has_fitted_body = self._has_fitted_body(pose.performer)
                if track.timing.add(pose):
                    yield from ((track, *timed) for timed in track.timing.release())
        for track in self.tracks:
            yield from ((track, *timed) for timed in track.timing.release(last=True))
            for assumed in () if track.first.source.clockless else track.timing.assumed.values():
                self.recording.warn(f"the clock of {track.names[-1]!r:.60} {assumed}")
        if lost := self.engine.complaints.pop(LOST_STATE, None):
            self.recording.warn(f"{lost[1]}. The start may differ from the live result")
        if self._unheeded:
            self.recording.warn(self._unheeded)

    def start_of(self, track: PerformerTrack) -> float:
        """Return the seconds from the timeline's start until `track.began` was performed.

        That timeline starts with the earliest frame of any performer.
        """
        moment = self.tracks[0].began
        starts = {each: (each.began - moment) / SECOND - each.sound_offset for each in self.tracks}
        return starts[track] - min(starts.values())

    def nobody(self) -> CharfaceError:
        """Return the error for a recording that gave no poses."""
        causes = [why for _, why in self.engine.complaints.values()] + self.recording.warnings[::-1]
        because = f" ({causes[0]})" if causes else ""
        if self.recording.has_sound and not self.engine.recipe.tuning.lip_sync.enabled:
            because += ". Give --lip-sync to make one from its sound"
        return CharfaceError(f"{self.recording.path} holds no performance{because}")

    def _has_fitted_body(self, name: str) -> bool:
        feeds = (feed for one in self.engine.roster if one.name == name for feed in one.feeds)
        return any(feed.source.fitted for feed in feeds)

    def _track_for(self, pose: Pose) -> PerformerTrack:
        device = pose.observation.device if pose.observation else b""
        performer = next((one for one in self.engine.roster if one.name == pose.performer), None)
        for track in self.tracks:
            if device and device == track.device and pose.seq == track.seq + 1:
                return track  # renamed
            if performer and performer is track.performer:
                return track  # named after a feed that has joined them
        exact = pose.source.exact_clock or self.recording.has_exact_times
        timing = Timing(exact, self._sender_clock)
        self.tracks.append(PerformerTrack(pose, timing, device, pose.time, performer))
        return self.tracks[-1]
