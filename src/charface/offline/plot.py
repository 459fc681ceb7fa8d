"""Plots a performance: each region's liveliest channels, raw against finished."""

import warnings
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from charface.body.pose import SkeletonPose
from charface.character import humanoid
from charface.errors import CharfaceError, printable
from charface.face.channels import CHANNEL_INDEX, RAW, region
from charface.face.source import SILENCE_SECONDS
from charface.face.tuning import REGIONS
from charface.geometry.arrays import Float64Array
from charface.geometry.runs import runs
from charface.offline.options import ProcessOptions
from charface.offline.process import process
from charface.recording.base import Recording
from charface.util.overwriting import Destination

_COLOURS = ("#1f77b4", "#e6701a", "#2a9d4b")
_MOST_ROWS = 40_000  # far more than there are pixels
_LEAST_MOTION = 0.01
_BENDS = {"elbow": humanoid.LOWER_ARMS, "knee": humanoid.LOWER_LEGS}
_NAMES = (*RAW, *(f"{side} {joint}" for joint in _BENDS for side in ("Left", "Right")))


def plot(
    recording: Recording,
    options: ProcessOptions,
    performer: str | None,
    span: tuple[float, float],
    output: Destination,
) -> None:
    """Draw the `span`, in seconds, of one performer's curves into `output`."""
    raw, gaps, name = _collect(
        recording, replace(options, smoothing="off", glide=False), performer, span, True
    )
    finished, _, _ = _collect(recording, replace(options, fps=60), performer, span, False)
    travel = np.ptp(finished[:, 1:], axis=0)
    panels = {}
    for part in (*REGIONS, "head"):
        indices = [
            CHANNEL_INDEX[c]
            for c in RAW
            if region(c) == part and not c.startswith(("LeftE", "RightE"))
        ]
        by_stem = {}  # the livelier side stands for both
        for index in sorted(indices, key=lambda index: travel[index]):
            by_stem[RAW[index].removesuffix("Left").removesuffix("Right")] = index
        liveliest = sorted(by_stem.values(), key=lambda index: -travel[index])[: len(_COLOURS)]
        if moving := [index for index in liveliest if travel[index] > _LEAST_MOTION]:
            panels[part] = moving
    for part in _BENDS:
        indices = [_NAMES.index(f"{side} {part}") for side in ("Left", "Right")]
        if travel[indices].max() > _LEAST_MOTION:
            panels[part] = indices
    panels = panels or {"jaw": [CHANNEL_INDEX["JawOpen"]]}

    figure = Figure(figsize=(16, 0.9 + 1.5 * len(panels)), layout="constrained")
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (part, indices) in zip(all_axes, panels.items(), strict=True):
        is_angle = part == "head" or part in _BENDS
        scale = 180 / np.pi if is_angle else 1
        for index, colour in zip(indices, _COLOURS, strict=False):
            axes.plot(raw[:, 0], raw[:, 1 + index] * scale, color=colour, alpha=0.3, linewidth=2.5)
            curve = finished[:, 1 + index] * scale
            axes.plot(finished[:, 0], curve, color=colour, linewidth=0.9, label=_NAMES[index])
        shade = {"color": "0.5", "alpha": 0.25, "transform": axes.get_xaxis_transform()}
        axes.broken_barh(gaps, (0, 1), **shade)
        axes.set_ylabel(f"{part}, degrees" if is_angle else part)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[-1].set_xlabel("seconds")
    title = f"{printable(recording.path.name, 60)}, {printable(name, 40)}.   Pale: raw.   "
    title += f"Line: finished, smoothing {options.smoothing or 'as recorded'}.   "
    title += "Grey: no face, or no data."
    figure.suptitle(title, parse_math=False)
    with output.writing() as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(partial, dpi=110)


def _collect(
    recording: Recording,
    options: ProcessOptions,
    performer: str | None,
    span: tuple[float, float],
    raw: bool,
) -> tuple[Float64Array, list[tuple[float, float]], str]:
    """Gather rows of time and channels, each gap's start and length, and the performer's name."""
    table: Float64Array = np.empty((0, 1 + len(_NAMES)))
    gaps: list[tuple[float, float]] = []
    before, was_tracked, halvings = 0.0, True, 0
    for track, curves in process(recording, options, performer):
        name, curves = track.names[-1], curves._replace(time=track.offset + curves.time)
        channels = (curves.pose if raw else curves.channels())[:, : len(RAW)]
        rows = np.column_stack([curves.time, channels, _bends(curves.body, len(channels))])
        starts = np.concatenate([[before], curves.time[:-1]])
        unseen = ~curves.tracked | ~np.concatenate([[was_tracked], curves.tracked[:-1]])
        unseen |= curves.time - starts > SILENCE_SECONDS
        inside = (span[0] <= curves.time) & (curves.time <= span[1])
        for run in runs(unseen & inside):
            gaps.append((starts[run.start], curves.time[run.stop - 1] - starts[run.start]))
        before, was_tracked = curves.time[-1], curves.tracked[-1]
        if raw:
            rows[~curves.tracked, 1 : 1 + len(RAW)] = np.nan
            rows[curves.time - starts > SILENCE_SECONDS, 1:] = np.nan
        table = np.concatenate([table, _decimate(rows[inside], halvings)])
        if len(table) > _MOST_ROWS:
            table, halvings = _decimate(table, 1), halvings + 1
    if not len(table):
        raise CharfaceError(f"Nothing lies between --start and --end: it is {before:.1f} s long")
    return table, gaps, name


def _bends(body: SkeletonPose | None, rows: int) -> Float64Array:
    """How far each of `_BENDS` is from straight, (rows, 4) in radians."""
    joints = np.concatenate(list(_BENDS.values()))
    if body is None:
        return np.zeros((rows, len(joints)))
    # A rotation's part about the bone's own length is twist, and no bend.
    wxyz, along = body.rotations_wxyz[:, joints], humanoid.T_FRAMES[joints, :, 1]
    half_cosine = np.hypot(wxyz[..., 0], np.sum(wxyz[..., 1:] * along, axis=-1))
    return np.asarray(2 * np.arccos(half_cosine.clip(0, 1)))


def _decimate(rows: Float64Array, halvings: int) -> Float64Array:
    """Fewer rows, with the same peaks and troughs."""
    if halvings == 0 or not len(rows):
        return rows
    starts = np.arange(0, len(rows), 2 ** (halvings + 1))
    extremes = [np.fmin.reduceat(rows, starts), np.fmax.reduceat(rows, starts)]
    return np.stack(extremes, axis=1).reshape(-1, rows.shape[1])
