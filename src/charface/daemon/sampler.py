"""Collects one performer's raw channels for a while, for calibration."""

from concurrent.futures import Future

import numpy as np

from charface.channels import RAW, Floats
from charface.stage.events import Frame


class Sampler:
    def __init__(self, performer: str, start: int, end: int) -> None:
        self.result: Future[Floats] = Future()  # (frames with a face, 61)
        self._performer, self._start, self._end = performer, start, end
        self._rows: list[Floats] = []

    def add(self, frame: Frame) -> None:
        wanted = frame.performer == self._performer and self._start <= frame.time
        if wanted and frame.packet and frame.packet.channels is not None:
            self._rows.append(frame.packet.channels)

    def finish_if_due(self, now: int) -> bool:
        if now >= self._end:
            self.result.set_result(np.array(self._rows).reshape(-1, len(RAW)))
        return self.result.done()
