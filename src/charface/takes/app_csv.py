"""Live Link Face's CSV, read as the packets that the phone would have sent."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from charface.engine.events import SECOND, Packet
from charface.errors import CharfaceError
from charface.face.channels import RAW, WEIGHTS, opposite
from charface.face.observation import Observation, Timecode
from charface.geometry.arrays import Floats
from charface.inputs.livelink import as_packet

# The app's name for each channel. It labels two pairs of columns the wrong way round.
_CROSSED = ("JawLeft", "JawRight", "MouthLeft", "MouthRight")
APP_NAMES = tuple(opposite(name) if name in _CROSSED else name for name in RAW)

_TIMECODE = re.compile(r"'?(\d\d?):([0-5]?\d):([0-5]?\d)[:;](\d{1,3})(?:[.,](\d*))?", re.ASCII)
_BASES = (24, 25, 30, 48, 50, 60, 120)
_ROWS_TO_FIND_THE_BASE = 1000
_LINES_TO_FIND_THE_HEADER = 100
_LONGEST_LINE = 100_000
_LARGEST_VALUE = 10
_DAY = 86400


class _Row(NamedTuple):
    line: int
    second: int  # of the day
    frame: int
    subframe: float
    channels: Floats | None


class AppCsv:
    def __init__(self, path: Path, subject: str | None = None) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        named = re.fullmatch(r".+?_[0-9]+_(.+?)(?:_cal|_raw)?", path.stem)
        self._subject = subject or (named[1] if named else path.stem)
        self._subject = self._subject.encode(errors="replace").decode()
        self._base = self._find_base(list(islice(self._rows(), _ROWS_TO_FIND_THE_BASE)))

    def events(self) -> Iterator[Packet]:
        base, days, before = self._base, 0, 0.0
        for row in self._rows():
            seconds = row.second + (row.frame + row.subframe) / base
            if before > _DAY - 3600 and seconds < 3600:  # the timecode wraps at 24 h
                days += 1
            elif seconds < before:
                raise self._fault(row.line, "the timecode runs backwards. Sort the rows by it")
            if row.frame > base:
                raise self._fault(row.line, f"frame {row.frame} cannot be in a {base} fps timecode")
            before = seconds
            frame = (days * _DAY + row.second) * base + row.frame
            timecode = Timecode(frame % 2**31, row.subframe, base, 1)
            seen = Observation(b"csv", self._subject, row.channels, timecode)
            yield as_packet(round((days * _DAY + seconds) * SECOND), "file", seen)

    def _find_base(self, rows: list[_Row]) -> int:
        """Infer how many frames the timecode counts to a second, which the file does not state."""
        if not rows:
            raise CharfaceError(f"{self.path} has a header but no rows")
        highest = max(row.frame for row in rows)
        if rows[0].second == rows[-1].second:
            if highest < 30 and len(rows) > 1:
                self._warn("it is too short to show its frame rate, so 60 is assumed")
            return 60
        if highest in (30, 60):  # x.9996 was rounded up
            return highest
        return next((base for base in _BASES if base > highest), _BASES[-1])

    def _rows(self) -> Iterator[_Row]:
        size, read = self.path.stat().st_size, 0
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1)
            separator, timecode, columns = self._read_header(lines)
            for number, line in lines:
                read += len(line)
                self.progress = read / size
                cells = _split(line, separator)
                if not any(map(str.strip, cells)):
                    continue
                try:
                    yield _parse_row(number, cells, timecode, columns)
                except ValueError as error:
                    if line.endswith("\n") or len(line) == _LONGEST_LINE:
                        raise self._fault(number, str(error)) from None
                    self._warn(f"its last line, {number}, is left out: {error}")

    def _read_header(self, lines: Iterator[tuple[int, str]]) -> tuple[str, int, dict[int, int]]:
        """The separator, the timecode's column, and each channel's column by its slot."""
        for number, line in islice(lines, _LINES_TO_FIND_THE_HEADER):
            if "\0" in line:
                break
            separator = max(",;\t|", key=line.count)
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in _split(line, separator)]
            if "headqw" in names:
                raise CharfaceError(f"{self.path} is converted already: it holds controls")
            if "timecode" in names and sum(name.lower() in names for name in WEIGHTS) > 1:
                return separator, names.index("timecode"), self._find_columns(number, names)
        raise CharfaceError(
            f"{self.path} is not a take, a pcap, a video or a Live Link Face CSV: no line has "
            "the columns Timecode and EyeBlinkLeft. From a spreadsheet, save it as CSV UTF-8."
        )

    def _find_columns(self, line: int, names: list[str]) -> dict[int, int]:
        # Only other programs write the wire's order, and they label it correctly.
        found = [names.index(name.lower()) for name in RAW if name.lower() in names]
        columns = {}
        for slot, label in enumerate(RAW if found == sorted(found) else APP_NAMES):
            count = names.count(label.lower())
            if count > 1 or (count == 0 and label in WEIGHTS):
                fault = "appears twice" if count else "is missing"
                raise self._fault(line, f"the column {label} {fault}")
            if count:
                columns[slot] = names.index(label.lower())
            elif label.startswith("Head"):
                self._warn(f"it has no column {label}, which is taken as 0")
        return columns

    def _fault(self, line: int, cause: str) -> CharfaceError:
        return CharfaceError(f"{self.path}, line {line}: {cause}")

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)  # several times faster


def _parse_row(line: int, cells: list[str], timecode: int, columns: dict[int, int]) -> _Row:
    stamp = cells[timecode].strip() if timecode < len(cells) else ""
    match = _TIMECODE.fullmatch(stamp)
    if not match:
        raise ValueError(f"{stamp!r:.40} is not a timecode like 10:13:39:01.936")
    hours, minutes, seconds, frame = map(int, match.groups()[:4])
    second, subframe = 3600 * hours + 60 * minutes + seconds, float(f"0.{match[5] or 0}")
    return _Row(line, second, frame, subframe, _parse_channels(cells, timecode, columns))


def _parse_channels(cells: list[str], timecode: int, columns: dict[int, int]) -> Floats | None:
    """A row's channels. None for one with no face: it has a timecode, and at most a count of 0."""
    channels = np.zeros(len(RAW))
    try:
        channels[list(columns)] = [float(cells[at].replace(",", ".")) for at in columns.values()]
        if np.abs(channels).max() <= _LARGEST_VALUE:
            return channels
    except (ValueError, IndexError):
        if "".join(cells[:timecode] + cells[timecode + 1 :]).strip() in ("", "0"):
            return None
    for slot, column in columns.items():
        _check_cell(cells[column].strip() if column < len(cells) else "", APP_NAMES[slot])
    raise ValueError("a cell has a control character in it")


def _check_cell(cell: str, name: str) -> None:
    try:
        fits = abs(float(cell.replace(",", "."))) <= _LARGEST_VALUE
    except ValueError:
        fits = False
    if not cell:
        raise ValueError(f"{name} has no value")
    if not fits:
        raise ValueError(
            f"{name} is {cell!r:.40}, where a number near 0 to 1 belongs. If a spreadsheet "
            "changed it, use the app's own file"
        )
