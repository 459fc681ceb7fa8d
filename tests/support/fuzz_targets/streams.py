"""Targets for what phones, other apps and the trackers send to the engine."""

import itertools
import json
import math
import tomllib

import msgpack
import numpy as np

from charface.body.unity import BONE_NAMES
from charface.engine.events import Packet, Restore
from charface.errors import CharfaceError
from charface.face.observation import Speech
from charface.inputs.speech import speech_packet
from charface.outputs.stream import Layout, encode_frame
from charface.vision.landmarks import Landmarks
from charface.vision.source import webcam_packet
from tests.support import JAW, JAW_OPEN, ROOT, animator_packet, apps, bodies, packet
from tests.support.fuzzing import as_json, mangle_bytes, mangle_document, mangled
from tests.support.performing import DEFAULT, at, feed, from_a_phone, mapped, new_engine

FIXTURES = ROOT / "tests" / "stored" / "first_versions"
LAYOUT = Layout(DEFAULT.target)
PROFILE = tomllib.loads((FIXTURES / "profile_v1.toml").read_text())
LANDMARKS = Landmarks(
    *("Webcam", 1.0, 0, 0, 640, 480),
    *(np.random.default_rng(0).random(size, "f4").tobytes() for size in (1434, 51, 16)),
    solved={"channels": {"JawOpen": 0.5}, "controls": {JAW: 0.1}, "fault": None},
)._asdict()


def hear(engine, packet):
    check(engine.apply(packet))
    if engine.refused is packet:
        raise CharfaceError("refused")


def check(frames):
    for frame in frames:
        encode_frame(frame, LAYOUT)
        assert np.abs(mapped(frame)).max() <= 100
        assert math.isfinite(sum(frame.head))
        assert frame.body is None or all(np.isfinite(part).all() for part in frame.body)


def packets(_):
    engine, frames = new_engine(), itertools.count()

    def attempt(rng):
        frame = next(frames)
        seeds = packet(frame, {JAW_OPEN: 0.5}, "Işıl"), packet(frame, None), animator_packet()
        data = mangle_bytes(rng.choices(seeds, (6, 2, 1))[0], rng)
        hear(engine, from_a_phone(at(10 * frame), data))

    return attempt


def other_apps(_):
    face, bones = {"JawOpen": 0.5}, {"Head": (0, 0, 0, 1)}
    seeds = {
        "ifacialmocap": apps.ifacialmocap(face) + apps.facemotion3d(face),
        "vtubestudio": apps.vtubestudio(face, names=["JawOpen", "browInnerUpLeft"], Timestamp=5),
        "facecap": apps.facecap(face)[-3:] + apps.facecap(face, bundled=60),
        "vmc": apps.vmc(face, bones, names=["A", "JawOpen"]) + apps.vmc(face, bones, 0, ["A"]),
    }
    engine, frames = new_engine(), itertools.count()

    def attempt(rng):
        seed = rng.choice(seeds[source := rng.choice(list(seeds))])
        sent = (
            mangled(json.loads(seed), rng, as_json) if seed[:1] == b"{" else mangle_bytes(seed, rng)
        )
        hear(engine, Packet(at(next(frames)), source, "10.0.0.2", sent))

    return attempt


def vmc_bodies(_):
    engine, frames = new_engine(), itertools.count()
    seeds = apps.vmc({}, dict.fromkeys(BONE_NAMES, (0.6, 0, 0, 0.8)), 100, ["A"])

    def attempt(rng):
        hear(engine, Packet(at(next(frames)), "vmc", "10.0.0.2", mangle_bytes(seeds[0], rng)))

    return attempt


def landmarks(_):
    engine, frames = new_engine(face="solver"), itertools.count()
    return lambda rng: hear(engine, webcam_packet(at(next(frames)), mangled(LANDMARKS, rng)))


def body(_):
    engine, frames = new_engine(), itertools.count()
    seed = bodies.body_at(0, elbow=30, landmarks=bodies.some_landmarks())

    def attempt(rng):
        frame = next(frames)
        stored = msgpack.unpackb(seed.data) | {"seconds": frame / 60}
        if rng.random() < 0.5:
            data = mangled(stored, rng, msgpack.packb)
        else:
            field = rng.choice(["skeleton", "landmarks"])
            data = msgpack.packb(stored | {field: mangle_bytes(stored[field], rng)})
        hear(engine, seed._replace(time=at(frame), data=data))

    return attempt


def speech(_):
    """Rows of lip sync beside a phone that comes and goes, and the state that a take stores."""
    engine, frames = new_engine(lip_sync={"enabled": True}), itertools.count()
    seed = speech_packet(0, "Microphone", 1.0, Speech([0.5] * 7, 0.5, "ab" * 32), 0.08)
    row = msgpack.unpackb(seed.data)

    def attempt(rng):
        frame = next(frames)
        if frame % 4000 > 3000:
            check(feed(engine, [packet(frame)], frame))
        if frame % 20 == 0:
            stored = msgpack.unpackb(msgpack.packb(engine.snapshot(at(frame)), default=list))
            states = [mangle_document(each, rng) for each in stored[1][:2]]
            other = new_engine(lip_sync={"enabled": True})
            other.apply(Restore(at(frame), [each for each in states if isinstance(each, dict)], []))
            check(other.apply(seed._replace(time=at(frame))))
        hear(engine, seed._replace(time=at(frame), data=mangled(row, rng)))

    return attempt
