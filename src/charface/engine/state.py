"""A performer as plain data, so that a take can begin in mid-performance.

The keys are the fields of `Performer` and of its parts, and they are stored in takes. The models
here say what may be read back: a new field needs a default, and a renamed one a migration.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from charface.documents import Document, Model
from charface.engine.clock import SenderClock
from charface.engine.performer import Performer
from charface.face.channels import POSE, RAW, Source
from charface.face.filter import OneEuroFilter
from charface.face.head import HeadRest
from charface.face.pipeline import Pipeline
from charface.face.presence import Presence
from charface.webcam.corrections import GazeHold

_TIMES = ("heard", "frame_time", "renamed")

Amount = Annotated[float, Field(ge=-1e9, le=1e9)]
Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0, le=2**60)]
Angles = Annotated[list[Amount], Field(min_length=3, max_length=3)]
Row = Annotated[list[Amount], AfterValidator(np.array)]
RawRow = Annotated[
    list[Amount], Field(min_length=len(RAW), max_length=len(RAW)), AfterValidator(np.array)
]
PoseRow = Annotated[list[Amount], Field(min_length=len(POSE)), AfterValidator(np.array)]
GazeRow = Annotated[list[Amount], Field(min_length=10, max_length=10), AfterValidator(np.array)]


class _Clock(Model):
    newest: float | None
    seen: Annotated[list[tuple[float, int]], AfterValidator(dict)]
    trust: int
    last_step: float
    period: Seconds
    stale_for: float
    lost: Count


class _Filter(Model):
    value: RawRow | None
    speed: RawRow | None


class _Extras(Model):
    value: Row | None = None
    speed: Row | None = None


class _Head(Model):
    frames: Count
    total: Angles
    angles: Angles | None
    former: Angles | None
    rotation: tuple[Amount, Amount, Amount, Amount]
    given: Angles | None = None


class _Presence(Model):
    shown: PoseRow
    origin: PoseRow | None
    lost_for: Seconds | None
    glide: Seconds
    glided: Seconds


class _Gaze(Model):
    held: GazeRow | None = None
    settled: Amount = 0.0


class _Pipeline(Model):
    filter: _Filter
    head: _Head
    presence: _Presence
    gaze: _Gaze = _Gaze()
    extras: _Extras = _Extras()


class Snapshot(Model):
    device: bytes
    subject: str
    name: str
    sender: str
    heard: int
    frame_time: int
    source: Source = "livelink"
    former_subject: str | None
    renamed: int
    tracked: bool
    seq: Count
    packets: Count
    elapsed: Seconds
    eased: Count
    clock: _Clock
    pipeline: _Pipeline


def freeze(performer: Performer, now: int) -> Document:
    """Times become relative to `now`."""
    state: Document = _plain(performer)
    return state | {key: state[key] - now for key in _TIMES}


def thaw(state: Document, now: int) -> Performer:
    fields = dict(stored := Snapshot(**state))
    fields |= {key: fields[key] + now for key in _TIMES}
    stages = stored.pipeline
    fields["clock"] = SenderClock(**dict(stored.clock))
    fields["pipeline"] = Pipeline(
        OneEuroFilter(**dict(stages.filter)),
        HeadRest(**dict(stages.head)),
        Presence(**dict(stages.presence)),
        GazeHold(**dict(stages.gaze)),
        OneEuroFilter(**dict(stages.extras)),
    )
    return Performer(**fields)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return list(value.items())
    if hasattr(value, "__dataclass_fields__"):
        return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return value
