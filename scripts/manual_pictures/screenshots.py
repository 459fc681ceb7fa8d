"""Screenshots of the real studio page, with a real daemon that plays the demo.

The daemon listens on the phones' own port, so Sources shows this machine's address.
"""

import io
import shutil
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from charface.client import Client
from scripts.manual_pictures.drawing import MAX_WIDTH, save
from scripts.manual_pictures.example import LINE, hero, made
from tests.support import RunningDaemon, free_port
from tests.support.browsing import LAPTOP, running_monitor
from tests.support.network_camera import NetworkCamera, serving

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-unsafe-swiftshader",
]
MARGIN = 8  # pixels around a crop


def snap(tab: Page, name: str, *selectors: str, width: int = MAX_WIDTH) -> None:
    """Save the part of the page that holds these elements, or all of it."""
    tab.mouse.move(0, 0)
    tab.wait_for_timeout(1000)  # for the character to be drawn
    picture = Image.open(io.BytesIO(tab.screenshot()))
    if selectors:
        boxes = [tab.locator(selector).bounding_box() for selector in selectors]
        left, top = (max(min(box[axis] for box in boxes) - MARGIN, 0) for axis in "xy")
        right = min(max(box["x"] + box["width"] for box in boxes) + MARGIN, picture.width)
        bottom = min(max(box["y"] + box["height"] for box in boxes) + MARGIN, picture.height)
        picture = picture.crop((left, top, right, bottom))
    save(name, picture, width)


def record_takes(address: str) -> None:
    """Record a few takes of the demo."""
    with Client(address) as daemon:
        for slate in ("greeting", "greeting"):
            daemon.record_start(slate)
            time.sleep(2)
            daemon.record_stop()


def show_takes(tab: Page) -> None:
    """Play the line from the list of takes, and trim it."""
    tab.locator("#takes > li", has_text="line.wav").get_by_role("button", name="Play").click()
    tab.locator("#player").wait_for()
    tab.get_by_role("button", name="Upper body").click()
    tab.click("#pause")
    for field, seconds in (("#trim-in", "0.8"), ("#trim-out", "3.2")):
        tab.fill(field, seconds)
        tab.press(field, "Enter")
    tab.check("#good")
    timeline = tab.locator("#timeline").bounding_box()
    tab.mouse.click(timeline["x"] + 0.27 * timeline["width"], timeline["y"] + 30)
    snap(tab, "page")
    tab.get_by_role("button", name="Face", exact=True).click()
    snap(tab, "takes", "#library", "#stage")
    tab.click("#go-live")


def show_tuning(tab: Page) -> None:
    """Change a gain."""
    tab.click("#open-tuner")
    tab.locator("#tuning input[type=range]").first.fill("1.3")
    snap(tab, "tuning", "#stage", "#side")
    tab.click("#open-tuner")


def show_calibration(tab: Page) -> None:
    """Go as far as a calibration's first pose."""
    tab.click("#calibrate")
    tab.locator("#cue-step", has_text="Pose").wait_for()
    snap(tab, "calibration", "#stage", width=900)
    tab.click("#cue-end")


def show_webcam(tab: Page, portrait: Path) -> None:
    """Track a network camera that shows one picture."""
    jpeg = io.BytesIO()
    Image.open(portrait).convert("RGB").save(jpeg, "JPEG", quality=90)
    with serving(NetworkCamera) as (camera, address):
        camera.plugged, camera.jpeg = True, jpeg.getvalue()
        tab.click("#open-devices")
        tab.select_option("#webcam", index=tab.locator("#webcam option").count() - 1)
        tab.fill("#camera-address", address)
        tab.press("#camera-address", "Enter")
        tab.locator("#performers").get_by_text("Webcam").first.click()
        tab.locator("#camera").wait_for()
        snap(tab, "webcam", "#view")
        camera.plugged = False


def page(folder: Path) -> None:
    """Take every screenshot, in one visit."""
    character = folder / hero(folder)
    portrait = folder / made(folder, f"render {LINE} --size 480", "portrait.png")
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as studio,
        running_monitor(port),
        sync_playwright() as playwright,
    ):
        Path(studio, "takes").mkdir()
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        tab = browser.new_page(viewport=LAPTOP)
        tab.set_default_timeout(40_000)
        with RunningDaemon("--demo", "--livelink", "11111", port=port, cwd=studio) as daemon:
            record_takes(daemon.address)
            shutil.copy(folder / LINE, Path(studio, "takes"))
            tab.goto(f"http://127.0.0.1:{port + 2}/")
            tab.locator("#take-folder").evaluate("(scratch) => (scratch.hidden = true)")
            tab.set_input_files("#character-file", character)
            tab.locator("#dismiss-character").wait_for()
            tab.click("#open-devices")
            snap(tab, "sources", "#devices > h2:first-child", "#look-again")
            show_takes(tab)
            tab.click("#open-devices")
            show_tuning(tab)
            show_calibration(tab)
            show_webcam(tab, portrait)
        tab.locator("#problems", has_text="not running").wait_for()
        snap(tab, "problem", "header", "#problems")
