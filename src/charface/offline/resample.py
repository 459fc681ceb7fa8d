"""Curves at another frame rate, with every blink and lip closure on a frame."""

import math
from fractions import Fraction

import numpy as np

from charface.body.pose import SkeletonPose
from charface.character import humanoid
from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array, Indices
from charface.offline.closures import in_finished
from charface.offline.curves import Curves
from charface.offline.track_kinds import interpolate


def parse_fps(text: str) -> float:
    """Read a frame rate. 23.976 and its kin mean the exact NTSC rate, 24000/1001."""
    try:
        fps = float(
            Fraction(text.strip().replace(",", ".")) if "/" in text else text.replace(",", ".")
        )
    except (ValueError, ZeroDivisionError, OverflowError):
        fps = math.nan
    if not 1 <= fps <= 1000:
        raise CharfaceError(f"The frame rate must be a number from 1 to 1000, not {text!r:.40}")
    ntsc = round(fps * 1.001) / 1.001
    return ntsc if 20 < fps < 500 and abs(fps - ntsc) < 0.005 else fps


def resample(curves: Curves, fps: float, frames: range) -> Curves:
    """Sample the curves at these `frames`, where frame k is at k / fps seconds."""
    time = np.array(frames) / fps
    nearest = np.interp(time, curves.time, np.arange(len(curves.time))).round().astype(np.intp)
    pose = interpolate(time, curves.time, curves.pose)
    for depth, peaks, group in in_finished(curves.pose):
        reached = np.interp(time, curves.time, depth)
        for peak in peaks:
            row = round(curves.time[peak] * fps) - frames.start
            if 0 <= row < len(frames) and depth[peak] > reached[row]:
                pose[row, group], reached[row] = curves.pose[peak, group], depth[peak]
    body = curves.map_body(lambda track, kind: interpolate(time, curves.time, track, kind))
    if body and curves.body:
        body = _unblended_at_edges(body, curves.body, curves.time, time, nearest)
    return Curves(time, curves.tracked[nearest], pose, curves.recipe[nearest], curves.extras, body)


def _unblended_at_edges(
    sampled: SkeletonPose,
    rows: SkeletonPose,
    row_times: Float64Array,
    times: Float64Array,
    nearest: Indices,
) -> SkeletonPose:
    """Beside a row in which a joint is not driven, take the nearest row: that T-pose is no data."""
    after = np.searchsorted(row_times, times).clip(max=len(row_times) - 1)
    driven = rows.confidence > 0
    edges = driven[after] != driven[(after - 1).clip(0)]
    return SkeletonPose(
        np.where(edges[..., None], rows.rotations_wxyz[nearest], sampled.rotations_wxyz),
        np.where(edges, rows.confidence[nearest], sampled.confidence),
        np.where(edges[:, humanoid.HIPS, None], rows.root[nearest], sampled.root),
    )
