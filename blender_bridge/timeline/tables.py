"""Reads a CSV of controls, or another file for the daemon to read. Nothing here knows Blender."""

import contextlib
import csv
import hashlib
import io
import json
import lzma
import os
import re
import struct
import wave
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.floating[Any]]  # a row for each key: the controls, then the head's w, x, y, z

MAX_UPLOAD_BYTES = 95_000_000  # the daemon holds 100 MB, with the characters' descriptions
VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi"),
    *(".mpg", ".mpeg", ".mts", ".ts", ".wmv"),
)
SOUND_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a"),
    *(".aac", ".aif", ".aiff", ".wma", ".caf", ".mka"),
)
_MAX_BYTES = 300_000_000
_HEAD_COLUMNS = ["head.qw", "head.qx", "head.qy", "head.qz"]
_CONVERTED = re.compile(r"head\W?qw", re.IGNORECASE)  # as the daemon knows one, and refuses it
_SNIFFED = 2**19  # bytes
_ZIP_DAMAGE = (  # as in charface/formats/npz.py, which the extension may not import
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    OverflowError,
)
_READ_IT_HERE = "Install charface on this machine, or copy it into the daemon's take folder"
_TOO_LARGE = f"That file is over 95 MB, too large to send. {_READ_IT_HERE}"


def _decode(data: bytes) -> str:
    """UTF-8, -16 or -32. Text in a code page loses only its letters beyond ASCII."""
    return data.decode(json.detect_encoding(data), "replace")


def is_converted(path: str) -> bool:
    """Return whether the file is a CSV from `charface convert`."""
    with Path(path).open("rb") as file:
        start = file.read(_SNIFFED)
    is_binary = start.startswith(b"PK\3\4") or _is_video(Path(path)) or is_sound(Path(path))
    return not is_binary and bool(_CONVERTED.search(_decode(start)))


def identify(path: Path) -> tuple[str, str]:
    """Return hashes of a file's content and path, 32 hex digits each. Scenes store them."""
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256")
    place = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve())))
    return content.hexdigest()[:32], place.hexdigest()[:32]


def has_video(path: Path) -> bool:
    """Return whether the file is a video, or a table whose sound is in a video beside it."""
    if path.suffix.lower() != ".csv":
        return _is_video(path)
    videos = {each.stem.lower() for each in path.parent.iterdir() if _is_video(each)}
    stems = {path.stem.lower().removesuffix(ending) for ending in ("", "_cal", "_raw")}
    return bool(videos if (path.parent / "take.json").is_file() else videos & stems)


def is_sound(path: Path) -> bool:
    """Return whether the file is named as a sound."""
    return path.suffix.lower() in SOUND_SUFFIXES


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def for_upload(path: Path) -> tuple[bytes, tuple[str, ...]]:
    """Return a recording's bytes, and a warning if the video that has its sound stays behind."""
    if path.is_dir():
        raise ValueError(f"Pick a file in {path.name}: a folder cannot be sent to the daemon")
    no_sound = (f"Its video was not sent, so there is no sound. {_READ_IT_HERE}",)
    if path.stat().st_size <= MAX_UPLOAD_BYTES:
        return path.read_bytes(), no_sound if has_video(path) and not _is_video(path) else ()
    if path.suffix.lower() != ".zip":
        raise ValueError(_TOO_LARGE)
    return _without_video(path), no_sound


def _without_video(path: Path) -> bytes:
    """A zip of only the tables and descriptions in the zip at `path`."""
    with path.open("rb") as file, _refusing_a_damaged_zip(), zipfile.ZipFile(file) as whole:
        texts = [e for e in whole.infolist() if e.filename.lower().endswith((".csv", ".json"))]
        fits, contents = sum(entry.file_size for entry in texts) <= MAX_UPLOAD_BYTES, {}
        for entry in texts if fits else ():
            with whole.open(entry) as text:  # with no size, it would unpack more than is stated
                contents[entry.filename] = text.read(entry.file_size)
    if not fits:
        raise ValueError(_TOO_LARGE)
    with zipfile.ZipFile(kept := io.BytesIO(), "w") as part:
        # The daemon knows a recording by its bytes, so they must not hold the present time.
        for name, content in contents.items():
            part.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return kept.getvalue()


@contextlib.contextmanager
def _refusing_a_damaged_zip() -> Iterator[None]:
    try:
        yield
    except _ZIP_DAMAGE:
        raise ValueError("That zip is damaged, or has a password") from None


def read_csv(path: str, wanted: Sequence[str]) -> tuple[Table, Table | None, list[str], Table]:
    """Return the times, any timecodes, the `wanted` controls that it has, and their table."""
    if Path(path).stat().st_size > _MAX_BYTES:
        raise ValueError("This CSV is over the limit of 300 MB. Convert it with a lower --fps")
    lines = _decode(Path(path).read_bytes()).splitlines()
    top = next((n for n, line in enumerate(lines) if _CONVERTED.search(line)), None)
    if top is None:
        raise ValueError("This CSV is not from 'charface convert'. Convert the recording first")
    rows = csv.reader(lines[top:], delimiter=max(",;\t", key=lines[top].count))
    header = [name.strip().lower() for name in next(rows)]
    controls = [name for name in wanted if name.lower() in header]
    garbled = "\N{REPLACEMENT CHARACTER}" in lines[top] or "?" in lines[top]
    if garbled and not all(map(str.isascii, wanted)):
        raise ValueError("Some columns' names cannot be read. Save the file as CSV UTF-8")
    if missing := {"time", *_HEAD_COLUMNS}.difference(header):
        raise ValueError(f"The column {min(missing)} is missing")
    clocks = "time", "timecode" if "timecode" in header else "time"
    columns = [header.index(name.lower()) for name in (*clocks, *controls, *_HEAD_COLUMNS)]
    try:
        filled = (row for row in rows if any(map(str.strip, row)))
        table = np.array([[float(row[at].replace(",", ".")) for at in columns] for row in filled])
    except (ValueError, IndexError, csv.Error):
        raise ValueError(f"Line {top + rows.line_num} lacks a number") from None
    if not len(table):
        raise ValueError("This CSV has no rows")
    is_sane = np.isfinite(table).all() and (abs(table[:, 2:]) <= 100).all()
    if not (is_sane and (np.diff(table[:, 0]) > 0).all()):
        raise ValueError("The times must rise from row to row, and the values lie near -1 to 1")
    return table[:, 0], table[:, 1] if "timecode" in header else None, controls, table[:, 2:]


def cut_wav(path: Path, start: float, later: Table) -> bytes | None:
    """Return the WAV at `path`, if any, from `start` to the first of the `later` seconds."""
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
    except (wave.Error, struct.error, EOFError, RuntimeError):
        raise ValueError(
            f"{path.name} is no plain WAV. Write it with --sound, or move it"
        ) from None
    return cut.getvalue()
