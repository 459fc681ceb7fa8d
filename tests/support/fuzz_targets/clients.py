"""Targets for what clients ask of the daemon, and Blender of `charface bake-job`."""

import contextlib
import itertools
from unittest import mock

import msgpack
import numpy as np

from charface.daemon.assembly import Daemon
from charface.errors import CharfaceError
from charface.offline.bake_file import bake_file
from charface.ports import clock
from charface.settings import Settings
from charface.targets.character import Description, match_face
from charface.util.documents import validate
from tests.support import (
    JAW_OPEN,
    free_port,
    packet,
    write_app_csv,
)
from tests.support.fuzz_targets.streams import PROFILE
from tests.support.fuzzing import (
    logged_errors_raised,
    mangle_document,
    mangled,
)
from tests.support.performing import (
    DEFAULT,
    from_a_phone,
)


@contextlib.contextmanager
def requests(folder):
    settings = Settings(network={"livelink": "off", "port": free_port()})
    daemon, frames = Daemon(settings, DEFAULT, None), itertools.count()
    tuning = DEFAULT.tuning.model_dump()
    seeds = [{"op": op} for op in ("status", "record_stop", "takes", "save_settings")]
    seeds += [{"op": "settings", "changes": {key: tuning[key]}} for key in tuning]
    seeds += [
        {"op": "settings", "changes": {"mirror": {"performers": {"Ada": True}}, "dna": ""}},
        {"op": "recentre", "performer": "Ada"},
        {"op": "record_start", "slate": "a/b", "phones": False},
        {"op": "watch", "pictures": True},
        {"op": "mark", "take": "none.mcap", "good": True, "note": "x", "trim": [0.5, 1]},
        {"op": "take", "take": "none.mcap"},
        {"op": "rename_take", "take": "a_b_001.mcap", "name": "other"},
        {"op": "delete_take", "take": "other.mcap"},
        {"op": "restore_take", "key": "1"},
        {"op": "upload", "upload": "a", "offset": 0, "data": b"time"},
        {"op": "bake", "take": "none.mcap", "fps": 24, "smoothing": "live"},
        {"op": "sample", "performer": "Ada", "seconds": 0.01},
        {"op": "set_rest", "performer": "Ada", "seconds": 0.01, "countdown": 0},
        {"op": "profile", "profile": PROFILE},
        {"op": "character", "character": {"meshes": {"a": {"keys": ["A"]}}}, "performers": ["Ada"]},
        {"op": "map", "upload": "a", "mapping": "{}"},
    ]

    replies, reply = [], daemon._server.reply
    daemon._server.reply = lambda to, message: (replies.append(message), reply(to, message))

    def attempt(rng):
        daemon.loop.submit(from_a_phone(clock(), packet(next(frames))))
        replies.clear()
        daemon.requests.answer([b"nobody"], mangled({"v": 1} | rng.choice(seeds), rng))
        refused = replies and not replies[0]["ok"]
        daemon.loop._poll_inputs(clock())
        daemon.loop._poll_engine_and_outputs(clock())
        if refused:
            raise CharfaceError("refused")

    # A take left running would be rescued into the scratch folder while that is being removed.
    with (
        logged_errors_raised(),
        mock.patch("charface.daemon.phones.socket"),  # a mangled request may ask to cue the phones
        contextlib.closing(daemon),
    ):
        yield attempt


def characters(_):
    excerpt = {"meshes": [[2, {"targetNames": ["blink", "x"]}]], "nodes": [0]}
    excerpt["expressions"] = {
        "blendShapeGroups": [{"presetName": "a", "binds": [{"mesh": 0, "index": 1}]}]
    }
    seed = {
        "meshes": {"Face": {"keys": ["target_0", "target_1"], "vrm": excerpt}},
        "bones": [
            ["Neck", None, [0, 0, 1]],
            ["Head", "Neck", [0, 0, 2]],
            ["eye.L", "Head", [1, 0, 2]],
        ],
        "upright": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        "motions": [["target_1", None, [4, 1, 0, -1, 2]]],
    }

    def attempt(rng):
        reply = match_face(validate(Description, mangle_document(seed, rng), "Character")).reply
        assert np.isfinite(reply["axes"]).all()
        msgpack.packb(reply)

    return attempt


def bake_jobs(folder):
    """The request that Blender's Bake File writes for charface on its own machine."""
    table = write_app_csv(folder / "a.csv", [{JAW_OPEN: 0.5}] * 4)
    seed = {"take": "a.csv", "smoothing": "offline", "pre_roll": False, "retune": False}
    seed |= {"fps": 24.0, "start": 0.0, "end": None, "sound": True, "input_fps": None}
    seed |= {"lip_sync": {"jaw_strength": 1.5}, "body": None}
    seed["characters"] = msgpack.packb([{"meshes": {"Face": {"keys": ["jawOpen"]}}}])
    return lambda rng: bake_file(table, mangled(seed, rng), lambda _: None)
