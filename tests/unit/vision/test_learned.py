"""The learned estimator: its accuracy, the neutral face that it finds, and its training."""

import json
import sys

import numpy as np
import pytest

from charface.face.channels import CHANNEL_INDEX, WEIGHTS
from charface.profiles import load_profile
from charface.settings import Settings
from charface.vision.estimators.learned.estimator import LearnedEstimator
from charface.vision.estimators.learned.network import (
    FIRST,
    SHIPPED,
    FaceNetwork,
    first_network,
    load_network,
)
from charface.vision.estimators.learned.refinement import Refiner
from charface.vision.landmarks import Landmarks
from charface.vision.neutral import NeutralEstimator
from charface.vision.video import Video
from tests.support import data, skip_under_wine, tool
from tests.support.webcam_truth import converted, opencv

pytestmark = pytest.mark.usefixtures("tracked_once")


def seen_in(clip):
    return [Landmarks.unpack(each.data) for each in Video(data(f"webcam/{clip}")).track()]


def live(frames):
    """Weights, (frames, 52), for pictures that come at 30 Hz."""
    estimator, recipe, neutral = LearnedEstimator(), Settings().recipe(), NeutralEstimator()
    timed = (each._replace(seconds=number / 30) for number, each in enumerate(frames))
    read = (estimator.step(each, recipe, neutral).channels for each in timed)
    return np.array([[each.get(name, 0) for name in WEIGHTS] for each in read])


@pytest.mark.parametrize(
    ("person", "bound"), [("p0", 0.85), ("p1", 0.9)], ids=["tuning", "held-out"]
)
def test_it_errs_less_than_the_scores_and_sees_what_they_miss(person, bound):
    from charface.vision.trackers.direct import DirectTracker

    tracker = DirectTracker(str(data("webcam/face_landmarker.task")))
    stills = json.loads(data("webcam/stills/truth.json").read_text())
    frames, wanted = [], []
    for name in (each for each in stills if each.startswith(person)):
        image = opencv().imread(str(data(f"webcam/stills/{name}")))
        face = tracker.find_in_still(image[..., ::-1])
        arrays = {key: getattr(face, key).tobytes() for key in ("landmarks", "scores", "matrix")}
        frames.append(Landmarks("Webcam", 0, 0, 0, *image.shape[1::-1], **arrays))
        wanted.append([stills[name]["arkit"].get(n[0].lower() + n[1:], 0) for n in WEIGHTS])
    found = np.array([live([frames[0]] * 15 + [each])[-1] for each in frames])
    scores = np.array([each.channels()[:52] - frames[0].channels()[:52] for each in frames]).clip(0)
    assert np.std(found - wanted) < bound * np.std(scores - wanted)
    for index in map(CHANNEL_INDEX.get, ("BrowInnerUp", "MouthPucker", "NoseSneerLeft")):
        assert found[np.argmax(wanted, axis=0)[index], index] > 0.5


def test_a_held_smile_is_not_absorbed():
    frames = seen_in("lively/d0.mp4")
    smile = live(frames[:5] * 3 + frames[38:42] * 450)[:, CHANNEL_INDEX["MouthSmileLeft"]]
    assert smile[:15].max() < 0.15
    assert smile[-4:].mean() == pytest.approx(smile[15:19].mean(), abs=0.05)
    assert smile[-1] > 0.6


def test_a_start_in_mid_smile_reads_as_a_smile_and_the_rest_is_found_in_a_second():
    frames = seen_in("lively/d0.mp4")
    weights = live(frames[38:42] * 15 + frames[:5] * 8)
    assert weights[59, CHANNEL_INDEX["MouthSmileLeft"]] > 0.4
    assert weights[-5:, CHANNEL_INDEX["JawForward"] :].max() < 0.2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("lively/d0.mp4", "video/grid_bbaf2n.mpg"),
        ("video/grid_swiz3n.mpg", "lively/d0.mp4"),
        ("video/grid_bbaf2n.mpg", "video/grid_lbax4n.mpg"),
        ("video/grid_lrwp9a.mpg", "video/grid_swiz3n.mpg"),
    ],
)
def test_someone_else_sits_down_and_rests_within_three_seconds(first, second):
    before, after = seen_in(first)[:4] * 40, seen_in(second)[:4] * 23
    assert abs(live(before + after)[-4:] - live(after)[-4:]).max() < 0.1


def test_a_wink_stays_a_wink_and_blinks_are_even_and_full(tmp_path):
    def lids(clip):
        table = converted(data(f"webcam/{clip}"), tmp_path)
        return np.array([table[f"CTRL_{side}_eye_blink.ty"] for side in "LR"])

    assert np.ptp(lids("lively/d3.mp4")[:, :45], axis=0).max() > 0.6
    blinking = lids("video/grid_bbaf2n.mpg")
    assert np.ptp(blinking, axis=0).max() < 0.1
    assert blinking.max(axis=1).min() > 0.95


def test_lips_round_for_oo_in_a_talker_that_it_never_met():
    """The sentence is "lay blue at x four now". The frames were read off the video."""
    frames = seen_in("video/grid_lbax4n.mpg")
    weights = live(frames * 2)[len(frames) :]
    pucker = weights[:, CHANNEL_INDEX["MouthPucker"]]
    blue, now, lay, at_x = (pucker[a:b] for a, b in ((20, 28), (49, 54), (13, 17), (31, 35)))
    assert min(blue.max(), now.max()) > 0.3
    assert max(lay.mean(), at_x.mean()) < 0.15


def test_calibrating_on_a_clip_that_opens_with_a_wink_says_so(tmp_path):
    said = tool(
        "calibrate", data("webcam/lively/d3.mp4"), "--neutral-only", "-o", tmp_path / "a.toml"
    )
    assert "opens in mid-expression" in said.stdout


def test_a_profile_that_was_made_with_the_scores_keeps_them(tmp_path):
    clip, profile = data("webcam/video/grid_bbaf2n.mpg"), tmp_path / "a.toml"
    tool("calibrate", clip, "--neutral-only", "--face", "scores", "-o", profile)
    assert load_profile(profile).learned_peaks is None
    default, scores, learned = (
        converted(clip, tmp_path, "--profile", profile, "--smoothing", "live", *flags)[
            "CTRL_C_jaw.ty"
        ]
        for flags in ([], ["--face", "scores"], ["--face", "learned"])
    )
    assert np.array_equal(default, scores)
    assert not np.allclose(default, learned, atol=0.02)


def test_the_training_command_learns_from_its_own_renders(torch, tmp_path, monkeypatch):
    skip_under_wine("this needs the package index")
    from charface.training.face import __main__ as command
    from charface.training.face import dataset, train

    monkeypatch.setattr(dataset, "PEOPLE_PER_FILE", 6)
    model, errors = data("webcam/face_landmarker.task"), []
    dataset.write_file(tmp_path / "people_000.npz", 0, model.parents[1], model)
    points, _, weights = np.load(tmp_path / "people_000.npz").values()
    for steps in (1, 150):
        flags = model.parents[1], tmp_path, "--files", 1, "--steps", steps, "-o", tmp_path / "w.npz"
        flags += "--clips", 1, "--poses", 8
        monkeypatch.setattr(sys, "argv", ["train", *map(str, flags)])
        command.main()
        network = load_network(tmp_path / "w.npz")
        features = np.array([[network.features(each) for each in person] for person in points])
        errors.append(train.rms_errors(network, train.Examples(features, weights))["jaw"])
    assert errors[1] < 0.7 * errors[0]

    monkeypatch.setattr(sys, "argv", [*sys.argv, "--start", str(FIRST), "--steps", "1"])
    command.main()
    tuned, first = load_network(tmp_path / "w.npz").arrays, first_network().arrays
    np.testing.assert_allclose(tuned["reader1"], first["reader1"], atol=1e-3)
    refined = Refiner(tuned).refine(np.full(52, 0.2), features[0, 5] - features[0, 0], 0.0)
    assert np.isfinite(refined).all()


def test_a_head_that_face_rig_gave_shapes_is_tracked_as_it_is_posed():
    from charface.training.face import heads, renderer, rigged_heads
    from charface.vision.trackers.networks import MediaPipeNetworks

    tracker = MediaPipeNetworks(str(data("webcam/face_landmarker.task")))
    head, skin = rigged_heads.rigged_head(data(rigged_heads.OPEN_EYED[1]))
    rng, jaw = np.random.default_rng(0), CHANNEL_INDEX["JawOpen"]
    person = heads.with_skin(heads.sample_person(head, rng), skin.fitted_to(skin.landmarks), rng)
    scene, scores = renderer.sample_scene(rng), []
    for weights in (np.zeros(52), np.eye(52)[jaw]):
        image, crop = renderer.render(person, weights, np.zeros(3), scene, rng)
        scores.append(tracker.score(tracker.predict_landmarks(image, crop).points)[jaw])
    assert scores[0] < 0.15
    assert scores[1] > scores[0] + 0.3


def test_numpy_runs_an_exported_network_as_pytorch_does(torch):
    from charface.training.face.train import ResidualMLP

    torch.manual_seed(0)
    model = ResidualMLP(7, 16, 16, 16, 5)
    with np.load(SHIPPED) as stored:
        arrays = {key: array for key, array in stored.items() if not key.startswith("reader")}
    network, inputs = FaceNetwork(arrays | model.stored_arrays("reader")), torch.randn(9, 7)
    wanted = model(inputs).detach().numpy()
    assert np.allclose(network._run("reader", inputs.numpy()), wanted, atol=2e-3)
