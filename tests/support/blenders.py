"""Real Blenders, each in an environment of its own, as for users. Benchmarks use them too."""

import functools
import os
import subprocess
import tempfile

import pytest
from filelock import FileLock
from uv import find_uv_bin

from tests.support import PROGRAMS, ROOT, skip_under_wine, spawn

PYTHONS = {"5.0.1": "3.11", "5.1.2": "3.13"}
CACHE = ROOT / ".cache"


@functools.cache
def bridge_zip():
    skip_under_wine("it is kept off the network, and this needs the package index")
    built = CACHE / f"charface_bridge{os.environ.get('PYTEST_XDIST_WORKER', '')}.zip"
    with FileLock(CACHE / "bridge.lock"):  # workers share the cache of wheels
        result = spawn(
            "bridge", "-o", built, env=os.environ | {"CHARFACE_HOME": str(CACHE / "home")}
        )
    assert result.returncode == 0, result.stderr
    return built


def python_called(version):
    """A path that CI names, or else the version, for uv to find or download."""
    return os.environ.get(f"BLENDER_PYTHON_{version.replace('.', '_')}", version)


@functools.cache
def blender_python(version):
    skip_under_wine("it is kept off the network, and the Blenders in the cache are Linux's")
    home = CACHE / f"blender-{version}"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    base = python_called(PYTHONS[version])
    steps = [
        [find_uv_bin(), "venv", "--allow-existing", "--python", base, home],
        [find_uv_bin(), "pip", "install", "--python", python, f"bpy=={version}", "pytest>=8,<10"],
        [python, "-c", "import bpy"],
    ]
    with FileLock(CACHE / f"blender-{version}.lock"):
        # Installing again would replace bpy's files under another worker's running Blender.
        ready = home / "ready"
        for step in [] if ready.exists() else steps[python.exists() :]:
            result = subprocess.run(step, capture_output=True, text=True)
            if result.returncode:
                pytest.skip(f"cannot set up Blender {version}: {result.stderr.strip()[-300:]}")
        ready.touch()
    return python


def run_in_blender(version, arguments, prefix=(), environment=()):
    with tempfile.TemporaryDirectory() as scratch:
        variables = {
            "BLENDER_USER_RESOURCES": scratch,
            "CHARFACE_HOME": scratch,
            "CHARFACE_PROGRAMS": str(PROGRAMS),
            "CHARFACE_BRIDGE_ZIP": str(bridge_zip()),
        }
        return subprocess.run(
            [*prefix, blender_python(version), *arguments],
            env=os.environ | variables | dict(environment),
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=1800,
        )


def print_figures(module):
    """Run a benchmark in each Blender, and keep its figures out of Blender's own chatter."""
    for version in PYTHONS:
        result = run_in_blender(version, ["-m", module])
        figures = [line for line in result.stdout.splitlines() if ", Blender " in line]
        print(*figures or [result.stderr], sep="\n", flush=True)
