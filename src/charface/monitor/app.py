"""The monitor's routes. They were released, so they stay as they are."""

import base64
import io
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request

from charface.documents import Document
from charface.errors import CharfaceError
from charface.face.channels import WEIGHTS, region
from charface.face.tuning import REGIONS
from charface.geometry.raster import Look
from charface.monitor.feed import Feed
from charface.monitor.session import CalibrationSession
from charface.outputs.controls import write_header, write_rows
from charface.render.head import HeadMesh
from charface.render.picture import framing
from charface.wire.connection import Connection

_FORWARDED = {"settings", "save_settings", "recentre", "record_start", "record_stop", "takes"}
_BAKE_PATIENCE = 600  # seconds
_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"


class Monitor:
    def __init__(self, daemon: Connection, head: HeadMesh) -> None:
        self._daemon, self._head, self._feed = daemon, head, Feed(daemon)
        self._centre, self._span = framing(head)
        self._calibration: CalibrationSession | None = None
        self._playback: Document | None = None

    def state(self) -> Document:
        performer, channel = request.args.get("performer", ""), request.args.get("channel")
        feed, status = self._feed, self._feed.status
        sources = {one["name"]: one["source"] for one in status["performers"]} if status else {}
        feed.watch(pictures=sources.get(performer) == "webcam")
        return {
            "status": status
            and {k: v for k, v in status.items() if k not in ("controls", "ranges")},
            "fault": None if status else feed.fault,
            "readings": feed.readings(performer, channel if channel in WEIGHTS else "JawOpen"),
            "calibration": self._calibration and self._calibration.shown,
        }

    def mesh(self) -> Document:
        return {
            "triangles": self._head.triangles.ravel().tolist(),
            "colours": self._head.colours.ravel().astype(float).round(3).tolist(),
            "look": Look()._asdict(),
            "regions": [(name, region(name)) for name in WEIGHTS],
            "region_order": REGIONS,
        }

    def pose(self) -> Response:
        """The posed head: each vertex's x, y, z as little-endian float32, one unit high."""
        controls, turn = self._feed.controls(request.args.get("performer", ""))
        frame, playback = request.args.get("frame", type=int), self._playback
        if self._calibration and not self._calibration.shown.get("done"):
            controls, turn = self._calibration.example, [1, 0, 0, 0]
        elif frame is not None and playback:
            row = _table(playback).take(frame, axis=0, mode="clip").tolist()
            controls, turn = dict(zip(playback["controls"], row, strict=False)), row[-4:]
        rig = self._head.rig
        gui = rig.gui_of(controls).clip(*rig.gui_ranges.T)
        placed = (self._head.pose(gui, turn) - self._centre) / self._span
        return Response(placed.astype("<f4").tobytes(), mimetype="application/octet-stream")

    def picture(self) -> Document:
        picture = self._feed.picture
        if picture is None:
            return {}
        points = np.frombuffer(picture["landmarks"] or b"", "<f4").reshape(-1, 3)[:, :2]
        jpeg = base64.b64encode(picture["jpeg"]).decode()
        return {"jpeg": jpeg, "landmarks": points.astype(float).round(4).tolist()}

    def command(self, op: str) -> Document | Response:
        given = request.get_json()
        if not isinstance(given, dict) or given.keys() & {"op", "wait", "v"}:
            abort(400)
        if op in _FORWARDED:
            return self._daemon.request(op, wait=5, **given)
        if op in ("calibrate", "end_calibration") and self._calibration:
            self._calibration.cancelled, self._calibration = True, None
        if op == "calibrate":
            pace = min(max(float(given.get("pace", 4)), 0.5), 10)
            arguments = given.get("performer", ""), bool(given.get("neutral_only")), pace
            self._calibration = CalibrationSession(self._daemon, *arguments)
        elif op == "play":
            self._playback = track = self._bake(given)
            return {"frames": len(_table(track)), "performer": track["name"]}
        elif op == "csv":
            return Response(_csv(self._bake(given), float(given["fps"])), mimetype="text/csv")
        return {}

    def _bake(self, given: Document) -> Document:
        """The chosen performer's track, or else the take's first."""
        job = {"take": given.get("take"), "fps": given.get("fps")}
        tracks = self._daemon.request("bake", wait=_BAKE_PATIENCE, **job)["performers"]
        return dict(
            next((one for one in tracks if one["name"] == given.get("performer")), tracks[0])
        )


def _table(track: Document) -> Any:
    return np.frombuffer(track["table"], "<f4").reshape(-1, len(track["controls"]) + 4)


def _csv(track: Document, fps: float) -> str:
    """A baked track, as `charface convert` would write it."""
    text, table = io.StringIO(), _table(track)
    write_header(track["controls"], text)
    write_rows(np.column_stack([np.arange(len(table)) / fps, list(track["tracked"]), table]), text)
    return text.getvalue()


def create_app(monitor: Monitor, port: int) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = 2**18
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    for view in (monitor.state, monitor.mesh, monitor.pose, monitor.picture):
        app.add_url_rule(f"/api/{view.__name__}", view_func=view)
    app.add_url_rule("/api/do/<op>", view_func=monitor.command, methods=["POST"])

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
        response.headers["Content-Security-Policy"] = _POLICY
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(CharfaceError)
    def explain(error: CharfaceError) -> tuple[Document, int]:
        return {"error": str(error)}, 409

    return app
