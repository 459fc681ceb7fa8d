"""Chromium, a running monitor, and a phone that keeps sending."""

import contextlib
import itertools
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import PROGRAMS, free_port, kill_tree, wait_until

LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    flags = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*flags, "--enable-unsafe-swiftshader"]
        )


@contextlib.contextmanager
def running_monitor(port, *flags):
    command = [PROGRAMS / "charface", "monitor", "--port", str(port), "--no-open", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as monitor:
        try:
            assert f"127.0.0.1:{port + 2}" in monitor.stdout.readline()
            yield monitor
        finally:
            kill_tree(monitor)


@pytest.fixture
def port():
    with running_monitor(port := free_port()):
        yield port


OPEN_PANELS = 'localStorage.panels ??= "devices channels tuner blender"'


@pytest.fixture
def page(browser, port, request):
    """The monitor's page, with every panel open."""
    with browser.new_page(viewport=getattr(request, "param", LAPTOP)) as page:
        errors = []
        page.add_init_script(f'if (location.protocol === "http:") {OPEN_PANELS}')
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"http://127.0.0.1:{port + 2}/")
        yield page
    assert not errors


_NO_POSES = """{
    const fetchAny = fetch;
    window.fetch = (url, options) =>
        url.includes("/pose?") ? new Promise(() => {}) : fetchAny(url, options);
}"""


def stop_drawing(page):
    """Leave the head undrawn, also after a reload. Drawing it in software takes a whole core."""
    page.add_init_script(_NO_POSES)
    page.evaluate(f"() => {_NO_POSES}")
    return page


def snap(page, name):
    """SCREENSHOTS names a folder, for looking at each state."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}_{page.viewport_size['width']}.png"))


def until(page, condition):
    """Wait for something outside the page. Playwright runs routes only while it is being called."""
    return wait_until(condition, 30, lambda: page.wait_for_timeout(20))


@contextlib.contextmanager
def holding(page, op):
    """Keeps the page's requests for `op` from the server until the block ends, and lists them."""
    held, holds = [], True
    page.route(f"**/api/do/{op}", lambda route: held.append(route) if holds else route.continue_())
    yield held
    holds = False
    for route in held:
        route.continue_()


_HELD_WORKER = """
import sys, time

if "job_worker" in str(sys.orig_argv):
    time.sleep(360)
"""


@contextlib.contextmanager
def held_workers(folder):
    """The page's workers do nothing until killed, if they or their monitor start in this block."""
    (folder / "sitecustomize.py").write_text(_HELD_WORKER)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), os.pathsep)
        yield


@contextlib.contextmanager
def sending(send):
    """Calls `send(frame)` at 60 Hz."""
    stop = threading.Event()

    def run():
        for frame in itertools.takewhile(lambda _: not stop.wait(1 / 60), itertools.count()):
            send(frame)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
