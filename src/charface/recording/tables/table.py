"""A table of channels as a recording: Live Link Face's, Audio2Face's, Face Cap's or any other."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath

from charface.audio.blocks import Block
from charface.engine.events import SECOND, Packet
from charface.errors import CharfaceError
from charface.face.observation import Observation
from charface.inputs.livelink import as_packet
from charface.recording.app_export import sound_beside, video_beside
from charface.recording.base import Recording
from charface.recording.input_file import InputFile
from charface.recording.other_files import not_a_recording
from charface.recording.sound import readable_audio
from charface.recording.tables.columns import ColumnLayout, find_layout
from charface.recording.tables.row_clock import choose_clock
from charface.recording.tables.row_times import MissingRateError, RowClock
from charface.recording.tables.sheets import Audio2FaceSheet, SheetRow, TextSheet, is_audio2face

_LINES_TO_FIND_THE_HEADER = 100
_MAX_QUIET_GAP = 10  # seconds, that pass without a warning
_MAX_WARNINGS = 10
_ROWS_TO_FIND_THE_RATE = 1100  # enough to see a running count wrap


class TableRecording(Recording):
    """A table with a row for each frame and a column for each channel."""

    has_exact_times = True
    no_audio_advice = (
        "A table has the sound of a video beside it, as in a Live Link Face take folder."
    )

    def __init__(
        self, file: InputFile, rate: float | None = None, subject: str | None = None
    ) -> None:
        """`rate` is in frames a second, for a file that states none."""
        self.path = file.path
        self.warnings: list[str] = []
        stem = PurePath(file.name).stem
        named = re.fullmatch(r".+?_[0-9]+_(.+?)(?:_cal|_raw)?", stem)
        self._subject = (subject or (named[1] if named else stem)).encode(errors="replace").decode()
        self._sheet = Audio2FaceSheet(file) if is_audio2face(file) else TextSheet(file)
        self._header, self._layout = self._find_header(file)
        self._rate = rate
        self._start: int | None = None  # the first row's time, once it has been read
        self.warnings += self._layout.warnings
        # Made now, so that a file with no times is refused at once. A clock serves one reading.
        self._unused_clock: RowClock | None = self._clock()

    def events(self) -> Iterator[Packet]:
        """Yield each row as a Live Link packet."""
        clock, self._unused_clock = self._unused_clock or self._clock(), None
        previous = math.inf
        for line in self._rows():
            self.progress = self._sheet.progress
            try:
                seconds, timecode = clock(self._time_cell(line))
                channels = self._layout.channels(line.cells)
            except ValueError as error:
                if not line.truncated:
                    raise self._error_at(line, error) from None
                self.warn(f"its last line, {line.number}, is left out: {error}")
            else:
                if seconds - previous > _MAX_QUIET_GAP and len(self.warnings) < _MAX_WARNINGS:
                    jump = f"{seconds - previous:.0f} s at {self._sheet.row_noun} {line.number}"
                    self.warn(f"its time jumps by {jump}, which is kept as a gap")
                previous = seconds
                observation = Observation(b"csv", self._subject, channels, timecode)
                time = round(seconds * SECOND)
                if self._start is None:
                    self._start = time
                yield as_packet(time, "file", observation)

    def audio(self) -> Iterator[Block]:
        """Yield the audio of its take's video or sound, which the app starts with the first row."""
        media = video_beside(self.path) or sound_beside(self.path)
        if media is None:
            return
        if self._start is None:
            next(self.events(), None)
        for block in readable_audio(media, self.warn):
            yield block._replace(time=block.time + (self._start or 0))

    def _find_header(self, file: InputFile) -> tuple[int, ColumnLayout]:
        for line in islice(self._sheet.lines(), _LINES_TO_FIND_THE_HEADER):
            if any("\0" in cell for cell in line.cells):
                break
            try:
                layout = find_layout(line.cells[:1000])
            except ValueError as error:
                raise self._error_at(line, error) from None
            if layout:
                self._sheet.fix_separator()
                return line.number, layout
        raise not_a_recording(file)

    def _rows(self) -> Iterator[SheetRow]:
        prefix = self._layout.row_prefix
        for line in self._sheet.lines():
            if line.number > self._header and (
                not prefix or line.cells[0].strip().lower() == prefix
            ):
                yield line

    def _time_cell(self, line: SheetRow) -> str:
        column = self._layout.frame if self._layout.time is None else self._layout.time
        if column is None or column >= len(line.cells):
            return ""
        return line.cells[column].strip()

    def _times(self) -> Iterator[str]:
        return map(self._time_cell, self._rows())

    def _clock(self) -> RowClock:
        rate = self._sheet.rate or self._rate
        sample = list(islice(self._times(), _ROWS_TO_FIND_THE_RATE))
        if not sample:
            raise CharfaceError(f"{self.path} has a header but no rows")
        try:
            return choose_clock(self._layout, sample, self._times, rate, self.warn)
        except MissingRateError:
            raise CharfaceError(
                f"{self.path} has frames but no times. Give its frame rate, such as with "
                "--input-fps 30, or as Input Rate in Blender."
            ) from None

    def _error_at(self, line: SheetRow, cause: Exception) -> CharfaceError:
        return CharfaceError(f"{self.path}, {self._sheet.row_noun} {line.number}: {cause}")
