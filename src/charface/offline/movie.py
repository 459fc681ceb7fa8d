"""A performance on a head, saved as a video, a GIF or one picture."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from charface.errors import CharfaceError
from charface.face.channels import Floats
from charface.geometry.arrays import Pixels
from charface.offline.curves import Curves
from charface.paths import replacing
from charface.rig import Rig
from charface.webcam.diagnose import explain

MAX_GIF_FRAMES = 1000


def performance(stretches: Iterable[Curves], rig: Rig) -> tuple[Floats, Floats]:
    """(frames, the rig's GUI controls), and (frames, 4) for the head. The mappings fit `rig`."""
    gui, heads = [], []
    for curves in stretches:
        for recipe, poses in curves.by_recipe():
            gui.append(np.zeros((len(poses), len(rig.gui_names)), np.float32))
            gui[-1][:, [rig.gui_names.index(name) for name in recipe.controls]] = recipe.map(poses)
        heads.append(curves.head())
    return np.concatenate(gui), np.concatenate(heads)


def save(pictures: Iterator[Pixels], path: Path, fps: float) -> None:
    with replacing(path) as partial:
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

    writer = None
    try:
        for picture in pictures:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            writer = writer or cv2.VideoWriter(str(path), codec, fps, picture.shape[1::-1])
            if not writer.isOpened():
                raise CharfaceError(f"Cannot write a video in {path.parent}")
            writer.write(picture[:, :, ::-1])
    finally:
        if writer:
            writer.release()
