"""A video file, read as what the tracker sees in each of its pictures."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from charface.engine.events import SECOND, Sighting
from charface.settings import Webcam
from charface.webcam.landmarks import Picture
from charface.webcam.model import download_model, model_at_hand
from charface.webcam.process import TrackerProcess

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        self.settings = Webcam()

    def events(self) -> Iterator[Sighting]:
        self.warnings = []
        model = model_at_hand() or download_model()
        job = self.settings.job(model, live=False)._replace(source=str(self.path.absolute()))
        length = count = 0
        with contextlib.closing(TrackerProcess(job)) as tracker:
            for kind, value in tracker.messages():
                if kind == "length":
                    length = value
                elif kind == "picture":
                    count += 1
                    self.progress = count / max(length, count)
                    yield Sighting(round(Picture.unpack(value).seconds * SECOND), value)
        if count < 0.9 * length:  # the count is only the container's estimate
            self.warnings.append(f"only {count} of about {length} pictures could be read")
