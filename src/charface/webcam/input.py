"""Keeps a tracker running, and hands its sightings to the daemon's loop."""

import contextlib
import logging
import queue
import socket
import threading
import time
from pathlib import Path

from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.webcam.job import Job
from charface.webcam.landmarks import Picture
from charface.webcam.process import TrackerProcess

log = logging.getLogger("charface")

_Orders = tuple[str | None, bool, Recipe, int]  # the film, previews, and what the solver needs

SOLVING_HINT = "Solving the webcam. Unless it is calibrated, rest your face for its first second."

_RETRY_AFTER = 1.0  # seconds
_HUNG_AFTER, _HUNG_AT_START_AFTER = 10.0, 60.0


class Webcam:
    """`wakeup` becomes readable when there is something to `collect`."""

    def __init__(self, job: Job, dna: str, recipe: Recipe) -> None:
        self.problem: str | None = None
        self.unsolved: str | None = None
        self.performer, self.recentrings, self._dna = job.performer, 0, dna
        self.wakeup, self._bell = socket.socketpair()
        self._sightings: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._job = job
        self._tracker: TrackerProcess | None = None
        self._orders: _Orders = None, False, recipe, 0
        self._preview: dict[str, bytes | None] | None = None
        self._deadline = float("inf")
        self._hung = False
        self._closing = threading.Event()
        self._lock = threading.Lock()  # a new tracker must not miss new orders, or the close
        self._thread = threading.Thread(target=self._supervise, name="webcam", daemon=True)
        self._thread.start()

    def collect(self) -> list[bytes]:
        return [self._sightings.get() for _ in self.wakeup.recv(64)]

    def take_preview(self) -> dict[str, bytes | None] | None:
        preview, self._preview = self._preview, None
        return preview

    def tend(self, film: Path | None, previews: bool, recipe: Recipe) -> None:
        """Call this several times a second, with what is wanted besides sightings just now."""
        with self._lock:
            wanted = str(film) if film else None, previews, recipe, self.recentrings
            if self._tracker and wanted != self._orders:
                self._tracker.tell(self._message(*wanted))
            self._orders = wanted
            if self._tracker and time.monotonic() > self._deadline:
                self._hung = True
                self._tracker.kill()

    def close(self) -> None:
        with self._lock:
            self._closing.set()
        if tracker := self._tracker:
            tracker.close()
        self.wakeup.close()
        self._thread.join(5)
        self._bell.close()

    def _message(
        self, film: str | None, previews: bool, recipe: Recipe, recentrings: int
    ) -> object:
        solving = recipe.tuning.solve.enabled
        return film, previews, (recipe.to_document(), self._dna, recentrings) if solving else None

    def _supervise(self) -> None:
        while not self._closing.is_set():
            try:
                self._run_once()
            except (CharfaceError, OSError) as error:
                cause = "The tracker stopped answering" if self._hung else error
                if self._job.is_file and str(cause).startswith("Cannot open"):
                    self._report(f"Webcam: {cause}")
                    return
                self._report(f"Webcam: {cause}. Trying again")
                self._closing.wait(_RETRY_AFTER)
            else:
                self._report(f"Webcam: {self._job.label} has ended")
                return

    def _run_once(self) -> None:
        self._deadline, self._hung = time.monotonic() + _HUNG_AT_START_AFTER, False
        tracker, last, warning = TrackerProcess(self._job), None, None
        logged = set()
        with contextlib.closing(tracker):
            with self._lock:
                if self._closing.is_set():
                    return
                self._tracker = tracker
                tracker.tell(self._message(*self._orders))
            try:
                for kind, value in tracker.messages():
                    self._deadline = time.monotonic() + _HUNG_AFTER
                    if kind == "picture":
                        self._sightings.put(last := value)
                        self._bell.send(b".")
                        self._report(warning if self._orders[0] else None)
                    elif kind == "preview":
                        self._preview = value
                    elif kind == "unsolved":
                        self.unsolved = value and f"Not solving: {value}"
                        if self.unsolved and self.unsolved not in logged:
                            logged.add(self.unsolved)
                            log.warning("%s", self.unsolved)
                    elif kind == "warning":
                        warning = f"Webcam: {value}"
            finally:
                self._tracker = self.unsolved = None
                if last and self._job.is_file:  # a restart goes on from there
                    self._job = self._job._replace(start=Picture.unpack(last).seconds + 1e-6)

    def _report(self, problem: str | None) -> None:
        if problem != self.problem and not self._closing.is_set():
            log.warning("%s", problem or "The webcam works again")
            self.problem = problem
