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
from charface.targets.mapping import parse_mapping
from charface.webcam.job import WebcamSettings
from charface.webcam.video import Video
from charface.wire.messages import refusal, success

MAX_FRAMES = 500_000  # of all performers together; about 170 MB


def bake(job: Document) -> Document:
    present, webcam = Recipe.from_document(job["recipe"]), WebcamSettings(**job["webcam"])
    asked = {key: job[key] for key in ("dna", "smoothing", "fps", "pre_roll", "input_fps")}
    options = ProcessOptions(present, job["retune"], webcam, **asked)
    recording = options.open(Path(job["path"]))
    if job["upload"] and isinstance(recording, Video):  # a decoder may follow links in one
        raise CharfaceError("A video cannot be uploaded. Copy it into the daemon's take folder.")
    tables: dict[Track, list[bytes]] = {}
    tracked: dict[Track, bytearray] = {}
    mappings = [parse_mapping(text, "A mapping") for text in job.get("mappings", ())]
    mapped: dict[Track, list[bytearray]] = {}
    frames = 0
    for track, curves in process(recording, options, everyone=True):
        frames += len(curves.time) * max(len(mappings), 1)
        if frames > MAX_FRAMES:
            raise CharfaceError(f"The take has over {MAX_FRAMES:,} frames, the limit for a bake")
        table = np.column_stack([curves.controls(track.controls), curves.head()])
        tables.setdefault(track, []).append(table.astype("<f4").tobytes())
        tracked.setdefault(track, bytearray()).extend(curves.tracked.tobytes())
        others = mapped.setdefault(track, [bytearray() for _ in mappings])
        for mapping, rows in zip(mappings, others, strict=True):
            rows.extend(curves.mapped_by(mapping).controls(tuple(mapping.axes)).tobytes())
    start = min(track.first.time for track in tables)
    performers = [
        {
            "name": track.names[-1],
            "controls": track.controls,
            "offset": (track.first.time - start) / SECOND,
            "timecode": track.timecode.time_of_day(),
            "timecode_second": track.timecode.second() if track.timecode.text() else 1,
            "tracked": tracked[track],
            "table": b"".join(table),
            "mapped": mapped[track],
        }
        for track, table in sorted(tables.items(), key=lambda pair: pair[0].first.time)
    ]
    return {"fps": job["fps"], "performers": performers, "warnings": recording.warnings}


def main() -> None:
    job = msgpack.unpackb(sys.stdin.buffer.read())
    try:
        reply = success(bake(job))
    except (CharfaceError, OSError) as error:
        reply = refusal(str(error).replace(job["path"], job["take"]))
    sys.stdout.buffer.write(msgpack.packb(reply, unicode_errors="replace"))


if __name__ == "__main__":
    main()
