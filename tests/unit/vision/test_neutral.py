"""When the live solver takes a performer's rest, and when it must not."""

import pytest

from charface.client import Client
from charface.vision.estimators.live import LiveEstimator
from charface.vision.landmarks import Landmarks
from charface.vision.messages import WorkerCommand
from charface.vision.neutral import NeutralEstimator
from charface.vision.video import Video
from tests.support import RunningDaemon, data, read_columns, wait_until
from tests.support.network_camera import NetworkCamera, serving
from tests.support.performing import DEFAULT
from tests.support.webcam_truth import opencv, pictures

BROW = "CTRL_L_brow_raiseIn.ty"


def test_a_restart_keeps_the_rest_and_switching_the_solver_on_takes_it_anew(monkeypatch):
    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))
    images = pictures(data("webcam/video/sides_and_pose.mp4"))
    raised = read_columns(data("webcam/video/sides_and_pose.csv"))["browInnerUp"].argmax()
    rest, brows_up = (opencv().imencode(".jpg", images[n])[1].tobytes() for n in (0, raised))
    with serving(NetworkCamera) as (camera, address):
        camera.plugged, camera.jpeg = True, rest
        with (
            RunningDaemon("--webcam", f"{address}/video.mjpg", "--solve") as daemon,
            Client(daemon.address, 60) as client,
        ):

            def brow_after(seconds):
                """The brow, once the face has been tracked for this long from now."""
                tracked = (frame for frame in client.frames() if frame.tracked)
                start = next(tracked)
                later = (
                    f for f in tracked if f.time > start.time + seconds and f.seq > start.seq + 15
                )
                return next(later).controls[BROW]

            assert brow_after(1.5) < 0.1
            camera.jpeg = brows_up
            assert (before := brow_after(1)) > 0.3
            (worker,) = daemon.program().children()
            worker.kill()
            wait_until(lambda: client.status()["problems"])
            assert brow_after(1.5) == pytest.approx(before, abs=0.1)
            for enabled in (False, True):
                client.settings({"solve": {"enabled": enabled}})
            assert brow_after(1.5) < 0.1


def test_a_recentre_in_the_middle_of_a_picture_waits_for_the_next(tracked_once, monkeypatch):
    video = Video(data("webcam/video/single_face.mp4"))
    seen = [Landmarks.unpack(event.data) for event in video.track()]
    recipe, found = DEFAULT.changed({"face": "solver"}).to_document(), []
    estimator = LiveEstimator("", lambda neutral: found.append(neutral.epoch))

    def order(epoch):
        estimator.configured.clear()
        estimator.configure(WorkerCommand(recipe=recipe, epoch=epoch))
        assert estimator.configured.wait(30)

    def add_and_recentre(finder, landmarks):
        add(finder, landmarks)
        order(1)

    order(0)
    add = NeutralEstimator.add
    with monkeypatch.context() as patch:
        patch.setattr(NeutralEstimator, "add", add_and_recentre)
        assert estimator.step(seen[0]).solved["channels"]
    assert all(estimator.step(each).solved["channels"] for each in seen[1:])
    assert found == [1]
