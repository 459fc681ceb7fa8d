"""The routes for a character that is dropped on the page: showing it, and rigging it."""

from collections.abc import Callable
from pathlib import PurePath

from flask import Blueprint, Response, request

from charface.errors import CharfaceError
from charface.formats.characters import INPUTS
from charface.monitor.job import File, Job
from charface.monitor.job_messages import FaceEdits, ReadMesh
from charface.monitor.rig_offer import RigOffer
from charface.render.figure import Figure
from charface.util.documents import Document

_LARGEST_CHARACTER = 200 * 10**6  # bytes
_GLTF = (".glb", ".gltf", ".vrm")


def uploaded_file(largest: int) -> File:
    """Return the file in the request's body, which may have up to `largest` bytes."""
    request.max_content_length = largest
    return File(request.args.get("name", "The file")[-200:], request.get_data())


class Drops:
    """The page's character. `show` is given each new one, with its name."""

    def __init__(self, show: Callable[[Figure, str], None]) -> None:
        self._show = show
        self._offer: RigOffer | None = None
        self._reading: Job | None = None

    @property
    def for_shot(self) -> tuple[File | None, FaceEdits]:
        """The character, or None for the demo head, and the edits that its face was allowed."""
        return (offer.character, offer.edits) if (offer := self._offer) else (None, FaceEdits())

    @property
    def shown(self) -> Document | None:
        """The offer to rig it, as the page shows that."""
        return offer.shown if (offer := self._offer) else None

    def clear(self) -> None:
        """Forget the character, and stop all work on it."""
        self._stop_reading()
        if offer := self._offer:
            offer.cancel()
        self._offer = None

    def character(self) -> Document:
        """Show the character in the request's body."""
        file = uploaded_file(_LARGEST_CHARACTER)
        self._stop_reading()
        suffix, warnings = PurePath(file.name).suffix.lower(), list[str]()
        if suffix in INPUTS and suffix not in _GLTF:
            glb, warnings = self._as_glb(file)
            figure = Figure(glb.content, file.name)
            file = glb if suffix == ".fbx" else file  # so that Blender need not run again
        elif suffix in _GLTF or file.content.startswith((b"glTF", b"DNA")):
            figure = Figure(file.content, file.name)
            file = file if suffix in _GLTF else file._replace(name=f"{file.name}.glb")
        else:
            raise CharfaceError(
                f"{file.name} is no character, video or sound. A character is a glb, glTF, VRM, "
                "FBX, OBJ, STL, PLY or npz file."
            )
        offer = RigOffer(file, figure)
        self.clear()
        self._offer = offer
        self._show(figure, figure.name)
        return {"warnings": warnings, "unknown_keys": bool(figure.plan["faults"])}

    def rig(self) -> Document:
        """Start to rig what the character lacks."""
        given = request.get_json()
        given = given if isinstance(given, dict) else {}
        choices = bool(given.get("open_mouth", True)), bool(given.get("add_lids", True))
        self._current().start(FaceEdits(*choices), self._show)
        return {}

    def cancel_rig(self) -> Document:
        """Stop rigging."""
        self._current().cancel()
        return {}

    def rig_result(self) -> Response:
        """Return the rigged file."""
        return Response(self._current().result().content, mimetype="application/octet-stream")

    def _current(self) -> RigOffer:
        if not ((offer := self._offer) and offer.shown):
            raise CharfaceError("No character here needs rigging. Drop one on the page first.")
        return offer

    def _stop_reading(self) -> None:
        if job := self._reading:
            job.cancel()
        self._reading = None

    def _as_glb(self, file: File) -> tuple[File, list[str]]:
        """Have a worker convert it, and return that and the warnings."""
        self._reading = job = Job(ReadMesh(file.path, f"{PurePath(file.path).stem}.glb"), [file])
        job.wait()
        if self._reading is not job:
            raise CharfaceError(f"{file.name} was not shown, since another character was chosen.")
        self._reading = None
        if not job.results:
            raise CharfaceError(" ".join(job.shown["warnings"]))
        return job.results[0], job.shown["warnings"]


def blueprint(drops: Drops) -> Blueprint:
    """Return the routes of `drops`."""
    routes = Blueprint("drops", __name__, url_prefix="/api")
    routes.post("/character")(drops.character)
    for op in (drops.rig, drops.cancel_rig, drops.rig_result):
        routes.post(f"/do/{op.__name__}")(op)
    return routes
