"""Turns a recording's audio into the engine's speech packets: alone, or among a face's packets."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from charface.audio.resample import TimelineResampler
from charface.engine.events import AUDIO, SECOND, Event, Packet, Retune
from charface.engine.recipe import Recipe
from charface.engine.roster import IDLE_LIMIT
from charface.errors import CharfaceError
from charface.face.observation import Speech
from charface.inputs import speech
from charface.lipsync.articulation import ROW_RATE, SPEECH
from charface.offline.options import ProcessOptions
from charface.recording.base import Recording, no_audio_error
from charface.recording.sound import SoundRecording

_LEAD = SECOND // 10  # by which sound comes before its face, so that fusion never waits for it
_PAST_THE_END = 1.0  # seconds beyond a range that are still made, for its last frames
_HEARD = 0.5  # the presence of speech from which a row counts as speech

_TimedRow = tuple[int, float, Speech]  # its moment on the recording's clock, and its stamp


class SpeechTrack:
    """Decides whether a recording's audio is listened to, and by which model, and does so."""

    def __init__(self, recording: Recording, options: ProcessOptions) -> None:
        self._recording, asked = recording, options.lip_sync.get("enabled")
        if asked is False and isinstance(recording, SoundRecording):
            raise CharfaceError(f"{recording.path} is only sound, and this needs a face")
        is_faceless = asked is not False and not recording.shows_a_face()
        self.is_alone = is_faceless and not (recording.needs_tracking and options.tracks_body)
        if asked and not self.is_alone and next(recording.audio(), None) is None:
            raise no_audio_error(recording)
        # The voice of a file is its one performer's, whomever the saved settings name.
        changes = ({} if recording.is_live_capture else {"performer": ""}) | options.lip_sync
        if is_faceless and recording.needs_tracking:
            recording.warn("no face was found in its pictures, so the face is made from its sound")
        if is_faceless:
            changes |= {"enabled": True, "performer": options.lip_sync.get("performer", "")}
        self.options = replace(options, lip_sync=changes)  # to process the recording with

    def events(self, recorded: Iterable[Event]) -> Iterator[Event]:
        """Yield the events to process: the `recorded` ones, with any speech that is made anew."""
        recording, options = self._recording, self.options
        if self.is_alone:
            yield from self._alone()
            return
        # A take's own rows are what was streamed, and stay unless hindsight is asked for.
        asked = options.lip_sync.get("enabled")
        hindsight = options.smoothing == "offline" or (asked and options.smoothing != "live")
        is_on = options.over(options.present).tuning.lip_sync.enabled
        adds = asked or (is_on and (options.replace or not recording.opening))
        if asked is not False and (hindsight or (adds and not self._has_stored_rows())):
            yield from self._among(iter(recorded), bool(adds))
        else:
            yield from recorded

    def _has_stored_rows(self) -> bool:
        if not self._recording.is_live_capture:
            return False
        return any(map(_is_stored_row, self.options.open(self._recording.path).events()))

    def _alone(self) -> Iterator[Packet]:
        recording, end = self._recording, self.options.end
        if isinstance(recording, SoundRecording):
            subject = recording.performer
        else:
            subject = self.options.webcam.name  # as any video's, whose outline is not tracked
        sound = TimelineResampler(recording.audio, 0)
        if sound.span[1] <= 0:
            raise no_audio_error(recording)
        seconds = sound.span[1] if end is None else min(sound.span[1], end + _PAST_THE_END)
        for moment, stamp, row in self._rows(sound, 0, 0.0, seconds):
            recording.progress = stamp / seconds
            yield speech.speech_packet(moment, subject, stamp, row)

    def _among(self, events: Iterator[Event], adds: bool) -> Iterator[Event]:
        """Put new rows in place of the stored ones. If it `adds`, they begin with any face too."""
        recipe = self.options.over(self.options.present)
        for event in events:
            if _is_stored_row(event) or (adds and _is_picture(event)):
                yield from self._merged(event, events, recipe)
                return
            if isinstance(event, Retune) and not event.origin:
                recipe = event.recipe
            yield event
        if adds and self._recording.has_sound:  # a take of a microphone and nothing else
            for moment, stamp, row in self._rows_from(next(self._recording.audio()).time):
                yield speech.speech_packet(moment, speech.MICROPHONE, stamp, row)

    def _merged(self, first: Event, events: Iterator[Event], recipe: Recipe) -> Iterator[Event]:
        """Yield the events from `first` on, each after the rows that are due by then."""
        rows, live = self._rows_from(first.time), self._recording.is_live_capture
        pending, now = next(rows, None), first.time
        picture: Packet | None = None  # the latest
        for event in chain([first], events):
            offset, lead = 0.0, 0
            if picture and event.time - picture.time < IDLE_LIMIT:
                offset = recipe.tuning.sound_offset.of(picture.source)
                lead = _LEAD + round(max(-offset, 0) * SECOND)
            while pending and pending[0] - lead < event.time:
                moment, stamp, row = pending
                now = max(now, moment - lead)
                # Fusion allows for the offset, which a file's picture and sound do not have.
                age = (now - moment) / SECOND + (0 if live else offset)
                yield speech.speech_packet(now, speech.MICROPHONE, stamp, row, age)
                pending = next(rows, None)
            if isinstance(event, Retune) and not event.origin:
                recipe = event.recipe
            elif isinstance(event, Packet) and _is_picture(event):
                picture = event
            if not _is_stored_row(event):
                yield event
            now = max(now, event.time)

    def _rows_from(self, origin: int) -> Iterator[_TimedRow]:
        """The rows for as much of the audio as lies after `origin`, on the recording's clock."""
        if sound := TimelineResampler(self._recording.audio, origin):
            start, end = max(sound.span[0], 0), sound.span[1]
            if end > start:
                yield from self._rows(sound, origin, start, end - start)

    def _rows(
        self, sound: TimelineResampler, origin: int, start: float, seconds: float
    ) -> Iterator[_TimedRow]:
        """The rows of `seconds` of sound, which begin `start` seconds after `origin`."""
        from charface.offline.speech_rows import causal_rows, offline_rows  # loads the network

        listen = causal_rows if self.options.smoothing == "live" else offline_rows
        rows = listen(sound.samples(lambda times: start + times, seconds))
        heard = False
        for number, row in enumerate(islice(rows, math.ceil(seconds * ROW_RATE - 1e-6))):
            heard = heard or row.articulation[SPEECH] >= _HEARD
            yield origin + round((start + number / ROW_RATE) * SECOND), number / ROW_RATE, row
        if not heard:
            self._recording.warn(
                "no speech was heard in its sound, so that does not move the mouth"
            )


def _is_stored_row(event: Event) -> bool:
    """Whether it is a row that the take's own microphone gave, and not a replay's."""
    return isinstance(event, Packet) and event.source == speech.SOURCE.name and not event.origin


def _is_picture(event: Event) -> bool:
    """Whether it is a packet of a face or a body that the audio may belong to."""
    return (
        isinstance(event, Packet)
        and event.source not in (AUDIO, speech.SOURCE.name)
        and not event.origin
    )
