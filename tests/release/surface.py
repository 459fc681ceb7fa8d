"""Prints the public surface of whichever charface it imports, an item a line.

    python -m tests.release.surface CHECKOUT

Each parameter, flag and key has a line of its own, so an addition only adds lines.
"""

import ast
import contextlib
import importlib
import inspect
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import msgpack
import typer
import zmq

from tests.support import PROGRAMS, RunningDaemon, Subscriber, kill_tree

REQUESTS = [
    {"op": "status"},
    {"op": "recentre", "performer": "Demo"},
    {"op": "settings", "changes": {"gains": {"jaw": 1.1}}},
    {"op": "record_start", "slate": "a", "phones": False},
    {"op": "sample", "performer": "Demo", "seconds": 0.3},
    {"op": "status"},
    {"op": "record_stop"},
    {"op": "profile", "performer": "Demo"},
    {"op": "profile", "profile": {"version": 1, "performer": "Demo", "source": "livelink"}},
    {"op": "set_rest", "performer": "Demo", "countdown": 0, "seconds": 0.3},
    {"op": "takes"},
    {"op": "save_settings"},
    {"op": "bake", "take": "a_001.mcap", "fps": 5, "smoothing": "live", "pre_roll": True},
    {"op": "watch", "pictures": True},
]
PAGE_ACTIONS = {
    "settings": {"changes": {}},
    "save_settings": {},
    "recentre": {"performer": "Demo"},
    "record_start": {"slate": "b"},
    "record_stop": {},
    "takes": {},
    "play": {"take": "a_001.mcap", "fps": 5},
    "csv": {"take": "a_001.mcap", "fps": 5},
    "calibrate": {"performer": "Demo"},
    "end_calibration": {},
}


def shown(default):
    return repr(default) if isinstance(default, str | int | float) else "..."


def parameters(name, function):
    yield name
    with contextlib.suppress(ValueError):  # a class of the standard library's making
        for place, each in enumerate(inspect.signature(function).parameters.values()):
            default = "" if each.default is each.empty else f"={shown(each.default)}"
            yield f"{name} parameter {place} {each.name}{default}"


def python_names():
    from charface.rig import Rig, Skin

    instances = {"Rig": Rig.load(), "Skin": Skin(Rig.load())}
    for module in map(
        importlib.import_module, ("charface.client", "charface.rig", "charface.errors")
    ):
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        for name in getattr(module, "__all__", own):
            item, full = getattr(module, name), f"python {module.__name__}.{name}"
            yield from parameters(full, item)
            if not inspect.isclass(item):
                continue
            fields = getattr(item, "__annotations__", {})
            for member in {*vars(item), *fields, *getattr(instances.get(name), "__dict__", ())}:
                if not member.startswith("_") or member in ("__enter__", "__exit__"):
                    value = getattr(item, member, None)
                    routine = callable(value)
                    yield from (
                        parameters(f"{full}.{member}", value) if routine else [f"{full}.{member}"]
                    )


def flags(name, command):
    yield f"command {name}"
    for place, each in enumerate(p for p in command.params if p.param_type_name == "argument"):
        yield f"command {name} argument {place}" + " required" * each.required
    for each in (p for p in command.params if p.param_type_name == "option" and not p.hidden):
        for flag in (*each.opts, *each.secondary_opts):
            yield (
                f"command {name} {flag}"
                + " VALUE" * (not each.is_flag)
                + " required" * each.required
            )
        usage = each.get_help_record(typer.Context(command))[0]
        for choices in re.findall(r"[\[<](\w+(?:\|\w+)+)[\]>]", usage):
            yield from (f"command {name} {each.opts[0]} {word}" for word in choices.split("|"))
    for inner, sub in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {inner}", sub)


def keys(name, message):
    yield name
    if isinstance(message, dict):
        for key, value in message.items():
            yield from keys(f"{name}.{key}", value)
    elif isinstance(message, list) and message and isinstance(message[0], dict):
        yield from keys(f"{name}[]", message[0])


def messages(daemon):
    with (
        zmq.Context.instance().socket(zmq.REQ) as client,
        Subscriber(daemon.address) as stream,
    ):
        stream.until(
            lambda _: stream.frames and stream.statuses and stream.statuses[-1]["performers"]
        )
        client.linger, client.rcvtimeo = 0, 60_000
        client.connect(f"tcp://127.0.0.1:{daemon.port + 1}")
        for request in REQUESTS:
            client.send(msgpack.packb({"v": 1} | request))
            reply = msgpack.unpackb(client.recv())
            assert reply["ok"], reply
            yield from keys(f"reply {request['op']}", reply)
        stream.until(lambda _: stream.others)
        yield from keys("topic frame", stream.frames[-1])
        yield from keys("topic status", stream.statuses[-1])
        yield from keys("topic detail", stream.others[-1])


def routes(daemon):
    command = [PROGRAMS / "charface", "monitor", "--port", str(daemon.port), "--no-open"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wanted = dict.fromkeys(("", "api/mesh", "api/pose", "api/picture"))
    wanted |= {f"api/do/{op}": json.dumps(given).encode() for op, given in PAGE_ACTIONS.items()}
    with subprocess.Popen(command, stdout=subprocess.PIPE) as monitor:
        try:
            monitor.stdout.readline()
            for path, body in (wanted | {"api/state": None}).items():
                headers = {"X-Charface": "1", "Content-Type": "application/json"}
                url = f"http://127.0.0.1:{daemon.port + 2}/{path}"
                with direct.open(urllib.request.Request(url, body, headers)) as reply:
                    kind = reply.headers.get_content_type()
                    names = json.load(reply) if kind == "application/json" else ()
                yield from (f"route /{path} {each}" for each in (kind, *names))
        finally:
            kill_tree(monitor)


def blender_ids(checkout):
    for path in (checkout / "blender_bridge").glob("*.py"):
        for owner in ast.walk(ast.parse(path.read_text("utf-8"))):
            for line in owner.body if isinstance(owner, ast.ClassDef) else ():
                text = ast.unparse(line)
                if text.startswith("bl_idname = '"):
                    yield f"blender {line.value.value}"
                elif isinstance(line, ast.AnnAssign) and "Property(" in text:
                    kind = line.annotation.func.attr
                    yield f"blender {owner.name}.{line.target.id} {kind}"


def surface(checkout):
    from charface.cli import daemon, tool

    yield from python_names()
    yield from flags("charface", typer.main.get_command(tool.app))
    yield from flags("charface-daemon", typer.main.get_command(daemon.app))
    yield from blender_ids(checkout)
    with tempfile.TemporaryDirectory() as folder, RunningDaemon("--demo", cwd=folder) as running:
        yield from messages(running)
        yield from routes(running)


if __name__ == "__main__":
    print(*sorted(set(surface(Path(sys.argv[1])))), sep="\n")
