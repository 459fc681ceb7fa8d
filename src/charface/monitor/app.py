"""The monitor's routes."""

import base64
import itertools
import logging
from collections.abc import Callable
from urllib.parse import quote

import numpy as np
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from charface.errors import CharfaceError
from charface.face.channels import WEIGHTS, region
from charface.face.tuning import REGIONS
from charface.inputs.table import SOURCES
from charface.monitor import downloads, drops, installing, takes
from charface.monitor.face_preview import preview_channels
from charface.monitor.session import CalibrationSession
from charface.monitor.stage import (
    CharacterView,
    ControlPose,
    DnaHeadView,
    ModelView,
    pose_from_channels,
)
from charface.monitor.stick_figure import stick_figure
from charface.monitor.subscriber import Subscriber
from charface.monitor.wording import (
    all_in_page_words,
    app_label,
    in_page_words,
    reply_in_page_words,
    status_in_page_words,
)
from charface.outputs.table import FORMATS
from charface.render.figure import Figure
from charface.render.head import HeadMesh
from charface.targets.character import standard_mapping
from charface.targets.mapping import Mapping
from charface.util.documents import Document, Model, validate
from charface.wire.connection import Connection, NoAnswer, NoDaemon

# Requests that go straight to the daemon, and the seconds that each may take.
_FORWARDED = dict.fromkeys(("settings", "save_settings", "recentre"), 5)
_FORWARDED |= dict.fromkeys(("takes", "rename_take", "delete_take", "restore_take"), 60)
_FORWARDED |= {"record_start": 5, "record_stop": 5, "plugged_in": 25, "devices": 120}
_FORWARDED |= {"take": takes.BAKE_TIMEOUT, "mark": takes.BAKE_TIMEOUT, "undo_profile": 5}
_PLAYBACKS_KEPT = 3  # each tab may play its own
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; media-src blob:; frame-ancestors 'none'"
)
_BYTES = "application/octet-stream"


class _CalibrationRequest(Model, extra="ignore"):
    performer: str = ""
    neutral_only: bool = False
    pace: float = 4  # seconds for each pose
    tab: str = ""


class Monitor:
    """The page's server-side state. Each public method serves one route under /api."""

    def __init__(self, daemon: Connection, head: HeadMesh) -> None:
        self._daemon, self._head, self._subscriber = daemon, DnaHeadView(head), Subscriber(daemon)
        self._view: ModelView = self._head
        self.drops = drops.Drops(self._show_figure)
        self.downloads = downloads.Downloads(daemon, self.drops)
        self._calibration: CalibrationSession | None = None
        self._playbacks: dict[int, takes.ProcessedTake] = {}
        self._numbers = itertools.count(1)

    def state(self) -> Document:
        """Return the status, the watched performer's meters and the calibration's cue."""
        performer, channel = request.args.get("performer", ""), request.args.get("channel")
        subscriber, status = self._subscriber, self._subscriber.status
        sources = {one["name"]: one["source"] for one in status["performers"]} if status else {}
        tracks_a_body = bool(status and status.get("body"))
        subscriber.watch(performer, pictures=sources.get(performer) == "webcam" or tracks_a_body)
        played_bodies = (each.track["skeleton"] for each in self._playbacks.values())
        has_body = subscriber.body(performer) is not None or any(played_bodies)
        if calibration := self._calibration:
            calibration.seen_by(request.args.get("tab", ""))
        return {
            "status": status_in_page_words(status) if status else None,
            "fault": in_page_words(subscriber.fault or ""),
            "waiting": subscriber.waiting,
            "refused": subscriber.refused,
            "readings": subscriber.readings(
                performer, channel if channel in WEIGHTS else "JawOpen"
            ),
            "calibration": calibration.shown if calibration and not calibration.cancelled else None,
            "mesh": self._view.number,
            "character": self._view.shown,
            "stick_figure": has_body and not (self._view.figure and self._view.figure.body),
            "face": self.drops.shown,
        }

    def mesh(self) -> Document:
        """Return the model's description, and the channels' regions."""
        view = self._view
        return view.mesh() | {
            "number": view.number,
            "regions": [(name, region(name)) for name in WEIGHTS],
            "region_order": REGIONS,
        }

    def geometry(self) -> Response:
        """Return the arrays that `mesh` describes, or nothing if the model has changed since."""
        view = self._view
        is_current = request.args.get("mesh", type=int) == view.number
        return Response(view.geometry if is_current else b"", mimetype=_BYTES)

    def kinds(self) -> Document:
        """List the apps that can be added, and the formats that can be sent."""
        inputs = [
            {
                "name": s.name,
                "label": s.label,
                "port": s.port,
                "asking": s.asking and s.asking.advice,
            }
            for s in SOURCES.values()
            if s.port
        ]
        outputs = [(name, app_label(name)) for name, row in FORMATS.items() if row.encode]
        return {"inputs": inputs, "outputs": outputs}

    def pose(self) -> Response:
        """Return the model's pose, as its view lays it out, in little-endian float32."""
        view = self._view
        return Response(view.pose(self._asked_pose(view)).astype("<f4").tobytes(), mimetype=_BYTES)

    def _asked_pose(self, view: ModelView) -> ControlPose:
        frame = request.args.get("frame", type=int)
        if (calibration := self._calibration) and calibration.running:
            return pose_from_channels(calibration.example, view.target)
        if frame is not None and (self._playbacks or "playback" in request.args):
            return self._playback().pose(frame)
        if (seconds := request.args.get("test", type=float)) is not None:
            return pose_from_channels(preview_channels(seconds), view.target)
        return self._subscriber.pose(request.args.get("performer", ""))

    def sound(self) -> Response:
        """Return the audio of a playback, as a WAV."""
        return Response(self._playback().reply["sound"], mimetype="audio/wav")

    def image(self) -> Response:
        """Return one of the character's textures."""
        figure = self._view.figure or abort(404)
        return Response(figure.image(request.args.get("number", 0, int)), mimetype=_BYTES)

    def picture(self) -> Document:
        """Return the webcam's latest preview: a base64 JPEG, and the face's and body's points."""
        picture = self._subscriber.picture
        if picture is None:
            return {}
        points = np.frombuffer(picture["landmarks"] or b"", "<f4").reshape(-1, 3)[:, :2]
        jpeg = base64.b64encode(picture["jpeg"]).decode()
        body = (
            np.frombuffer(picture.get("body") or b"", "<f4").reshape(-1, 2).astype(float).round(4)
        )
        return {
            "jpeg": jpeg,
            "landmarks": points.astype(float).round(4).tolist(),
            "body": [point.tolist() if np.isfinite(point).all() else None for point in body],
        }

    def skeleton(self) -> Document:
        """Return the body of a performer or a playback as a stick figure, if there is one."""
        if "playback" in request.args:
            body = self._asked_pose(self._view).body
        else:
            body = self._subscriber.body(request.args.get("performer", ""))
        return {"bones": stick_figure(body)} if body else {}

    def play_file(self) -> Document:
        """Start a job that plays the sound or video in the request's body, as `play` a take."""
        return self.downloads.play_file(self._shown_mapping, self._add_playback)

    def csv_file(self) -> Document:
        """Start a job that makes the CSV of the sound or video in the request's body."""
        return self.downloads.csv_file(self._mapping_for(request.args.get("target", "")))

    def command(self, op: str) -> Document | Response:
        """Forward a request to the daemon, or run one of the monitor's own commands."""
        given = request.get_json()
        if not isinstance(given, dict) or given.keys() & {"self", "op", "wait", "v"}:
            abort(400)
        if op in _FORWARDED:
            return reply_in_page_words(self._daemon.request(op, wait=_FORWARDED[op], **given))
        own: dict[str, Callable[[Document], Document | Response | None]] = {
            "calibrate": self._calibrate,
            "end_calibration": self._end_calibration,
            "leave_calibration": self._leave_calibration,
            "play": self._play,
            "csv": self._csv,
            "pair": lambda given: self._daemon.pair(str(given.get("line"))),
            "dismiss_character": self._dismiss_character,
        }
        if op not in own:
            abort(404)
        return own[op](given) or {}

    def _set_view(self, view: ModelView) -> None:
        self._subscriber.figure, self._view, self._playbacks = view.figure, view, {}

    def _show_figure(self, figure: Figure, name: str) -> None:
        self._set_view(CharacterView(figure, name))

    def _dismiss_character(self, _: Document) -> None:
        self.drops.clear()
        self._set_view(self._head)

    def _calibrate(self, given: Document) -> None:
        self._end_calibration(given)
        asked = validate(_CalibrationRequest, given, "The calibration")
        pace = min(max(asked.pace, 0.5), 10)
        self._calibration = CalibrationSession(
            self._daemon, asked.performer, asked.neutral_only, pace, asked.tab
        )

    def _end_calibration(self, _: Document) -> None:
        if calibration := self._calibration:
            calibration.cancel()
            self._calibration = None

    def _leave_calibration(self, given: Document) -> None:
        """A tab was closed or hidden. That cancels the calibration that it began, if it runs."""
        if (calibration := self._calibration) and calibration.tab == given.get("tab"):
            calibration.cancel()

    @property
    def _shown_mapping(self) -> Mapping | None:
        return figure.mapping if (figure := self._view.figure) else None

    def _mapping_for(self, target: str) -> Mapping | None:
        mapping = self._shown_mapping if target == "character" else standard_mapping(target)
        if target and not mapping:
            raise CharfaceError(f"There are no controls for {target!r:.40}. Choose another target.")
        return mapping

    def _play(self, given: Document) -> Document:
        played = takes.process(self._daemon, given, self._shown_mapping, to_play=True)
        warnings = [f"{played.take}: {warning}" for warning in played.reply["warnings"]]
        return self._add_playback(played) | {"warnings": all_in_page_words(warnings)}

    def _add_playback(self, played: takes.ProcessedTake) -> Document:
        number = next(self._numbers)
        self._playbacks = dict([*self._playbacks.items(), (number, played)][-_PLAYBACKS_KEPT:])
        return {
            "playback": number,
            "frames": len(played.table),
            "length": played.length,
            "performer": played.track["name"],
            "offset": played.track["offset"],
            "sound": bool(played.reply["sound"]),
        }

    def _playback(self) -> takes.ProcessedTake:
        number = request.args.get("playback", max(self._playbacks, default=0), int)
        if not (played := self._playbacks.get(number)):
            raise CharfaceError("That playback has ended. Press Play again.")
        return played

    def _csv(self, given: Document) -> Response:
        mapping = self._mapping_for(str(given.get("target", "")))
        table = takes.process(self._daemon, given, mapping, to_play=False)
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(table.file_name())}",
            "X-Warnings": quote(". ".join(all_in_page_words(table.reply["warnings"]))[:500]),
        }
        return Response(table.csv(), headers=headers, mimetype="text/csv")


def create_app(monitor: Monitor, port: int) -> Flask:
    """Build the Flask app, which refuses any Host but this machine's on `port`."""
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = 2**18
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    for name in ("state", "mesh", "kinds", "pose", "sound", "image", "picture", "skeleton"):
        app.add_url_rule(f"/api/{name}", view_func=getattr(monitor, name))
    app.add_url_rule("/api/geometry", view_func=monitor.geometry)
    app.add_url_rule("/api/do/<op>", view_func=monitor.command, methods=["POST"])
    app.add_url_rule("/api/play_file", view_func=monitor.play_file, methods=["POST"])
    app.add_url_rule("/api/csv_file", view_func=monitor.csv_file, methods=["POST"])
    app.register_blueprint(drops.blueprint(monitor.drops))
    app.register_blueprint(downloads.blueprint(monitor.downloads))
    app.register_blueprint(installing.blueprint())

    @app.before_request
    def refuse_other_sites() -> None:
        """Refuse another site, by its Host (against DNS rebinding), its Origin or our header."""
        host = request.headers.get("Host", "")
        ours = host in (f"127.0.0.1:{port}", f"localhost:{port}")
        ours &= request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if not ours or (request.path.startswith("/api/") and "X-Charface" not in request.headers):
            abort(403)

    @app.after_request
    def add_policy(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> HTTPException | tuple[Document, int]:
        if isinstance(error, HTTPException):
            return error
        if isinstance(error, RecursionError):  # Flask refuses any other bad JSON itself
            return {"error": "That request is nested too deeply."}, 400
        if isinstance(error, NoDaemon | NoAnswer):  # the page may ask again
            return {"error": in_page_words(str(error))}, 503
        if isinstance(error, CharfaceError):
            return {"error": in_page_words(str(error))}, 409
        logging.getLogger("charface").error("A request failed", exc_info=error)
        return {"error": f"charface could not do that: {error!r:.200}"}, 500

    return app
