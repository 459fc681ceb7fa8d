"""Lip sync as a source. Its packets hold the network's output, so a take needs no weights.

A take stores a packet 50 times a second, so later weights change no take, while the settings apply
when it is read. Its data is a msgpack map:

version, subject  1; the performer's name while they have no face
stamp, age        the moment that it shows, in seconds: by the sound card's clock, and before the
                  packet's own time
articulation      from 0 to 1: speech, opening, rounding, spread, closure, labiodental, sibilant
stress            from 0 to 1, of a stressed syllable that has just peaked
weights           the SHA-256 of the network's weights
"""

import contextlib
from typing import Annotated, Literal

import msgpack
from pydantic import Field

from charface.engine.events import AUDIO_SENDER, Packet
from charface.face.observation import BadPacket, Observation, Speech
from charface.face.source import Amount, Animator, Source, Timeouts
from charface.util.documents import Model

MICROPHONE = "Microphone"  # the performer, while they have no face

_Fraction = Annotated[float, Field(ge=0, le=1)]


class _Row(Model, extra="ignore"):
    """A packet's data."""

    version: Literal[1] = 1
    subject: str
    stamp: Amount
    age: Annotated[float, Field(ge=-3600, le=3600)]
    articulation: Annotated[list[_Fraction], Field(min_length=7, max_length=7)]
    stress: _Fraction
    weights: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")]


def speech_packet(time: int, subject: str, stamp: float, speech: Speech, age: float = 0) -> Packet:
    """Wrap one row as an event at `time`, in nanoseconds. The rest are as in `Observation`."""
    row = {"version": 1, "subject": subject, "stamp": stamp, "age": age} | speech._asdict()
    return Packet(time, SOURCE.name, AUDIO_SENDER, msgpack.packb(row))


def decode(data: bytes) -> Observation:
    """Validate a packet. The observation has no channels yet. Raises `BadPacket`."""
    row = _validated(data)
    speech = Speech(row.articulation, row.stress, row.weights)
    return Observation(b"", row.subject, None, stamp=row.stamp, age=row.age, speech=speech)


def weights_of(packet: Packet) -> str:
    """Return the SHA-256 of the weights that made a packet, or "" if it holds no speech."""
    if packet.source == SOURCE.name:
        with contextlib.suppress(BadPacket):
            return _validated(packet.data).weights
    return ""


def _validated(data: bytes) -> _Row:
    try:
        return _Row.model_validate(msgpack.unpackb(data))
    except (ValueError, TypeError):
        raise BadPacket("junk", "it is no row of lip sync that this charface knows") from None


def _new_animator() -> Animator:
    from charface.lipsync.animator import SpeechAnimator  # only once there is speech

    return SpeechAnimator()


SOURCE = Source(
    "speech",
    "Lip sync",
    lambda data, _: (decode(data),),
    exact_clock=True,
    part="mouth",
    joins="first face",
    animator=_new_animator,
    is_enabled=lambda tuning: tuning.lip_sync.enabled,
    timeouts=lambda _: Timeouts(idle=1.0),  # once switched off, it must leave no performer behind
)
