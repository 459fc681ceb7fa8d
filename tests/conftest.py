import importlib.util
import os

import pytest

from tests.support import DATA, data

# Tests start hundreds of processes, and each would otherwise compile charface anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Idle threads of these libraries spin, which starves the other workers.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
if hasattr(os, "nice"):  # a bake runs at this priority, and would starve beside parallel tests
    os.nice(max(15 - os.nice(0), 0))

# tests/blender runs inside Blender, started by test_in_blender.py.
collect_ignore = [] if importlib.util.find_spec("bpy") else ["blender"]

_FIXTURES = ["tests.support.browsing", "tests.support.pytorch"]  # not for Blender's own Python
pytest_plugins = _FIXTURES if importlib.util.find_spec("playwright") else []

if importlib.util.find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait on a performance in real time."""
    return min((os.cpu_count() or 1) + 1, 8)


@pytest.fixture(scope="session")
def _tracked_videos(tmp_path_factory):
    """A folder that all of this run's workers share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture
def tracked_once(_tracked_videos, monkeypatch):
    """The real tracker sees each reference video once in a run, however many tests read it."""
    import msgpack
    from filelock import FileLock

    from charface.engine.events import Packet
    from charface.vision.video import Video

    def events(video):
        if not video.path.is_relative_to(DATA):
            return track(video)
        parts = video.path.name, video.settings.name, video._body, *video._wanted
        kept = _tracked_videos / ".".join(map(str, parts))
        with FileLock(f"{kept}.lock"):
            if not kept.exists():
                kept.write_bytes(msgpack.packb(list(track(video))))
        return (Packet(*each) for each in msgpack.unpackb(kept.read_bytes()))

    track = Video.track
    monkeypatch.setattr(Video, "track", events)
    monkeypatch.setenv("CHARFACE_MODEL", str(data("webcam/face_landmarker.task")))


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CHARFACE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CHARFACE_MODEL_URL", "http://127.0.0.1:9/")  # no test goes to Google
    monkeypatch.delenv("CHARFACE_MODEL", raising=False)
    monkeypatch.delenv("CHARFACE_BODY_MODELS", raising=False)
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
