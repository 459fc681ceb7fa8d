"""Answers one bake request, as a process of its own so that the live stream never waits.

It reads a path and a job in msgpack on standard input, and writes the reply to standard output.
"""

import contextlib
import io
import sys
from collections.abc import Callable
from pathlib import Path

import msgpack
import numpy as np

from charface.body.pose import SkeletonPose
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.geometry.arrays import Float32Array, Float64Array
from charface.offline.bake_job import BakeJob
from charface.offline.curves import Curves
from charface.offline.options import ProcessOptions
from charface.offline.process import process
from charface.offline.soundtrack import audio_of, write_wav
from charface.offline.timeline import PerformerTrack
from charface.recording.base import Recording
from charface.recording.identity import identify
from charface.targets.description import Description
from charface.targets.mapping import Mapping, parse_mapping
from charface.targets.plan import make_plan
from charface.targets.regions import parts_of
from charface.util.documents import validate
from charface.vision.body_source import pack_skeleton
from charface.vision.config import WebcamSettings
from charface.wire.messages import refusal, success
from charface.wire.ops import BakedCharacter, BakedPerformer, BakeReply

MAX_FRAMES = 500_000  # of all performers together; about 170 MB
_BODY_FRAME = 4  # a frame with a body is as large as this many without
_MAX_CHARACTERS = 64
_MAX_SKELETONS = 100_000  # frames of one performer; about 100 MB
_LONGEST_SOUND = 30 * 60  # seconds; as much again


class _CharacterBaker:
    """Evaluates one character's plan over a track, chunk by chunk."""

    def __init__(self, description: Description, track: PerformerTrack) -> None:
        if description.board_axes:  # the take's controls need not be those of the live stream
            ranges = track.first.recipe.target.axes
            axes = {name: ranges.get(name, (-1, 1)) for name in track.controls}
            description = description.model_copy(update={"board_axes": axes})
        self._evaluator = make_plan(description, track.first.recipe.mapping)
        self._soles = description.soles
        self._chunks: list[Float32Array] = []

    def add(self, curves: Curves, head_wxyz: Float64Array) -> None:
        evaluator = self._evaluator
        if evaluator.mapping:
            curves = curves.mapped_by(evaluator.mapping)
        controls = np.empty((len(curves.time), 0), "<f4")
        if evaluator.controls:
            controls = curves.controls(evaluator.controls)
        self._chunks.append(np.hstack([controls, evaluator.rotations(controls, head_wxyz, None)]))

    def result(self, skeleton: SkeletonPose | None, fps: float) -> BakedCharacter:
        evaluator, values = self._evaluator, np.concatenate(self._chunks)
        undriven, weights = [], b""
        if skeleton and evaluator.body:
            from charface.offline.bake_body import bake_body  # SciPy is slow to import

            body = bake_body(evaluator.body, self._soles, skeleton, fps)
            values, weights = np.hstack([values, body.values]), body.weights.tobytes()
            undriven = evaluator.undriven(np.asarray((skeleton.confidence > 0).any(axis=0)))
        return BakedCharacter(
            plan=evaluator.plan,
            values=values.tobytes(),
            undriven=undriven,
            weights=weights,
            has_body=skeleton is not None,
        )


class _TrackBaker:
    """Gathers one performer's tables, chunk by chunk."""

    def __init__(
        self,
        track: PerformerTrack,
        mappings: list[Mapping],
        characters: list[Description],
        skeletons: bool,
    ) -> None:
        self._track, self._wants_skeletons = track, skeletons
        self._skeletons, self.is_body_cut = bytearray(), False
        self._table, self._tracked = bytearray(), bytearray()
        self._mapped = [(mapping, bytearray()) for mapping in mappings]
        self._characters = [_CharacterBaker(each, track) for each in characters]
        self._bodies: list[SkeletonPose | int] = []  # for each chunk: its body, or its frames

    def add(self, curves: Curves) -> None:
        if self._wants_skeletons and curves.has_body:
            self._add_skeletons(curves.skeleton)
        head_wxyz = curves.head()
        table = np.column_stack([curves.controls(self._track.controls), head_wxyz])
        self._table += table.astype("<f4").tobytes()
        self._tracked += curves.tracked.tobytes()
        for mapping, rows in self._mapped:
            rows.extend(curves.mapped_by(mapping).controls(tuple(mapping.axes)).tobytes())
        for character in self._characters:
            character.add(curves, head_wxyz)
        if self._characters:
            self._bodies.append(curves.skeleton if curves.has_body else len(curves.time))

    def _add_skeletons(self, skeleton: SkeletonPose) -> None:
        """Append a chunk's rows, after one with no joint driven for each frame that had no body."""
        first, undriven = len(self._tracked), pack_skeleton(SkeletonPose.at_rest())
        if first + len(skeleton.root) > _MAX_SKELETONS:
            self.is_body_cut = True
            return
        self._skeletons += undriven * (first - len(self._skeletons) // len(undriven))
        for row in zip(*skeleton, strict=True):
            self._skeletons += pack_skeleton(SkeletonPose(*row))

    def _skeleton(self) -> SkeletonPose | None:
        """The whole take's body, since feet stay planted from one chunk into the next."""
        if all(isinstance(each, int) for each in self._bodies):
            return None
        chunks = [
            SkeletonPose.at_rest((each,)) if isinstance(each, int) else each
            for each in self._bodies
        ]
        return SkeletonPose(*map(np.concatenate, zip(*chunks, strict=True)))

    def result(self, start: float, fps: float) -> BakedPerformer:
        track, skeleton = self._track, self._skeleton()
        return BakedPerformer(
            name=track.names[-1],
            controls=track.controls,
            parts=parts_of(track.controls, track.first.recipe.mapping),
            offset=track.offset - start,
            start=track.begins,
            timecode=track.time_of_day,
            timecode_second=track.timecode.second() if track.timecode.text() else 1,
            tracked=self._tracked,
            table=self._table,
            mapped=[rows for _, rows in self._mapped],
            skeleton=self._skeletons,
            characters=[character.result(skeleton, fps) for character in self._characters],
        )


def bake(path: Path, job: BakeJob, opened: Callable[[Recording], None] | None = None) -> BakeReply:
    """Process a take, and return the reply to `bake`: every performer's tables, and the audio.

    `opened` is given the recording before it is read, so that its progress can be shown.
    """
    options = ProcessOptions(
        present=Recipe.from_document(job.recipe),
        replace=job.retune,
        webcam=WebcamSettings(**job.webcam),
        dna=job.dna,
        smoothing=job.smoothing,
        fps=job.fps,
        input_fps=job.input_fps,
        pre_roll=job.pre_roll,
        start=job.start,
        end=job.end,
        since_record=job.since_record,
        lip_sync=job.lip_sync,
        sound_only=job.sound_only,
        body=job.body,
    )
    recording = options.open(path)
    if opened:
        opened(recording)
    mappings = [parse_mapping(text, "A mapping") for text in job.mappings]
    characters = descriptions(job.characters)
    bakers: dict[PerformerTrack, _TrackBaker] = {}
    frames = 0
    for track, curves in process(recording, options, everyone=True):
        size = _BODY_FRAME if curves.has_body else 1
        frames += len(curves.time) * max(len(mappings) + size * len(characters), 1)
        if frames > MAX_FRAMES:
            most = MAX_FRAMES // size if characters else MAX_FRAMES
            raise CharfaceError(f"The take has over {most:,} frames, the limit for a bake")
        if track not in bakers:
            bakers[track] = _TrackBaker(track, mappings, characters, job.skeletons)
        bakers[track].add(curves)
    if any(baker.is_body_cut for baker in bakers.values()):
        recording.warnings.append(f"its body is left out after about {_MAX_SKELETONS:,} frames")
    tracks = sorted(bakers, key=lambda track: track.offset)
    start = tracks[0].offset if options.since_record else 0.0  # a patch is placed by its client
    performers = [bakers[track].result(start, job.fps) for track in tracks]
    seconds = max(track.offset - start + track.length for track in tracks)
    sound = _wav(recording, tracks[0], start - tracks[0].offset, seconds) if job.sound else None
    return BakeReply(
        id=identify(path).id,
        fps=job.fps,
        warnings=recording.warnings,
        performers=performers,
        sound=sound,
    )


def descriptions(packed: bytes | None) -> list[Description]:
    """Read and validate a job's `characters`."""
    if packed is None:
        return []
    try:
        documents = msgpack.unpackb(packed)
    except (ValueError, TypeError):
        documents = None
    if not isinstance(documents, list) or len(documents) > _MAX_CHARACTERS:
        raise CharfaceError(f"characters must be a msgpack list of up to {_MAX_CHARACTERS}")
    return [validate(Description, each, "Character") for each in documents]


def _wav(recording: Recording, track: PerformerTrack, skip: float, seconds: float) -> bytes | None:
    pieces = audio_of(recording, track, skip, seconds)
    if pieces and seconds > _LONGEST_SOUND:
        recording.warnings.append("its sound is left out, being over 30 minutes: set In and Out")
    elif pieces:
        write_wav(pieces, wav := io.BytesIO())
        return wav.getvalue()
    return None


def main() -> None:
    """Read one job from standard input, and write its reply to standard output."""
    path, fields = msgpack.unpackb(sys.stdin.buffer.read())
    job = BakeJob.model_validate(fields)
    try:
        reply = success(bake(Path(path), job))
    except (CharfaceError, OSError) as error:
        reply = refusal(str(error).replace(path, job.take))
    # The daemon may have stopped meanwhile.
    with contextlib.suppress(OSError), sys.stdout.buffer as pipe:
        pipe.write(msgpack.packb(reply, unicode_errors="replace"))


if __name__ == "__main__":
    main()
