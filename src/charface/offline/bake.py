"""Answers one bake request, as a process of its own so that the live stream never waits.

It reads a msgpack map on standard input, and writes the whole reply to standard output.
"""

import sys
from pathlib import Path

import msgpack
import numpy as np

from charface.documents import Document
from charface.engine.events import SECOND
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.offline.options import ProcessOptions
from charface.offline.process import process
from charface.offline.timeline import Track
from charface.webcam.job import WebcamSettings
from charface.wire.messages import refusal, success

MAX_FRAMES = 500_000  # of all performers together; about 170 MB


def bake(job: Document) -> Document:
    present, webcam = Recipe.from_document(job["recipe"]), WebcamSettings(**job["webcam"])
    asked = {key: job[key] for key in ("dna", "smoothing", "fps", "pre_roll")}
    options = ProcessOptions(present, job["retune"], webcam, **asked)
    recording = options.open(Path(job["path"]))
    tables: dict[Track, list[bytes]] = {}
    tracked: dict[Track, bytearray] = {}
    frames = 0
    for track, curves in process(recording, options, everyone=True):
        frames += len(curves.time)
        if frames > MAX_FRAMES:
            raise CharfaceError(f"The take has over {MAX_FRAMES:,} frames, the limit for a bake")
        table = np.column_stack([curves.controls(track.controls), curves.head()])
        tables.setdefault(track, []).append(table.astype("<f4").tobytes())
        tracked.setdefault(track, bytearray()).extend(curves.tracked.tobytes())
    start = min(track.first.time for track in tables)
    performers = [
        {
            "name": track.names[-1],
            "controls": track.controls,
            "offset": (track.first.time - start) / SECOND,
            "timecode": track.timecode_seconds(),
            "tracked": tracked[track],
            "table": b"".join(table),
        }
        for track, table in tables.items()
    ]
    return {"fps": job["fps"], "performers": performers, "warnings": recording.warnings}


def main() -> None:
    try:
        reply = success(bake(msgpack.unpackb(sys.stdin.buffer.read())))
    except (CharfaceError, OSError) as error:
        reply = refusal(str(error))
    sys.stdout.buffer.write(msgpack.packb(reply, unicode_errors="replace"))


if __name__ == "__main__":
    main()
