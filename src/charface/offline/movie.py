"""A performance on a head, saved as a video, a GIF or one picture."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from charface.errors import CharfaceError
from charface.geometry.arrays import Array, Floats, Indices, Pixels
from charface.offline.process import Stretches
from charface.overwriting import Destination
from charface.render.head import HeadMesh
from charface.render.picture import portrait
from charface.rig import Rig
from charface.webcam.diagnose import explain

_MAX_GIF_FRAMES = 1000
_MAX_GIF_FPS = 50


class Performance(NamedTuple):
    gui: Array  # (frames, the rig's GUI controls)
    turns: Floats  # (frames, 4): the head's w, x, y, z
    fps: float

    @classmethod
    def of(cls, stretches: Stretches, rig: Rig, fps: float) -> Self:
        """Gather stretches that are resampled to `fps`, and whose mappings fit `rig`."""
        parts = [(curves.controls(rig.gui_names), curves.head()) for _, curves in stretches]
        gui, turns = map(np.concatenate, zip(*parts, strict=True))
        return cls(gui, turns, fps)

    def frames(self, start: float | None, end: float | None, suffix: str) -> Indices:
        """The frames to show between two times. A .png gets the first, or else the liveliest."""
        times = np.arange(len(self.gui)) / self.fps
        frames = np.flatnonzero(
            (times >= (start or 0)) & (times <= (math.inf if end is None else end))
        )
        if not len(frames):
            raise CharfaceError(f"No frame lies in that span: it runs from 0 to {times[-1]:.1f} s")
        if suffix == ".gif" and (len(frames) > _MAX_GIF_FRAMES or self.fps > _MAX_GIF_FPS):
            raise CharfaceError(
                "A GIF holds up to 1,000 frames, at up to 50 fps. Lower --end or --fps."
            )
        if suffix == ".png":
            liveliest = np.abs(self.gui - np.median(self.gui, axis=0))[frames].sum(axis=1).argmax()
            return frames[[liveliest if start is None else 0]]
        return frames

    def pictures(
        self, head: HeadMesh, frames: Indices, size: int, progress: Callable[[float], None]
    ) -> Iterator[Pixels]:
        for done, frame in enumerate(frames):
            progress(done / len(frames))
            yield portrait(head, head.pose(self.gui[frame], self.turns[frame]), size // 2 * 2)


def save(pictures: Iterator[Pixels], output: Destination, fps: float) -> None:
    path = output.path
    with output.writing() as partial:
        if path.suffix.lower() == ".mp4":
            _save_video(pictures, partial, fps)
            return
        first, *others = map(Image.fromarray, pictures)
        if path.suffix.lower() == ".png":
            first.save(partial, "PNG")
        else:  # a GIF counts in hundredths of a second, so the rounding must not add up
            delays = (10 * np.diff(np.rint(np.arange(len(others) + 2) * 100 / fps))).tolist()
            delay = delays if others else delays[0]
            first.save(partial, "GIF", save_all=True, append_images=others, duration=delay, loop=0)


def _save_video(pictures: Iterator[Pixels], path: Path, fps: float) -> None:
    try:
        import cv2  # slow to import
    except ImportError as error:
        raise CharfaceError(explain(error)) from None

    writer, count = None, 0
    try:
        for picture in pictures:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            writer = writer or cv2.VideoWriter(str(path), codec, fps, picture.shape[1::-1])
            if not writer.isOpened():
                raise CharfaceError(f"Cannot write a video in {path.parent}")
            writer.write(picture[:, :, ::-1])
            count += 1
    finally:
        if writer:
            writer.release()
    written = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)  # the writer reports no failure
    whole = written.get(cv2.CAP_PROP_FRAME_COUNT) == count
    written.release()
    if not whole:
        raise CharfaceError(f"The video could not be written in {path.parent}. Is the disk full?")
