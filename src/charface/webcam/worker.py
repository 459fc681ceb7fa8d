"""The tracker process.

Standard input brings msgpack: the job, then [the video's path or nil, previews, the solver's
order] at each change. When it closes, the parent is gone and so is this process. Standard output
gives [kind, value] pairs: "length", "picture", "preview", "warning" and "unsolved", then "ended"
or "error".
"""

import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgpack

from charface import children
from charface.webcam.diagnose import explain
from charface.webcam.estimating_live import LiveSolver
from charface.webcam.job import Job
from charface.webcam.landmarks import Picture
from charface.webcam.privacy import block_telemetry

Send = Callable[[str, object], None]

_PREVIEW_EVERY = 90_000_000  # nanoseconds


class _Orders:
    """Listens to the parent."""

    def __init__(self, messages: Iterator[Any]) -> None:
        self.film: Any = None
        self.path: str | None = None
        self.previews = False
        self.solver = LiveSolver()
        threading.Thread(target=self._listen, args=[messages], daemon=True).start()

    def _listen(self, messages: Iterator[Any]) -> None:
        for self.path, self.previews, solve in messages:
            self.solver.order(solve)
        self.leave()

    def leave(self) -> None:
        if self.film:
            self.film.close()
        os._exit(0)  # at once: the main thread may be stuck in a camera's driver


def track(job: Job, orders: _Orders, send: Send) -> None:
    # The camera comes first: while it is unplugged, each try is then cheap.
    from charface.webcam.camera import Camera, newest, thumbnail
    from charface.webcam.film import Film

    camera = Camera(job)
    from charface.webcam.mediapipe_tracker import Landmarker

    landmarker = Landmarker(job.model)
    orders.film = film = Film(camera.fps, lambda warning: send("warning", warning))

    send("length", camera.length)
    shots, number, began, previewed = camera.shots(), None, 0, 0
    unsolved = None
    if job.live:
        orders.solver.obeyed.wait()  # so that it sees the first second, which is its rest
        shots = newest(shots, lambda shot: film.add(shot, orders.path))
    for shot in shots:
        face = landmarker.find(shot.image, shot.seconds)
        skipped, number = shot.number - (number or shot.number - 1) - 1, shot.number
        began = began or shot.captured
        if not job.is_file and shot.captured - began < 10**9:
            skipped = 0  # they had piled up while MediaPipe was loading
        height, width = shot.image.shape[:2]
        arrays: list[Any] = [array.tobytes() for array in face or ()]
        picture = Picture(
            job.performer, shot.seconds, skipped, shot.captured, width, height, *arrays
        )
        send("picture", orders.solver.step(picture).pack())
        if orders.solver.problem != unsolved:
            send("unsolved", unsolved := orders.solver.problem)
        if orders.previews and shot.captured > previewed + _PREVIEW_EVERY:
            previewed = shot.captured
            send("preview", {"jpeg": thumbnail(shot), "landmarks": picture.landmarks})
    landmarker.close()


def main() -> None:
    # Native libraries print, too. They must not write into our channel.
    channel, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)

    def send(kind: str, value: object) -> None:
        with lock:
            channel.write(msgpack.packb([kind, value], unicode_errors="replace"))
            channel.flush()

    messages = msgpack.Unpacker(children.take_stdin())
    job, orders = Job(*next(messages)), _Orders(messages)
    os.environ["OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"] = "0"  # else opening can take 20 s
    try:
        with block_telemetry():
            track(job, orders, send)
        send("ended", None)
    except Exception as error:
        send("error", explain(error))
    finally:
        orders.leave()


if __name__ == "__main__":
    main()
