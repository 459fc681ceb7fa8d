"""The process that reads a camera, and runs the tracker and the estimator on its pictures.

Standard input brings msgpack: the `Job`, then `Orders` at each change. When it closes, the parent
is gone and so is this process. Standard output gives [kind, value] pairs: "length", "landmarks",
"preview", "warning", "estimator problem" and "rest", and last "ended", "cannot open" or "error".
"""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack

from charface import children, windows
from charface.webcam.binding import fingerprint
from charface.webcam.diagnose import explain
from charface.webcam.estimate_live import LiveEstimator
from charface.webcam.job import CannotOpen, Job, Orders
from charface.webcam.landmarks import Landmarks
from charface.webcam.privacy import block_telemetry
from charface.webcam.trackers import TRACKERS

Send = Callable[[str, object], None]

_PREVIEW_EVERY = 90_000_000  # nanoseconds


class _Listener:
    """Keeps the parent's newest orders, and ends the process when the parent goes."""

    def __init__(self, messages: Iterator[Any], estimator: LiveEstimator) -> None:
        self.film: Any = None
        self.orders, self.estimator = Orders(), estimator
        threading.Thread(target=self._listen, args=[messages], daemon=True).start()

    def _listen(self, messages: Iterator[Any]) -> None:
        for message in messages:
            self.orders = Orders(*message)
            self.estimator.order(self.orders)
        self.leave()

    def leave(self) -> None:
        if self.film:
            self.film.close()
        os._exit(0)  # at once: the main thread may be stuck in a camera's driver


def track(job: Job, parent: _Listener, send: Send) -> None:
    # The camera comes first: while it is unplugged, each try is then cheap.
    from charface.webcam.camera import Camera, newest, thumbnail
    from charface.webcam.film import Film

    camera = Camera(job)
    tracker, model = TRACKERS[job.tracker](job.model), fingerprint(Path(job.model))
    parent.film = film = Film(camera.fps, lambda warning: send("warning", warning))

    send("length", camera.length)
    pictures, number, began, previewed = camera.pictures(), None, 0, 0
    problem = None
    if job.live:
        parent.estimator.obeyed.wait()  # so that it sees the first second, which is its rest
        pictures = newest(pictures, lambda picture: film.add(picture, parent.orders.film))
    for picture in pictures:
        face = tracker.find(picture.image, picture.seconds)
        skipped, number = picture.number - (number or picture.number - 1) - 1, picture.number
        began = began or picture.captured
        if not job.is_file and picture.captured - began < 10**9:
            skipped = 0  # they had piled up while the tracker was loading
        height, width = picture.image.shape[:2]
        arrays = {key: array.tobytes() for key, array in face._asdict().items()} if face else {}
        seen = Landmarks(
            job.name,
            picture.seconds,
            skipped,
            picture.captured,
            width,
            height,
            tracker=job.tracker,
            model=model,
            **arrays,
        )
        send("landmarks", parent.estimator.step(seen).pack())
        if parent.estimator.problem != problem:
            send("estimator problem", problem := parent.estimator.problem)
        if parent.orders.previews and picture.captured > previewed + _PREVIEW_EVERY:
            previewed = picture.captured
            send("preview", {"jpeg": thumbnail(picture), "landmarks": seen.landmarks})
    tracker.close()


def main() -> None:
    # Native libraries print, too. They must not write into our channel.
    channel, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)

    def send(kind: str, value: object) -> None:
        with lock:
            channel.write(msgpack.packb([kind, value], unicode_errors="replace"))
            channel.flush()

    messages = msgpack.Unpacker(children.take_stdin())
    job = Job(**next(messages))
    windows.run_at_full_speed()
    parent = _Listener(messages, LiveEstimator(job.dna, lambda *rest: send("rest", rest)))
    os.environ["OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"] = "0"  # else opening can take 20 s
    try:
        with block_telemetry():
            track(job, parent, send)
        send("ended", None)
    except Exception as error:
        send("cannot open" if isinstance(error, CannotOpen) else "error", explain(error))
    finally:
        parent.leave()


if __name__ == "__main__":
    main()
