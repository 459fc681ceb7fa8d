"""A video file, read as what the tracker sees in each of its pictures."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from charface.documents import Document
from charface.engine.events import SECOND, Packet
from charface.webcam.diagnose import require_vision
from charface.webcam.job import Job, WebcamSettings
from charface.webcam.landmarks import Landmarks
from charface.webcam.model import download_model, model_at_hand
from charface.webcam.source import webcam_packet

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")


class Video:
    def __init__(self, path: Path, settings: WebcamSettings | None = None) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        self._settings = settings or WebcamSettings()

    def events(self) -> Iterator[Packet]:
        require_vision()
        self.warnings = []
        given: Document = {
            "source": str(self.path.absolute()),
            "model": str(model_at_hand() or download_model()),
        }
        length = seconds = step = 0.0
        with contextlib.closing(Job(**dict(self._settings) | given).begin()) as worker:
            for kind, value in worker.messages():
                if kind == "length":
                    length = value
                elif kind == "landmarks":
                    before, seconds = seconds, Landmarks.unpack(value).seconds
                    step = max(step, seconds - before)
                    self.progress = seconds / max(length, seconds, 1e-9)
                    yield webcam_packet(round(seconds * SECOND), value)
        # By time, since a browser's recording has no even rate to count pictures by.
        if seconds + step < 0.9 * length:
            self.warnings.append(f"only {seconds:.1f} s of about {length:.1f} could be read")
