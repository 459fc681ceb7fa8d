"""The jobs that turn a take, or a dropped recording, into a download or a playback."""

import contextlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Annotated, Literal

import msgpack
from flask import Blueprint, Response, request
from pydantic import Field

from charface.errors import CharfaceError
from charface.face.tuning import Tuning
from charface.monitor.drops import Drops, uploaded_file
from charface.monitor.job import File, Job
from charface.monitor.job_messages import Bake, Export
from charface.monitor.takes import ProcessedTake, one_performer
from charface.recording.identity import identify
from charface.recording.names import safe_slate
from charface.targets.mapping import Mapping, mapping_text
from charface.util.documents import Document, Model, validate
from charface.util.rescue import rescue_folder
from charface.wire import ops
from charface.wire.connection import Connection

_LARGEST_RECORDING = 100 * 10**6  # bytes
_JOBS_KEPT = 3  # each tab may have its own


class _Rate(Model):
    fps: Annotated[float, Field(ge=1, le=240)] = 30


class ExportRequest(_Rate):
    """What to download. Times are in seconds from Record."""

    kind: Literal["glb", "bvh"]
    take: str
    id: str | None = None
    performer: str | None = None
    start: float = 0
    end: float | None = None


class Downloads:
    """The latest jobs on recordings. Each public method serves one route."""

    def __init__(self, daemon: Connection, drops: Drops) -> None:
        self._daemon, self._drops = daemon, drops
        self._exports: list[Job] = []
        self._playbacks: list[Job] = []  # apart, or playing would cancel a download

    def export(self) -> Document:
        """Start on a take in the daemon's folder."""
        given = validate(ExportRequest, request.get_json(), "The download")
        stem = PurePath(given.take).stem
        if given.performer:
            stem += f"_{safe_slate(given.performer)}"
        return self._start(given, str(self._find(given)), stem, [])

    def export_file(self) -> Document:
        """Start on the recording in the request's body."""
        file = uploaded_file(_LARGEST_RECORDING)
        asked = {"kind": request.args.get("kind"), "take": file.name, "fps": _asked_fps()}
        given = validate(ExportRequest, asked, "The download")
        ending = "shot" if given.kind == "glb" else "body"  # or its WAV could take a sound's name
        return self._start(given, file.path, f"{PurePath(file.path).stem}_{ending}", [file])

    def csv_file(self, mapping: Mapping | None) -> Document:
        """Start on the CSV of the recording in the request's body."""
        file = uploaded_file(_LARGEST_RECORDING)
        task = self._bake(file, f"{PurePath(file.path).stem}_face.csv", mapping)
        return _keep(Job(task, [file]), self._exports)

    def play_file(
        self, mapping: Mapping | None, play: Callable[[ProcessedTake], Document]
    ) -> Document:
        """Start on the recording in the request's body. Its report gets what `play` returns."""

        def on_done(results: list[File]) -> Document:
            reply = msgpack.unpackb(results.pop().content)
            return play(one_performer(reply, file.name, None, mapping))

        file = uploaded_file(_LARGEST_RECORDING)
        return _keep(Job(self._bake(file, "baked", mapping), [file], on_done), self._playbacks)

    def export_state(self) -> Document:
        """Return a job's progress, or its report."""
        return self._job().shown

    def export_result(self) -> Response:
        """Return one of a job's files."""
        name = request.args.get("name")
        for file in self._job().results:
            if file.name == name:
                return Response(file.content, mimetype="application/octet-stream")
        raise CharfaceError("That file is not ready.")

    def cancel_export(self) -> Document:
        """Stop a job."""
        self._job().cancel()
        return {}

    def _job(self) -> Job:
        for job in [*self._exports, *self._playbacks]:
            if job.shown["job"] == request.args.get("job", 0, int):
                return job
        raise CharfaceError("That result is no longer kept. Make it again.")

    def _bake(self, file: File, output: str, mapping: Mapping | None) -> Bake:
        text = mapping_text(mapping) if mapping else None
        return Bake(file.path, output, text, _asked_fps(), self._settings())

    def _start(self, given: ExportRequest, recording: str, stem: str, sent: list[File]) -> Document:
        character, edits = self._drops.for_shot
        if given.kind == "bvh":
            character = None
        task = Export(
            recording,
            f"{stem}.{given.kind}",
            character.path if character else None,
            edits,
            given.performer,
            given.fps,
            given.start,
            given.end,
            self._settings(),
        )
        names = {} if sent else {recording: given.take}
        job = Job(task, [*sent, character] if character else sent, names=names)
        return _keep(job, self._exports)

    def _settings(self) -> Document:
        """The daemon's, by which it plays a video or a sound, without another machine's paths."""
        settings = self._daemon.call(ops.SETTINGS)["settings"]
        kept = [*Tuning.model_fields, "webcam"]
        if self._daemon.is_local:
            kept += [key for key in ("mapping", "dna") if Path(settings[key]).is_file()]
        return {key: settings[key] for key in kept}

    def _find(self, given: ExportRequest) -> Path:
        """Return the file of a take that the daemon lists, if this machine has it."""
        if not self._daemon.is_local:
            raise CharfaceError(
                f"{given.take} is on the daemon's machine. Download its glb or BVH on the page "
                "there. A CSV downloads anywhere."
            )
        listed = self._daemon.call(ops.TAKES, wait=30)
        if (known := listed["ids"].get(given.take)) and given.id in (None, known):
            rescued = rescue_folder() / PurePath(given.take).name
            for path in (Path(listed["folder"], given.take), rescued):
                with contextlib.suppress(OSError):
                    if identify(path).id == known:
                        return path.absolute()
        raise CharfaceError(f"{given.take:.80} is no longer in the take folder.")


def _asked_fps() -> float:
    return validate(_Rate, {"fps": request.args.get("fps", 30.0, float)}, "The request").fps


def _keep(job: Job, latest: list[Job]) -> Document:
    """Add a job to the latest of its kind, in place of the oldest, and return its state."""
    latest.append(job)
    if len(latest) > _JOBS_KEPT:
        latest.pop(0).cancel()
    return job.shown


def blueprint(downloads: Downloads) -> Blueprint:
    """Return the routes of `downloads`."""
    routes = Blueprint("downloads", __name__, url_prefix="/api")
    routes.post("/do/export")(downloads.export)
    routes.post("/export_file")(downloads.export_file)
    routes.post("/do/cancel_export")(downloads.cancel_export)
    routes.get("/export_state")(downloads.export_state)
    routes.get("/export_result")(downloads.export_result)
    return routes
