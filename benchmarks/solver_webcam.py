"""The solver against MediaPipe's scores, on faces that it was not bound to.

Given a folder, it also draws the real clips there, beside the scores' head and the solver's.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.report import report
from charface.render.head import HeadMesh
from charface.render.picture import portrait
from charface.rig import Rig
from charface.vision.binding import binding_for
from charface.vision.estimators.face_solver import FaceSolver
from charface.vision.landmarks import Landmarks
from charface.vision.neutral import NeutralEstimator
from charface.vision.video import Video
from tests.support import DATA
from tests.support import solver_truth as truth
from tests.support.webcam_truth import pictures, write_video


def report_errors(name, trial):
    """Report the solver's errors beside the scores' on one trial."""
    solved, scores = trial.error(trial.solved), trial.error(trial.scores)
    note = f"{solved:.4f} against {scores:.4f}; a face at rest gives "
    note += f"{trial.error(truth.true_controls([{}])):.4f}"
    report(
        f"{name}: error below the scores'", 100 * (1 - solved / scores), "%", least=20, note=note
    )
    note = f"the scores: {trial.moving_error(trial.scores):.3f}"
    report("  mean error of the moving controls", trial.moving_error(trial.solved), note=note)
    note = f"the scores: {trial.skin_error(trial.scores):.2f}"
    note += f"; a face at rest: {trial.skin_error(0 * trial.scores):.2f}"
    note += f"; the true controls: {trial.skin_error(trial.truth):.2f}"
    report("  error of the skin's motion", trial.skin_error(trial.solved), "mm", note=note)
    ours, theirs = trial.correlations(trial.solved), trial.correlations(trial.scores)
    note = f"the scores: {np.mean(list(theirs.values())):.2f}"
    report("  mean correlation", np.mean(list(ours.values())), least=0.7, note=note)
    for label, slot in (("cheekPuff", truth.PUFF), ("noseSneer", truth.SNEER)):
        if slot in ours:
            on = trial.truth[:, slot] > 0
            size, flat = (c[on, slot].sum() / trial.truth[on, slot].sum() for c in trial[2:0:-1])
            note = f"at {size:.0%} of its size; the scores: {flat:.0%}"
            report(f"  {label}, correlation", ours[slot], note=note)


def speed():
    """The whole step, with its prior, beside the time that MediaPipe took for the picture."""
    rig, start = Rig.load(), time.perf_counter()
    seen = [
        Landmarks.unpack(e.data) for e in Video(DATA / "webcam/video/sides_and_pose.mp4").track()
    ]
    tracking, times = 1e3 * (time.perf_counter() - start) / len(seen), []
    solver, finder = FaceSolver(rig, binding_for(rig), truth.RECIPE.mapping), NeutralEstimator()
    with threadpool_limits(1):
        for picture in seen:
            start = time.perf_counter()
            solver.step(picture, truth.RECIPE, finder)
            times.append(1e3 * (time.perf_counter() - start))
    note = f"mean {np.mean(times):.1f}; {np.median(times) / tracking:.2f} x the tracking"
    report("warm, demo head, real landmarks, median", np.median(times), "ms", most=5, note=note)


def side_by_side(name, clip, folder):
    """Draw a clip's frames beside the scores' head and the solver's."""
    head, rows = HeadMesh(Rig.load()), []
    for image, *both in zip(pictures(DATA / "webcam/video" / name), *clip[1:], strict=True):
        poses = (dict(zip(truth.RECIPE.target.controls, each, strict=True)) for each in both)
        heads = [portrait(head, head.pose(head.rig.gui_of(pose)), 288)[..., ::-1] for pose in poses]
        scale = 288 / len(image)
        rows.append(np.hstack([cv2.resize(image, None, fx=scale, fy=scale), *heads]))
    write_video(folder / f"{Path(name).stem}.mp4", rows)


def main(folder):
    """Report accuracy on rendered and real faces, and speed."""
    os.environ["CHARFACE_HOME"] = str(folder)
    os.environ["CHARFACE_MODEL"] = str(DATA / "webcam/face_landmarker.task")
    report_errors("face p1, held out", truth.on_stills("p1", folder))
    report_errors("face p0, tuned on", truth.on_stills("p0", folder))
    report_errors("sides_and_pose", truth.on_rendered_video(folder))
    for name in truth.REAL_CLIPS:
        clip = truth.on_real_clip(name, folder)
        report(
            f"{name}: jitter over the scores'",
            clip.jitter(clip.solved) / clip.jitter(clip.scores),
            "x",
            most=1,
        )
        ours, theirs = clip.lip_gaps(clip.solved), clip.lip_gaps(clip.scores)
        if len(ours):
            note = f"worst of {len(ours)}: {ours.max():.1f}, and by the scores {theirs.max():.1f}"
            report("  gap while the real lips meet, mean", ours.mean(), "mm", note=note)
        if sys.argv[1:]:
            side_by_side(name, clip, Path(sys.argv[1]))
    speed()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
