"""The monitor as a studio, at a laptop's size and a tablet's. All is done by keyboard."""

import base64
import socket
import time

import pytest
from playwright.sync_api import expect

from charface.client import Client
from charface.errors import CharfaceError
from charface.settings import load_settings
from charface.wire.connection import Connection
from tests.support import (
    BLINK_LEFT,
    JAW,
    JAW_OPEN,
    PATIENCE,
    RunningDaemon,
    Subscriber,
    apps,
    data,
    free_port,
    packet,
    read_columns,
    tool,
    wait_until,
)
from tests.support.audio import sound_server
from tests.support.browsing import LAPTOP, TABLET, running_monitor, sending, snap, stop_drawing
from tests.support.network_camera import NetworkCamera, serving
from tests.support.posing import served
from tests.support.sound_files import spoken, write_media

both_sizes = pytest.mark.parametrize(
    "page", [LAPTOP, TABLET], indirect=True, ids=["laptop", "tablet"]
)


def press(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    expect(button).to_be_enabled()
    button.press("Enter")


def type_in(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).select_option(label=option)


def downloaded(page, name):
    with page.expect_download(timeout=120_000) as download:
        press(page, name)
    return download.value.suggested_filename, read_columns(download.value.path())


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@both_sizes
def test_each_performer_of_a_take_is_played_trimmed_and_downloaded(page, port, tmp_path):
    def both(frame):
        daemon.send(packet(frame, {JAW_OPEN: 0.2}))
        daemon.send(packet(frame, {JAW_OPEN: 0.7}, "Bo", b"phone-2"))

    sound, take = data("webcam/video/grid_bbaf2n.mpg"), "take_001.mcap"
    with (
        RunningDaemon("--record", tmp_path, "--microphone", sound, port=port) as daemon,
        sending(both),
    ):
        expect(page.locator("#record")).to_contain_text("Stop 0:0")
        wait_until(lambda: Client(daemon.address, PATIENCE).status()["recording"]["seconds"] > 3)
    (tmp_path / "a.toml").write_text("takes.folder = '.'")
    with RunningDaemon("--demo", "--config", tmp_path / "a.toml", port=port) as daemon:
        page.locator("#takes").scroll_into_view_if_needed()
        for who, jaw in (("Bo", 0.7), ("Ada", 0.2)):
            name, table = downloaded(page, f"CSV {take}, {who}")
            assert (name, table[JAW][60]) == (f"take_001_{who}.csv", pytest.approx(jaw, abs=0.01))

        press(page, f"Play {take}, Bo")
        expect(page.locator("#playing")).to_have_text(f"{take}: Bo")
        wait_until(lambda: page.evaluate("document.querySelector('audio').currentTime") > 0.2, 30)
        page.get_by_label("Position in the take").press("Home")
        for _ in range(15):
            page.get_by_label("Position in the take").press("ArrowRight")
        assert page.evaluate("document.querySelector('audio').currentTime") == pytest.approx(0.5)
        press(page, "In here")
        type_in(page, "Out, in seconds", "0.2")
        expect(page.locator("#toast")).to_have_text("Out must be later than In")
        type_in(page, "Out, in seconds", "1.5")
        page.get_by_label("Good").press("Space")
        type_in(page, "Note", "<b>keep</b>")
        expect(page.locator("#takes p")).to_have_text(f"★ {take} 0.5 s to 1.5 s · <b>keep</b>")
        assert fits(page)
        snap(page, "takes")
        choose(page, "CSV for", "ARKit shape keys")
        _, table = downloaded(page, f"CSV {take}, Bo")
        assert (table["time"][-1], table["jawOpen"][30]) == pytest.approx((1, 0.7), abs=0.01)
        assert "good: 0.5 s to 1.5 s: <b>keep</b>" in tool("info", tmp_path / take).stdout

        for name, words in (("Cy", "nothing of 'Cy'"), ("", "several performers")):
            asked = {"take": take, "fps": 30, "performer": name}
            reply = page.request.post(
                f"{page.url}api/do/csv", data=asked, headers={"X-Charface": "1"}
            )
            assert words in reply.json()["error"]
        # Only its opening is left. Any other content would be another take, with a row of its own.
        chunks = (tmp_path / take).read_bytes().split(b"zstd")
        (tmp_path / take).write_bytes(b"zstd".join(chunks[:3]))
        press(page, f"Play {take}, Ada")
        expect(page.locator("#toast.failed")).to_contain_text(take)


@both_sizes
def test_a_phone_and_an_output_are_added_saved_and_removed(page, port):
    number = free_port()
    with (
        RunningDaemon(port=port) as daemon,
        Subscriber(daemon.address).ready() as stream,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as phone,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver,
    ):
        expect(page.locator("#sources")).to_contain_text("Live Link Face")
        choose(page, "App to add", "VTube Studio")
        expect(page.locator("#app-help")).to_contain_text("3rd Party PC Clients")
        snap(page, "adding")
        choose(page, "App to add", "Face Cap")
        type_in(page, "Port", f"127.0.0.1:{port}")
        expect(page.locator("#toast.failed")).to_contain_text("is in use")
        type_in(page, "Port", f"127.0.0.1:{number}")
        expect(page.locator("#sources")).to_contain_text(f"add the target 127.0.0.1:{number}")

        def wink(_):
            for each in apps.facecap({"EyeBlinkLeft": 1}, bundled=60):
                phone.sendto(each, ("127.0.0.1", number))

        with sending(wink):
            stream.until(
                lambda _: stream.frames and stream.control("CTRL_R_eye_blink.ty")[-1] > 0.9
            )
            page.get_by_label("Swap sides of Face Cap").press("Space")
            stream.until(lambda _: stream.control("CTRL_L_eye_blink.ty")[-1] > 0.9)
            receiver.bind(("127.0.0.1", 0))
            receiver.settimeout(20)
            type_in(page, "The receiver's address and port", f"127.0.0.1:{number}")
            expect(page.locator("#toast.failed")).to_contain_text("where the daemon itself listens")
            place = f"127.0.0.1:{receiver.getsockname()[1]}"
            type_in(page, "The receiver's address and port", f"livelink://{place}")
            assert b"Face Cap" in receiver.recv(2000)
            expect(page.locator("#outputs")).to_contain_text(place)
            assert fits(page)
            snap(page, "sources")
        press(page, "Save")
        expect(page.locator("#toast")).to_contain_text("Saved to")
        saved = load_settings()
        assert saved.network.inputs == [f"facecap://127.0.0.1:{number}"]
        assert (saved.network.outputs, saved.swap_sides.facecap) == ([f"livelink://{place}"], True)
        press(page, f"Remove Face Cap at 127.0.0.1:{number}")
        expect(page.locator("#sources .address")).to_have_count(0)
        phone.close()
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
            other.bind(("127.0.0.1", number))


def test_a_camera_and_a_microphone_are_chosen_while_it_runs(page, port, monkeypatch):
    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))
    with sound_server(monkeypatch) as pactl, serving(NetworkCamera) as (camera, url):
        camera.plugged, camera.jpeg = True, data("webcam/stills/p0_rest.jpg").read_bytes()
        pactl("load-module", "module-null-sink", "norewinds=1")
        pactl("load-module", "module-sine", "frequency=440")
        with RunningDaemon(port=port) as daemon, Client(daemon.address, PATIENCE) as client:
            choose(page, "Microphone", "Monitor of Null Output")
            wait_until(lambda: page.evaluate("document.getElementById('level').value") > -20, 30)
            choose(page, "Camera", "A network camera...")
            type_in(page, "The camera's address", url.replace("//", "//me:secret@"))
            expect(page.locator("#performers")).to_contain_text("face found · no profile · learned")
            choose(page, "Estimator", "MediaPipe's scores")
            expect(page.locator("#performers")).to_contain_text("scores")
            assert "secret" not in page.content()
            snap(page, "camera")
            page.locator("#webcam").select_option("")
            page.locator("#listen").select_option("")
            wait_until(lambda: client.status()["sound"] is None, 30)
            wait_until(lambda: len(daemon.program().children()) == 0, 30)


def test_the_lip_sync_switch_opens_the_default_microphone_and_closes_it(page, port, monkeypatch):
    with sound_server(monkeypatch) as pactl:
        pactl("load-module", "module-null-sink", "norewinds=1")
        pactl("load-module", "module-remap-source", "master=null.monitor", "source_name=mic")
        pactl("set-default-source", "mic")
        with RunningDaemon(port=port) as daemon, Client(daemon.address, PATIENCE) as client:
            switch = stop_drawing(page).get_by_role("checkbox", name="Lip sync")
            switch.press("Space")  # a click misses if the rows above it move meanwhile
            expect(page.locator("#performers")).to_contain_text("MicrophoneLip sync")
            expect(page.get_by_role("button", name="Calibrate")).to_be_disabled()
            page.get_by_label("Liveliness").fill("0.5")
            wait_until(lambda: client.settings()["lip_sync"]["liveliness"] == 0.5)
            snap(page, "lip_sync")
            with (
                sending(lambda n: daemon.send(packet(n))),
                sending(lambda n: daemon.send(packet(n, subject="Bo", device=b"phone-2"))),
            ):
                choose(page, "Voice of", "Bo")
                wait_until(lambda: client.settings()["lip_sync"]["performer"] == "Bo")
            expect(switch).to_be_checked()
            switch.press("Space")
            wait_until(lambda: client.status()["sound"] is None)


def test_a_client_cannot_make_the_daemon_open_a_file(tmp_path):
    (file := tmp_path / "private.mp4").touch()
    with RunningDaemon() as daemon:
        for asked in ({"webcam": str(file)}, {"webcam": file.as_uri()}, {"microphone": str(file)}):
            with pytest.raises(CharfaceError, match=r"A camera is|No microphone"):
                Connection(daemon.address, PATIENCE).request("devices", wait=30, **asked)


def drop(page, name, content):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt());
        dataTransfer.items.add(new File([bytes], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def positions(page, performer="Ada"):
    return served(page, f"performer={performer}")


def test_a_dropped_sound_plays(page, port, tmp_path):
    with RunningDaemon(port=port, cwd=tmp_path):
        expect(page.locator("#disk")).to_contain_text("free")
        drop(page, "noise.mp3", b"\0" * 100)
        expect(page.locator("#toast.failed")).to_contain_text(
            "noise.mp3 is damaged", timeout=120_000
        )
        drop(page, "line.wav", write_media(tmp_path / "a.wav", spoken()).read_bytes())
        expect(page.locator("#playing")).to_have_text("line.wav", timeout=120_000)
        expect(page.locator("#position")).to_contain_text("of 2.97 s")
        expect(page.locator("#good")).to_be_hidden()  # it is no take, so it has no mark
        name, table = downloaded(page, "CSV line.wav")
        assert name == "line_face.csv"
        assert max(table[JAW]) > 0.1
        with page.expect_download(
            lambda each: each.suggested_filename == "line_shot.wav", timeout=120_000
        ):
            press(page, "glb line.wav")
        expect(page.locator("#export-files button")).to_have_text(
            ["line_shot.glb", "line_shot.wav"]
        )
        snap(page, "sound")


@both_sizes
def test_a_dropped_character_performs(page, port, tmp_path):
    face, vrm = {}, data("characters/cool_banana.vrm")
    with (
        RunningDaemon(port=port, cwd=tmp_path) as daemon,
        sending(lambda n: daemon.send(packet(n, face | {20: n % 2 / 1e4}))),
    ):
        expect(page.locator("#performers")).to_contain_text("Ada")
        demo = positions(page)
        for name, content, words in (
            ("names.json", b'{"names": []}', "is no character, video or sound"),
            ("head.dna", b"DNA\0\2", "is a MetaHuman's DNA. Import that in Blender"),
            ("cut.vrm", vrm.read_bytes()[:5000], "cut short"),
        ):
            drop(page, name, content)
            expect(page.locator("#toast.failed")).to_contain_text(words)
        with page.expect_file_chooser() as chooser:
            press(page, "Show my character")
        chooser.value.set_files(vrm)
        expect(page.locator("#character")).to_contain_text("cool_banana.vrm: ")
        rest = positions(page)
        assert len(rest) != len(demo)
        face |= {JAW_OPEN: 0.9, BLINK_LEFT: 1, 7: 1}
        wait_until(lambda: abs(positions(page) - rest).max() > 0.02, 30)
        time.sleep(0.5)
        snap(page, "character")
        press(page, "Record")
        expect(page.locator("#record")).to_contain_text("Stop 0:0")
        expect(page.locator("#record")).not_to_contain_text("Stop 0:00")
        page.locator("#record").press("Enter")
        page.locator("#takes").scroll_into_view_if_needed()
        choose(page, "CSV for", "My character")
        _, table = downloaded(page, "CSV take_001.mcap, Ada")
        assert JAW not in table
        assert max(column[-1] for name, column in table.items() if "blink" in name.lower()) > 0.9
        press(page, "BVH take_001.mcap, Ada")
        expect(page.locator("#export-report")).to_contain_text("holds no body", timeout=120_000)
        expect(page.locator("#export-report")).to_contain_text("Switch on Body")
        expect(page.locator("#export-report")).not_to_contain_text("--")
        snap(page, "no_body")
        press(page, "Play take_001.mcap, Ada")
        expect(page.locator("#player")).to_be_visible()
        press(page, "Put it away")
        wait_until(lambda: len(positions(page)) == len(demo))
        expect(page.locator("#player")).to_be_visible()


def test_a_dna_with_no_mesh_does_not_cost_the_daemon_its_page(monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    with RunningDaemon("--monitor", "--dna", data("rig/full-size.dna")) as daemon:
        wait_until(lambda: "The monitor is at" in daemon.output, 60)
        assert "no mesh to show" in daemon.output


def test_it_reconnects_after_the_keys_change(browser):
    port = free_port()
    line = tool("pair", "--host", "127.0.0.1", "--port", port).stdout.strip()
    with running_monitor(port, "--connect", line), browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{port + 2}/")
        for flags in (["--lan"], ["--lan"], []):
            with RunningDaemon(*flags, port=port):
                expect(page.locator("#link")).to_have_text("Daemon connected")
            expect(page.locator("#link")).to_have_text("No daemon")
            tool("pair", "--renew")


def test_it_asks_for_the_line_of_a_daemon_whose_keys_it_lacks(page, port, tmp_path, monkeypatch):
    monkeypatch.setenv("CHARFACE_HOME", str(tmp_path / "another"))
    with RunningDaemon("--lan", port=port):
        type_in(page, "Pairing line", "charface://127.0.0.1:1/short")
        expect(page.locator("#toast.failed")).to_contain_text("not complete")
        line = tool("pair", "--host", "127.0.0.1", "--port", port).stdout
        type_in(page, "Pairing line", line.strip())
        expect(page.locator("#link")).to_have_text("Daemon connected")
        expect(page.locator("#pairing")).to_be_hidden()


def test_a_change_from_elsewhere_shows_and_all_controls_are_in_the_tab_order(page, port):
    with RunningDaemon("--demo", port=port) as daemon, Client(daemon.address, PATIENCE) as client:
        client.settings({"gains": {"jaw": 1.5}})
        expect(page.get_by_role("slider", name="Jaw", exact=True)).to_have_value("1.5")
        reached = set()
        for _ in range(90):
            page.keyboard.press("Tab")
            reached.add(page.evaluate("document.activeElement.id"))
    wanted = {"save", "record", "calibrate", "choose-character", "csv-target", "app", "webcam"}
    assert wanted | {"listen", "output-address", "head"} <= reached
