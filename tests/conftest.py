import importlib.util
import os

import pytest

from tests.support import DATA

# tests/blender runs inside Blender, started by test_in_blender.py.
collect_ignore = [] if importlib.util.find_spec("bpy") else ["blender"]

if importlib.util.find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CHARFACE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CHARFACE_MODEL_URL", "http://127.0.0.1:9/")  # no test goes to Google
    monkeypatch.delenv("CHARFACE_MODEL", raising=False)
    monkeypatch.delenv("CHARFACE_CONNECT", raising=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and DATA.is_dir():
        report.outcome = "failed"
        report.longrepr = (
            f"CI lets nothing skip while the reference data is there: {report.longrepr}"
        )
    return report
