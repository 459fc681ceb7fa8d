"""The newest of what the daemon sends. Tabs ask for it, so a frozen one costs nothing."""

import threading
import time
from collections import deque
from typing import Any

import numpy as np

from charface.documents import Document
from charface.errors import CharfaceError
from charface.face.channels import WEIGHTS
from charface.wire.connection import Connection
from charface.wire.messages import DETAIL_TOPIC, PICTURE_TOPIC, STATUS_TOPIC

HISTORY = 360  # frames
_STUCK_FOR = 2.0  # seconds


class Feed:
    def __init__(self, daemon: Connection) -> None:
        self.status: Document | None = None
        self.fault = "Connecting"
        self.picture: Document | None = None
        self._daemon = daemon
        self._newest: dict[str, Document] = {}
        self._history: dict[str, deque[tuple[float, Any]]] = {}
        self._watched = self._pictures_watched = -np.inf
        threading.Thread(target=self._run, name="feed", daemon=True).start()

    def watch(self, pictures: bool) -> None:
        self._watched = time.monotonic()
        if pictures:
            self._pictures_watched = self._watched

    def controls(self, performer: str) -> tuple[dict[str, float], list[float]]:
        newest, status = self._newest.get(performer), self.status
        if not (newest and status and newest["layout"] == status["layout"]):
            return {}, [1, 0, 0, 0]
        values = np.frombuffer(newest["values"], "<f4").tolist()
        return dict(zip(status["controls"], values, strict=True)), newest["head"]

    def readings(self, performer: str, channel: str) -> Document | None:
        """The meters, and one channel's recent past."""
        history = list(self._history.get(performer, ()))
        if not history:
            return None
        times, weights = map(np.array, zip(*history, strict=True))
        ago, lately = times[-1] - times, times > times[-1] - _STUCK_FOR
        slot, long_enough = WEIGHTS.index(channel), bool(ago[0] >= _STUCK_FOR)
        return {
            "raw": weights[-1, 0].astype(float).round(3).tolist(),
            "high": ((weights[lately].max(axis=1) > 0.99).all(axis=0) & long_enough).tolist(),
            "dead": ((weights[:, 0] < 0.001).all(axis=0) & long_enough).tolist(),
            "plot": np.column_stack([ago, weights[:, :, slot]]).round(3).tolist(),
        }

    def _run(self) -> None:
        while True:
            try:
                self._listen()
            except CharfaceError as error:
                self.status, self.fault, self.picture = None, str(error), None
                time.sleep(0.3)

    def _listen(self) -> None:
        self.status, renewed = self._daemon.request("status"), 0.0
        for topic, message in self._daemon.subscribe(STATUS_TOPIC, DETAIL_TOPIC, PICTURE_TOPIC):
            self._keep(topic, message)
            now = time.monotonic()
            if now - self._watched < 1 and now - renewed > 0.8:
                renewed = now
                self._daemon.request("watch", pictures=now - self._pictures_watched < 1)
        raise CharfaceError("The daemon has stopped. This page goes on when it is back.")

    def _keep(self, topic: bytes, message: Document) -> None:
        if topic == STATUS_TOPIC:
            self.status = message
            for name in self._newest.keys() - {one["name"] for one in message["performers"]}:
                del self._newest[name], self._history[name]
        elif topic == PICTURE_TOPIC:
            self.picture = message
        elif topic == DETAIL_TOPIC:
            rows = np.frombuffer(message["weights"], "<f4").reshape(-1, 2, len(WEIGHTS))
            history = self._history.setdefault(message["performer"], deque(maxlen=HISTORY))
            history.extend(zip(message["times"], rows, strict=True))
            self._newest[message["performer"]] = message
