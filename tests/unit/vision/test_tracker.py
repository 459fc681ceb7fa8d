"""The direct tracker, with MediaPipe as its peer."""

import numpy as np
import pytest

from charface.face.channels import CHANNEL_INDEX
from charface.vision.config import WebcamSettings
from charface.vision.landmarks import Landmarks, eye_span
from charface.vision.trackers.table import TRACKERS
from charface.vision.video import Video
from tests.support import data, tool
from tests.support.webcam_truth import opencv, pictures, write_video


@pytest.fixture
def model(monkeypatch):
    opencv()
    monkeypatch.setenv("CHARFACE_MODEL", path := str(data("webcam/face_landmarker.task")))
    return path


def both(images, folder):
    """What each sees, through the worker: only there is MediaPipe kept from the network."""
    video = write_video(folder / "a.avi", images)
    return [
        [Landmarks.unpack(each.data) for each in Video(video, WebcamSettings(tracker=name)).track()]
        for name in ("direct", "mediapipe")
    ]


def test_it_sees_what_mediapipe_sees(model, tmp_path):
    pairs = list(zip(*both(pictures(data("webcam/lively/d0.mp4")), tmp_path), strict=True))
    gaps = [abs(a.points() - b.points())[:, :2].mean() / eye_span(b.points()) for a, b in pairs]
    channels = np.mean([abs(a.channels() - b.channels()) for a, b in pairs], axis=0)
    assert np.mean(gaps) < 0.01
    assert channels[:51].mean() < 0.02
    assert np.degrees(channels[52:55]).max() < 1.5


def test_it_loses_and_finds_a_face_as_well_as_mediapipe(model, tmp_path):
    """A hand, an empty room, a jump to a small face, and a turn towards a profile."""
    cv2, face = opencv(), pictures(data("webcam/video/grid_bbaf2n.mpg"))[0]
    hand, small = face.copy(), np.full_like(face, 90)
    cv2.ellipse(hand, (165, 170), (75, 110), 0, 0, 360, (120, 150, 200), -1)
    small[20:116, 220:340] = cv2.resize(face, (120, 96), interpolation=cv2.INTER_AREA)
    turning = [cv2.resize(each, (360, 288)) for each in pictures(data("webcam/lively/d12.mp4"))]
    scenes = [[face] * 5, [hand] * 5, [face] * 5, [0 * face] * 80, [small] * 15, [0 * face] * 80]
    scenes.append(turning[30:70])
    ours, theirs = (
        np.split([each.points() is not None for each in seen], np.cumsum([*map(len, scenes)])[:-1])
        for seen in both([image for scene in scenes for image in scene], tmp_path)
    )
    assert all(ours[number].sum() >= theirs[number].sum() for number in (0, 2, 4, 6))
    assert ours[1].sum() <= theirs[1].sum()
    assert (ours[2].all(), ours[4][-1], ours[3].any()) == (True, True, False)


def test_any_number_of_cores_gives_the_same_numbers(model):
    images = pictures(data("webcam/lively/d12.mp4"))[30:80]
    timed = [(0 * each if 20 < n < 24 else each, n / 25) for n, each in enumerate(images)]
    alone = TRACKERS["direct"](model)
    for found, picture in zip(TRACKERS["direct"](model).find_all(timed, 3), timed, strict=True):
        np.testing.assert_equal(found, alone.find(*picture))


@pytest.mark.parametrize("clip", ["lively/d12.mp4", "video/grid_lbax4n.mpg"])
def test_speech_and_a_blurred_frame_give_no_tongue(tracked_once, clip):
    seen = (Landmarks.unpack(each.data) for each in Video(data(f"webcam/{clip}")).track())
    assert max(each.channels()[CHANNEL_INDEX["TongueOut"]] for each in seen) == 0


def test_a_tongue_that_lasts_is_passed_on(model, monkeypatch):
    """No clip of a real tongue is at hand, so the network's score is raised in a real picture."""
    from charface.vision.trackers.networks import MediaPipeNetworks

    predict, image = MediaPipeNetworks.predict_landmarks, pictures(data("webcam/lively/d0.mp4"))[40]
    tracker, scores = TRACKERS["direct"](model), iter([0, 1, 0, 0.9, 0.9, 0.9, 0.9, 0])
    tracker.find(image, 0)
    monkeypatch.setattr(
        MediaPipeNetworks,
        "predict_landmarks",
        lambda *given: predict(*given)._replace(tongue=next(scores)),
    )
    assert [tracker.find(image, n / 30).tongue for n in range(1, 9)] == [0, 0, 0, 0, 0, 1, 1, 0]


def test_plot_tracks_a_video_once(model, tmp_path, monkeypatch):
    runs, track = [], Video.track
    monkeypatch.setattr(Video, "track", lambda video: runs.append(video) or track(video))
    assert (
        tool("plot", data("webcam/video/grid_bbaf2n.mpg"), "-o", tmp_path / "a.png").returncode == 0
    )
    assert len(runs) == 1
