"""Runs packets through a stage, with no sockets or clock."""

from itertools import islice

from charface.engine.engine import Stage
from charface.engine.events import SECOND, Datagram
from charface.settings import Settings
from charface.takes.encoder import HEADER, TakeEncoder
from charface.takes.format import Opening
from tests.support import packet

DEFAULT = Settings().recipe()
RAW = {"smoothing": {"mode": "off"}}


def new_stage(**changes):
    return Stage(DEFAULT.changed(changes))


def at(frame):
    return round(frame * SECOND / 60)


def datagrams(packets, start=0):
    return [Datagram(at(start + n), "127.0.0.1", each) for n, each in enumerate(packets)]


def run(stage, events):
    return [frame for event in events for frame in stage.apply(event)]


def feed(stage, packets, start=0):
    """The packets arrive at 60 Hz."""
    return run(stage, datagrams(packets, start))


def perform(poses, **changes):
    return feed(new_stage(**changes), [packet(n, values) for n, values in enumerate(poses)])


def write_take(path, events):
    """Nine events to a chunk, as the daemon writes one phone."""
    encoder, numbered = TakeEncoder(1_800_000_000 * SECOND), enumerate(events, 1)
    with path.open("wb") as file:
        file.write(HEADER + encoder.start(Opening(0, DEFAULT, [])))
        while chunk := list(islice(numbered, 9)):
            file.write(encoder.chunk(chunk))
        file.write(encoder.finish())
    return path


def controls(frame):
    return dict(zip(frame.recipe.controls, frame.values.tolist(), strict=True))


def curve(frames, control):
    return [controls(frame)[control] for frame in frames]


def fingerprint(frames):
    return [(f.performer, f.seq, f.tracked, f.values.tobytes(), f.head) for f in frames]
