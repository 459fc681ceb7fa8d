"""Finished curves as CSV files."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from charface.face.channels import RAW, WEIGHTS
from charface.inputs.livelink import FrameTime
from charface.offline.curves import Curves
from charface.offline.timeline import Track
from charface.paths import replacing
from charface.takes.app_csv import APP_NAMES

Format = Literal["controls", "livelink"]
Stretches = Iterable[tuple[Track, Curves]]

# Unreal and Faceit expect this, and fractions of a frame let it carry any rate.
_TIMECODE_BASE = 60


def export(stretches: Stretches, path: Path, kind: Format) -> int:
    """Gives the number of rows. `path` changes only once the whole file is written."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        return (_write_controls if kind == "controls" else _write_livelink)(stretches, file)


def write_controls_header(controls: Iterable[str], file: TextIO) -> None:
    header = ["time", "tracked", *controls, "head.qw", "head.qx", "head.qy", "head.qz"]
    csv.writer(file, lineterminator="\n").writerow(header)


def _write_controls(stretches: Stretches, file: TextIO) -> int:
    count = 0
    for track, curves in stretches:
        names = track.first.recipe.controls
        if count == 0:
            write_controls_header(names, file)
        table = np.column_stack(
            [curves.time, curves.tracked, curves.controls(names), curves.head()]
        )
        # Nine digits give back the very float32 that was streamed. Adding 0 turns -0 into 0.
        line = "%.6f,%d" + ",%.9g" * (len(names) + 4) + "\n"
        file.writelines(line % tuple(row.tolist()) for row in table + 0.0)
        count += len(table)
    return count


def _write_livelink(stretches: Stretches, file: TextIO) -> int:
    file.write(",".join(["Timecode", "BlendShapeCount", *APP_NAMES]) + "\n")
    line = f"%s,{len(RAW)}" + ",%.10f" * len(RAW) + "\n"
    count = 0
    for track, curves in stretches:
        channels = curves.channels()[:, : len(RAW)] + 0.0
        channels[:, : len(WEIGHTS)] = channels[:, : len(WEIGHTS)].clip(0, 1)
        seconds = curves.time + (track.timecode_seconds() or 0.0)
        thousandths = np.rint(seconds * _TIMECODE_BASE * 1000).astype(np.int64)
        for at, row in zip(thousandths.tolist(), channels, strict=True):
            timecode = FrameTime(at // 1000, at % 1000 / 1000, _TIMECODE_BASE, 1).timecode()
            file.write(line % (timecode, *row.tolist()))
        count += len(channels)
    return count
