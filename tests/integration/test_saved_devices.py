"""A saved device that cannot be opened does not stop the daemon, and is tried again."""

import contextlib
import socket
import wave

import pytest

from charface.daemon import connections
from charface.daemon.loop import Loop
from charface.errors import CharfaceError
from charface.ports import clock
from charface.settings import NetworkSettings, load_settings
from tests.support import free_port, packet, skip_under_wine, spawn, wait_until
from tests.support.performing import new_engine
from tests.support.requesting import connected


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.toml"


@contextlib.contextmanager
def held_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", free_port()))
        yield holder, holder.getsockname()[1]


def problems(client):
    return " ".join(client.request("status")["problems"])


def test_a_busy_port_is_reported_and_can_be_removed_or_waited_for(path):
    with held_port() as (holder, port), held_port() as (_, other):
        kept, removed = f"livelink://127.0.0.1:{port}", f"vmc://127.0.0.1:{other}"
        path.write_text(f"network.inputs = {[kept, removed]}")
        with connected("--config", path) as (daemon, client):
            assert f"port {other} is in use" in problems(client)
            assert "vmc" in [row["source"] for row in client.request("status")["inputs"]]
            assert client.request("devices", inputs=[kept])["inputs"] == [kept]
            assert str(other) not in problems(client)
            with pytest.raises(CharfaceError, match="is in use"):  # one that is new is refused
                client.request("devices", inputs=[kept, removed])
            client.request("save_settings")
            assert load_settings(path).network.inputs == [kept]
            assert f"port {port} is in use" in problems(client)
            holder.close()
            wait_until(lambda: not problems(client))
            daemon._phone.sendto(packet(), ("127.0.0.1", port))
            wait_until(lambda: client.request("status")["performers"])
    assert f"port {port} is in use" in daemon.output


def test_a_busy_port_that_a_flag_names_is_still_refused():
    with held_port() as (_, port):
        flags = "--port", free_port(), "--livelink", "off", "--input", f"vmc://127.0.0.1:{port}"
        result = spawn(*flags, program="charface-daemon")
    assert (result.returncode, "is in use" in result.stderr) == (1, True)


def test_all_else_that_is_saved_and_missing_is_reported(path, tmp_path):
    skip_under_wine("it binds to an address that the machine does not have")
    (tmp_path / "blocker").touch()
    too_long = "x" * 70  # for a host name, so no name server is asked
    path.write_text(
        "microphone = 'gone.wav'\nwebcam.source = 'gone.mp4'\ntakes.folder = 'blocker/takes'\n"
        f"network.inputs = ['vmc://192.0.2.1:{free_port()}']\n"  # it is only bound to
        f"network.outputs = ['vmc://{too_long}:9']\n"
    )
    with connected("--config", path) as (_, client):
        for words in ("Microphone", "gone.mp4", "blocker", "192.0.2.1", "Cannot find the host"):
            wait_until(lambda words=words: words in problems(client), 30)
        client.request("devices", inputs=[], webcam="", microphone="")  # the output stays
        client.request("devices", outputs=[])
        (tmp_path / "blocker").unlink()
        wait_until(lambda: not problems(client))


def test_a_sound_file_is_played_once_it_is_there(path, tmp_path):
    path.write_text(f"microphone = '{tmp_path / 'voice.wav'}'")
    with connected("--config", path) as (_, client):
        assert "voice.wav" in problems(client)
        with wave.open(str(tmp_path / "new.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(b"\x00\x40\x00\x40\x00\xc0\x00\xc0" * 60_000)
        (tmp_path / "new.wav").rename(tmp_path / "voice.wav")
        wait_until(lambda: (client.request("status")["sound"] or {}).get("level", -90) > -20, 30)


def test_a_host_is_looked_up_again_and_holds_up_no_other_phone(monkeypatch):
    known = {"127.0.0.1": "127.0.0.1"}

    def look_up(host):
        if host not in known:
            raise socket.gaierror
        return known[host]

    monkeypatch.setattr(socket, "gethostbyname", look_up)
    monkeypatch.setattr(connections, "RETRY_EVERY", 0)
    listen = f"listen=127.0.0.1:{free_port()}"
    network = NetworkSettings(
        livelink="off",
        inputs=[f"ifacialmocap://{host}:9?{listen}" for host in ("phone", "127.0.0.1")],
        outputs=["vmc://studio:9"],
    )
    with contextlib.closing(connections.Connections(Loop(new_engine()))) as links:
        hosts = connections.look_up_hosts(network, connections.links_of(network))
        links.connect(network, hosts, required=())
        assert [problem.code for problem in links.problems()] == ["input", "output"]
        assert [len(port.phones) for port in links.ports.values()] == [1]
        known.update(phone="127.0.0.2", studio="127.0.0.1")
        wait_until(lambda: not links.problems(), between=lambda: links.poll(clock()))
        assert [len(port.phones) for port in links.ports.values()] == [2]


def test_a_saved_output_never_feeds_the_daemon_itself(path):
    port = free_port()
    path.write_text(f"network.outputs = ['livelink://127.0.0.1:{port}']")
    with connected("--config", path, "--input", f"livelink://127.0.0.1:{port}", "--demo") as (
        _,
        client,
    ):
        assert "the daemon itself listens" in problems(client)
        wait_until(lambda: sum(p["packets"] for p in client.request("status")["performers"]) > 30)
        assert len(client.request("status")["performers"]) == 1
