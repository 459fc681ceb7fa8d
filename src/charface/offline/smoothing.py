"""Smoothing that looks both ways, and what to show where the face was lost."""

import math
from typing import Any

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from charface.body.quaternions import continuous, normalise
from charface.character.humanoid import HEAD
from charface.face.channels import POSE, RAW, smoothing_group
from charface.face.derived import derive, smoothstep
from charface.geometry.arrays import Float64Array, Mask
from charface.geometry.runs import runs
from charface.offline.closures import in_raw
from charface.offline.curves import Curves
from charface.offline.track_kinds import TrackKind, interpolate

BRIDGED = 0.5  # seconds: a gap up to this long is crossed in a straight line
GLIDE_IN = 0.25  # seconds before the face returns
_GLIMPSE = 0.2  # seconds: a face that is seen for less does not turn a body's head

# The cutoff at rest in Hz, and its rise with speed, as in the one-euro filter.
_CUTOFFS = {
    "blink": (3.0, 12.0),
    "mouth": (0.1, 6.0),
    "gaze": (0.2, 8.0),
    "brows": (0.1, 5.0),
    "head": (0.4, 15.0),
    # A body's. Limbs swing wider than a head, so its low cutoff would flatten their peaks.
    "rotations": (3.0, 8.0),
    "positions": (3.0, 8.0),
}
_SPEED_BLUR = 0.02  # seconds
_SPEED_REACH = 5  # frames; keeps the cutoff up across the top of a peak, where speed is zero
_TREMOR_SECONDS = 2.0
_TREMOR_FRACTION = 0.6
_PINNED = 30.0  # how much more a closure's deepest frame counts


def smooth_offline(curves: Curves, fitted_body: bool = False) -> Curves:
    """Smooth `curves`, which are as measured, and fill in the rows where the face was lost.

    Of a `fitted_body` only the head is smoothed, since more would unpin its feet.
    """
    seen = curves.rows(curves.tracked)
    pose = np.zeros_like(curves.pose)
    if len(seen.time):
        measured = np.r_[: len(RAW), len(POSE) : pose.shape[1]]
        seen.pose[:, measured] = _smooth_face(seen.time, seen.pose[:, measured])
        for row, recipe in zip(seen.pose, seen.recipe, strict=True):
            cells: Any = row.data
            derive(cells, recipe.gains)
        pose[curves.tracked] = seen.pose
        pose[~curves.tracked] = _fill_gaps(curves.rows(~curves.tracked), seen)
    if fitted_body and curves.body:
        rotations = curves.body.rotations_wxyz.copy()
        head, kept = rotations[:, HEAD], _steady_rows(curves)
        if kept.any():
            known = curves.time[kept], head[kept, None]
            head = interpolate(curves.time, *known, TrackKind.ROTATIONS)[:, 0]
        head = continuous(head)
        # A quaternion's parts change half as fast as the angles for which the cutoffs are made.
        head = _smooth(curves.time, 2 * head, ["head"] * 4, np.ones_like(head))
        rotations[:, HEAD] = normalise(head)
        return curves._replace(pose=pose, body=curves.body._replace(rotations_wxyz=rotations))
    body = curves.map_body(lambda track, kind: _smooth_body_track(curves.time, track, kind))
    return curves._replace(pose=pose, body=body)


def _steady_rows(curves: Curves) -> Mask:
    """Mark the rows of a body's head to keep: not the last before a face comes, nor a glimpse's.

    A lost face hands the head to the body gradually, but one that is found takes it at once.
    """
    time, tracked = curves.time, curves.tracked
    kept, trusted = np.ones(len(time), bool), tracked.copy()
    for run in runs(tracked):
        found, lost = time[run.start], time[run.stop - 1]
        start, end = found - GLIDE_IN, found
        if lost - found < _GLIMPSE:
            loss = curves.recipe[run.start].tuning.face_loss
            end, trusted[run] = lost + loss.hold + loss.ease, False
        kept[np.searchsorted(time, start) : np.searchsorted(time, end, "right")] = False
    return kept | trusted


def _smooth_face(time: Float64Array, channels: Float64Array) -> Float64Array:
    """Smooth the raw channels and then any extras, (frames, 61 + extras), keeping closures."""
    groups = [smoothing_group(name) for name in RAW]
    groups += ["mouth"] * (channels.shape[1] - len(RAW))
    return _smooth(time, channels, groups, _closure_weights(channels))


def _smooth_body_track(time: Float64Array, track: Float64Array, kind: TrackKind) -> Float64Array:
    """Smooth one of a body's tracks. Its scalars are confidences, which stay as they are."""
    if kind is TrackKind.ROTATIONS:
        components = continuous(track).reshape(len(track), -1)
        groups = ["rotations"] * components.shape[1]
        smooth = _smooth(time, components, groups, np.ones_like(components))
        return normalise(smooth.reshape(track.shape))
    if kind is TrackKind.POSITIONS:
        return _smooth(time, track, ["positions"] * 3, np.ones_like(track))
    return track


def _smooth(
    time: Float64Array, channels: Float64Array, groups: list[str], weights: Float64Array
) -> Float64Array:
    """Smooth as the one-euro filter does, but in both directions of time, so without lag.

    Each curve y minimises  sum weight (y - x)^2 + sum (step of y / (2 pi cutoff dt))^2.
    It never overshoots x, and its cutoff is high only where the face really moves.
    `channels` and `weights` are (frames, columns), and `groups` names each column's cutoffs.
    """
    if len(time) < 3:
        return channels
    steps = np.maximum(np.diff(time), 0.002)
    period = float(np.median(steps))
    curves = np.ascontiguousarray(channels.T)
    speed = np.abs(np.diff(gaussian_filter1d(curves, _SPEED_BLUR / period, mode="nearest"))) / steps
    speed = maximum_filter1d(speed, _SPEED_REACH)
    speed = np.maximum(speed - _TREMOR_FRACTION * _tremor(curves, period) / period, 0)
    rest, rise = np.array([_CUTOFFS[group] for group in groups]).T[:, :, None]
    stiffness = (math.tau * (rest + rise * speed) * steps) ** -2.0
    # All channels make one tridiagonal system, with no stiffness where two of them meet.
    to_next = np.pad(stiffness, ((0, 0), (0, 1))).ravel()
    weights = weights.T.ravel()
    bands = np.array([weights + to_next + np.roll(to_next, 1), -to_next])
    smooth: Float64Array = solveh_banded(bands, weights * curves.ravel(), lower=True)
    smooth = smooth.reshape(curves.shape).T
    smooth[np.abs(smooth) < 1e-9] = 0.0  # the far tails of a motion
    return smooth


def _tremor(curves: Float64Array, period: float) -> Float64Array:
    """Estimate how much each channel shakes around each step. That is noise, not speed."""
    bend = np.abs(np.diff(curves, 2, prepend=curves[:, :1]))
    window = min(round(_TREMOR_SECONDS / period), bend.shape[1] - 1) | 1
    return np.array([median_filter(row, window) for row in bend])


def _closure_weights(channels: Float64Array) -> Float64Array:
    """Return each sample's weight: high at the deepest frame of a blink or a lip closure."""
    weights = np.ones_like(channels)
    if len(channels) >= 3:
        for closures in in_raw(channels):
            weights[closures.peaks[:, None], closures.indices] = _PINNED
    return weights


def _fill_gaps(lost: Curves, seen: Curves) -> Float64Array:
    """Fill the `lost` rows. A long gap eases to neutral as it did live, but glides back early."""
    filled = interpolate(lost.time, seen.time, seen.pose)
    edges = np.concatenate([[-np.inf], seen.time, [np.inf]])
    for row, after in enumerate(np.searchsorted(seen.time, lost.time)):
        since, until = lost.time[row] - edges[after], edges[after + 1] - lost.time[row]
        if since + until > BRIDGED:
            loss = lost.recipe[row].tuning.face_loss
            last, following = seen.pose[after - 1], seen.pose[after % len(seen.time)]
            eased = last * loss.remaining(since)
            filled[row] = eased + (following - eased) * smoothstep(1 - until / GLIDE_IN)
    return filled
