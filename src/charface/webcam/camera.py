"""Pictures from a camera, a stream or a file."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2

from charface.errors import CannotOpen, CharfaceError
from charface.webcam.job import Job

BACKENDS = {
    "auto": cv2.CAP_ANY,
    "msmf": cv2.CAP_MSMF,
    "dshow": cv2.CAP_DSHOW,
    "v4l2": cv2.CAP_V4L2,
    "avfoundation": cv2.CAP_AVFOUNDATION,
}
_STREAM_PATIENCE_MS = 5000


class Picture(NamedTuple):
    number: int
    seconds: float
    captured: int  # nanoseconds on the daemon's clock
    image: Any  # (height, width, 3) BGR


class Camera:
    def __init__(self, job: Job) -> None:
        self._job = job
        if job.is_file:
            self._capture = cv2.VideoCapture(job.source, cv2.CAP_FFMPEG)
        elif "://" in job.source:
            limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _STREAM_PATIENCE_MS]
            limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _STREAM_PATIENCE_MS]
            self._capture = cv2.VideoCapture(job.source, cv2.CAP_FFMPEG, limits)
        else:
            device: Any = int(job.source) if job.is_camera else job.source
            has_its_own = job.is_camera and device >= 100  # as `charface cameras` prints it
            self._capture = cv2.VideoCapture(
                device, BACKENDS["auto" if has_its_own else job.backend]
            )
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, job.width)
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, job.height)
            self._capture.set(cv2.CAP_PROP_FPS, job.fps)
            # Uncompressed, most USB cameras cannot keep their rate above 640 x 480.
            self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if not self._capture.isOpened():
            hint = "It may be unplugged or in use; 'charface cameras' lists what is there"
            hint = hint if job.is_camera else "Check its address"
            hint = "It is damaged, or not a video" if job.is_file else hint
            raise CannotOpen(f"Cannot open {job.label}. {hint}")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = fps if 1 <= fps <= 1000 and "://" not in job.source else job.fps
        self.length = max(self._capture.get(cv2.CAP_PROP_FRAME_COUNT), 0) / self.fps  # seconds
        self._pixel_aspect = _pixel_aspect(self._capture)

    def pictures(self) -> Iterator[Picture]:
        """Every picture. A file that plays live is paced by its own timestamps."""
        job, number, seconds, began = self._job, 0, -1.0, None
        while (read := self._capture.read())[0]:
            number += 1
            if job.is_file:
                stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                seconds = stamp if stamp > seconds else seconds + 1 / self.fps
                if seconds < job.start:
                    continue
                began = began or time.perf_counter() - seconds
                time.sleep(max(began + seconds - time.perf_counter(), 0) * job.live)
            else:
                seconds = time.perf_counter()
            yield Picture(number, seconds, time.perf_counter_ns(), self._squared(read[1]))
        if not job.is_file:
            raise CharfaceError(f"No more pictures come from {job.label}. It may be unplugged")

    def _squared(self, image: Any) -> Any:
        """The picture as a player shows it, with square pixels."""
        if abs(self._pixel_aspect - 1) < 0.005:
            return image
        across, down = max(self._pixel_aspect, 1), max(1 / self._pixel_aspect, 1)
        return cv2.resize(image, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)


def _pixel_aspect(capture: cv2.VideoCapture) -> float:
    """A pixel's width over its height, once the picture is turned upright."""
    width, height = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if not 0 < height / 4 <= width <= 4 * height:
        return 1.0
    return height / width if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 else width / height


def thumbnail(picture: Picture) -> bytes:
    """A JPEG, 400 pixels on its longer side."""
    scale = 400 / max(picture.image.shape)
    return cv2.imencode(".jpg", cv2.resize(picture.image, None, fx=scale, fy=scale))[1].tobytes()


def newest(pictures: Iterator[Picture], also: Callable[[Picture], None]) -> Iterator[Picture]:
    """Give only the newest picture each time: a thread reads on. `also` sees them all."""
    latest: list[Picture] = []
    ending: list[Exception | None] = []
    changed = threading.Condition()

    def read() -> None:
        failure = None
        try:
            for picture in pictures:
                with changed:
                    latest[:] = [picture]
                    changed.notify()
                also(picture)
        except Exception as error:
            failure = error
        with changed:
            ending.append(failure)
            changed.notify()

    threading.Thread(target=read, daemon=True).start()
    while True:
        with changed:
            changed.wait_for(lambda: latest or ending)
            if not latest:
                break
            picture = latest.pop()
        yield picture
    if ending[0]:
        raise ending[0]
