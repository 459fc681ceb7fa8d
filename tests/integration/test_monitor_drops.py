"""The monitor's routes for a dropped mesh and for downloads, with real workers and no browser."""

import re
import tempfile
import wave

import pytest

from charface.engine.events import Packet
from charface.formats.characters import read_character
from charface.formats.gltf import Gltf
from charface.monitor.app import Monitor, create_app
from charface.monitor.job_messages import Bake
from charface.monitor.job_tasks import run_task
from charface.render.head import HeadMesh
from charface.rig import Rig
from charface.shot.progress import Progress
from charface.util import paths
from charface.wire.connection import Connection
from tests.support import (
    JAW,
    JAW_OPEN,
    RunningDaemon,
    apps,
    free_port,
    read_columns,
    validator,
    wait_until,
    write_app_csv,
)
from tests.support.browsing import held_workers
from tests.support.bvh_files import read_bvh
from tests.support.performing import at, write_take
from tests.support.sound_files import bursts, write_media

TRIANGLE = b"mtllib skin.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
LONG = 180  # seconds


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    wait_until(lambda: not any(folder.iterdir()), LONG)
    assert not list(paths.home().glob("cache/written/*"))


def client_of(address):
    app = create_app(Monitor(Connection(address, 30), HeadMesh(Rig.load())), 5572)
    app.config["SERVER_NAME"] = "127.0.0.1:5572"
    client = app.test_client()
    client.environ_base["HTTP_X_CHARFACE"] = "1"
    return client


def finished(client, started, folder):
    """Wait for an export, save its files in `folder`, and return its report."""
    query = {"job": started.json["job"]}

    def report():
        shown = client.get("/api/export_state", query_string=query).json
        return shown["state"] != "running" and shown

    shown = wait_until(report, LONG)
    for name in shown.get("files", ()):
        reply = client.get("/api/export_result", query_string=query | {"name": name})
        (folder / name).write_bytes(reply.data)
    said = " ".join([*shown.get("notes", ()), *shown.get("warnings", ())])
    assert str(folder) not in said
    assert not re.search(r"--[a-z]|['`]charface |://", said)
    return shown


def test_a_mesh_of_another_format_is_shown_and_its_rigging_can_be_cancelled(scratch, tmp_path):
    client = client_of(f"127.0.0.1:{free_port()}")
    reply = client.post("/api/character?name=my.hero.obj", data=TRIANGLE)
    assert "'skin.mtl' did not come with it" in reply.json["warnings"][0]
    state = client.get("/api/state").json
    assert state["character"] == {"name": "my.hero.obj", "summary": ""}  # the offer says the rest
    assert (state["face"]["bare"], state["face"]["state"]) == (True, "offered")

    with held_workers(tmp_path):  # or it might be over before it is cancelled
        client.post("/api/do/rig", json={})
        assert client.get("/api/state").json["face"]["state"] == "running"
        client.post("/api/do/cancel_rig", json={})
    assert client.get("/api/state").json["face"]["state"] == "offered"

    refused = client.post("/api/character?name=cut.obj", data=b"v 0 0 0\n")
    assert refused.json["error"].startswith("cut.obj is empty, cut short")
    assert client.get("/api/state").json["character"]["name"] == "my.hero.obj"


def test_a_dropped_recording_tells_how_far_it_has_been_read(tmp_path):
    write_app_csv(tmp_path / "line.csv", [{JAW_OPEN: 0.4}] * 61)
    task = Bake("line.csv", "out.csv", None, 30, {"gains": {"jaw": 2}})
    run_task(task, tmp_path, progress := Progress())
    assert (progress.step, progress.fraction() > 0.5) == ("Reading", True)
    assert read_columns(tmp_path / "out.csv")[JAW] == pytest.approx([0.8] * 31, abs=0.01)


def test_recordings_download_as_shots_and_motions(scratch, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    write_app_csv(folder / "line.csv", [{JAW_OPEN: 0.8 * (n >= 60)} for n in range(180)])
    bent = ("/VMC/Ext/Bone/Pos", "LeftLowerArm", 0.0, 0.0, 0.0, 0.0, 0.5**0.5, 0.0, 0.5**0.5)
    (bundle,) = apps.osc([bent, ("/VMC/Ext/Blend/Apply",)], 4)
    write_take(folder / "arm.mcap", [Packet(at(n), "vmc", "10.0.0.1", bundle) for n in range(61)])
    with RunningDaemon(cwd=tmp_path) as daemon:
        client = client_of(daemon.address)

        def export(**given):
            return finished(client, client.post("/api/do/export", json=given), tmp_path)

        assert export(kind="glb", take="line.csv", start=1.5, end=2.5)["files"] == ["line.glb"]
        gltf = Gltf((shot := tmp_path / "line.glb").read_bytes(), shot)
        (clip,) = gltf.json["animations"]
        (channel,) = (each for each in clip["channels"] if each["target"]["path"] == "weights")
        sampler = clip["samplers"][channel["sampler"]]
        assert gltf.array(sampler["input"]).max() == pytest.approx(1, abs=0.04)
        targets = read_character(shot).meshes[0].morph_targets
        assert all(each.deltas().any() for each in targets)
        jaw = [each.name for each in targets].index("jawOpen")
        assert gltf.array(sampler["output"]).reshape(-1, 52)[:, jaw] == pytest.approx(0.8, abs=0.05)
        assert targets[jaw].deltas()[:, 1].min() < -0.01  # the chin drops by over a centimetre

        (reason,) = export(kind="bvh", take="line.csv")["warnings"]
        assert reason.startswith("line.csv holds no body.")
        export(kind="bvh", take="arm.mcap", fps=24)
        places, _, _ = read_bvh(tmp_path / "arm.bvh")
        assert len(places["l_hand"]) == 25

        for take in ("../takes/line.csv", str(folder / "line.csv")):
            reply = client.post("/api/do/export", json={"kind": "glb", "take": take})
            assert "no longer in the take folder" in reply.json["error"]

        sound = write_media(tmp_path / "given.wav", bursts(1, [0.3])).read_bytes()
        started = client.post("/api/export_file?name=hi.wav&kind=glb", data=sound)
        assert finished(client, started, tmp_path)["files"] == ["hi_shot.glb", "hi_shot.wav"]
        with wave.open(str(tmp_path / "hi_shot.wav")) as wav:
            assert wav.getnframes() / wav.getframerate() == pytest.approx(1, abs=0.05)
    assert not validator.complaints(shot)
