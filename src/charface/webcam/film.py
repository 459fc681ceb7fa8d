"""Saves the camera's pictures beside a take."""

import contextlib
import queue
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path

import cv2

from charface.webcam.camera import Picture

_BACKLOG = 60  # pictures; beyond it a slow disk costs pictures, not tracking


class Film:
    """Saves pictures as a video: Matroska, because that still plays after a kill."""

    def __init__(self, fps: float, warn: Callable[[str], None]) -> None:
        self._path: str | None = None
        self._fps, self._warn = fps, warn
        self._queue: queue.Queue[tuple[str | None, Picture] | None] = queue.Queue(_BACKLOG)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, picture: Picture, path: str | None) -> None:
        """Queue a picture for the video at `path`. With no path, any open video is ended."""
        if path or self._path:
            with contextlib.suppress(queue.Full):
                self._queue.put_nowait((path, picture))
                self._path = path

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._queue.put(None, timeout=1)
            self._thread.join(2)

    def _run(self) -> None:
        current, writer, began, written = None, None, 0.0, 0
        for path, picture in iter(self._queue.get, None):
            if path != current:
                if writer:
                    writer.release()
                writer = self._open(Path(path), picture) if path else None
                current, began, written = path, picture.seconds, 0
            # The file's rate is fixed, so pictures are repeated or left out to keep its time true.
            while writer and written <= round((picture.seconds - began) * self._fps):
                writer.write(picture.image)
                written += 1
        if writer:
            writer.release()

    def _open(self, wanted: Path, picture: Picture) -> cv2.VideoWriter:
        """Begin a video under a free name: a tracker that restarts in mid-take makes a second."""
        paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        path = next(path for path in paths if not path.exists())
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(
            str(path), cv2.CAP_FFMPEG, codec, self._fps, picture.image.shape[1::-1]
        )
        if not writer.isOpened():
            self._warn(f"The video cannot be saved as {path.name}")
        return writer
