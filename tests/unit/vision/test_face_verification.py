"""A webcam's profile applies to the face that it was made from, and to no other."""

import numpy as np
import pytest

from charface.calibration.samples import read_samples
from charface.calibration.sync import AlignedPair
from charface.calibration.teach import taught_profile
from charface.engine.engine import Engine
from charface.engine.events import SECOND, Retune
from charface.face.channels import WEIGHTS
from charface.inputs.table import SOURCES
from charface.offline.options import ProcessOptions
from charface.offline.timeline import Timeline
from charface.profiles import load_profile, profile_folder, save_profile
from charface.recording.video import VideoRecording
from charface.vision.landmarks import Landmarks
from charface.vision.source import webcam_packet
from tests.support import data, tool
from tests.support.performing import write_take
from tests.support.webcam_faces import (
    OWNER,
    OWNER_AGAIN,
    STRANGER,
    convert,
    profile_of,
    recipe_with,
    sent_live,
    weights_of,
)

pytestmark = pytest.mark.usefixtures("tracked_once")

FPS = 25


def one_after_another(*clips, gap=0.0):
    """The packets of one camera that sees each clip in turn, `gap` seconds apart."""
    packets = []
    for number, clip in enumerate(clips):
        for packet in VideoRecording(data(clip)).events():
            seconds = len(packets) / FPS + number * gap
            seen = Landmarks.unpack(packet.data)._replace(seconds=seconds)
            packets.append(webcam_packet(round(seconds * SECOND), seen.pack()))
    return packets


def played(events, recipe):
    engine = Engine(recipe, SOURCES)
    return weights_of(pose for event in events for pose in engine.apply(event))


def live(packets, recipe):
    return played(sent_live(packets, recipe), recipe)


def as_a_video(packets, recipe):
    video = VideoRecording(data(OWNER))
    video.events = lambda: iter(packets)
    return weights_of(pose for *_, pose in Timeline(video, ProcessOptions(recipe)))


@pytest.mark.parametrize(
    ("made_with", "flags"),
    [
        ("learned", []),
        ("scores", []),
        ("scores", ["--face", "scores"]),
        ("learned", ["--face", "solver"]),
    ],
)
def test_a_stored_profile_leaves_a_strangers_video_uncalibrated(made_with, flags, tmp_path):
    uncalibrated, _ = convert(data(STRANGER), tmp_path, *flags)
    assert tool("calibrate", data(OWNER), "--face", made_with).returncode == 0
    found, said = convert(data(STRANGER), tmp_path, *flags)
    np.testing.assert_array_equal(found, uncalibrated)
    assert "the profile of 'Webcam' was set aside for 75 of 75 frames" in said


@pytest.mark.parametrize(
    ("made_from", "clip"),
    [
        (OWNER, OWNER_AGAIN),
        ("webcam/video/sides_and_pose.mp4",) * 2,
        ("webcam/lively/d0.mp4",) * 2,
    ],
)
def test_its_owner_keeps_it_in_other_recordings_poses_and_expressions(made_from, clip, tmp_path):
    assert tool("calibrate", data(made_from), "-o", tmp_path / "own.toml").returncode == 0
    named, _ = convert(data(clip), tmp_path, "--profile", tmp_path / "own.toml")
    profile_folder().mkdir(parents=True)
    (tmp_path / "own.toml").rename(profile_folder() / "own.toml")
    found, said = convert(data(clip), tmp_path)
    np.testing.assert_array_equal(found, named)
    assert "profile" not in said


def test_a_named_profile_applies_to_a_stranger_with_a_warning(tmp_path):
    save_profile(profile_of(OWNER), tmp_path / "own.toml")
    uncalibrated, _ = convert(data(STRANGER), tmp_path)
    found, said = convert(data(STRANGER), tmp_path, "--profile", tmp_path / "own.toml")
    assert abs(found - uncalibrated).max() > 0.3
    assert "looks unlike the one that the given profile was made from" in said


@pytest.mark.parametrize(
    ("face", "run", "gap"),
    [
        ("learned", live, 0),
        ("learned", as_a_video, 2),
        ("scores", live, 2),
        ("scores", as_a_video, 0),
        ("solver", live, 2),
        ("solver", as_a_video, 0),
    ],
)
def test_a_stranger_sits_down_and_the_owner_comes_back(face, run, gap):
    profile, bare = profile_of(OWNER), recipe_with(face)
    packets = one_after_another(OWNER_AGAIN, STRANGER, OWNER, gap=gap)
    found = run(packets, recipe_with(face, profile))
    forced = run(packets, bare.changed({}, profile))
    alone = run(one_after_another(STRANGER), bare)
    np.testing.assert_allclose(found[:70], forced[:70], atol=0.02)
    np.testing.assert_allclose(found[-25:], forced[-25:], atol=0.02)
    # Her last second is calm. Live, her rest is found from later frames than when she is alone.
    error, distortion = (abs(each[135:150] - alone[60:]).mean() for each in (found, forced))
    assert error < 0.35 * distortion


def test_the_solver_finds_the_rest_anew_for_a_newcomer_with_no_profile():
    recipe = recipe_with("solver")
    alone = as_a_video(one_after_another(STRANGER), recipe)
    for run in (live, as_a_video):
        found = run(one_after_another(OWNER, STRANGER, STRANGER), recipe)
        assert abs(found[-15:] - alone[-15:]).mean() < 0.015


def test_live_replay_and_convert_agree_on_a_take_with_a_stranger(tmp_path):
    recipe = recipe_with("auto", profile_of(OWNER, "scores"))
    sent = sent_live(one_after_another(OWNER, STRANGER), recipe)
    take, options = write_take(tmp_path / "a.mcap", [Retune(0, recipe), *sent]), ProcessOptions()
    streamed, recording = played(sent, recipe), options.open(take)
    converted = weights_of(pose for *_, pose in Timeline(recording, options))
    np.testing.assert_array_equal(converted, streamed)
    replayed = played(options.applied(options.open(take).events()), options.present)
    np.testing.assert_array_equal(replayed, streamed)
    assert "was set aside" in recording.warnings[0]


def test_a_take_that_judged_no_face_keeps_its_numbers_until_other_settings_are_given(tmp_path):
    recipe, packets = recipe_with("scores", profile_of(OWNER)), one_after_another(STRANGER)
    take = write_take(tmp_path / "a.mcap", [Retune(0, recipe), *packets])
    for options, wanted in (
        (ProcessOptions(), recipe),
        (ProcessOptions(recipe, replace=True), recipe_with("scores")),
    ):
        found = weights_of(pose for *_, pose in Timeline(options.open(take), options))
        np.testing.assert_array_equal(found, played(packets, wanted))


def test_a_replayed_video_of_a_stranger_is_uncalibrated_and_the_performer_says_why():
    recipe, packets = recipe_with("scores", profile_of(OWNER)), one_after_another(STRANGER)
    engine = Engine(recipe, SOURCES)
    poses = [pose for e in ProcessOptions(recipe).applied(packets) for pose in engine.apply(e)]
    np.testing.assert_array_equal(weights_of(poses), played(packets, recipe_with("scores")))
    (performer,) = engine.roster
    assert "is set aside" in performer.profile_problem(recipe)
    assert performer.profile_problem(recipe.including(profile_of(STRANGER))) is None


def test_calibrating_a_new_person_keeps_only_what_was_set_by_hand(tmp_path):
    def rest_only(clip, name):
        assert (
            tool("calibrate", data(clip), "--neutral-only", "-o", tmp_path / name).returncode == 0
        )
        return load_profile(tmp_path / name)

    former = profile_of(OWNER)
    former.learned_peaks["JawOpen"] = 0.75
    former.channels["JawOpen"] = former.channels["JawOpen"].model_copy(update={"gain": 1.25})
    for name in ("same.toml", "other.toml"):
        save_profile(former, tmp_path / name)
    assert rest_only(OWNER_AGAIN, "same.toml").learned_peaks == former.learned_peaks
    new, fresh = rest_only(STRANGER, "other.toml"), rest_only(STRANGER, "fresh.toml")
    fresh.channels["JawOpen"] = fresh.channels["JawOpen"].model_copy(update={"gain": 1.25})
    assert new == fresh


def test_a_taught_profile_belongs_to_the_face_that_taught_it():
    teacher = read_samples(VideoRecording(data(STRANGER)), face="scores")
    scores = teacher.raw[:, : len(WEIGHTS)]
    pair = AlignedPair(scores, scores / 2, 3, 0, 1, False)
    taught = taught_profile(profile_of(OWNER), [pair], None, teacher.rest.shape)
    assert taught.rest_shape is None
    bare = recipe_with("scores")
    for clip, wanted in ((STRANGER, bare.changed({}, taught)), (OWNER, bare)):
        packets = one_after_another(clip)
        found = as_a_video(packets, recipe_with("scores", taught))
        np.testing.assert_array_equal(found, played(packets, wanted))
