"""Collects one performer's raw input for a while, for calibration."""

from concurrent.futures import Future

import numpy as np

from charface.calibration.learn import rest_shape
from charface.engine.pose import Frame
from charface.face.channels import RAW, Floats
from charface.inputs.livelink import Packet


class Sampler:
    def __init__(self, performer: str, start: int, end: int) -> None:
        self._performer, self._start, self._end = performer, start, end
        self._packets: list[Packet] = []
        self._finished: Future[None] = Future()

    def add(self, frame: Frame) -> None:
        wanted = frame.performer == self._performer and self._start <= frame.time
        if wanted and frame.packet and frame.packet.channels is not None:
            self._packets.append(frame.packet)

    def finish_if_due(self, now: int) -> bool:
        if now >= self._end:
            self._finished.set_result(None)
        return self._finished.done()

    def wait(self) -> tuple[Floats, str | None]:
        """(frames with a face, 61), and a webcam's rest shape. Not for the loop's own thread."""
        self._finished.result()
        rows = np.array([packet.channels for packet in self._packets]).reshape(-1, len(RAW))
        return rows, rest_shape(self._packets)
