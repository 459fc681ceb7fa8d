"""An edit on the monitor's page lands where it was meant, and no take stops by accident."""

import json
import os
import socket
import threading

import numpy as np
import pytest
import zmq
from playwright.sync_api import expect

from charface.client import Client
from charface.errors import CharfaceError
from charface.wire.connection import Connection
from tests.support import (
    JAW,
    JAW_OPEN,
    KILL,
    PATIENCE,
    RunningDaemon,
    free_port,
    packet,
    read_columns,
    tool,
    write_app_csv,
)
from tests.support.browsing import holding, sending, snap, stop_drawing, until
from tests.support.performing import at, from_a_phone, write_take


@pytest.fixture
def page(page):
    return stop_drawing(page)


@pytest.fixture
def takes(tmp_path):
    (folder := tmp_path / "takes").mkdir()
    for name, jaw in (("a.csv", 0.2), ("b.csv", 0.7)):
        write_app_csv(folder / name, [{JAW_OPEN: jaw}] * 181)
    tool("mark", folder / "b.csv", "--note", "B's own")
    return folder


@pytest.fixture
def daemon(port, takes):
    with RunningDaemon(port=port, cwd=takes.parent) as running:
        yield running


def stored(take, part="note"):
    path = take.with_name(f"{take.name}.mark")
    return json.loads(path.read_text("utf-8"))[part] if path.exists() else None


def play(page, name):
    page.get_by_role("button", name=f"Play {name}").click()
    expect(page.locator("#playing")).to_contain_text(name)


def test_what_is_typed_while_another_take_loads_stays_with_its_own(page, daemon, takes):
    play(page, "a.csv")
    with holding(page, "play"):
        page.get_by_role("button", name="Play b.csv").click()
        page.get_by_label("Note").press_sequentially("for A")
    expect(page.locator("#playing")).to_contain_text("b.csv")
    expect(page.get_by_label("Note")).to_have_value("B's own")
    with holding(page, "play"):
        page.get_by_role("button", name="Play a.csv").click()
        page.get_by_label("Out, in seconds").press_sequentially("2")
    expect(page.locator("#playing")).to_contain_text("a.csv")
    until(page, lambda: stored(takes / "b.csv", "trim") == [0, 2])
    assert (stored(takes / "a.csv"), stored(takes / "b.csv")) == ("for A", "B's own")
    assert stored(takes / "a.csv", "trim") == [0, 0]

    with holding(page, "play"):
        page.get_by_role("button", name="Play b.csv").click()
        page.get_by_role("button", name="Back to live").click()
    expect(page.locator("#loading")).to_be_hidden()
    expect(page.locator("#player")).to_be_hidden()


def test_an_unfinished_note_outlives_a_reload_even_with_the_daemon_away(page, port, takes):
    with RunningDaemon(port=port, cwd=takes.parent):
        play(page, "a.csv")
        page.get_by_label("Note").press_sequentially("half a")
        page.reload()
        until(page, lambda: stored(takes / "a.csv") == "half a")
        play(page, "a.csv")
    page.get_by_label("Note").press("End")
    page.get_by_label("Note").press_sequentially(" thought")
    page.reload()
    with RunningDaemon(port=port, cwd=takes.parent):
        until(page, lambda: stored(takes / "a.csv") == "half a thought")
        play(page, "a.csv")
    page.get_by_label("Note").fill("older")
    tool("mark", takes / "a.csv", "--note", "newer")
    page.reload()
    with RunningDaemon(port=port, cwd=takes.parent):
        expect(page.locator("#toast")).to_contain_text("this one was not saved: older")
    assert stored(takes / "a.csv") == "newer"


def test_an_edit_changes_only_its_own_part_of_only_its_own_take(page, daemon, takes):
    play(page, "a.csv")
    with holding(page, "takes"):
        Connection(daemon.address, PATIENCE).request(
            "mark", take="a.csv", trim=[0, 2.5], note="elsewhere"
        )
        page.get_by_label("In, in seconds").fill("0.5")
        page.get_by_label("In, in seconds").press("Enter")
    until(page, lambda: stored(takes / "a.csv", "trim")[0] == 0.5)
    assert stored(takes / "a.csv", "trim") == [0.5, 2.5]
    expect(page.get_by_label("Out, in seconds")).to_have_value("2.5")
    expect(page.get_by_label("Note")).to_have_value("elsewhere")

    (takes / "a.csv").rename(takes / "renamed.csv")
    write_app_csv(takes / "a.csv", [{JAW_OPEN: 0.9}] * 61)
    page.get_by_label("Good").click()
    expect(page.locator("#takes")).to_contain_text("★ renamed.csv 0.5 s to 2.5 s · elsewhere")
    expect(page.locator("#playing")).to_contain_text("renamed.csv")
    snap(page, "renamed")
    (takes / "renamed.csv").unlink()
    page.get_by_role("button", name="Out here").click()
    expect(page.locator("#toast.failed")).to_contain_text("another recording")
    assert "a.csv" not in Connection(daemon.address, PATIENCE).request("takes")["marks"]


def test_a_list_or_slider_that_was_changed_elsewhere_is_not_written_back(page, daemon):
    places = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    first, second = (f"vmc://{place}" for place in places)
    expect(page.get_by_role("slider", name="Jaw", exact=True)).to_be_visible()
    with Client(daemon.address, PATIENCE) as client:
        with holding(page, "settings"):
            Connection(daemon.address, PATIENCE).request("devices", outputs=[first])
            page.get_by_label("The receiver's address and port").fill(second)
            page.get_by_role("button", name="Send").click()
        expect(page.locator("#outputs")).to_contain_text(places[1])
        assert client.settings()["network"]["outputs"] == [first, second]
        client.settings({"gains": {"jaw": 1.5}})
        page.get_by_role("slider", name="Brows", exact=True).press("End")
        expect(page.get_by_role("slider", name="Jaw", exact=True)).to_have_value("1.5")
    page.get_by_role("button", name=f"Remove VMC at {places[0]}").dblclick(delay=150)
    expect(page.locator("#outputs .address")).to_have_text([f"VMC at {places[1]}"])


def test_a_saved_source_with_a_busy_port_is_shown_and_removed(page, port, tmp_path):
    busy = f"facecap://127.0.0.1:{free_port()}"
    config = tmp_path / "my.toml"
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", int(busy.rpartition(":")[2])))
        config.write_text(f"network.inputs = ['{busy}']")
        with RunningDaemon("--config", config, port=port):
            expect(page.locator("#sources")).to_contain_text("is in use")
            snap(page, "busy")
            page.get_by_role("button", name="Remove Face Cap").click()
            expect(page.get_by_role("alert")).to_be_hidden()
            page.get_by_role("button", name="Save").click()
            # Save's warning is shown too: this daemon's Live Link port came from a flag.
            expect(page.locator("#toast.failed")).to_contain_text("from the next start")
    assert busy not in config.read_text()


def test_no_stray_key_or_double_press_stops_or_starts_a_take(page, daemon, takes):
    record = page.locator("#record")

    def is_still_recording():
        page.wait_for_timeout(1000)
        return bool(client.status()["recording"])

    with Client(daemon.address, PATIENCE) as client, sending(lambda n: daemon.send(packet(n))):
        expect(page.locator("#performers")).to_contain_text("Ada")
        record.dblclick(delay=150)
        until(page, lambda: client.status()["recording"])
        assert is_still_recording()
        page.keyboard.press("Space")
        page.get_by_label("Slate").fill("next")
        page.get_by_label("Slate").press("Enter")
        assert is_still_recording()
        play(page, "a.csv")
        page.get_by_role("button", name="Back to live").press("Enter")
        page.keyboard.press("Enter")
        assert is_still_recording()
        record.focus()
        page.keyboard.down("Enter")
        until(page, lambda: not client.status()["recording"])
        assert not is_still_recording()
        page.keyboard.down("Enter")  # the key repeats
        assert not is_still_recording()
    assert [path.name for path in takes.glob("*.mcap")] == ["take_001.mcap"]


def test_a_request_ends_when_its_daemon_stops():
    port = free_port()
    with zmq.Context() as context:
        (server := context.socket(zmq.ROUTER)).bind(f"tcp://127.0.0.1:{port + 1}")
        stopping = threading.Thread(target=lambda: (server.recv_multipart(), server.close(0)))
        stopping.start()
        with pytest.raises(CharfaceError, match="stopped before it answered"):
            Connection(f"127.0.0.1:{port}").request("take", wait=20)
        stopping.join()


# The child that reads a take says that it has begun, and gets no further.
_HELD_READER = """
import os, sys, time

if "take_details" in str(sys.orig_argv):
    daemon = os.getppid()
    open(__file__ + ".begun", "w").close()
    while os.getppid() == daemon:
        time.sleep(0.05)
    os._exit(0)
"""


def test_the_list_is_read_again_after_the_daemon_restarts_in_the_middle(
    page, port, takes, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(_HELD_READER)
    held = os.environ | {"PYTHONPATH": str(tmp_path)}
    with RunningDaemon(port=port, cwd=takes.parent, env=held) as daemon:
        until(page, (tmp_path / "sitecustomize.py.begun").exists)
        daemon.stop(KILL)
    with RunningDaemon(port=port, cwd=takes.parent):
        expect(page.locator("#takes").get_by_role("button", name="Play")).to_have_count(2)


def test_a_late_joiners_csv_is_in_step_and_equal_to_converts(page, daemon, takes, tmp_path):
    """Both jaws follow one ramp, and Bo joins after a second."""
    events = [
        from_a_phone(at(n), packet(n, {JAW_OPEN: n / 200}, name, name.encode()))
        for n in range(181)
        for name in ("Ada", "Bo")
        if name == "Ada" or n >= 60
    ]
    take = write_take(takes / "late.mcap", events)
    for start in (0.5, 1.5):
        Connection(daemon.address, PATIENCE).request("mark", take=take.name, trim=[start, 2.5])
        with page.expect_download(timeout=60_000) as download:
            page.get_by_role("button", name="CSV late.mcap, Bo").click(timeout=60_000)
        table = read_columns(download.value.path())
        assert table["time"][[0, -1]] == pytest.approx([max(1 - start, 0), 2.5 - start])
        ramp = (start + table["time"]) * 60 / 200
        assert table[JAW][15:] == pytest.approx(ramp[15:], abs=0.002)  # smoothing bends its start
        flags = ["--performer", "Bo", "--smoothing", "offline", "--no-pre-roll", "--fps", 60]
        tool("convert", take, *flags, "--start", start, "--end", 2.5, "-o", tmp_path / "bo.csv")
        for name, column in read_columns(tmp_path / "bo.csv").items():
            np.testing.assert_allclose(table[name], column, rtol=0, atol=1e-6, err_msg=name)
