"""The monitor's page as an artist meets it: its layout, its tuning and its messages."""

import contextlib
import re
import socket

import psutil
import pytest
from playwright.sync_api import expect

from charface.client import Client
from charface.errors import CharfaceError
from charface.wire.connection import Connection
from tests.support import (
    JAW_OPEN,
    PATIENCE,
    RunningDaemon,
    data,
    free_port,
    packet,
    wait_until,
    write_app_csv,
)
from tests.support.browsing import (
    LAPTOP,
    TABLET,
    held_workers,
    running_monitor,
    sending,
    snap,
    stop_drawing,
)

COMMAND_LINE_WORDS = re.compile(r"--[a-z]|\w://")


@pytest.fixture
def page(page):
    return stop_drawing(page)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def area(page, selector):
    box = page.locator(selector).bounding_box()
    return box["width"] * box["height"]


def is_beside_the_character(page, selector):
    box, view = (page.locator(each).bounding_box() for each in (selector, "#view"))
    return box["x"] >= view["x"] + view["width"] and box["y"] < view["y"] + view["height"]


def test_the_character_is_largest_and_panels_open_beside_it(browser, port, tmp_path):
    with RunningDaemon(port=port, cwd=tmp_path):
        for size in (LAPTOP, TABLET):
            with browser.new_page(viewport=size, has_touch=size is TABLET) as page:
                stop_drawing(page).goto(f"http://127.0.0.1:{port + 2}/")
                expect(page.get_by_text("Nothing is sending yet")).to_be_visible()
                assert is_beside_the_character(page, "#steps")
                snap(page, "first_run")
                button(page, "Close the first steps").press("Enter")
                expect(page.locator("#absent")).to_contain_text("Nobody is performing")
                assert area(page, "#view") > 0.4 * size["width"] * size["height"]
                for selector in ("#record", "#takes-title"):
                    expect(page.locator(selector)).to_be_in_viewport()

                for name, panel in (("Meters", "#channels"), ("Tuning", "#tuner")):
                    expect(page.locator(panel)).to_be_hidden()
                    button(page, name).tap() if size is TABLET else button(page, name).click()
                    expect(page.locator(panel)).to_be_in_viewport()
                    assert is_beside_the_character(page, panel)
                    assert area(page, "#view") > max(
                        area(page, "#side"), area(page, "#takes-panel")
                    )
                    button(page, f"Close {name}").press("Enter")
                    expect(button(page, name)).to_be_focused()
                page.locator("#absent").get_by_role("link").press("Enter")
                expect(page.locator("#webcam")).to_be_focused()
                scrolled = "(root) => [root.scrollWidth, root.scrollHeight]"
                assert page.locator("html").evaluate(scrolled) == list(size.values())

                page.reload()
                expect(page.locator("#absent")).to_contain_text("Nobody is performing")
                expect(page.locator("#devices")).to_be_visible()
                expect(page.locator("#steps")).to_be_hidden()


def test_a_tablet_shows_four_takes_and_no_message_covers_a_button(browser, port, tmp_path):
    covered = """() => {
        const toast = document.getElementById("toast").getBoundingClientRect();
        return [...document.querySelectorAll("button, input, select")].filter((control) => {
            const { left, right, top, bottom } = control.getBoundingClientRect();
            const across = left < toast.right && right > toast.left;
            return across && top < toast.bottom && bottom > toast.top;
        }).map((control) => control.outerHTML);
    }"""
    (tmp_path / "takes").mkdir()
    for number in range(4):
        write_app_csv(tmp_path / f"takes/take_{number}.csv", [{}] * 7)
    with RunningDaemon(port=port, cwd=tmp_path):
        for size in (LAPTOP, TABLET):
            with browser.new_page(viewport=size, has_touch=size is TABLET) as page:
                stop_drawing(page).goto(f"http://127.0.0.1:{port + 2}/")
                expect(page.locator("#takes .play")).to_have_count(4, timeout=120_000)
                expect(page.locator("#takes li").last).to_be_in_viewport(ratio=0.95)
                button(page, "Tuning").click()
                say = "async (text) => (await import('./common.js')).toast(text, { stay: true })"
                page.evaluate(say, "A long message. " * 12)
                assert page.evaluate(covered) == []


def test_a_dropped_video_shows_progress_and_cancel_ends_its_worker(browser, tmp_path):
    port, video = free_port(), {"name": "clip.mp4", "mimeType": "video/mp4", "buffer": b"unread"}

    def workers():
        children = psutil.Process(monitor.pid).children(recursive=True)
        with contextlib.suppress(psutil.Error):
            return sum("job_worker" in str(each.cmdline()) for each in children)

    with (
        held_workers(tmp_path),
        running_monitor(port) as monitor,
        RunningDaemon(port=port, cwd=tmp_path),
        browser.new_page() as page,
    ):
        stop_drawing(page).goto(f"http://127.0.0.1:{port + 2}/")
        expect(page.locator("#disk")).to_contain_text("free")
        page.locator("#sound-file").set_input_files(video)
        expect(page.get_by_role("progressbar", name="Opening clip.mp4")).to_be_visible()
        wait_until(workers)
        page.locator("#cancel-loading").press("Enter")
        wait_until(lambda: workers() == 0)
        expect(button(page, "Play clip.mp4")).to_be_visible()
        expect(page.locator("#head")).to_be_focused()
        for selector in ("#loading", "#player", "#toast"):
            expect(page.locator(selector)).to_be_hidden()


def test_a_daemon_that_stalls_is_awaited(page, port, tmp_path):
    with RunningDaemon(port=port, cwd=tmp_path) as daemon:
        expect(page.locator("#disk")).to_contain_text("free")
        with daemon.paused():
            button(page, "Save").press("Enter")
            expect(page.locator("#link")).to_have_text("Waiting for the daemon")
            page.wait_for_timeout(2500)  # past the 3 s that other clients give it
        expect(page.locator("#toast")).to_contain_text("Saved to")
        expect(page.locator("#link")).to_have_text("Daemon connected")


def test_changed_gains_are_marked_and_reset_and_unsaved_changes_show(page, port, tmp_path):
    (tmp_path / "takes").mkdir()
    write_app_csv(tmp_path / "takes/a.csv", [{JAW_OPEN: 0.2}] * 61)
    unsaved, marked = page.locator("#unsaved"), page.locator("#tuning .changed")
    with (
        RunningDaemon(port=port, cwd=tmp_path) as daemon,
        Client(daemon.address, PATIENCE) as client,
    ):
        expect(page.locator("#absent")).to_contain_text("Nobody")  # with a take, no first run
        expect(page.locator("#steps")).to_be_hidden()
        jaw = page.get_by_role("slider", name="Jaw", exact=True)
        jaw.press("End")
        page.get_by_role("slider", name="Channel gain").press("Home")
        expect(marked).to_have_text(["Jaw2", "Jaw open0"])
        expect(page.locator(".meter.changed")).to_have_text("JawOpen")
        pieces = "(groups) => groups.map((group) => group.getClientRects().length)"
        assert set(page.locator("#meters div").evaluate_all(pieces)) == {1}  # none is split
        page.reload()
        expect(unsaved).to_have_text("Unsaved changes")
        page.locator("#channels").scroll_into_view_if_needed()
        snap(page, "gains")
        button(page, "Reset Jaw").press("Enter")
        expect(marked).to_have_text(["Jaw open0"])
        expect(jaw).to_be_focused()
        button(page, "Reset all gains").press("Enter")
        expect(unsaved).to_be_empty()  # all is as it was at the start
        expect(page.locator(".changed")).to_have_count(0)
        assert client.settings()["gains"]["channels"] == {"JawOpen": 1}

        client.settings({"gains": {"brows": 1.5}})
        expect(unsaved).to_have_text("Unsaved changes")
        button(page, "Save").press("Enter")
        expect(unsaved).to_be_empty()
        expect(marked).to_have_text(["Brows1.5"])


def test_messages_are_in_the_pages_words_and_remove_keeps_the_focus(page, port, tmp_path):
    def refusal(label, typed):
        page.keyboard.press("Escape")
        page.get_by_label(label, exact=True).fill(typed)
        page.get_by_label(label, exact=True).press("Enter")
        text = page.locator("#toast.failed").inner_text()
        assert not COMMAND_LINE_WORDS.search(text)
        return text

    alert, receiver, number = (
        page.locator("#problems"),
        "The receiver's address and port",
        free_port(),
    )
    with RunningDaemon(port=port, cwd=tmp_path):
        page.get_by_label("Body", exact=True).select_option("upper")
        expect(alert).to_contain_text("there is none. Choose a camera under Sources")
        assert "such as 127.0.0.1:11112" in refusal(receiver, "my pc")
        assert "such as 127.0.0.1:11112" in refusal(receiver, "9000")
        page.get_by_label("App to add").select_option(label="Face Cap")
        assert "from 1 to 65535" in refusal("Port", "99999")
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
            other.bind(("127.0.0.1", number))
            assert "under Sources with another port" in refusal("Port", f"127.0.0.1:{number}")

        button(page, "Add").press("Enter")  # the port is free now
        expect(page.locator("#app")).to_be_focused()
        page.get_by_label(receiver).fill(f"127.0.0.1:{number + 1}")
        button(page, "Send").press("Enter")
        expect(page.locator(".address")).to_have_count(2)
        expect(page.locator("#unsaved")).to_have_text("Unsaved changes")
        assert not COMMAND_LINE_WORDS.search(page.locator("#side").inner_text())
        button(page, f"Remove Face Cap at 127.0.0.1:{number}").press("Enter")
        expect(page.locator("#app")).to_be_focused()
        button(page, f"Remove Live Link at 127.0.0.1:{number + 1}").press("Enter")
        expect(page.locator("#output-kind")).to_be_focused()
    expect(alert).to_contain_text("To start it, press Connect in Blender, or run “charface-daemon”")


def test_escape_cancels_a_calibration_after_a_click_and_a_leaver_is_named(page, port, tmp_path):
    def without_performers(route):
        state = route.fetch().json()
        state["status"]["performers"] = []
        route.fulfill(json=state)

    with (
        RunningDaemon(port=port, cwd=tmp_path) as daemon,
        sending(lambda n: daemon.send(packet(n))),
    ):
        page.get_by_label("Seconds a pose").fill("10")
        button(page, "Calibrate").click()
        expect(page.locator("#cue")).to_be_visible()
        page.locator("#head").click()
        page.keyboard.press("Escape")
        expect(page.locator("#toast")).to_contain_text("The calibration was cancelled")

        page.route("**/api/state?*", without_performers)  # the daemon would wait 30 s
        expect(page.locator("#absent")).to_contain_text("Ada has left")
        expect(page.locator("#steps")).to_be_hidden()
        page.unroute_all(behavior="wait")
        expect(page.locator("#absent")).to_be_hidden()


def test_an_ended_video_plays_again_and_no_camera_leaves_no_picture(page, port, monkeypatch):
    def plays_again():
        """It lasts 3 s, which a stalled browser can miss. Then it is played once more."""
        page.locator("#play-again").evaluate("(button) => button.hidden || button.click()")
        return picture.is_visible()

    def keep_the_picture(route):
        kept.update(route.fetch().json())
        route.fulfill(json=kept)

    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))
    picture, kept = page.locator("#camera"), {}
    with RunningDaemon("--webcam", data("webcam/video/grid_bbaf2n.mpg"), port=port) as daemon:
        expect(page.locator("#absent")).to_have_text("grid_bbaf2n.mpg has ended.", timeout=90_000)
        expect(page.locator("#problems")).not_to_contain_text("has ended")
        expect(picture).to_be_hidden()
        snap(page, "ended")
        page.route("**/api/picture?*", keep_the_picture)  # so that only the page can remove it
        wait_until(plays_again, 90)

        page.locator("#webcam").select_option("")
        expect(picture).to_be_hidden()
        page.unroute_all(behavior="wait")
        expect(button(page, "Play again")).to_be_hidden()
        with pytest.raises(CharfaceError, match="no video to play again"):
            Connection(daemon.address, PATIENCE).request("devices", play_again=True)


def test_a_long_report_leaves_the_takes_in_view(page):
    page.locator("#export").evaluate("(box) => { box.hidden = false; box.style.height = '600px' }")
    expect(page.locator("#takes-panel")).to_be_in_viewport(ratio=0.99)
