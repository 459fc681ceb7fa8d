"""Stands a clip on the floor: finds its jumps and footsteps, corrects its path, and pins its feet.

The floor is wherever the body rests between jumps, so no error of depth or tilt makes it float.
"""

import numpy as np
from scipy import ndimage, sparse

from charface.body.pose import SkeletonPose
from charface.bodyfit import skeleton
from charface.bodyfit.clip_smoothing import (
    derivative,
    frames_in,
    since_and_until,
    smoothed,
    solve_smooth,
    speeds,
)
from charface.bodyfit.clip_track import Track
from charface.bodyfit.legs import LONGEST, Legs, ankle_heights
from charface.geometry.arrays import Float64Array, Mask
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import nearest_rotation
from charface.geometry.runs import runs

_LONGEST_FLIGHT = 1.0  # seconds
_OFF_THE_FLOOR, _LEAST_JUMP = 0.025, 0.06  # metres
_FALLING = -4.0  # metres a second squared: in a jump, the hips reach this
_MOSTLY = 0.75

# Metres a second in the picture. A planted foot comes below the first, and stays below the second
# but for the moments of landing and leaving, which smoothing has blurred.
_STILL, _SLOW, _LEAVING, _BLURRED_SECONDS = 0.3, 0.5, 1.0, 0.15
_SWINGING = 2.0  # metres a second in any direction
_SHORTEST_STEP, _SHORTEST_LIFT = 0.05, 0.11  # seconds
_FARTHEST_CREEP = 0.1  # metres in the picture, after which a foot is pinned anew
_SAME_PLACE = 0.03  # metres in the picture
_RELEASE_SECONDS = 0.25
_PIVOTING = np.radians([12, 45])  # a planted foot that turns less than this is held

# For this long a planted foot is believed over the measured path: across the view, and along it.
_FOOT_SECONDS = (0.15, 1.0)
_PATH_CUTOFFS, _HEIGHT_CUTOFF = (2.3, 1.0), 3.0  # Hz


def stand_on_floor(pose: SkeletonPose, track: Track, times: Float64Array) -> None:
    """Change the root and the legs of `pose`, an upright stretch with no gaps, in place."""
    legs, root = Legs.of(pose), pose.root
    seen = track.seen[:, skeleton.ANKLES] > 0.3
    in_picture = track.feet * np.median(track.positions[:, 2])
    motionless = seen & (_sizes(speeds(in_picture, times)) < _STILL)
    clearance = _clearance(root[:, 2], legs.lowest, seen, motionless, times)
    root[:, 2] = clearance - legs.lowest

    can_stand = seen & (clearance == 0)[:, None] & legs.low
    can_stand &= _sizes(speeds(legs.ankles + root[:, None], times)) < _SWINGING
    for side in (0, 1):
        _ignore_depth_errors(can_stand[:, side], motionless[:, side], in_picture[:, side])
    steps = [_footsteps(in_picture[:, side], can_stand[:, side], times) for side in (0, 1)]
    planted = np.zeros_like(seen)
    for side in (0, 1):
        for step in steps[side]:
            planted[step, side] = True
    root[:, :2] = _path(root[:, :2], legs.ankles[..., :2], planted, times)

    shares = np.column_stack([_spread(np.ones(len(times)), each, times) for each in planted.T])
    legs = legs.flattened(shares)
    for side in (0, 1):
        legs.feet[:, side] = _steadied(legs.feet[:, side], steps[side], times)
    root[:, 2] = smoothed(clearance - legs.lowest, times, _HEIGHT_CUTOFF)
    ankles = np.stack([_pinned(legs, root, side, steps[side], times) for side in (0, 1)], axis=1)

    # The hips go where the planted legs keep their bend, and no higher than both can reach.
    rises = legs.headroom(ankles - root[:, None], _sizes(legs.ankles - legs.hips))
    rise = (shares * rises).sum(axis=1) / np.maximum(shares.sum(axis=1), 1)
    root[:, 2] = smoothed(root[:, 2] + rise, times, _HEIGHT_CUTOFF)
    room = (shares * legs.headroom(ankles - root[:, None], LONGEST)).min(axis=1).clip(max=0)
    width = frames_in(_RELEASE_SECONDS, times)
    root[:, 2] += ndimage.uniform_filter1d(ndimage.minimum_filter1d(room, width), width)
    legs.reach(pose, ankles - root[:, None])


def _sizes(vectors: Float64Array) -> Float64Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def _clearance(
    hips: Float64Array, lowest: Float64Array, seen: Mask, motionless: Mask, times: Float64Array
) -> Float64Array:
    """Return the height of the body's lowest point over the floor, which is 0 but in a jump."""
    heights, clearance = hips + lowest, np.zeros(len(times))
    floor = ndimage.grey_opening(heights, frames_in(_LONGEST_FLIGHT, times), mode="mirror")
    accelerations = speeds(speeds(hips, times), times)
    for flight in runs(heights - floor > _OFF_THE_FLOOR):
        ends = [max(flight.start - 1, 0), min(flight.stop, len(times) - 1)]
        under = np.interp(times[flight], times[ends], floor[ends])
        above = np.minimum(heights[flight] - under, heights[flight] - floor[flight]).clip(0)
        falls = accelerations[flight].min() < _FALLING
        moves = motionless[flight].mean(axis=0).max() < _MOSTLY  # or the depth has jumped
        if falls and moves and above.max() > _LEAST_JUMP and seen[ends].any(axis=1).all():
            clearance[flight] = above
    return clearance


def _ignore_depth_errors(can_stand: Mask, motionless: Mask, in_picture: Float64Array) -> None:
    """A foot that stays where it stood in the picture is still down, whatever its depth."""
    for rest in runs(motionless):
        if (stood := can_stand[rest]).any():
            places = in_picture[rest]
            can_stand[rest] |= _sizes(places - np.median(places[stood], axis=0)) < _SAME_PLACE


def _footsteps(in_picture: Float64Array, can_stand: Mask, times: Float64Array) -> list[slice]:
    """Return the stretches in which a foot, at `in_picture` (frames, 2) metres, stays in place."""
    speed = _sizes(speeds(in_picture, times))
    slowest = ndimage.minimum_filter1d(speed, frames_in(_BLURRED_SECONDS, times))
    resting = can_stand & (slowest < _SLOW) & (speed < _LEAVING)
    for lift in runs(~resting):
        if lift.start > 0 and lift.stop < len(times) and can_stand[lift].all():
            brief = times[lift.stop - 1] - times[lift.start] < _SHORTEST_LIFT
            moved = _sizes(in_picture[lift.stop] - in_picture[lift.start - 1])
            resting[lift] = brief and moved < _FARTHEST_CREEP / 2
    steps = []
    for rest in runs(resting):
        start, total = rest.start, np.zeros(2)
        for frame in range(rest.start, rest.stop):
            if frame < start:
                continue
            total += in_picture[frame]
            if _sizes(in_picture[frame] - total / (frame + 1 - start)) > _FARTHEST_CREEP:
                steps.append(slice(start, frame))
                start, total = np.searchsorted(times, times[frame] + _SHORTEST_LIFT), np.zeros(2)
        steps.append(slice(start, rest.stop))
    return [
        step
        for step in steps
        if step.start < step.stop
        and times[step.stop - 1] - times[step.start] >= _SHORTEST_STEP
        and speed[step].min() < _STILL
    ]


def _path(
    measured: Float64Array, ankles: Float64Array, planted: Mask, times: Float64Array
) -> Float64Array:
    """Return the hips' path, (frames, 2), near the `measured`, that keeps planted feet still."""
    if len(times) < 2:
        return measured
    slopes, held = derivative(times), (planted[1:] & planted[:-1]).astype(float)
    path = np.empty_like(measured)
    for axis, (seconds, cutoff) in enumerate(zip(_FOOT_SECONDS, _PATH_CUTOFFS, strict=True)):
        weights = held * seconds**2
        hessian = sparse.eye_array(len(times))
        hessian = hessian + slopes.T @ sparse.diags_array(weights.sum(axis=1)) @ slopes
        pulls = measured[:, axis] - slopes.T @ (weights * (slopes @ ankles[..., axis])).sum(axis=1)
        path[:, axis] = solve_smooth(hessian, pulls, times, cutoff)
    return path


def _pinned(
    legs: Legs, root: Float64Array, side: int, steps: list[slice], times: Float64Array
) -> Float64Array:
    """Return an ankle's places, (frames, 3): fixed in each of its `steps`, and never too low."""
    free, lowest = legs.ankles[:, side] + root, ankle_heights(legs.feet[:, side])
    offsets, planted = np.zeros_like(free), np.zeros(len(times), bool)
    for step in steps:
        offsets[step, :2] = free[step, :2].mean(axis=0) - free[step, :2]
        offsets[step, 2], planted[step] = lowest[step] - free[step, 2], True
    ankles = free + np.column_stack([_spread(each, planted, times) for each in offsets.T])
    ankles[:, 2] = np.maximum(ankles[:, 2], lowest)
    return ankles


def _steadied(feet: Float64Array, steps: list[slice], times: Float64Array) -> Float64Array:
    """Hold a foot's rotations, (frames, 3, 3), at their mean in each step, unless it pivots."""
    offsets, planted = np.zeros_like(feet), np.zeros(len(times), bool)
    for step in steps:
        offsets[step], planted[step] = feet[step].mean(axis=0) - feet[step], True
    angles = np.linalg.norm(offsets, axis=(1, 2), keepdims=True) / np.sqrt(2)
    offsets *= 1 - smoothstep(angles, *_PIVOTING)
    spread = [_spread(each, planted, times) for each in offsets.reshape(-1, 9).T]
    return nearest_rotation(feet + np.column_stack(spread).reshape(feet.shape))


def _spread(values: Float64Array, known: Mask, times: Float64Array) -> Float64Array:
    """Continue `values` from the frames that are `known`, and fade them out away from those."""
    if not known.any():
        return np.zeros(len(times))
    away = np.minimum(*since_and_until(known, times))
    fade = np.cos(np.pi / 2 * (away / _RELEASE_SECONDS).clip(max=1)) ** 2
    return np.asarray(np.interp(times, times[known], values[known]) * fade)
