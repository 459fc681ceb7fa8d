"""Caches the daemon's latest messages. Tabs poll the cache, so a frozen one costs nothing."""

import threading
import time
from collections import deque
from typing import Any

import numpy as np

from charface.body.pose import SkeletonPose
from charface.errors import CharfaceError
from charface.face.channels import WEIGHTS
from charface.monitor.stage import REST_POSE, ControlPose
from charface.render.figure import Figure
from charface.util.documents import Document
from charface.vision.body_source import unpack_skeleton
from charface.wire import ops
from charface.wire.connection import Connection, NoDaemon, Refused
from charface.wire.messages import (
    DETAIL_TOPIC,
    PICTURE_TOPIC,
    SHAPES_TOPIC,
    STATUS_TOPIC,
    DetailMessage,
    PictureMessage,
    Status,
)

HISTORY = 360  # frames
_STUCK_FOR = 2.0  # seconds
_PICTURE_KEPT = 3.0  # seconds; a camera that has gone must not leave its last picture up
_RENEW_EVERY = 0.8  # seconds between the requests that keep the daemon sending


class Subscriber:
    """Subscribes to the daemon on its own thread, and reconnects when the link is lost."""

    def __init__(self, daemon: Connection) -> None:
        self.status: Status | None = None
        self.fault: str | None = "Connecting"
        self.refused = False  # it needs a new pairing line
        self.waiting = False  # the stream fell silent, and the daemon has yet to answer
        self.figure: Figure | None = None  # the daemon is asked for its controls too
        self._picture: PictureMessage | None = None
        self._picture_arrived = -np.inf
        self._daemon = daemon
        self._newest: dict[str, DetailMessage] = {}
        self._history: dict[str, deque[tuple[float, Any]]] = {}
        self._shapes: dict[str, ControlPose] = {}  # the figure's, by performer
        self._layout: tuple[Figure, int] | None = None
        self._watched: dict[str, float] = {}  # when a tab last showed each performer
        self._pictures_watched = -np.inf
        threading.Thread(target=self._run, name="subscriber", daemon=True).start()

    @property
    def picture(self) -> PictureMessage | None:
        """The webcam's latest preview, while previews keep coming."""
        return self._picture if time.monotonic() - self._picture_arrived < _PICTURE_KEPT else None

    def watch(self, performer: str, pictures: bool) -> None:
        """Note that a tab shows this performer, so that the daemon keeps sending details."""
        now = time.monotonic()
        self._watched = self._recently_watched(now) | {performer: now}
        if pictures:
            self._pictures_watched = now

    def pose(self, performer: str) -> ControlPose:
        """Return a performer's latest pose, or the rest pose if there is none."""
        newest, status = self._newest.get(performer), self.status
        if not (newest and status and newest["layout"] == status["layout"]):
            return REST_POSE
        if self.figure:
            return self._shapes.get(performer, REST_POSE)._replace(body=self.body(performer))
        return _control_pose(status["controls"], newest)

    def body(self, performer: str) -> SkeletonPose | None:
        """Return a performer's latest skeleton, if they have a body."""
        newest = self._newest.get(performer)
        packed = newest.get("body") if newest else None
        return unpack_skeleton(packed) if packed else None

    def readings(self, performer: str, channel: str) -> Document | None:
        """Return the meters' values, and one channel's recent history for the plot."""
        history = list(self._history.get(performer, ()))
        if not history:
            return None
        times, weights = map(np.array, zip(*history, strict=True))
        ago, lately = times[-1] - times, times > times[-1] - _STUCK_FOR
        index, long_enough = WEIGHTS.index(channel), bool(ago[0] >= _STUCK_FOR)
        return {
            "raw": weights[-1, 0].astype(float).round(3).tolist(),
            "high": ((weights[lately].max(axis=1) > 0.99).all(axis=0) & long_enough).tolist(),
            "dead": ((weights[:, 0] < 0.001).all(axis=0) & long_enough).tolist(),
            "plot": np.column_stack([ago, weights[:, :, index]]).round(3).tolist(),
        }

    def _recently_watched(self, now: float) -> dict[str, float]:
        return {name: at for name, at in self._watched.items() if now - at < 1}

    def _run(self) -> None:
        while True:
            try:
                self._listen()
            except CharfaceError as error:
                self.status, self.fault, self._picture = None, str(error), None
                self.refused = isinstance(error, Refused)
                if self.refused and self._daemon.is_local:  # then this user's own keys may fit
                    self._daemon.pair(self._daemon.host_port)
                time.sleep(0.3)

    def _listen(self) -> None:
        """Return when the stream falls silent. The next call finds out whether it has stopped."""
        self.status, renewed = self._daemon.call(ops.STATUS), 0.0
        self.fault, self.refused, self.waiting = None, False, False
        topics = STATUS_TOPIC, DETAIL_TOPIC, PICTURE_TOPIC, SHAPES_TOPIC
        for topic, message in self._daemon.subscribe(*topics):
            self._store(topic, message)
            now = time.monotonic()
            watched = list(self._recently_watched(now))
            if watched and now - renewed > _RENEW_EVERY:
                renewed = now
                self._daemon.call(ops.WATCH, pictures=now - self._pictures_watched < 1)
                self._renew_character(watched)
        self.waiting = True

    def _renew_character(self, performers: list[str]) -> None:
        self.fault = None
        if figure := self.figure:
            asked: Document = {"character": figure.description, "performers": performers}
            try:
                self._layout = figure, self._daemon.call(ops.CHARACTER, **asked)["layout"]
            except NoDaemon:
                raise
            except CharfaceError as error:
                self.fault = f"The character cannot move: {error}"

    def _store(self, topic: bytes, message: Any) -> None:
        if topic == STATUS_TOPIC:
            self._store_status(message)
        elif topic == SHAPES_TOPIC and self._layout and self._layout[1] == message["layout"]:
            controls = self._layout[0].plan["controls"]
            self._shapes[message["performer"]] = _control_pose(controls, message)
        elif topic == PICTURE_TOPIC:
            self._picture, self._picture_arrived = message, time.monotonic()
        elif topic == DETAIL_TOPIC:
            self._store_detail(message)

    def _store_status(self, status: Status) -> None:
        self.status = status
        for name in self._newest.keys() - {one["name"] for one in status["performers"]}:
            del self._newest[name], self._history[name]
            self._shapes.pop(name, None)

    def _store_detail(self, detail: DetailMessage) -> None:
        rows = np.frombuffer(detail["weights"], "<f4").reshape(-1, 2, len(WEIGHTS))
        history = self._history.setdefault(detail["performer"], deque(maxlen=HISTORY))
        history.extend(zip(detail["times"], rows, strict=True))
        self._newest[detail["performer"]] = detail


def _control_pose(controls: list[str], message: DetailMessage) -> ControlPose:
    values = np.frombuffer(message["values"], "<f4").tolist()
    return ControlPose(dict(zip(controls, values, strict=False)), message["head"])
