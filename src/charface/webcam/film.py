"""Saves the camera's pictures and the microphone's sound beside a take, with its pre-roll."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from charface.engine.events import SECOND
from charface.sound.blocks import RATE, Block
from charface.sound.encoding import Soundtrack
from charface.webcam.camera import Picture
from charface.webcam.job import Filming

_BACKLOG = 200  # pictures and blocks; beyond it a slow disk costs pictures, not tracking
_REMEMBERED = 3 * SECOND  # the pre-roll, and the time that an order takes
_SLIP, _JUMP = RATE // 500, RATE // 20  # samples of error that are mended slowly; at once
# Without these, seconds of the film would wait in memory, and a kill would lose them.
_PROMPTLY = {"flush_packets": "1", "cluster_time_limit": "200", "max_interleave_delta": "200000"}


class Film:
    """Saves Matroska, because that still plays after a kill."""

    def __init__(self, fps: float, warn: Callable[[str], None]) -> None:
        self._fps, self._warn = fps, warn
        self._queue: queue.Queue[tuple[Picture, Filming | None] | Block | None]
        self._queue = queue.Queue(_BACKLOG)
        self._pictures: deque[Picture] = deque()  # of the pre-roll, as JPEGs
        self._blocks: deque[Block] = deque(maxlen=200)
        self._reel: _Reel | None = None
        self._path: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, picture: Picture, order: Filming | None) -> None:
        """Queue a picture. With no `order`, any open video is ended."""
        with contextlib.suppress(queue.Full):
            self._queue.put_nowait((picture, order and Filming(*order)))

    def hear(self, block: Block) -> None:
        with contextlib.suppress(queue.Full):
            self._queue.put_nowait(block)

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._queue.put(None, timeout=1)
            self._thread.join(2.5)

    def _run(self) -> None:
        for item in iter(self._queue.get, None):
            try:
                self._take(item)
            except (av.FFmpegError, OSError) as error:
                self._warn(f"The video cannot be saved: {error.strerror}")
                self._end()
        self._end()

    def _take(self, item: tuple[Picture, Filming | None] | Block) -> None:
        if isinstance(item, Block):
            self._blocks.append(item)
            if self._reel:
                self._reel.hear([item])
            return
        picture, order = item
        if (path := order.path if order else None) != self._path:
            self._end()
            self._path = path
            if order:
                self._begin(order, picture)
        if self._reel:
            self._reel.show(picture)
        # Also while filming, since the next take may follow at once.
        self._pictures.append(picture._replace(image=cv2.imencode(".jpg", picture.image)[1]))
        while self._pictures[0].captured < picture.captured - _REMEMBERED:
            self._pictures.popleft()

    def _begin(self, order: Filming, picture: Picture) -> None:
        earlier = [each for each in self._pictures if each.captured >= order.start]
        start = (earlier or [picture])[0].captured
        self._reel = reel = _Reel(order, start, self._fps, picture.image.shape[:2])
        reel.hear([block for block in self._blocks if block.run == self._blocks[-1].run])
        for each in earlier:
            reel.show(each._replace(image=cv2.imdecode(each.image, cv2.IMREAD_COLOR)))

    def _end(self) -> None:
        reel, self._reel = self._reel, None
        if reel:
            with contextlib.suppress(av.FFmpegError, OSError):
                reel.close()


class _Reel:
    """One file. Its name is a free one: a tracker that restarts in mid-take makes a second."""

    def __init__(self, order: Filming, start: int, fps: float, size: tuple[int, int]) -> None:
        wanted = Path(order.path)
        paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        path = next(path for path in paths if not path.exists())
        self._file = av.open(str(path), "w", "matroska", container_options=_PROMPTLY)
        self._video: Any = self._file.add_stream(
            "libx264",
            Fraction(fps).limit_denominator(1001),
            {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "g": "60", "threads": "1"},
        )
        self._video.height, self._video.width = (side // 2 * 2 for side in size)
        self._sound = None if order.sound_offset is None else Soundtrack(self._file, "pcm_s16le")
        self._start, self._fps, self._shown = start, fps, 0
        self._sound_start = start - (order.sound_offset or 0)
        self._errors: deque[int] = deque(maxlen=100)  # where recent blocks began, less our count
        self._next: tuple[int, int] | None = None  # the run and first sample that would follow on

    def show(self, picture: Picture) -> None:
        """The file's rate is fixed, so pictures are repeated or left out to keep its time true."""
        while self._shown <= round((picture.captured - self._start) / SECOND * self._fps):
            frame = av.VideoFrame.from_ndarray(picture.image, "bgr24")
            frame.pts, self._shown = self._shown, self._shown + 1
            self._file.mux(self._video.encode(frame))

    def hear(self, blocks: list[Block]) -> None:
        """Add blocks that follow one another, and keep them to the daemon's clock."""
        if not (self._sound and blocks):
            return
        if not (follows := self._next == (blocks[0].run, blocks[0].first)):
            self._errors.clear()
        self._next = blocks[-1].run, blocks[-1].end
        for block in blocks:
            ends = round((block.time - self._sound_start) / SECOND * RATE)
            self._errors.append(ends - (block.end - blocks[0].first) - self._sound.written)
        samples = np.frombuffer(b"".join(block.samples for block in blocks), "<i2")
        error = min(self._errors)  # a block is never early
        if follows and abs(error) < _JUMP:
            error = int(np.sign(error)) * (abs(error) > _SLIP)
        error = max(error, -len(samples))
        self._errors = deque((each - error for each in self._errors), self._errors.maxlen)
        filler = np.full(max(error, 0), samples[0] * (error == 1), "<i2")
        self._sound.add(np.concatenate([filler, samples[max(-error, 0) :]]))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._video.encode())
