"""Targets for the parts of the Blender extension that know no Blender."""

import contextlib
import io
import math
import struct
import traceback
import zipfile
from collections import UserDict

import msgpack
import numpy as np

from charface.errors import CharfaceError
from charface.outputs.stream import encode_frame
from tests.support import (
    JAW,
    bridge_parts,
    free_port,
    packet,
)
from tests.support.fuzz_targets.streams import LAYOUT
from tests.support.fuzzing import (
    as_json,
    mangle_bytes,
    mangled,
    written,
)
from tests.support.performing import (
    DEFAULT,
    feed,
    new_engine,
)


def bridge_stream(_):
    (frame,) = feed(new_engine(), [packet()])
    status = {
        "v": 1,
        "time": 1.0,
        "layout": LAYOUT.id,
        "controls": list(DEFAULT.target.controls),
    }
    status |= {
        "performers": [{"name": "Ada"}],
        "ranges": list(map(list, DEFAULT.target.axes.values())),
    }
    status |= {"charface": bridge_parts.VERSION, "time": 1.0}
    shapes = msgpack.unpackb(encode_frame(frame, LAYOUT))
    shapes |= {"rotations": bytes(16), "undriven": [3], "closures": [0.5, 0.5, 0.0]}
    seeds = (b"status", status), (b"shapes", shapes)
    link = bridge_parts.link.Link("127.0.0.1", free_port(), "", bridge_parts.VERSION, local=True)
    keeper = bridge_parts.peaks.PeakKeeper([[], [], []])

    def attempt(rng):
        (topic, seed), frames, link.status = rng.choice(seeds), {}, status
        link.read(topic, mangled(seed, rng), frames)
        if link.status:
            link._lags(link.status, 5.0)
            controls = link.status["controls"]
            assert len(link.status.get("ranges") or controls) == len(controls)
        if not frames and link.status is status:
            raise CharfaceError("ignored")
        for each in frames.values():
            assert all(map(math.isfinite, [*keeper.choose(each * 2).values, each[0].time]))

    return attempt


def bridge_csv(folder):
    def attempt(rng):
        path = written(folder / "a.csv", mangle_bytes(seed, rng))
        with _refusals():
            times, _, _, table = bridge_parts.tables.read_csv(path, [JAW])
        assert np.isfinite(times).all()
        assert np.isfinite(table).all()

    seed = f"time,tracked,{JAW},head.qw,head.qx,head.qy,head.qz\n".encode()
    seed += b"".join(b"%d,1,0.5,1,0,0,0\n" % row for row in range(3))
    return attempt


@contextlib.contextmanager
def _refusals():
    """The bridge refuses with a ValueError, which must be in its own words and not a library's."""
    try:
        yield
    except ValueError as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        if "blender_bridge" in place.filename and place.line.startswith("raise"):
            raise CharfaceError(error) from None
        raise


def bridge_gltfs(folder):
    """The list of a file's clips, which the Motion panel shows, and a VRM's excerpt."""
    seed = {"animations": [{"name": "Walk"}, {}], "nodes": [{"name": "Hips", "mesh": 0}]}
    seed["meshes"] = [{"primitives": [{"targets": [{}], "extras": {"targetNames": ["a"]}}]}]
    seed["extensions"] = {"VRM": {"humanoid": {"humanBones": [{"bone": "hips", "node": 0}]}}}

    def attempt(rng):
        text = mangled(seed, rng, as_json)
        glb = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text
        name, content = rng.choice(
            (("a.gltf", text), ("a.glb", glb), ("a.glb", mangle_bytes(glb, rng)))
        )
        for clip in bridge_parts.gltf_json.clip_names(written(folder / name, content)):
            clip.encode()  # as Blender does, to show it
        with _refusals():
            bridge_parts.vrm.read_excerpt(folder / name)

    return attempt


def bridge_zips(folder):
    """A zip that is too large to send, and is packed again without its video."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a/take.json"), '{"subject": "Işıl"}')
        archive.writestr(
            zipfile.ZipInfo("a/Işıl.csv"), "Timecode,JawOpen\n" * 9, zipfile.ZIP_DEFLATED
        )
        archive.writestr(zipfile.ZipInfo("a/a.mov"), "a video")

    def attempt(rng):
        path = written(folder / "a.zip", mangle_bytes(packed.getvalue(), rng))
        with _refusals():
            repacked = bridge_parts.tables._without_video(path)
        assert zipfile.ZipFile(io.BytesIO(repacked)).testzip() is None

    return attempt


def bridge_properties(_):
    """The JSON that the extension keeps in custom properties, which Blender lets a user edit."""
    stored = bridge_parts.stored_json

    def stills(owner):
        for rows in stored.stills(owner, "key").values():
            assert all(math.isfinite(value + index) for (_, index), value in rows.items())

    def lip_sync(owner):
        choices = stored.lip_sync_choices(owner, "key")
        assert choices.pop("enabled", None) in (None, True, False)
        assert isinstance(choices.get("seed", 0), int)
        assert all(abs(value) < 2**31 for value in choices.values())

    def excerpt(owner):
        set(stored.vrm_excerpt(owner, "key").get("human_bones", {}).values())

    seeds = [
        (stills, {"OBRig": [['pose.bones["a"].location', 1, 0.5]], "KEKey": []}),
        (lip_sync, {"enabled": True, "jaw_strength": 1.5, "seed": 3}),
        (excerpt, {"human_bones": {"hips": "Hips", "jaw": None}, "nodes": [0], "mesh": 0}),
    ]

    def attempt(rng):
        read, seed = rng.choice(seeds)
        owner = UserDict(key=mangled(seed, rng, as_json).decode(errors="replace"))
        owner.name = "Action"
        with _refusals():
            read(owner)

    return attempt
