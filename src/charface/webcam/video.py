"""A video file, read as what the tracker sees in each of its pictures."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from charface.documents import Document
from charface.engine.events import SECOND, Packet
from charface.webcam.job import Job, WebcamSettings
from charface.webcam.landmarks import Landmarks
from charface.webcam.model import download_model, model_at_hand
from charface.webcam.process import Worker
from charface.webcam.source import webcam_packet

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")


class Video:
    def __init__(self, path: Path, settings: WebcamSettings | None = None) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        self._settings = settings or WebcamSettings()

    def events(self) -> Iterator[Packet]:
        self.warnings = []
        given: Document = {
            "source": str(self.path.absolute()),
            "model": str(model_at_hand() or download_model()),
        }
        length = number = 0
        with contextlib.closing(Worker(Job(**dict(self._settings) | given))) as worker:
            for kind, value in worker.messages():
                if kind == "length":
                    length = value
                elif kind == "landmarks":
                    number += 1
                    self.progress = number / max(length, number)
                    yield webcam_packet(round(Landmarks.unpack(value).seconds * SECOND), value)
        if number < 0.9 * length:  # the count is only the container's estimate
            self.warnings.append(f"only {number} of about {length} pictures could be read")
