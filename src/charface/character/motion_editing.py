"""Cuts a motion to a range, loops it, resamples it, and keeps it in place."""

import math
from typing import NamedTuple

import numpy as np

from charface.character import humanoid
from charface.character.motion import MOST_FRAMES, Motion
from charface.character.motion_cycle import Cycle, cycle_of, rotation_vectors, yaw_matrices
from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import matrices_from_rotvecs

_ROUNDING = 1e-4  # frames
_SWAY = 0.25  # leg lengths: hips that stay this near a straight, even path only sway about it
_PATH_SECONDS = 0.3  # the standard deviation of the filter that tells any other path from sway


class MotionOptions(NamedTuple):
    """Which part of a motion plays, and how. Times are in seconds."""

    start: float | None = None
    end: float | None = None
    loop: int = 1  # how many times it plays
    in_place: bool = False
    seconds: float | None = None  # loop it or cut it to last this long, whatever `loop` is
    fps: float | None = None  # resample it to this rate

    def check(self) -> None:
        """Refuse what is wrong for any motion."""
        for flag, time in (("--start", self.start), ("--end", self.end)):
            if time is not None and not 0 <= time < math.inf:
                raise CharfaceError(f"{flag} must be 0 or more seconds, and is {time:g}.")
        if self.end is not None and self.end <= (self.start or 0):
            raise CharfaceError(
                f"--end ({self.end:g} s) must come after --start ({self.start or 0:g} s)."
            )
        if not 1 <= self.loop <= MOST_FRAMES:
            raise CharfaceError(
                f"--loop is how many times the motion plays: 1 to {MOST_FRAMES:,}, not {self.loop}."
            )
        if self.seconds is not None and not 0 <= self.seconds < math.inf:
            raise CharfaceError(f"A motion cannot last {self.seconds:g} s.")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise CharfaceError(f"A motion cannot play at {self.fps:g} fps.")


def edited(motion: Motion, options: MotionOptions) -> Motion:
    """Return `motion` as `options` ask for it."""
    options.check()
    motion = _in_range(motion, options.start, options.end)
    fps = options.fps or motion.fps
    if options.seconds is None:
        repeats = options.loop > 1
    else:
        repeats = options.seconds > motion.seconds + 1 / motion.fps
    cycle = cycle_of(motion) if repeats else Cycle(motion, 0.0, np.zeros(3))
    if options.seconds is None:
        steps = math.floor(options.loop * cycle.motion.seconds * fps + _ROUNDING)
    else:
        steps = math.ceil(options.seconds * fps - _ROUNDING)
    if steps >= MOST_FRAMES:
        raise CharfaceError(
            f"{motion.name} would have {steps + 1:,} frames, and a motion may have "
            f"{MOST_FRAMES:,}. Play less of it, or fewer times."
        )

    frames = np.arange(steps + 1, dtype=np.float64) * (motion.fps / fps)
    if repeats:
        motion = _repeated(cycle, frames)
        period = cycle.motion.seconds * fps
        if abs(period - round(period)) < _ROUNDING:
            motion = motion._replace(period=round(period))
    elif fps != motion.fps or len(frames) != len(motion.rotations):
        motion = _sampled(motion, frames)
    motion = motion._replace(fps=fps).cut(slice(None))
    if options.in_place:
        hips = cycle.motion.positions[:, humanoid.HIPS, :2]
        velocity = (hips[-1] - hips[0]) / (cycle.motion.seconds or 1)
        motion = motion._replace(drift=_drift(motion, velocity))
    return motion


def _in_range(motion: Motion, start: float | None, end: float | None) -> Motion:
    """Cut `motion` at the frames nearest to these times."""
    final, length = len(motion.rotations) - 1, f"{motion.name} lasts {motion.seconds:.2f} s"
    if start and start >= motion.seconds:
        raise CharfaceError(f"--start is at {start:g} s, but {length}.")
    if end is not None and end * motion.fps > final + 1.5:
        warning = f"--end is at {end:g} s, but {length}. It plays to its end."
        motion = motion._replace(warnings=(*motion.warnings, warning))
    first = round((start or 0) * motion.fps)
    last = final if end is None else round(min(end * motion.fps, final))
    return motion.cut(slice(first, last + 1))


def _sampled(motion: Motion, frames: Float64Array) -> Motion:
    """Interpolate `motion` at `frames`, which need not be whole. Past its end it holds still."""
    final = len(motion.rotations) - 1
    before = np.floor(frames).astype(int).clip(0, final)
    after, weights = (before + 1).clip(max=final), (frames - before)[:, None, None]
    steps = rotation_vectors(motion.rotations[before], motion.rotations[after])
    positions = motion.positions[before] * (1 - weights) + motion.positions[after] * weights
    return motion._replace(
        rotations=motion.rotations[before] @ matrices_from_rotvecs(steps * weights),
        positions=positions,
        drift=np.zeros((len(frames), 2)),
    )


def _repeated(cycle: Cycle, frames: Float64Array) -> Motion:
    """Sample a cycle that repeats for ever. Each repeat sets out from where the last one ended."""
    period = len(cycle.motion.rotations) - 1
    laps = (np.ceil((frames - _ROUNDING) / period).astype(int) - 1).clip(0)
    motion = _sampled(cycle.motion, frames - laps * period)
    yaws = yaw_matrices(np.arange(laps[-1] + 1) * cycle.turn)
    shifts = yaws @ cycle.shift
    origins = np.cumsum(shifts, axis=0) - shifts
    origins[:, 2] -= origins[:, 2].min()  # a descent starts high enough to end on the floor
    return motion._replace(
        rotations=yaws[laps, None] @ motion.rotations,
        positions=motion.positions @ yaws[laps].swapaxes(1, 2) + origins[laps, None],
    )


def _drift(motion: Motion, velocity: Float64Array) -> Float64Array:
    """Return the hips' path without their sway, (frames, 2). `velocity`, (2,), is their mean."""
    hips = motion.positions[:, humanoid.HIPS, :2]
    line = np.outer(np.arange(len(hips)) / motion.fps, velocity)
    if np.linalg.norm(hips - line, axis=1).max() < _SWAY:
        return line
    from scipy.ndimage import gaussian_filter1d  # slow to load, and rigging does not need it

    sigma = _PATH_SECONDS * motion.fps
    margin = math.ceil(4 * sigma) + 1
    padded = np.pad(hips, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, sigma, axis=0)[margin:-margin])
