"""Scores the solver against known truth. Tests and benchmarks share it."""

import json
from typing import NamedTuple

import numpy as np

from charface.face.channels import CHANNEL_INDEX, POSE
from charface.rig import Rig, Skin
from charface.rig.board import rows_by_raw
from charface.solver.model import LandmarkModel
from charface.solver.solve import Noise, Prior, Solver
from charface.vision.binding import binding_for
from charface.vision.landmarks import Landmarks
from charface.vision.video import Video
from tests.support import data, read_columns, tool
from tests.support.performing import DEFAULT as RECIPE
from tests.support.performing import write_take
from tests.support.rigs import spread_landmarks, with_patches
from tests.support.webcam_truth import converted, opencv, write_video

PUFF, SNEER = map(RECIPE.target.controls.index, ("CTRL_L_mouth_suckBlow.ty", "CTRL_L_nose.ty"))
REAL_CLIPS = [f"grid_{name}.mpg" for name in ("bbaf2n", "lbax4n", "lrwp9a", "swiz3n")]
REAL_CLIPS += ["single_face.mp4"]
_SCORES = ["--face", "scores"]
_HELD = 4  # frames for each still: MediaPipe aims by the frame before


def marked(rig, vertices, shares):
    """A model, and the landmarks of a pose by a route that does not pass through it."""
    skin = Skin(rig, 0, vertices.ravel())
    return (
        LandmarkModel(rig, vertices, shares),
        lambda gui: np.einsum("lc,lcx->lx", shares, skin.pose(gui).reshape(-1, 3, 3)).astype(float),
    )


def full_size(folder):
    rig = Rig.load(with_patches(data("rig/full-size.dna"), folder / "patches.dna"))
    return marked(rig, *spread_landmarks(rig))


def demo_head():
    binding = binding_for(rig := Rig.load())
    return marked(rig, binding.vertices, binding.shares)


def sparse_solver(model, deviation, **options):
    """A solver, and a prior that asks only 3.5 standard deviations of evidence for a move."""
    solver = Solver(model, Noise(deviation), **options)
    return solver, Prior(3.5 * solver.visibility, 0 * solver.visibility, 1e-3, 0.01)


def animator_take(rig):
    """A real MetaHuman Animator take, as (frames, GUI controls)."""
    raw = np.load(data("rig/animator_take.npz"))["raw"]
    gui = np.zeros((len(raw), len(rig.gui_names)))
    for name, (row, *_) in rows_by_raw(rig).items():
        gui[:, rig.gui_names.index(row.axis)] += raw[:, rig.raw_names.index(name)] / row.slope
    return gui.clip(*rig.gui_ranges.T)


def rms_mm(one, other):
    return 10 * np.sqrt(((one - other) ** 2).sum(axis=-1).mean())


def tracked(video, folder):
    """The video as a take, so that MediaPipe runs once and both methods see the same."""
    return write_take(folder / f"{video.stem}.mcap", Video(video).track())


def controls_of(table):
    return np.column_stack([table[name] for name in RECIPE.target.controls])


def true_controls(rows):
    poses = np.zeros((len(rows), len(POSE)))
    for pose, weights in zip(poses, rows, strict=True):
        pose[[CHANNEL_INDEX[name[0].upper() + name[1:]] for name in weights]] = list(
            weights.values()
        )
    return RECIPE.target.map(poses)


class Trial(NamedTuple):
    """Controls, (frames, controls), and the ARKit weights that the frames were rendered with."""

    truth: np.ndarray
    scores: np.ndarray
    solved: np.ndarray
    rendered: list[dict[str, float]]

    def skin_error(self, controls):
        """The RMS, in mm, between the demo head's landmarks' motion and the rendered head's own.

        `truth` comes through the mapping, which is also the solver's prior. This does not.
        """
        ict, (model, landmarks) = np.load(data("rig/ict_head.npz")), demo_head()
        corners = ict["expressions"][:, ict["mp468_vertices"]]
        shapes = np.einsum("lc,elcx->elx", ict["mp468_weights"], corners)
        names = [n.replace("_L", "Left").replace("_R", "Right") for n in ict["expression_names"]]
        whole = [name.removesuffix("Left").removesuffix("Right") for name in names]  # as cheekPuff
        weights = [
            [row.get(name, row.get(both, 0)) for name, both in zip(names, whole, strict=True)]
            for row in self.rendered
        ]
        poses = (dict(zip(RECIPE.target.controls, row, strict=True)) for row in controls)
        moves = np.array([landmarks(model.rig.gui_of(pose)) - model.neutral for pose in poses])
        return rms_mm(moves[:, :468], np.tensordot(weights, shapes, 1))

    def error(self, controls):
        return np.abs(controls - self.truth).mean()

    def moving_error(self, controls):
        """The mean absolute error of only those controls that the truth moves."""
        return np.abs(controls - self.truth)[:, np.ptp(self.truth, axis=0) > 0].mean()

    def correlations(self, controls):
        """For each control that the truth moves. One that stays still counts as 0."""
        return {
            slot: np.corrcoef(ours, self.truth[:, slot])[0, 1] if np.ptp(ours) > 1e-3 else 0.0
            for slot, ours in enumerate(controls.T)
            if np.ptp(self.truth[:, slot])
        }


def _both_ways(video, folder, rows, smoothing):
    take, profile = tracked(video, folder), folder / f"{video.stem}.toml"
    assert tool("calibrate", take, "--neutral-only", *_SCORES, "-o", profile).returncode == 0
    flags = "--profile", profile, "--smoothing", smoothing
    return (controls_of(converted(take, folder, *flags, *s))[rows] for s in (_SCORES, ["--solve"]))


def on_stills(face, folder):
    """A second of rest, and then each of the face's 24 poses."""
    stills = data("webcam/stills")
    truth = json.loads((stills / "truth.json").read_text())
    names = [f"{face}_{number:02}.jpg" for number in range(24)]
    shown = [f"{face}_rest.jpg"] * 30 + [name for name in names for _ in range(_HELD)]
    video = write_video(
        folder / f"{face}.avi", [opencv().imread(str(stills / n)) for n in shown], 30
    )
    results = _both_ways(video, folder, slice(29 + _HELD, None, _HELD), "off")
    rows = [truth[name]["arkit"] for name in names]
    return Trial(true_controls(rows), *results, rows)


def on_rendered_video(folder):
    columns = read_columns(data("webcam/video/sides_and_pose.csv"))
    names = [name for name in columns if name not in ("frame", "yaw", "pitch", "roll")]
    rows = [{name: columns[name][row] for name in names} for row in range(330)]
    results = _both_ways(data("webcam/video/sides_and_pose.mp4"), folder, slice(None), "live")
    return Trial(true_controls(rows), *results, rows)


class RealClip(NamedTuple):
    """Uncalibrated, and smoothed as if live."""

    points: np.ndarray  # (frames, 478, 3) in eye spans
    scores: np.ndarray
    solved: np.ndarray

    def jitter(self, controls):
        """The controls' RMS step, in the fifth of the clip where the landmarks are stillest."""
        centred = self.points - self.points.mean(axis=1, keepdims=True)
        motion = np.sqrt((np.diff(centred[..., :2], axis=0) ** 2).mean(axis=(1, 2)))
        motion = np.convolve(np.pad(motion, (2, 0), "edge"), np.ones(3), "valid")
        steps = np.sqrt((np.diff(controls, axis=0) ** 2).mean(axis=1))
        return steps[motion <= np.quantile(motion, 0.2)].mean()

    def lip_gaps(self, controls):
        """Millimetres that the demo head's lips open, in the frames where the real ones meet."""
        model, landmarks = demo_head()
        met = np.linalg.norm(self.points[:, 13] - self.points[:, 14], axis=1) < 0.012
        poses = (dict(zip(RECIPE.target.controls, row, strict=True)) for row in controls[met])
        moves = [landmarks(model.rig.gui_of(pose)) - model.neutral for pose in poses]
        moves = np.reshape(moves, (-1, *model.neutral.shape))  # in some clips they never meet
        return np.maximum(10 * (moves[:, 13, 1] - moves[:, 14, 1]), 0)


def on_real_clip(name, folder):
    events = list(Video(data(f"webcam/video/{name}")).track())
    take = write_take(folder / "real.mcap", events)
    points = np.array([Landmarks.unpack(event.data).points() for event in events])
    points /= np.linalg.norm(points[:, 33] - points[:, 263], axis=1)[:, None, None]
    flags = _SCORES, ["--solve", "--smoothing", "live"]
    return RealClip(points, *(controls_of(converted(take, folder, *each)) for each in flags))
