"""The page's list of takes, the player's timeline, and the Record button."""

import json
import os
import shutil
import time

import pytest
from playwright.sync_api import expect

from charface.client import Client
from tests.support import PATIENCE, RunningDaemon, packet, tool, write_app_csv
from tests.support.browsing import LAPTOP, TABLET, sending, snap, stop_drawing, until
from tests.support.sound_files import spoken, write_media


@pytest.fixture
def takes(tmp_path):
    (folder := tmp_path / "takes").mkdir()
    return folder


@pytest.fixture
def page(browser, port, takes, request):
    viewport = getattr(request, "param", LAPTOP)
    with browser.new_page(viewport=viewport, has_touch=viewport == TABLET) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        stop_drawing(page).goto(f"http://127.0.0.1:{port + 2}/")
        yield page
    assert not errors


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_one_of_a_thousand_takes_is_found_renamed_deleted_and_restored(page, port, takes):
    best = write_app_csv(takes / "best.csv", [{}] * 121)
    first = write_app_csv(takes / "take_0.csv", [{}] * 7)
    for number in range(1, 999):
        shutil.copy(first, takes / f"take_{number}.csv")
    os.utime(best, (0, time.mktime((2001, 2, 3, 4, 5, 0, 0, 0, -1))))
    tool("mark", best, "--good", "--note", "<b>doör</b>")
    titles, search = page.locator("#takes p"), page.get_by_label("Search the takes")
    with RunningDaemon(port=port, cwd=takes.parent):
        expect(page.locator("#take-count")).to_have_text("1000")
        expect(page.locator("#take-folder")).to_have_text(str(takes))
        expect(titles).to_have_count(50)
        expect(page.locator("#takes li").first).to_contain_text("0.1 s")
        snap(page, "thousand")
        button(page, "Show older takes (950)").click()
        expect(titles).to_have_count(100)
        search.fill("2001-02-03 DÓOR")
        expect(titles).to_have_text(["★ best.csv <b>doör</b>"])
        expect(page.locator("#takes .facts")).to_contain_text("Feb 3, 2001")
        search.fill("")
        button(page, "★ Good only").click()
        button(page, "Rename best.csv").press("Enter")
        for name in ("TAKE_1", "R&amp;D"):
            page.get_by_label("New name").fill(name)
            page.keyboard.press("Enter")
            expect(page.locator("#toast")).to_contain_text(
                "take_1.csv already" if name == "TAKE_1" else "Renamed"
            )
        expect(button(page, "Rename R&amp;D.csv")).to_be_focused()
        button(page, "Delete R&amp;D.csv").dblclick()
        expect(button(page, "Undo")).to_be_focused()
        expect(titles).to_have_count(0)
        page.keyboard.press("Enter")
        button(page, "Delete R&amp;D.csv").click()
        expect(titles).to_have_count(0)
        page.reload()
        page.get_by_text("Deleted takes (1)").click()
        button(page, "Restore R&amp;D.csv").click()
        search.fill("door")
        expect(titles).to_have_text(["★ R&amp;D.csv <b>doör</b>"])


@pytest.mark.parametrize("page", [TABLET], indirect=True)
def test_the_timeline_trims_and_no_old_sound_plays_while_capturing(page, port, takes):
    write_media(takes / "line.wav", spoken())  # of 2.97 s
    touch, mark = page.context.new_cdp_session(page), takes / "line.wav.mark"

    def trim_becomes(*seconds):
        wanted = pytest.approx(list(seconds), abs=0.04)
        until(page, lambda: mark.exists() and json.loads(mark.read_text())["trim"] == wanted)

    def point(seconds, beside=0):
        box = page.locator("#timeline").bounding_box()
        return {"x": box["x"] + box["width"] * seconds / 2.97 + beside, "y": box["y"] + 30}

    def is_heard():
        return page.evaluate("!document.querySelector('audio').paused")

    def play():
        """By key, since a click misses if a new take's row comes in meanwhile."""
        page.get_by_role("button", name="Play line.wav").press("Enter", timeout=120_000)
        expect(page.locator("#player")).to_be_visible(timeout=120_000)

    with (
        RunningDaemon(port=port, cwd=takes.parent) as daemon,
        Client(daemon.address, PATIENCE) as client,
    ):
        play()
        drawn = "waveform.getContext('2d').getImageData(0, 20, 1600, 1).data.some(Boolean)"
        until(page, lambda: page.evaluate(drawn))
        page.mouse.move(**point(0, -5))
        page.mouse.down()
        page.mouse.move(**point(1, -5), steps=3)
        page.mouse.up()
        trim_becomes(1, 0)
        for kind, at in (("Start", [2.97]), ("Move", [2.5]), ("Move", [2]), ("End", [])):
            points = [point(seconds, 5) for seconds in at]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        trim_becomes(1, 2)
        snap(page, "timeline")
        page.get_by_label("In point").press("Shift+ArrowLeft")
        trim_becomes(0, 2)
        page.mouse.click(**point(1.5))
        page.keyboard.press("o")
        trim_becomes(0, 1.5)
        # The reply to that edit, if it came later, would clear the refusal of the next.
        expect(page.get_by_label("Out, in seconds")).to_have_value("1.5")
        page.get_by_label("Out, in seconds").fill("4")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text("Out is past the take's end, at 2.97 s")
        expect(page.get_by_label("Out, in seconds")).to_have_value("1.5")

        page.evaluate("document.querySelector('audio').loop = true")  # or it might end unheard
        page.get_by_label("Position in the take").press("Space")
        until(page, is_heard)
        client.record_start()  # as from Blender
        expect(page.locator("#player")).to_be_hidden()
        assert not is_heard()
        play()
        assert not is_heard()
        client.record_stop()
        until(page, is_heard)
        with sending(lambda n: daemon.send(packet(n))):
            button(page, "Calibrate").click()
            expect(page.locator("#cue")).to_be_visible()
            assert not is_heard()


def test_a_second_press_of_record_before_the_status_comes_is_ignored(page, port, takes):
    sent, held = [], []
    page.on("request", lambda request: "/do/record" in request.url and sent.append(request.url))
    with RunningDaemon(port=port, cwd=takes.parent):
        expect(page.locator("#disk")).to_contain_text("free")
        page.route("**/api/state?*", lambda route: held.append(route))
        until(page, lambda: held)
        page.evaluate("performance.now = () => 0")  # or the page would give up waiting
        with page.expect_response("**/do/record_start"):
            page.locator("#record").click()
        page.wait_for_timeout(800)
        page.locator("#record").click(force=True)
        page.unroute("**/api/state?*")
        expect(page.locator("#record")).to_contain_text("Stop")
    assert len(sent) == 1
