"""A live camera's rate and light."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from charface.client import Client
from charface.engine.events import SECOND
from charface.vision.config import WorkerConfig
from charface.vision.health import CameraHealth
from charface.vision.landmarks import Landmarks
from charface.vision.video import Video
from tests.support import DATA, PATIENCE, RunningDaemon, data, wait_until
from tests.support.network_camera import NetworkCamera, serving
from tests.support.webcam_truth import opencv, pictures, write_video


@pytest.fixture
def model(monkeypatch):
    opencv()
    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))


@pytest.fixture
def usb_camera(tmp_path):
    """An environment in which /dev/video0 is a USB 2 webcam."""
    source = DATA.parent / "tools" / "fake_uvc.c"
    if sys.platform != "linux" or not (shutil.which("gcc") and source.exists()):
        pytest.skip("needs Linux, gcc and ../shared/tools/fake_uvc.c")
    driver, cv2 = tmp_path / "driver.so", opencv()
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", "-o", driver, source, "-ldl"], check=True)
    face = cv2.resize(cv2.imread(str(data("webcam/stills/p0_rest.jpg"))), (1280, 720))
    cv2.imwrite(str(tmp_path / "face.jpg"), face)
    return os.environ | {"LD_PRELOAD": str(driver), "FAKE_JPEG": str(tmp_path / "face.jpg")}


def test_a_usb_webcam_on_linux_streams_at_the_rate_that_was_asked(usb_camera):
    code = """
from charface.vision.camera import Camera
from charface.vision.config import WorkerConfig
print(next(Camera(WorkerConfig(source="0", model="")).frames()).image.shape)
"""
    result = subprocess.run(
        [sys.executable, "-c", code], env=usb_camera, capture_output=True, text=True
    )
    assert result.stdout == "(720, 1280, 3)\n"
    assert result.stderr.splitlines()[-1] == "camera streams MJPG 1280x720 at 30 fps"


def test_status_says_when_a_camera_delivers_far_less(model, usb_camera, tmp_path):
    (tmp_path / "my.toml").write_text("webcam.fps = 60")
    flags = "--webcam", 0, "--config", tmp_path / "my.toml"
    environment = usb_camera | {"CHARFACE_MODEL": os.environ["CHARFACE_MODEL"]}
    with (
        RunningDaemon(*flags, env=environment) as daemon,
        Client(daemon.address, PATIENCE) as client,
    ):
        wait_until(lambda: "not the 60 that were asked" in str(client.status()["problems"]), 60)


@pytest.mark.parametrize(
    ("source", "asked", "delivered", "skipped", "expected"),
    [
        ("0", 30, 30, 0, {}),
        ("0", 30, 25, 0, {}),
        ("0", 60, 60, 1, {}),
        ("0", 30, 10, 0, {"camera": "camera 0 delivers 10 fps, not the 30"}),
        ("rtsp://cam/a", 30, 15, 0, {"camera": "the network"}),
        ("0", 30, 30, 2, {"tracker": "only 10 of 30"}),
        ("0", 30, 10, 1, {"camera": "Dim light", "tracker": "only 5 of 10"}),
        ("a.mp4", 30, 10, 0, {}),
    ],
)
def test_a_slow_camera_is_told_from_a_slow_tracker(source, asked, delivered, skipped, expected):
    health = CameraHealth(WorkerConfig(source=source, model="", fps=asked))
    for n in range(0, 4 * delivered, skipped + 1):
        health.add(Landmarks("Webcam", 0, skipped, n * SECOND // delivered, 64, 64))
    assert health.warnings().keys() == expected.keys()
    assert all(words in health.warnings()[kind] for kind, words in expected.items())
    for n in range(7 * asked):
        health.add(Landmarks("Webcam", 0, 0, 4 * SECOND + n * SECOND // asked, 64, 64))
    assert health.warnings() == {}


def test_status_warns_of_darkness_until_the_light_is_on(model):
    cv2, lit = opencv(), data("webcam/stills/p0_rest.jpg")
    with serving(NetworkCamera) as (camera, url):
        camera.plugged = True
        camera.jpeg = cv2.imencode(".jpg", cv2.imread(str(lit)) // 10)[1].tobytes()
        with RunningDaemon("--webcam", url) as daemon, Client(daemon.address, PATIENCE) as client:
            wait_until(lambda: "too dark" in str(client.status()["problems"]), 60)
            camera.jpeg = lit.read_bytes()
            wait_until(lambda: "too dark" not in str(client.status()["problems"]))


def test_dark_skin_and_a_dark_background_are_not_darkness(model, tmp_path):
    from charface.vision.brightness import TOO_DARK

    dark_skin = pictures(data("webcam/video/grid_swiz3n.mpg"))[0]
    on_black = pictures(data("body-capture/clips/desk_thumbs_up.mp4"))[0]
    on_black = opencv().resize(on_black[:, 142:817], (360, 288))
    no_face = on_black.copy()
    no_face[:230] = 0
    scenes = [dark_skin, dark_skin // 2, on_black, no_face, dark_skin // 8, 0 * dark_skin]
    video = write_video(tmp_path / "a.avi", list(np.repeat(scenes, 2, axis=0)))
    seen = [Landmarks.unpack(each.data) for each in Video(video).track()][1::2]
    assert [each.landmarks is not None for each in seen[:4]] == [True, True, True, False]
    assert [each.brightness < TOO_DARK for each in seen] == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("platform", "words"), [("darwin", "macOS may not allow"), ("win32", "Windows may not allow")]
)
def test_a_camera_that_stays_shut_may_lack_permission(monkeypatch, platform, words):
    cv2 = opencv()
    from charface.errors import CannotOpen
    from charface.vision.camera import Camera

    shut = cv2.VideoCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: shut)
    job = WorkerConfig(source="0", model="")
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(CannotOpen, match=words):
        Camera(job)
