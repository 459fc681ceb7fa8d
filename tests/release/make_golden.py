"""Makes the files in this folder with the released commit's own code.

    python -m tests.release.make_golden FACE_LANDMARKER.task

It has been run once, and shows how the files were made. Running it again would replace the
evidence, so a later release gets a folder of its own instead. Every face is the demo performance.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from itertools import islice
from pathlib import Path

import numpy as np
import tomli_w

from tests.blenders import run_in_blender
from tests.release.frozen import CASES, COMMIT, GOLDEN, HERE, SOURCES, convert, lay_out, own_head
from tests.support import ROOT, RunningDaemon, Subscriber, free_port, packet, tool, write_app_csv

MAPPING = {
    "version": 1,
    "credit": ["Made for charface's tests"],
    "channels": {
        "JawOpen": {"chin.tz": -2.0, "lip.ty": 0.3},
        "MouthSmileLeft": {"lip.ty": 0.8},
        "EyeBlinkLeft": {"lid.tx": 1.0},
        "BrowInnerUp": {"brow.ty": 1.5},
    },
    "derived": {"LipsTogether": {"lip.ty": -0.5}, "LidsDownLeft": {"lid.tx": 0.4}},
    "constants": {"brow.ty": -0.1},
    "axes": {"chin.tz": [-1.5, 0], "lip.ty": [-1, 1], "lid.tx": [0, 1], "brow.ty": [-1, 1]},
}


def run(*arguments):
    result = tool(*arguments)
    assert result.returncode == 0, result.stderr


def check_out(folder):
    """The whole commit goes to `folder`, and its Python to the zip that tests use."""
    whole = subprocess.check_output(["git", "archive", "--format=zip", COMMIT], cwd=ROOT)
    with (
        zipfile.ZipFile(io.BytesIO(whole)) as commit,
        zipfile.ZipFile(SOURCES, "w", zipfile.ZIP_LZMA) as kept,
    ):
        commit.extractall(folder)
        for name in commit.namelist():
            if name.startswith(("src/", "blender_bridge/", "mapping/")) and name.endswith(
                (".py", ".json")
            ):
                kept.writestr(name, commit.read(name))
    os.environ["PYTHONPATH"] = str(folder / "src")
    sys.path.insert(0, str(folder / "src"))


def demo_poses(count):
    from charface.sources import demo, livelink

    rows = (livelink.decode(event.data).channels for event in islice(demo.perform(), count))
    return [dict(enumerate(row)) for row in rows]


def assert_streamed(live, case, name):
    """The rows that `convert` gives are the last of those that were streamed for packets."""
    table, _ = convert(case, GOLDEN)
    rows = np.column_stack([table[key] for key in list(table)[2:-4]])[table["tracked"] == 1]
    frames = [f for f in live.frames if f["performer"] == name and f["tracked"]][-len(rows) :]
    assert rows.astype("<f4").tobytes() == b"".join(frame["values"] for frame in frames), case


def shoot_phones(poses, client_of):
    """Ada is calibrated, and loses the face. Bo is mirrored. Cy has a profile, and is absent."""
    write_app_csv("range.csv", poses)
    run("calibrate", "range.csv", "--name", "Cy")
    run("calibrate", "range.csv", "--name", "Ada", "-o", GOLDEN / "calibrated.toml")
    shutil.copy(GOLDEN / "calibrated.toml", Path(os.environ["CHARFACE_HOME"], "profiles"))

    def perform(frames):
        daemon.play(
            ((n - frames[0]) / 60, packet(2_160_000 + n, pose, name, name.encode()))
            for n in frames
            for name, pose in (("Ada", None if 230 < n < 262 else poses[n]), ("Bo", poses[n + 300]))
        )
        live.until(lambda _: sum(bool(f["timecode"]) for f in live.frames) == 2 * frames.stop)

    with (
        RunningDaemon() as daemon,
        client_of(daemon.address) as client,
        Subscriber(daemon.address).ready() as live,
    ):
        perform(range(100))
        client.settings({"gains": {"jaw": 0.8}})
        perform(range(100, 160))
        client.record_start("phones")
        client.settings({"mirror": {"performers": {"Bo": True}}, "blend": "sum"})
        perform(range(160, 200))
        client.recentre("Bo")
        daemon.send(b"junk")
        perform(range(200, 240))
        client.settings(
            {"smoothing": {"mouth": {"beta": 1}}, "gains": {"channels": {"JawOpen": 2}}}
        )
        perform(range(240, 290))
        shutil.copy(client.record_stop(), GOLDEN / "phones.mcap")
    assert_streamed(live, "ada", "Ada")
    assert_streamed(live, "bo", "Bo")


def shoot_replay():
    """A take of a replay, which holds a `restore` note. Gives the frames that were streamed."""
    port, flags = free_port(), ("--replay", GOLDEN / "phones.mcap", "--record", "again")
    with Subscriber(f"127.0.0.1:{port}") as live, RunningDaemon(*flags, port=port) as daemon:
        live.until(lambda _: "has ended" in daemon.output, 60)
        live.until(lambda _: {p["state"] for p in live.statuses[-1]["performers"]} == {"silent"})
    shutil.copy("again/take_001.mcap", GOLDEN / "replayed.mcap")
    assert_streamed(live, "replayed_ada", "Ada")
    return [frame for frame in live.frames if frame["timecode"]]


def shoot_webcam(name, flags, changes, client_of):
    """The take begins in mid-performance, so it opens with the pipeline's state."""
    with (
        RunningDaemon("--webcam", "face.mp4", *flags) as daemon,
        client_of(daemon.address) as client,
        Subscriber(daemon.address).ready() as live,
    ):
        live.until(
            lambda _: live.frames and live.frames[-1]["time"] > live.frames[0]["time"] + 4, 90
        )
        client.record_start(name)
        client.settings(changes)
        client.recentre()
        live.until(lambda _: live.frames[-1]["time"] > live.frames[0]["time"] + 5.5, 60)
        live.until(lambda _: "has ended" in str(live.statuses[-1]), 60)
        shutil.copy(client.record_stop(), GOLDEN / f"{name}.mcap")
    assert_streamed(live, name, "Webcam")


def write_settings():
    """Every setting is stated, and the tuning is off its defaults."""

    def other(value):
        if isinstance(value, dict):
            return {key: other(item) for key, item in value.items()}
        return round(0.9 * value, 4) if isinstance(value, float) else value

    with RunningDaemon() as daemon:
        settings = other(tomllib.loads(tool("settings", "--port", daemon.port).stdout))
    settings["network"] |= {"livelink": "11112", "port": 5580, "allowed_senders": ["10.0.0.0/8"]}
    settings["gains"]["channels"] = {"MouthSmileLeft": 1.5}
    settings["head"]["roll"]["invert"] = settings["mirror"]["livelink"] = True
    settings |= {"mapping": "mapping.json", "blend": "sum"}
    (GOLDEN / "settings.toml").write_text(tomli_w.dumps(settings))
    (GOLDEN / "mapping.json").write_text(json.dumps(MAPPING, indent=2) + "\n")


def main(folder):
    check_out(folder / "release")
    from charface.client import Client

    shutil.rmtree(GOLDEN, ignore_errors=True)
    GOLDEN.mkdir()
    os.environ["CHARFACE_HOME"] = str(folder / "home")
    shutil.copy(folder / "release/src/charface/rig/demo_head.dna", GOLDEN / "head.dna")
    poses = demo_poses(900)
    shoot_phones(poses, Client)
    streamed = shoot_replay()

    run("render", "range.csv", "-o", "face.mp4", "--fps", 12, "--end", 6, "--size", 320)
    shoot_webcam("webcam", [], {"gains": {"brows": 1.3}}, Client)
    shoot_webcam("solved", ["--solve"], {"mirror": {"webcam": True}}, Client)
    run("render", "range.csv", "-o", "long.mp4", "--fps", 25, "--size", 320)
    run("calibrate", "long.mp4", "-o", GOLDEN / "calibrated_webcam.toml")
    run("teach", "long.mp4", "range.csv", "-o", GOLDEN / "taught.toml")
    run("bind", own_head(folder), "--pictures", 120, "-o", "check.png")
    shutil.copytree(folder / "home/bindings", GOLDEN / "bindings")
    write_settings()
    (GOLDEN / "out.csv").unlink()

    os.environ["CHARFACE_HOME"] = str(folder / "empty home")
    copy, numbers = lay_out(folder / "copy"), {}
    for case in CASES:
        table, _ = convert(case, copy)
        kind = "f8" if case == "app_format" else "f4"
        numbers[case] = np.rec.fromarrays([c.astype(kind) for c in table.values()], names=[*table])
    numbers["streamed"] = np.array(
        [[*np.frombuffer(frame["values"], "<f4"), *frame["head"]] for frame in streamed], "f4"
    )
    np.savez_compressed(HERE / "numbers.npz", **numbers)

    result = run_in_blender("5.0.1", ["-m", "tests.release.make_blend"])
    assert result.returncode == 0, result.stdout + result.stderr
    with (HERE / "surface.txt").open("w") as file:
        command = [sys.executable, "-m", "tests.release.surface", folder / "release"]
        subprocess.run(command, stdout=file, cwd=ROOT, check=True)


if __name__ == "__main__":
    os.environ["CHARFACE_MODEL"] = str(Path(sys.argv[1]).absolute())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(Path(scratch))
