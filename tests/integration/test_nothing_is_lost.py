"""Takes whose files go away, the user's own files, and saved settings."""

import contextlib
import os
import shutil
import subprocess
import threading
import tomllib
from pathlib import Path

import pytest
from mcap.reader import make_reader

from charface.client import CharfaceError, Client
from tests.support import (
    JAW_OPEN,
    PATIENCE,
    ROOT,
    RunningDaemon,
    data,
    free_port,
    packet,
    tool,
    wait_until,
    write_app_csv,
)

A_TAKE = ROOT / "tests" / "stored" / "first_versions" / "take_v1.mcap"
PACKETS = [packet(n, {JAW_OPEN: n / 200}) for n in range(120)]
open_files_can_go = pytest.mark.skipif(
    os.name == "nt", reason="Windows keeps an open file in place"
)


def recorded(path):
    with Path(path).open("rb") as file:
        return [each.data for *_, each in make_reader(file).iter_messages(["livelink"])]


@contextlib.contextmanager
def half_a_take(folder):
    """Give a client once 60 packets are on the disk. Then send the rest."""
    with RunningDaemon("--record", folder) as daemon, Client(daemon.address, PATIENCE) as client:
        daemon.play((n / 200, each) for n, each in enumerate(PACKETS[:60]))
        wait_until(lambda: "60 frames" in tool("info", folder / "take_001.mcap").stdout)
        yield daemon, client


def finish(daemon, client):
    wait_until(lambda: "rescued" in str(client.status()["problems"]))  # with no packet to prompt it
    daemon.play((n / 200, each) for n, each in enumerate(PACKETS[60:]))
    wait_until(lambda: client.status()["performers"][0]["packets"] == len(PACKETS))
    return client.record_stop()


@open_files_can_go
@pytest.mark.parametrize(
    "mishap",
    [
        shutil.rmtree,
        lambda folder: (folder / "take_001.mcap").unlink(),
        lambda folder: folder.rename(folder.with_name("moved")),
        lambda folder: (folder / "take_001.mcap").rename(folder / "other.mcap"),
        lambda folder: (shutil.rmtree(folder), folder.write_text("now a file")),
    ],
    ids=["folder removed", "file removed", "folder moved", "file renamed", "no way back"],
)
def test_a_take_whose_file_goes_away_is_rescued_whole(tmp_path, mishap):
    with half_a_take(tmp_path / "takes") as (daemon, client):
        with daemon.paused():  # or the rescue could make the folder anew in mid-mishap
            mishap(tmp_path / "takes")
        path = finish(daemon, client)
        assert "take_001.mcap" in client.takes()
    assert recorded(path) == PACKETS
    assert "Ended cleanly: yes" in tool("info", path).stdout


@open_files_can_go
def test_a_take_that_is_removed_just_before_the_daemon_stops_is_rescued(tmp_path):
    with half_a_take(tmp_path / "takes") as (daemon, _), daemon.paused():
        shutil.rmtree(tmp_path / "takes")
    assert recorded(tmp_path / "takes" / "take_001.mcap") == PACKETS[:60]


@pytest.mark.parametrize("other", [0, 1])
def test_a_take_that_was_emptied_or_written_over_is_never_called_saved(tmp_path, other):
    with half_a_take(tmp_path) as (daemon, client):
        (tmp_path / "take_001.mcap").write_bytes(A_TAKE.read_bytes() * other)
        with pytest.raises(CharfaceError, match=r"start could not be rescued.*take_002"):
            finish(daemon, client)
    info = tool("info", tmp_path / "take_002.mcap").stdout
    assert "60 frames" in info
    assert "60 packets are missing" in info


@pytest.mark.skipif(not shutil.which("mount"), reason="needs Linux, to mount a disk")
def test_a_take_on_a_disk_that_is_unplugged_is_rescued_at_home(tmp_path):
    (disk := tmp_path / "usb").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "usb", disk], capture_output=True).returncode:
        pytest.skip("needs root, to mount a disk")
    with contextlib.ExitStack() as plugged, half_a_take(disk / "takes") as (daemon, client):
        plugged.callback(subprocess.run, ["umount", "-l", disk], check=True)
        with (disk / "takes" / "take_001.mcap").open("r+b") as file:
            plugged.close()
            file.truncate(0)  # nothing can be read from it any more
        path = finish(daemon, client)
    assert path == str(tmp_path / "home" / "rescued" / "take_001.mcap")
    assert recorded(path) == PACKETS


def test_info_does_not_take_damage_for_the_networks_losses(tmp_path):
    whole = A_TAKE.read_bytes()
    for size in (10, 1500):
        middle = whole.rindex(b"zstd", 0, len(whole) - 3000)
        (tmp_path / "a.mcap").write_bytes(whole[:middle] + bytes(size) + whole[middle + size :])
        info = tool("info", tmp_path / "a.mcap").stdout
        for words in ("Lost packets: 0", "Face-loss gaps: 0", "Missing from the file", "damaged"):
            assert words in info


@pytest.fixture
def take(tmp_path):
    return write_app_csv(tmp_path / "take.csv", [{JAW_OPEN: n / 20} for n in range(12)])


WRITERS = {
    "cast.csv": ["convert", "take.csv"],
    "app.csv": ["convert", "take.csv", "--format", "livelink"],
    "pic.png": ["plot", "take.csv"],
    "pic.svg": ["plot", "take.csv"],
    "footage.mp4": ["render", "take.csv", "--size", 32],
    "still.png": ["render", "take.csv", "--size", 32],
    "loop.gif": ["render", "take.csv", "--size", 32],
    "me.toml": ["calibrate", "long.csv"],
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_only_what_charface_wrote(take, tmp_path, name):
    write_app_csv(tmp_path / "long.csv", [{}] * 90)
    command, path = [*WRITERS[name], "-o", name], tmp_path / name
    path.write_text(mine := "name,part\nAda,lead\n")
    refused = tool(*command, cwd=tmp_path)
    assert (refused.returncode, path.read_text()) == (1, mine)
    assert "--force" in refused.stderr
    for flags in (["--force"], []):
        assert tool(*command, *flags, cwd=tmp_path).returncode == 0
    ours = path.read_bytes()
    assert ours != mine.encode()

    for source in (take, tmp_path / "long.csv"):
        source.write_text(source.read_text() + "broken,61\nlast\n")
    assert tool(*command, "--force", cwd=tmp_path).returncode == 1
    assert path.read_bytes() == ours
    assert not list(tmp_path.glob("*.part*"))


@pytest.mark.parametrize(("command", "name"), [("plot", "a.svg"), ("convert", "a.csv")])
def test_a_result_that_was_edited_is_the_users(take, tmp_path, command, name):
    tool(command, take, "-o", result := tmp_path / name)
    result.write_bytes(result.read_bytes() + b"retouched")
    assert "--force" in tool(command, take, "-o", result).stderr


@pytest.mark.parametrize("move", [shutil.copytree, os.rename])
def test_an_edited_result_is_the_users_wherever_it_goes(take, tmp_path, move):
    tool("convert", take, "-o", result := tmp_path / "monday" / "a.csv")
    result.write_text(edited := result.read_text().replace(",0,", ",0.5,", 1))
    move(tmp_path / "monday", tmp_path / "kept")
    refused = tool("convert", take, "-o", tmp_path / "kept" / "a.csv")
    assert (refused.returncode, (tmp_path / "kept" / "a.csv").read_text()) == (1, edited)


def test_the_other_writers_keep_the_rule(tmp_path):
    dna = ROOT / "src" / "charface" / "rig" / "demo_head.dna"
    (tmp_path / "poses.json").write_text(
        '{"adjusted": {"JawOpen": {"CTRL_expressions_jawOpen": 1}}}'
    )
    for name, command in {
        "a.zip": ["bridge"],
        "a.png": ["bind", dna, "--pictures", 120],
        "a.json": ["mapping", "build", "--dna", dna, "--poses", "poses.json"],
    }.items():
        (tmp_path / name).write_text("mine")
        assert "--force" in tool(*command, "-o", name, cwd=tmp_path).stderr
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "take.csv", "-o", "take.csv"],
        ["convert", "take.csv", "--config", "my.toml", "-o", "my.toml"],
        ["calibrate", "take.csv", "-o", "take.csv"],
        ["plot", "take.png", "-o", "take.png"],
        ["render", "take.png", "-o", "take.png"],
    ],
)
def test_not_even_force_replaces_an_input(take, tmp_path, command):
    (tmp_path / "my.toml").write_text("version = 1")
    shutil.copy(take, tmp_path / "take.png")
    before = (tmp_path / command[-1]).read_bytes()
    assert "is an input" in tool(*command, "--force", cwd=tmp_path).stderr
    assert (tmp_path / command[-1]).read_bytes() == before


def test_save_writes_only_what_was_changed_and_keeps_edits_by_hand(tmp_path):
    (path := tmp_path / "my.toml").write_bytes(b"# mine\r\ngains.mouth = 1.1\r\n")
    with (
        RunningDaemon("--config", path, "--smoothing", "off") as daemon,
        Client(daemon.address, PATIENCE) as client,
    ):
        path.write_bytes(edited := b"# mine\r\ngains.mouth = 1.3\r\nblend = 'sum'\r\n")
        for gain in (2.0, 1.0):
            client.settings({"gains": {"channels": {"JawOpen": gain}}})
            client._daemon.request("save_settings", wait=10)
            assert tomllib.loads(path.read_text()) == {
                "gains": {"mouth": 1.3, "channels": {"JawOpen": gain}},
                "blend": "sum",
            }
    assert set(edited.splitlines(True)) <= set(path.read_bytes().splitlines(True))
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")


SPELT = [
    "",
    "gains.mouth = 1.1 # loud\nhead.yaw.gain = 2\ngains.jaw = 1.2",
    "gains = {mouth = 1.1, channels.MouthPucker = 0.5}\nhead = {}\n",
    "gains = {channels = {}}\nsmoothing.blink = {beta = 3}\n",
    "[gains]\nchannels.JawOpen = 3\n# heads\n[head]\nyaw.gain = 2\n[mirror]\nwebcam = true\n",
    "[gains.channels]\nMouthPucker = 2\n[head.roll]\ngain = 2\n[gains]\njaw = 2\n[head.yaw]\n",
    "['GAINS']\n\"Jaw\" = 2\n[ GAINS . Channels ]\n",
    "mirror.performers.Bo = true\n[network]\nallowed_senders = [\n'127.0.0.1',\n]\n",
    *(
        (ROOT / "configs" / name).read_text()
        for name in ("default.toml", "subtle.toml", "studio.toml")
    ),
]
CHANGES = [
    {"gains": {"channels": {"JawOpen": 2}}},
    {"gains": {"jaw": 0.5}},
    {"head": {"yaw": {"invert": True}}},
    {"mirror": {"performers": {"Dr. Işıl": True}}},
    {"smoothing": {"blink": {"d_cutoff": 9}, "webcam": {"gaze": {"beta": 1}}}},
    {"solve": {"regions": ["eyes"]}, "face": "solver"},
    {"blend": "sum"},
]


@pytest.mark.quick
@pytest.mark.parametrize("text", SPELT, ids=range(len(SPELT)))
def test_save_works_in_any_spelling(tmp_path, text):
    from charface.daemon.tuning_file import TuningFile
    from charface.settings import load_settings

    path = tmp_path / "my.toml"
    for changes in (CHANGES, CHANGES[::-1]):
        path.write_text(text)
        settings = load_settings(path)
        recipe = settings.recipe()
        file = TuningFile(path, recipe.tuning, settings)
        for change in changes:
            recipe = recipe.changed(change)
            file.save(recipe.tuning, settings)
            assert load_settings(path).recipe().tuning == recipe.tuning
        comments = [line.partition("#")[2] for line in text.splitlines()]
        assert all(comment in path.read_text("utf-8") for comment in comments)


def test_new_keys_do_not_lock_out_this_machines_own_commands():
    with RunningDaemon("--lan") as daemon:
        for _ in range(2):
            line = tool("pair", "--renew", "--port", daemon.port).stdout.strip()
            assert tool("status", "--port", daemon.port).returncode == 0
    with RunningDaemon("--lan", port=daemon.port) as again:
        assert again.key in line
        assert "refused" in tool("status", "--connect", daemon.line).stderr


@pytest.mark.parametrize(
    "rest",
    [
        "me:hunter2@{}/video",
        "me:hu/nt?er@2hunter2@{}/video",
        "{}/video?user=me&pwd=hunter2",
        "{}/user=me&password=a@hunter2&channel=1",
        "{}/user=me_password=hunter2.sdp",
    ],
)
def test_no_client_can_read_a_cameras_password(monkeypatch, rest):
    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))
    url = "nosuchscheme://" + rest.format(f"127.0.0.1:{free_port()}")  # so that nothing is sent
    with RunningDaemon("--webcam", url) as daemon, Client(daemon.address, PATIENCE) as client:
        shown = client.settings()
        wait_until(lambda: client.status()["problems"], 30)
        assert "hunter2" not in f"{shown} {client.status()} {daemon.output}"
        assert client.settings(shown) == shown == client.settings({"webcam": {"source": url}})


def test_a_replay_whose_disk_stalls_does_not_hold_up_the_loop():
    from charface.inputs.playback import Playback, read_ahead
    from charface.ports import clock
    from tests.support.performing import arrivals

    def from_a_bad_disk():
        yield from arrivals(PACKETS[:3])
        healthy.wait()
        yield from arrivals(PACKETS[3:6], 3)

    healthy, played = threading.Event(), []
    playback = Playback(read_ahead(from_a_bad_disk()), clock(), "replay")
    for count in (3, 6):
        wait_until(
            lambda n=count: len(played) == n, between=lambda: played.extend(playback.poll(clock()))
        )
        assert not list(playback.poll(clock()))  # it comes back at once
        healthy.set()
    assert [event.data for event in played] == PACKETS[:6]
