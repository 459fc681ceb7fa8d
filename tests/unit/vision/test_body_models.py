"""Fetching the body's networks, by real pip from a package index on the loopback."""

import functools
import hashlib
import os
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from charface.errors import CharfaceError
from charface.vision.body import models

NETWORKS = {"pose_detection": b"pose" * 100_000, "hand_recrop": b"hand"}


@pytest.fixture(autouse=True)
def _small_networks(monkeypatch):
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in NETWORKS.items()}
    monkeypatch.setattr(models, "SHA256", hashes)
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")  # Windows also names a proxy in its registry
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve an index, and return a function that puts a wheel with some networks on it."""
    project = tmp_path / "index/mediapipe"
    project.mkdir(parents=True)

    def write_wheel(networks):
        path = project / "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            info = "mediapipe-0.10.21.dist-info"
            metadata = "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr("padding", bytes(10**6))  # pip shows no progress for a small file
            for name, content in networks.items():
                wheel.writestr(f"mediapipe/modules/any/{name}.tflite", content)

    handler = functools.partial(SimpleHTTPRequestHandler, directory=project.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        yield write_wheel
        server.shutdown()


def test_two_downloads_at_once_repair_a_cache_that_a_kill_left(publish):
    publish(NETWORKS)
    cache = models.cached_models()
    (cache / "download-killed").mkdir(parents=True)
    os.utime(cache / "download-killed", (0, 0))
    (cache / "hand_recrop.tflite").write_bytes(b"damaged")
    assert models.find_models() is None
    first, second = [], []
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(models.download_models, [first.append, second.append])) == [cache] * 2
    assert models.find_models() == cache
    assert {path.stem: path.read_bytes() for path in cache.iterdir()} == NETWORKS
    assert first == sorted(first)
    assert (first[0], first[-1]) == (0, 1)
    assert len(first) > 2, "pip's own progress was not read"


def test_a_wrong_download_is_not_kept(publish):
    publish(NETWORKS | {"hand_recrop": b"other"})
    with pytest.raises(CharfaceError, match=r"download .* is damaged: hand_recrop"):
        models.download_models()
    assert not list(models.cached_models().iterdir())


def test_offline_it_says_so_and_what_to_do(monkeypatch):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{never_listening.getsockname()[1]}/")
        with pytest.raises(CharfaceError, match=r"does not answer.*internet.*CHARFACE_BODY_MODELS"):
            models.download_models()


def test_a_folder_named_by_hand_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("CHARFACE_BODY_MODELS", str(tmp_path))
    with pytest.raises(CharfaceError, match=r"CHARFACE_BODY_MODELS.*pose_detection.* is missing"):
        models.find_models()
    for name, content in NETWORKS.items():
        (tmp_path / f"{name}.tflite").write_bytes(content)
    assert models.find_models() == tmp_path
    (tmp_path / "hand_recrop.tflite").write_bytes(b"han")
    with pytest.raises(CharfaceError, match=r"hand_recrop\.tflite is damaged"):
        models.find_models()
