"""Curves at another frame rate, with every blink and lip closure on a frame."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from charface.errors import CharfaceError
from charface.face.channels import POSE, SIDES, SLOT, Floats, region
from charface.offline.curves import Curves, interpolate

_LIDS = {
    SLOT[f"EyeBlink{side}"]: [SLOT[n] for n in POSE if region(n) == "eyes" and n.endswith(side)]
    for side in SIDES
}
_MOUTH = [SLOT[name] for name in POSE if region(name) in ("mouth", "jaw", "tongue")]


def parse_fps(text: str) -> float:
    """23.976 and its kin mean the exact NTSC rate, 24000/1001."""
    try:
        fps = float(
            Fraction(text.strip().replace(",", ".")) if "/" in text else text.replace(",", ".")
        )
    except (ValueError, ZeroDivisionError, OverflowError):
        fps = math.nan
    if not 1 <= fps <= 1000:
        raise CharfaceError(f"The frame rate must be a number from 1 to 1000, not {text!r:.40}")
    ntsc = round(fps * 1.001) / 1.001
    return ntsc if fps > 20 and abs(fps - ntsc) < 0.005 else fps


def resample(curves: Curves, fps: float, frames: range) -> Curves:
    """Frame k is at k / fps seconds."""
    time = np.array(frames) / fps
    nearest = np.interp(time, curves.time, np.arange(len(curves.time))).round().astype(np.intp)
    pose = interpolate(time, curves.time, curves.pose)
    for depth, peaks, group in _closures(curves.pose):
        reached = np.interp(time, curves.time, depth)
        for peak in peaks:
            row = round(curves.time[peak] * fps) - frames.start
            if 0 <= row < len(frames) and depth[peak] > reached[row]:
                pose[row, group], reached[row] = curves.pose[peak, group], depth[peak]
    return Curves(time, curves.tracked[nearest], pose, curves.recipe[nearest])


def _closures(pose: Floats) -> Iterator[tuple[Floats, NDArray[np.intp], list[int]]]:
    """For each kind: how shut it is, the rows where that peaks, and its group of channels."""
    from scipy.signal import find_peaks  # slow to import

    seal = pose[:, SLOT["LipsTogether"]]
    lip_gap = pose[:, SLOT["JawOpen"]] * (1 - seal)
    kinds = [(pose[:, blink], 0.3, 0.05, lid) for blink, lid in _LIDS.items()]
    kinds += [(seal, 0.5, 0.3, _MOUTH), (-lip_gap, -0.2, 0.01, _MOUTH)]
    for depth, least, prominence, group in kinds:
        peaks, _ = find_peaks(depth, height=least, prominence=prominence)
        yield depth, peaks, group
