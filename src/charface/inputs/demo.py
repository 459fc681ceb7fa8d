"""A made-up performance, as the packets that a phone would send. It never ends or repeats."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from charface.engine.events import SECOND, Packet
from charface.face.channels import RAW, SIDES, SLOT, WEIGHTS
from charface.face.derived import smoothstep
from charface.face.observation import Observation, Timecode
from charface.inputs.livelink import as_packet

RATE = 60
_NOISE = 0.0015  # about a phone's, at rest

Shape = dict[str, float]  # a name without its side stands for both
Move = tuple[Shape, float, float]  # a shape, the seconds to reach it, and the seconds to hold it

_VOWELS: list[Shape] = [
    {"JawOpen": 0.5, "MouthLowerDown": 0.35, "MouthUpperUp": 0.15},
    {"JawOpen": 0.2, "MouthStretch": 0.35, "MouthSmile": 0.2, "MouthLowerDown": 0.3},
    {"JawOpen": 0.35, "MouthFunnel": 0.5, "MouthPucker": 0.2},
    {"JawOpen": 0.15, "MouthPucker": 0.7, "MouthFunnel": 0.2},
]
_CONSONANTS: list[Shape] = [
    {"JawOpen": 0.12, "MouthClose": 0.13, "MouthPress": 0.3},  # m, b, p
    {"JawOpen": 0.08, "MouthRollLower": 0.4, "MouthUpperUp": 0.2},  # f, v
    {"JawOpen": 0.07, "MouthStretch": 0.15, "MouthLowerDown": 0.2},  # s, t
]
_MOODS: list[Shape] = [
    {"BrowInnerUp": 0.6, "BrowOuterUp": 0.55, "EyeWide": 0.25},
    {"MouthSmile": 0.6, "CheekSquint": 0.4, "EyeSquint": 0.3, "MouthDimple": 0.2},
    {"BrowDown": 0.55, "EyeSquint": 0.3, "NoseSneer": 0.2},
    {"BrowOuterUpLeft": 0.7, "BrowDownRight": 0.25, "MouthSmileLeft": 0.3},
]


def _speech(dice: random.Random) -> Iterator[Move]:
    while True:
        for _ in range(dice.randint(5, 11)):
            yield dice.choice(_CONSONANTS), 0.08, 0.03
            yield dice.choice(_VOWELS), 0.1, dice.uniform(0.02, 0.12)
        yield {}, 0.2, dice.uniform(0.4, 0.9)


def _blinks(dice: random.Random) -> Iterator[Move]:
    yield {}, 0.1, 0.8
    while True:
        yield {"EyeBlink": 0.98}, 0.08, 0.02
        yield {}, 0.15, dice.uniform(1.2, 3.5)


def _glances(dice: random.Random) -> Iterator[Move]:
    while True:
        yield {}, 0.05, dice.uniform(0.6, 1.4)
        toward, away = dice.sample(SIDES, 2)
        across, vertical = dice.uniform(0.2, 0.6), dice.choice(["EyeLookUp", "EyeLookDown"])
        shape = {f"EyeLookOut{toward}": across, f"EyeLookIn{away}": across}
        yield shape | {vertical: dice.uniform(0.1, 0.45)}, 0.05, dice.uniform(0.4, 1.0)


def _moods(dice: random.Random) -> Iterator[Move]:
    while True:
        for mood in _MOODS:
            yield {}, 0.5, dice.uniform(0.3, 1.0)
            yield mood, 0.3, dice.uniform(0.6, 1.4)


def _head_turns(dice: random.Random) -> Iterator[Move]:
    yield {}, 0.1, 0.6  # still, while the rest pose is learnt
    for turn in count():
        yaw, pitch = dice.uniform(0.1, 0.35) * (-1) ** turn, dice.uniform(-0.12, 0.12)
        shape = {"HeadYaw": yaw, "HeadPitch": pitch, "HeadRoll": dice.uniform(-0.08, 0.08)}
        yield shape, dice.uniform(0.6, 1.1), dice.uniform(0.2, 1.2)


def _curves(moves: Iterator[Move]) -> Iterator[np.ndarray]:
    """One row of channels a frame."""
    start = np.zeros(len(RAW))
    for shape, reach, hold in moves:
        target = np.zeros(len(RAW))
        for name, value in shape.items():
            target[SLOT[name] if name in SLOT else [SLOT[name + side] for side in SIDES]] = value
        for frame in range(1, math.ceil((reach + hold) * RATE) + 1):
            yield start + (target - start) * smoothstep(frame / RATE / reach)
        start = target


def perform() -> Iterator[Packet]:
    parts: list[Callable[[random.Random], Iterator[Move]]]
    parts = [_speech, _blinks, _glances, _moods, _head_turns]
    layers = [_curves(part(random.Random(seed))) for seed, part in enumerate(parts)]
    noise = np.random.default_rng(0)
    for frame, rows in enumerate(zip(*layers, strict=True)):
        channels = sum(rows, noise.normal(0, _NOISE, len(RAW)))
        channels[: len(WEIGHTS)] = channels[: len(WEIGHTS)].clip(0, 1)
        seen = Observation(
            b"charface-demo", "Demo", channels, Timecode(frame % 2**31, 0.0, RATE, 1)
        )
        yield as_packet(frame * SECOND // RATE, "demo", seen)
