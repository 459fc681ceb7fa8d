"""Finds a recording's dropouts: dark frames, and outages of the tracker or the microphone."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from charface.audio.blocks import RATE, Block
from charface.engine.events import AUDIO, SECOND, Event, Packet
from charface.geometry.runs import runs
from charface.recording.base import Recording
from charface.vision.brightness import SHORTEST_DARK, TOO_DARK
from charface.vision.landmarks import Landmarks
from charface.vision.source import SOURCE as WEBCAM

Span = tuple[int, int]  # from and to, in nanoseconds on the recording's clock

_SPANS_LISTED = 5
_BRIGHTNESS_EVERY = SECOND // 10
_OUTAGE = SECOND  # a tracker that restarts takes longer
_SOUND_GAP = SECOND // 10
_SOUND_STARTS_WITHIN = 2 * SECOND  # a microphone that starts with the take needs a moment
_SOUND_ENDS_WITHIN = SECOND
_DIGITAL_SILENCE = 2 * SECOND  # a noise gate gives shorter ones between words
_CATCH_UP = 50  # blocks in which a driver that was held up delivers what it had kept


def watch(events: Iterable[Event], recording: Recording) -> Iterator[Event]:
    """Pass `events` through, and at their end add what dropped out to `recording.warnings`.

    The warnings give seconds from the first packet that is not audio, as converted rows do.
    """
    webcams: dict[str, _Webcam] = defaultdict(_Webcam)  # by origin
    start: int | None = None
    last_packet = 0
    for event in events:
        if isinstance(event, Packet) and event.source != AUDIO:
            last_packet = event.time
            if start is None:
                start = event.time
            if event.source == WEBCAM.name:
                webcams[event.origin].add(event)
        yield event
    if start is None:
        return
    warnings = []
    if recording.is_live_capture:
        damage, end = recording.damage, recording.end
        if recording.has_sound:
            sound = AudioDropouts(recording.audio())
            warnings += sound.warnings("the microphone", (start, last_packet), damage)
        outages = [span for webcam in webcams.values() for span in webcam.outages]
        if (live := webcams.get("")) and live.is_outage(end):  # a replay may simply have ended
            outages.append((live.latest, end))
        if outages := _undamaged(sorted(outages), damage):
            warnings.append(
                f"the webcam or its tracker gave nothing {list_spans(outages, start)}, "
                "so the face is at rest there"
            )
    if dark := sorted(span for webcam in webcams.values() for span in webcam.dark_spans()):
        warnings.append(f"the picture is too dark to track well {list_spans(dark, start)}")
    recording.warn(*warnings)


class _Webcam:
    """One webcam's outages and dark spans. Only a few packets a second are unpacked."""

    def __init__(self) -> None:
        self.outages: list[Span] = []
        self.latest = 0  # the time of its latest packet
        self._first = self._count = 0
        self._previous = b""
        self._next_sample = 0
        self._dark: list[Span] = []
        self._dark_since: int | None = None

    def add(self, packet: Packet) -> None:
        if not self._count:
            self._first = self._next_sample = packet.time
        elif self.is_outage(packet.time) and not _consecutive(self._previous, packet.data):
            self.outages.append((self.latest, packet.time))
            self._end_dark(self.latest)
        if packet.time >= self._next_sample:
            self._next_sample = packet.time + _BRIGHTNESS_EVERY
            if not _is_dark(packet.data):
                self._end_dark(packet.time)
            elif self._dark_since is None:
                self._dark_since = packet.time
        self.latest, self._previous = packet.time, packet.data
        self._count += 1

    def is_outage(self, until: int) -> bool:
        """Whether a pause from the latest packet on is too long for this camera's rate."""
        pause = until - self.latest
        if pause <= _OUTAGE:
            return False
        running = self.latest - self._first - sum(end - start for start, end in self.outages)
        return pause > 3 * running / max(self._count - 1, 1)

    def dark_spans(self) -> list[Span]:
        if self._dark_since == self._first:  # throughout, however short that is
            return [(self._first, self.latest)]
        self._end_dark(self.latest)
        return self._dark

    def _end_dark(self, time: int) -> None:
        if self._dark_since is not None and time - self._dark_since >= SHORTEST_DARK * SECOND:
            self._dark.append((self._dark_since, time))
        self._dark_since = None


def _is_dark(data: bytes) -> bool:
    try:
        brightness = Landmarks.unpack(data).brightness
        return brightness is not None and brightness < TOO_DARK
    except (ValueError, TypeError, AttributeError):  # the engine reports junk
        return False


def _consecutive(before: bytes, after: bytes) -> bool:
    """Whether two frames were captured close together, so that only their packets were late."""
    try:
        return 0 < Landmarks.unpack(after).captured - Landmarks.unpack(before).captured < _OUTAGE
    except (ValueError, TypeError, AttributeError):
        return False


class AudioDropouts:
    """Where audio is missing or digitally silent, found in one pass over its blocks."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        ends, lengths, silent = array("q"), array("q"), array("b")
        for block in blocks:
            ends.append(block.time)
            lengths.append((block.end - block.first) * SECOND // RATE)
            silent.append(block.samples == bytes(len(block.samples)))
        self._ends, self._lengths = np.array(ends), np.array(lengths)  # nanoseconds
        self._starts = self._ends - self._lengths
        self._silent = np.array(silent, bool)
        self.end = max(ends, default=0)

    def warnings(self, what: str, face: Span, damage: Sequence[int] = ()) -> list[str]:
        """Describe what is wrong with the audio during `face`, from whose start times count."""
        if not len(self._ends):
            return []
        warnings = []
        if missing := _within(_undamaged(self._missing(face), damage), face):
            warnings.append(f"{what} gave no sound {list_spans(missing, face[0])}")
        if silent := _within(self._silences(), face):
            warnings.append(f"{what} gave only silence, as if muted, {list_spans(silent, face[0])}")
        return warnings

    def _missing(self, face: Span) -> list[Span]:
        # After lost samples, every block is late by the count of samples so far.
        delays = self._ends - np.cumsum(self._lengths)
        padded = np.pad(delays, (0, _CATCH_UP - 1), "edge")
        lost = np.diff(sliding_window_view(padded, _CATCH_UP).min(axis=1))
        spans = [
            (int(self._ends[n]), int(self._ends[n] + lost[n]))
            for n in np.flatnonzero(lost > _SOUND_GAP)
        ]
        if self._starts[0] - face[0] > _SOUND_STARTS_WITHIN:
            spans.insert(0, (face[0], int(self._starts[0])))
        if face[1] - self.end > _SOUND_ENDS_WITHIN:
            spans.append((self.end, face[1]))
        return spans

    def _silences(self) -> list[Span]:
        spans = [
            (int(self._starts[run][0]), int(self._ends[run][-1])) for run in runs(self._silent)
        ]
        if self._silent.all():
            return spans
        return [(start, end) for start, end in spans if end - start >= _DIGITAL_SILENCE]


def _within(spans: list[Span], limits: Span) -> list[Span]:
    clipped = [(max(start, limits[0]), min(end, limits[1])) for start, end in spans]
    return [(start, end) for start, end in clipped if start < end]


def _undamaged(spans: list[Span], damage: Sequence[int]) -> list[Span]:
    """Without those that end where a damaged file goes on: the reader has reported these."""
    return [span for span in spans if all(abs(span[1] - time) > SECOND // 4 for time in damage)]


def list_spans(spans: list[Span], zero: int) -> str:
    """Put the first few spans in words, in seconds from `zero`."""
    text = ", ".join(
        f"from {(start - zero) / SECOND:.1f} to {(end - zero) / SECOND:.1f} s"
        for start, end in spans[:_SPANS_LISTED]
    )
    if len(spans) > _SPANS_LISTED:
        total = sum(end - start for start, end in spans) / SECOND
        text += f" and {len(spans) - _SPANS_LISTED} more times, {total:.1f} s in all"
    return text
