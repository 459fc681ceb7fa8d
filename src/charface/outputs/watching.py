"""What a monitor sees beyond the frames. It is sent only while one keeps asking for it."""

import numpy as np

from charface.documents import Document
from charface.engine.events import SECOND
from charface.engine.pose import Frame
from charface.face.channels import WEIGHTS

_LEASE = 2 * SECOND
_EVERY = SECOND // 30
_NEVER = 2**80


class Watching:
    """Frames are only noted as they pass. Packing them waits for a moment of its own."""

    def __init__(self) -> None:
        self.frames: list[Frame] | None = None  # None while nobody watches
        self.due = _NEVER
        self._until = self._pictures_until = 0

    def renew(self, now: int, pictures: bool) -> None:
        self._until = now + _LEASE
        if pictures:
            self._pictures_until = self._until
        if self.frames is None:
            self.frames, self.due = [], now + _EVERY

    def wants_pictures(self, now: int) -> bool:
        return now < self._pictures_until

    def flush(self, now: int) -> list[Document]:
        """A message for each performer that has had frames."""
        by_performer: dict[str, list[Frame]] = {}
        for frame in self.frames or ():
            by_performer.setdefault(frame.performer, []).append(frame)
        self.frames, self.due = ([], now + _EVERY) if now < self._until else (None, _NEVER)
        return [_detail(frames) for frames in by_performer.values()]


def _detail(frames: list[Frame]) -> Document:
    count = len(WEIGHTS)
    rows = np.zeros((len(frames), 2, count), "<f4")
    for row, frame in zip(rows, frames, strict=True):
        if frame.packet and frame.packet.channels is not None:
            row[0] = frame.packet.channels[:count].clip(0, 1)
            if frame.packet.solved and (
                merger := frame.recipe.setup(frame.performer, "webcam").merger
            ):
                merger.overlay(row[0], frame.packet.solved)
        row[1] = frame.pose[:count]
    last = frames[-1]
    return {
        "performer": last.performer,
        "times": [frame.time / SECOND for frame in frames],
        "weights": rows.tobytes(),
        "layout": last.recipe.layout,
        "values": last.values.tobytes(),
        "head": last.head,
    }
