"""A video file, read as what the tracker sees in each of its frames."""

import contextlib
from collections.abc import Generator
from pathlib import Path

from charface.engine.events import SECOND, Packet
from charface.face.tuning import TrackedMode
from charface.util.documents import Document
from charface.util.workers import run_once
from charface.vision.body_messages import BodyTracked
from charface.vision.body_source import body_packet
from charface.vision.config import WebcamSettings, WorkerConfig
from charface.vision.diagnose import require_vision
from charface.vision.landmarks import Landmarks
from charface.vision.messages import WEBCAM_WORKER, FramesLost, FrameTracked, SourceOpened
from charface.vision.model import download_model, find_model
from charface.vision.source import webcam_packet
from charface.vision.time_range import FACE_MARGIN, WHOLE, TimeRange

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")


class Video:
    """A video file as a source of webcam packets, whose times are the file's own."""

    def __init__(
        self,
        path: Path,
        settings: WebcamSettings | None = None,
        body: TrackedMode | None = None,
        wanted: TimeRange = WHOLE,
    ) -> None:
        """With `body`, each frame also gives a packet of the body's landmarks.

        Frames long before the `wanted` range have no face, and those long after it are left out.
        """
        self.path, self._body, self._wanted = path, body, wanted
        self.fps = 0.0  # known from the first packet on
        self.warnings: list[str] = []
        self.progress = 0.0
        self.settings = settings or WebcamSettings()

    def track(self) -> Generator[Packet]:
        """Run the tracker in a worker, and yield a packet for each frame."""
        require_vision()
        given: Document = {
            "source": str(self.path.absolute()),
            "model": str(find_model() or download_model()),
            "wanted": self._wanted,
        }
        if self._body:  # with no body, nothing of its tracker is imported
            from charface.vision.body.models import download_models, find_models

            given["body"] = self._body, str(find_models() or download_models())
        config = WorkerConfig(**dict(self.settings) | given)
        duration = 0.0
        with contextlib.closing(run_once(WEBCAM_WORKER, config)) as replies:
            for reply in replies:
                if isinstance(reply, SourceOpened):
                    duration, self.fps = reply.duration, reply.fps
                    duration = min(duration, self._wanted.widened(FACE_MARGIN).end or duration)
                elif isinstance(reply, BodyTracked):
                    yield body_packet(round(reply.seconds * SECOND), reply.packet)
                elif isinstance(reply, FrameTracked):
                    seconds = Landmarks.unpack(reply.packet).seconds
                    self.progress = seconds / max(duration, seconds, 1e-9)
                    yield webcam_packet(round(seconds * SECOND), reply.packet)
                elif isinstance(reply, FramesLost):
                    self.warnings.append(reply.text)
