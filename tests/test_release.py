"""The two promises: what the release stored still opens whole, and what it offered still works.

Nothing here may be switched off or loosened. Only a result that was wrong may change.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.release import frozen
from tests.release.frozen import CASES, GOLDEN, HERE
from tests.release.surface import surface
from tests.support import (
    JAW_OPEN,
    ROOT,
    RunningDaemon,
    Subscriber,
    free_port,
    packet,
    read_columns,
    spawn,
)

NUMBERS = np.load(HERE / "numbers.npz")


@pytest.fixture
def folder(tmp_path):
    return frozen.lay_out(tmp_path / "golden")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return frozen.released_code(tmp_path_factory.mktemp("released"))


def assert_gives_its_numbers(case, folder):
    (now, warnings), then = frozen.convert(case, folder), NUMBERS[case]
    assert (tuple(now), warnings) == (then.dtype.names, "")
    # The solver works in float32, whose rounding differs between processors.
    tolerance = 0.02 if case == "binding" else 1e-6
    for name, column in now.items():
        np.testing.assert_allclose(column, then[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_a_golden_file_gives_the_numbers_that_it_gave(case, folder):
    assert_gives_its_numbers(case, folder)


@pytest.mark.parametrize("case", ["ada", "bo", "webcam", "solved"])
def test_a_take_gives_what_was_streamed_whatever_the_present_settings_are(case, folder):
    home = Path(os.environ["CHARFACE_HOME"])
    shutil.copy(GOLDEN / "mapping.json", home)
    shutil.copy(GOLDEN / "settings.toml", home)
    (home / "profiles").mkdir()
    shutil.copy(GOLDEN / "taught.toml", home / "profiles")
    for_bo = (GOLDEN / "calibrated.toml").read_text().replace('"Ada"', '"Bo"')
    (home / "profiles" / "bo.toml").write_text(for_bo)
    assert_gives_its_numbers(case, folder)


def test_a_golden_take_replays_as_it_did():
    port, then = free_port(), NUMBERS["streamed"]
    with (
        Subscriber(f"127.0.0.1:{port}") as replay,
        RunningDaemon("--replay", GOLDEN / "phones.mcap", port=port),
    ):
        replay.until(lambda _: sum(bool(f["timecode"]) for f in replay.frames) == len(then), 60)
    now = [[*np.frombuffer(f["values"], "<f4"), *f["head"]] for f in replay.frames if f["timecode"]]
    np.testing.assert_allclose(now, then, rtol=0, atol=1e-6)


def test_every_public_name_flag_key_and_route_is_still_there():
    assert set((HERE / "surface.txt").read_text().splitlines()) - set(surface(ROOT)) == set()


OLD_SCRIPT = """
import itertools, sys
import charface
from charface.client import CharfaceError, Client
assert "released" in charface.__file__
with Client(sys.argv[1], 20) as daemon:
    assert daemon.settings({"gains": {"jaw": 0.5}})["gains"]["jaw"] == 0.5
    assert daemon.settings(daemon.settings())["gains"]["jaw"] == 0.5
    name = daemon.record_start("old")
    frames = list(itertools.islice(daemon.frames(), 90))
    assert daemon.status()["performers"][0]["name"] == frames[0].performer == "Demo"
    assert 0.1 < max(frame.controls["CTRL_C_jaw.ty"] for frame in frames) <= 0.5
    daemon.recentre("Demo")
    assert daemon.record_stop().endswith(name) and daemon.takes() == [name]
    try:
        daemon.recentre("Nobody")
    except CharfaceError as error:
        print(error)
"""


@pytest.mark.parametrize("flags", [[], ["--lan"]])
def test_the_released_client_follows_this_daemon(released, tmp_path, flags):
    with RunningDaemon("--demo", *flags, cwd=tmp_path) as daemon:
        command = [sys.executable, "-c", OLD_SCRIPT, daemon.line]
        result = subprocess.run(command, env=os.environ | released, capture_output=True, text=True)
    assert "No performer is called 'Nobody'" in result.stdout, result.stderr


def test_the_released_commands_calibrate_by_this_daemon(released):
    with RunningDaemon("--demo") as daemon, Subscriber(daemon.address) as stream:
        stream.until(lambda _: stream.frames)
        flags, old = ("--port", daemon.port), os.environ | released
        result = spawn("calibrate", "--neutral-only", "--pace", 1, *flags, env=old)
        assert result.returncode == 0, result.stderr
        assert "calibrated" in spawn("status", *flags, env=old).stdout


def test_the_release_still_opens_a_take_of_this_daemon(released, tmp_path):
    with RunningDaemon("--record", tmp_path) as daemon, Subscriber(daemon.address).ready() as live:
        daemon.play((n / 60, packet(n, {JAW_OPEN: n / 40})) for n in range(30))
        live.until(lambda _: sum(frame["tracked"] for frame in live.frames) == 30)
    spawn(
        "convert", tmp_path / "take_001.mcap", "-o", tmp_path / "a.csv", env=os.environ | released
    )
    jaw = read_columns(tmp_path / "a.csv")["CTRL_C_jaw.ty"]
    assert jaw == pytest.approx(live.control("CTRL_C_jaw.ty")[:30])
