"""Reads a CSV of controls, or another file for the daemon to read. Nothing here knows Blender."""

import csv
import io
import json
import wave
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.floating[Any]]  # a row for each key: the controls, then the head's w, x, y, z

_MAX_BYTES, _MAX_UPLOAD_BYTES = 300_000_000, 100_000_000
_HEAD_COLUMNS = ["head.qw", "head.qx", "head.qy", "head.qz"]


def is_converted(path: str) -> bool:
    with Path(path).open("rb") as file:
        return _HEAD_COLUMNS[0].encode() in file.read(2**17).lower()


def for_upload(path: str) -> bytes:
    """A recording's bytes. A zip loses its video, which is large and not needed."""
    too_large = "That file is over the limit of 100 MB. Copy it into the daemon's take folder"
    if not path.lower().endswith(".zip"):
        if Path(path).stat().st_size > _MAX_UPLOAD_BYTES:
            raise ValueError(too_large)
        return Path(path).read_bytes()
    try:
        with zipfile.ZipFile(path) as whole, zipfile.ZipFile(kept := io.BytesIO(), "w") as part:
            texts = [e for e in whole.infolist() if e.filename.lower().endswith((".csv", ".json"))]
            if sum(entry.file_size for entry in texts) > _MAX_UPLOAD_BYTES:
                raise ValueError(too_large)
            for entry in texts:
                part.writestr(entry.filename, whole.read(entry), zipfile.ZIP_DEFLATED, 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise ValueError("That zip is damaged, or has a password") from None
    return kept.getvalue()


def read_csv(path: str, wanted: Iterable[str]) -> tuple[Table, Table | None, list[str], Table]:
    """The times, any timecodes, the `wanted` controls that it has, and their table."""
    if Path(path).stat().st_size > _MAX_BYTES:
        raise ValueError("This CSV is over the limit of 300 MB. Convert it with a lower --fps")
    lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    top = next((n for n, line in enumerate(lines) if _HEAD_COLUMNS[0] in line.lower()), None)
    if top is None:
        raise ValueError("This CSV is not from 'charface convert'. Convert the recording first")
    rows = csv.reader(lines[top:], delimiter=max(",;\t", key=lines[top].count))
    header = [name.strip().lower() for name in next(rows)]
    controls = [name for name in wanted if name.lower() in header]
    if missing := {"time", *_HEAD_COLUMNS}.difference(header):
        raise ValueError(f"The column {min(missing)} is missing")
    clocks = "time", "timecode" if "timecode" in header else "time"
    columns = [header.index(name.lower()) for name in (*clocks, *controls, *_HEAD_COLUMNS)]
    try:
        filled = (row for row in rows if any(map(str.strip, row)))
        table = np.array([[float(row[at].replace(",", ".")) for at in columns] for row in filled])
    except (ValueError, IndexError, csv.Error):
        raise ValueError(f"Line {top + rows.line_num} lacks a number") from None
    sound = len(table) and np.isfinite(table).all() and (abs(table[:, 2:]) <= 100).all()
    if not (sound and (np.diff(table[:, 0]) > 0).all()):
        raise ValueError("The times must rise from row to row, and the values lie near -1 to 1")
    return table[:, 0], table[:, 1] if "timecode" in header else None, controls, table[:, 2:]


def cut_wav(path: Path, start: float, later: Table) -> bytes | None:
    """The WAV at `path` if there is one, from `start` to the first of the `later` times."""
    if not path.is_file():
        return None
    try:
        with wave.open(str(path)) as whole, wave.open(cut := io.BytesIO(), "wb") as part:
            part.setparams(whole.getparams())
            rate, count = whole.getframerate(), whole.getnframes()
            whole.setpos(first := min(max(round(start * rate), 0), count))
            part.writeframes(
                whole.readframes(round(later[0] * rate) - first if len(later) else count)
            )
    except (wave.Error, EOFError, RuntimeError):
        raise ValueError(
            f"{path.name} is no plain WAV. Write it with --sound, or move it"
        ) from None
    return cut.getvalue()


def board_parts() -> dict[str, str | None]:
    """The part of the face that each control of the shipped mapping belongs to."""
    return dict(json.loads(Path(__file__).with_name("parts.json").read_bytes()))
