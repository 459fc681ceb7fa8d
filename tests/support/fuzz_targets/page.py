"""Targets for what the page sends to its server, and that to its worker."""

import contextlib
import copy
import io
import threading
from unittest import mock
from urllib.parse import quote

import msgpack

from charface.daemon.handlers.takes import BakeArguments
from charface.errors import CharfaceError
from charface.monitor import app, downloads, job_tasks
from charface.monitor import job_messages as messages
from charface.monitor.job import File
from charface.monitor.job_messages import WORKER
from charface.offline.bake_file import bake_file
from charface.offline.bake_job import BakeChoices
from charface.recording.identity import identify
from charface.render.head import HeadMesh
from charface.rig import Rig
from charface.settings import Settings
from charface.util import workers
from charface.util.documents import validate
from charface.wire.connection import Connection
from charface.wire.messages import refusal, success
from tests.support import (
    packet,
)
from tests.support.fuzzing import (
    as_json,
    logged_errors_raised,
    mangle_bytes,
    mangled,
)
from tests.support.performing import (
    arrivals,
    write_take,
)


class _CannedDaemon(Connection):
    """Checks a bake's arguments as the daemon does, and gives one reply. It opens no socket."""

    def __init__(self, take):
        super().__init__("127.0.0.1:1")
        baked = msgpack.unpackb(bake_file(take, msgpack.packb({"take": take.name}), lambda _: None))
        self._replies = {
            "bake": baked,
            "takes": {"folder": str(take.parent), "ids": {take.name: baked["id"]}},
            "settings": {"settings": Settings().model_dump()},
            "status": {"performers": [], "inputs": [], "problems": []},
        }

    def subscribe(self, *_):
        threading.Event().wait()

    def _exchange(self, request, _wait):
        given = msgpack.unpackb(request)
        if given["op"] == "bake" and not validate(BakeArguments, given, "Request").take:
            return refusal("There is no such take")
        reply = self._replies.get(given["op"])
        return refusal("The daemon refuses") if reply is None else copy.deepcopy(success(reply))


def _passed_on(pipe):
    return list(workers._read_messages(io.BytesIO(pipe), (*WORKER.commands, *WORKER.replies)))


def _job_without_a_worker(task, *_, **__):
    """Takes the task as far as the worker would before it opens a file."""
    (received,) = _passed_on(workers._pack(task))
    if isinstance(received, messages.Export):
        job_tasks._process_options(received)
    else:
        BakeChoices(fps=received.fps)
    return mock.Mock(shown={"job": 1}, results=[File("a.glb", b"")])


@contextlib.contextmanager
def page_requests(folder):
    """The bodies and the queries of the page's requests. Its server runs with no network."""
    take = write_take(folder / "a.mcap", arrivals([packet(n) for n in range(3)]))
    daemon = _CannedDaemon(take)
    server = app.create_app(app.Monitor(daemon, HeadMesh(Rig.load())), 5572)
    server.config["SERVER_NAME"] = "127.0.0.1:5572"
    client = server.test_client()
    client.environ_base["HTTP_X_CHARFACE"] = "1"
    chosen = {"take": "a.mcap", "id": identify(take).id, "performer": "Ada", "fps": 30}
    chosen |= {"start": 0, "end": 1.5}
    bodies = {
        "play": chosen,
        "csv": chosen | {"target": ""},
        "export": chosen | {"kind": "bvh"},
        "calibrate": {"performer": "Ada", "neutral_only": True, "pace": 4, "tab": "a"},
        "leave_calibration": {"tab": "a"},
        "settings": {"changes": {"gains": {"jaw": 2}}},
        "rig": {"open_mouth": True, "add_lids": False},
    }
    queries = [
        ("GET", "state", b"performer=Ada&channel=JawOpen&tab=a"),
        ("GET", "pose", b"frame=1"),
        ("GET", "pose", b"test=1.5"),
        ("GET", "skeleton", b"playback=1&frame=0"),
        ("GET", "geometry", b"mesh=0"),
        ("GET", "export_result", b"job=1&name=a.glb"),
        ("POST", "csv_file", b"name=a.wav&fps=30&target="),
        ("POST", "export_file", b"name=a.wav&fps=30&kind=glb"),
    ]

    def attempt(rng):
        if rng.random() < 0.6:
            body = mangled(bodies[op := rng.choice(list(bodies))], rng, as_json)
            reply = client.post(f"/api/do/{op}", data=body, content_type="application/json")
        else:
            method, route, query = rng.choice(queries)
            query = quote(mangle_bytes(query, rng), "=&")
            reply = client.open(f"/api/{route}", method=method, query_string=query)
        if reply.status_code != 200:
            raise CharfaceError("refused")

    with logged_errors_raised(), mock.patch.object(downloads, "Job", _job_without_a_worker):
        yield attempt


def job_messages(_):
    """The pipe between a worker and its parent. Every kind of worker has the same reader."""
    edits = messages.FaceEdits()
    seeds = [
        messages.Scratch("a"),
        messages.Rig("a.obj", "a.glb", True, edits),
        messages.Export("a.mcap", "a.glb", None, edits, "Ada", 30, 0, None, {"gains": {"jaw": 2}}),
        messages.Bake("a.wav", "a.csv", "{}", 30, {}),
        messages.Step("Reading", 0.5),
        messages.Report(["a.glb"], ["A note"], []),
    ]
    seeds = [msgpack.unpackb(workers._pack(each)) for each in seeds]
    return lambda rng: _passed_on(mangled(rng.choice(seeds), rng))
