"""Real MediaPipe, on real and rendered videos."""

import contextlib
import functools
import http.server
import os
import socket
import ssl
import struct
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from charface.client import Client
from charface.errors import CharfaceError
from charface.profiles import load_profile
from charface.vision import model
from charface.vision.binding import fingerprint
from charface.vision.config import WebcamSettings
from charface.vision.diagnose import explain
from charface.vision.estimators.learned.network import SHIPPED
from charface.vision.video import Video
from charface.wire.connection import Connection
from tests.stored.frozen_fe2cd6e import GOLDEN
from tests.support import (
    JAW,
    KILL,
    PATIENCE,
    RunningDaemon,
    Subscriber,
    data,
    free_port,
    packet,
    replayed,
    spawn,
    tool,
    wait_until,
)
from tests.support.network_camera import NetworkCamera, serving
from tests.support.performing import write_take
from tests.support.webcam_truth import converted, followed, opencv, pictures, write_video

BLINK, SEAL = "CTRL_L_eye_blink.ty", "CTRL_L_mouth_lipsTogetherU.ty"


@pytest.fixture
def clip(tracked_once):
    return lambda name: data(f"webcam/video/{name}")


def test_every_true_motion_is_followed_on_its_side_and_eyes_shut_after_calibration(clip, tmp_path):
    video = clip("sides_and_pose.mp4")
    curves = followed(converted(video, tmp_path))
    for name, (truth, ours) in curves.items():
        assert np.corrcoef(truth, ours)[0, 1] > (0.85 if name == "browInnerUp" else 0.9), name
    for name in ("yaw", "pitch", "roll"):
        assert curves[name][1].max() == pytest.approx(curves[name][0].max(), abs=3)

    report = tool("calibrate", video).stdout  # stored, so that it applies by name
    assert "CheekPuff" in report
    table = converted(video, tmp_path)
    (truth, left), (other_truth, right) = (
        followed(table)[f"eyeBlink{s}"] for s in ("Left", "Right")
    )
    for frame in np.flatnonzero((truth == 1) | (other_truth == 1)):
        shut = [each[frame - 1 : frame + 2].max() for each in (left, right)]
        assert shut == pytest.approx([truth[frame], other_truth[frame]], abs=0.05)
        assert abs(table["CTRL_L_eye.ty"][frame]) < 0.12  # a shut eye does not look down


def test_the_mirror_setting_undoes_a_mirrored_picture(clip, tmp_path):
    wink = [image[:, ::-1] for image in pictures(clip("sides_and_pose.mp4"))[30:60]]
    (tmp_path / "my.toml").write_text("mirror.webcam = true")
    video = write_video(tmp_path / "flipped.avi", wink)
    table = converted(video, tmp_path, "--config", tmp_path / "my.toml")
    assert table[BLINK].max() > 0.8 > 0.2 > table["CTRL_R_eye_blink.ty"].max()


@pytest.mark.parametrize(
    ("name", "closures", "vowel"),  # model-labelled, from the pictures
    [("bbaf2n", [23, 30], 36), ("lbax4n", [18], 47), ("lrwp9a", [31], 17)],
)
def test_the_lips_meet_on_b_and_p(clip, tmp_path, name, closures, vowel):
    table = converted(clip(f"grid_{name}.mpg"), tmp_path)
    gap = table[JAW] * (1 - table[SEAL])
    assert table["time"] == pytest.approx(np.arange(75) / 25)
    assert gap[closures].max() < 0.02
    assert gap[vowel] > 0.25


def test_mediapipes_own_smoothing_is_off(clip, tmp_path):
    images = pictures(clip("sides_and_pose.mp4"))
    video = write_video(tmp_path / "step.avi", [images[80]] * 10 + [images[88]] * 10, 30)
    jaw = converted(video, tmp_path, "--smoothing", "off")[JAW]
    assert jaw[-1] > jaw[9] + 0.1
    assert jaw[10] - jaw[9] > 0.8 * (jaw[-1] - jaw[9])


@pytest.mark.parametrize(("turns", "squeeze"), [(1, 1), (2, 1), (3, 1), (0, 2), (0, 0.75), (1, 2)])
def test_a_video_is_seen_as_a_player_shows_it(clip, tmp_path, turns, squeeze):
    """Stored on its side, as phones do, or with pixels that are not square."""
    upright = pictures(clip("grid_bbaf2n.mpg"))[20:50]
    stored = [np.rot90(image, turns).copy() for image in upright]
    height, width = stored[0].shape[:2]
    narrow = [opencv().resize(each, (int(width / squeeze), height)) for each in stored]
    content = bytearray(write_video(video := tmp_path / "phone.mp4", narrow).read_bytes())
    cos, sin = ((65536, 0), (0, 65536), (-65536, 0), (0, -65536))[turns]
    matrix = content.rindex(b"tkhd") + 44  # then comes the size at which to show it
    content[matrix : matrix + 20] = struct.pack(">5i", cos, sin, 0, -sin, cos)
    content[matrix + 36 : matrix + 44] = struct.pack(">2i", width << 16, height << 16)
    video.write_bytes(content)
    found = converted(video, tmp_path)
    expected = converted(write_video(tmp_path / "square.mp4", upright), tmp_path)
    for name in (JAW, "CTRL_L_mouth_funnelU.ty", "CTRL_L_brow_raiseIn.ty"):
        assert np.abs(found[name] - expected[name]).mean() < 0.04, name
    tool("calibrate", video, "--neutral-only", "-o", tmp_path / "rest.toml")
    roll = float((tmp_path / "rest.toml").read_text().split("roll = ")[1].split()[0])
    assert abs(roll) < 10


def test_a_browsers_uneven_video_loses_nothing_and_a_cut_one_says_so(clip, tmp_path):
    info = tool("info", data("field-cases/uneven_frames.webm")).stdout
    assert "0.93 s, 15 frames" in info  # all the blocks that it has; its header claims 30 fps
    assert "Warning" not in info
    whole = write_video(tmp_path / "a.avi", pictures(clip("grid_bbaf2n.mpg"))).read_bytes()
    (tmp_path / "a.avi").write_bytes(whole[: len(whole) // 2])
    assert "could be read" in tool("info", tmp_path / "a.avi").stdout


def test_it_keeps_to_one_person_when_a_second_enters(clip, tmp_path):
    calm, smiling = pictures(clip("grid_bbaf2n.mpg"))[0], pictures(clip("single_face.mp4"))[45]
    smiling, nobody = opencv().resize(smiling[:, 95:545], (360, 288)), np.full_like(calm, 90)
    scenes = [(calm, nobody), (calm, smiling), (nobody, smiling), (calm, smiling)]
    video = write_video(
        tmp_path / "two.avi", [np.hstack(pair) for pair in scenes for _ in range(15)]
    )
    table = converted(video, tmp_path)
    assert table["CTRL_L_mouth_cornerPull.ty"].max() < 0.2
    assert table["tracked"][[10, 25, 40, 55]].tolist() == [1, 1, 0, 1]


def test_a_take_replays_without_the_video_or_the_model(clip, tmp_path, monkeypatch):
    (tmp_path / "my.toml").write_text("webcam.save_video = true")
    port, shots = free_port(), tmp_path / "shots"
    flags = "--webcam", clip("grid_lbax4n.mpg"), "--record", shots, "--config", tmp_path / "my.toml"
    with Subscriber(f"127.0.0.1:{port}") as live, RunningDaemon(*flags, port=port):
        live.until(lambda _: live.frames and "has ended" in str(live.statuses[-1:]), 60)
        live.until_at_rest()
    assert max(live.control(JAW)) > 0.3
    assert len(pictures(shots / "take_001.mkv")) == pytest.approx(75, abs=10)
    monkeypatch.delenv("CHARFACE_MODEL")
    replay = replayed(shots / "take_001.mcap", lambda again: len(again.frames) >= len(live.frames))
    assert replay.timeless() == live.timeless()


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda handler: servers.enter_context(serving(handler))


def test_a_take_and_a_profile_say_what_made_them(clip, tmp_path):
    take = write_take(tmp_path / "a.mcap", Video(clip("grid_bbaf2n.mpg")).track())
    assert (
        f"Tracker: direct, model {model.SHA256[:8]}. Estimator: scores" in tool("info", take).stdout
    )
    assert "model not recorded. Estimator: solver" in tool("info", GOLDEN / "solved.mcap").stdout
    for source, estimator in ((take, "scores"), (clip("grid_bbaf2n.mpg"), "learned")):
        tool("calibrate", source, "-o", profile := tmp_path / f"{estimator}.toml")
        made_by = {"tracker": "direct", "model": model.SHA256, "estimator": estimator}
        if estimator == "learned":
            made_by["weights"] = fingerprint(SHIPPED)
        assert load_profile(profile).made_by == made_by


def test_a_bake_names_a_videos_performer_as_convert_does(clip, tmp_path):
    write_video(tmp_path / "a.avi", pictures(clip("grid_bbaf2n.mpg"))[:5])
    (tmp_path / "my.toml").write_text("takes.folder = '.'\nwebcam.name = 'Ada'")
    with (
        RunningDaemon("--config", tmp_path / "my.toml") as daemon,
        contextlib.closing(Connection(daemon.address, PATIENCE)) as client,
    ):
        assert client.request("bake", 60, take="a.avi")["performers"][0]["name"] == "Ada"


def test_the_tracker_comes_back_by_itself_and_never_outlives_the_daemon(clip, serve):
    camera, address = serve(NetworkCamera)
    camera.plugged, camera.jpeg = True, data("webcam/stills/p0_rest.jpg").read_bytes()
    url = address.replace("//", "//user:secret@") + "/video.mjpg"
    with RunningDaemon("--webcam", url) as daemon, Client(daemon.address, PATIENCE) as client:

        def becomes(words):
            def holds():
                sent = time.monotonic()
                daemon.send(packet(rate=(0, 0)))
                status = client.status()
                states = {one["name"]: one["state"] for one in status["performers"]}
                # The phone is undisturbed. It is silent only if it stalled after that packet.
                stalled = time.monotonic() - sent > 0.2
                assert stalled or states.get("Ada", "tracking") == "tracking"
                return words in f"{status['problems']} {states.get('Webcam')}"

            wait_until(holds, 60)
            return daemon.program().children()

        (tracker,) = becomes("[] tracking")
        tracker.kill()
        becomes("The tracker crashed")
        becomes("[] tracking")
        camera.plugged = False
        becomes("Cannot open http://127.0.0.1")
        camera.plugged = True
        (tracker,) = becomes("[] tracking")
        assert "mediapipe" not in str(daemon.program().memory_maps())
        daemon.stop(KILL)
    wait_until(lambda: not tracker.is_running() or tracker.status() == psutil.STATUS_ZOMBIE)
    assert "secret" not in daemon.output


UNGUARDED = """
import sys, numpy
from charface.vision.trackers.landmarker import MediaPipeTracker
MediaPipeTracker(sys.argv[1]).close()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's MediaPipe obeys https_proxy")
def test_nothing_is_reported_to_google(clip, tmp_path, monkeypatch):
    """A proxy of our own sees where MediaPipe would connect, and lets nothing through."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(30)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        unguarded = [sys.executable, "-c", UNGUARDED, os.environ["CHARFACE_MODEL"]]
        with subprocess.Popen(unguarded), proxy.accept()[0] as caught:
            assert b"CONNECT play.googleapis.com" in caught.recv(1000)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(0.2)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        result = spawn("convert", clip("grid_bbaf2n.mpg"), "-o", tmp_path / "out.csv")
        assert "75 rows" in result.stdout
        with pytest.raises(TimeoutError):
            proxy.accept()


def test_the_guard_leaves_mediapipe_only_a_dead_end():
    code = """
import os, socket, urllib.request
from charface.vision.privacy import block_telemetry
with block_telemetry():
    proxies = urllib.request.getproxies_environment()
    host, port = proxies.pop("https").removeprefix("http://").split(":")
    print(proxies, host, socket.socket().connect_ex((host, int(port))) != 0)
"""
    environment = os.environ | {"no_proxy": "*", "NO_PROXY": "*", "ALL_PROXY": "http://127.0.0.1:9"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed == "{} 127.0.0.1 True\n"


def test_the_model_downloads_once_and_is_checked(serve, monkeypatch):
    folder = data("webcam/face_landmarker.task").parent
    _, address = serve(functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))
    for name, words in (("missing", "could not be downloaded"), ("stills/truth.json", "checksum")):
        monkeypatch.setenv("CHARFACE_MODEL_URL", f"{address}/{name}")
        with pytest.raises(CharfaceError, match=words):
            model.download_model()
        assert model.find_model() is None
    monkeypatch.setenv("CHARFACE_MODEL_URL", f"{address}/face_landmarker.task")
    progress = []
    assert model.download_model(progress.append) == model.find_model()
    assert (len(progress) > 10, progress[-1]) == (True, 1)
    model.cached_model().write_bytes(b"damaged")
    assert model.find_model() is None


def test_the_download_trusts_certifi_where_python_has_no_certificates(tmp_path, monkeypatch):
    def refuse(url, timeout, context=None):
        contexts.append(context or ssl.create_default_context())
        raise OSError("offline")

    contexts = []
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setattr(model.urllib.request, "urlopen", refuse)
    with pytest.raises(CharfaceError, match="offline"):
        model.download_model()
    assert "GTS Root R1" in str(contexts[0].get_ca_certs())
    assert (contexts[0].verify_mode, contexts[0].check_hostname) == (ssl.CERT_REQUIRED, True)


def test_offline_the_message_says_where_to_get_the_model_and_where_to_put_it():
    result = spawn(
        "--webcam", 0, "--port", free_port(), "--livelink", "off", program="charface-daemon"
    )
    assert result.returncode == 1
    assert f"Get it from {model.URL} and save it as {model.cached_model()}" in result.stderr


def test_what_is_not_a_video_or_has_no_face_is_named(clip, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    assert "not a video" in tool("info", tmp_path / "notes.mp4").stderr
    empty = write_video(tmp_path / "wall.avi", [np.zeros((96, 96, 3), np.uint8)] * 5)
    assert "No face is in view" in tool("calibrate", empty).stderr
    assert "video file" in spawn("--webcam", "absent.mp4", program="charface-daemon").stderr


def test_a_missing_library_names_its_package():
    error = OSError("libGLESv2.so.2: cannot open shared object file: No such file or directory")
    assert explain(error).endswith("install libgles2")


def test_a_stream_is_named_without_its_password():
    assert WebcamSettings(source="rtsp://me:p@ss@cam/live?token=1").label == "rtsp://cam/live"


def test_cameras_lists_or_says_that_there_are_none():
    opencv()
    result = tool("cameras")
    assert result.returncode == 0
    assert "No camera was found" in result.stdout or "back end" in result.stdout
