"""The stored format of the engine's state. These schemas alone decide what is written and read.

Each step of a feed has its own, with its own version.
"""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from charface.body.pipeline import FILTERED_LENGTH, ROW_LENGTH
from charface.face.channels import POSE, RAW
from charface.face.fusion import HISTORY_COLUMNS, LAGS, MAX_HISTORY_ROWS
from charface.face.one_euro_filter import MAX_NAMES
from charface.face.source import Amount, State

# By each step's stored name: its schema, and the object that has the schema's fields.
StoredSteps = dict[str, tuple[type[State], object]]

_Duration = Annotated[float, Field(ge=0)]
_Weight = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=0, le=2**60)]
_Angles = Annotated[list[Amount], Field(min_length=3, max_length=3)]
_Row = Annotated[list[Amount], AfterValidator(np.array)]
_RawRow = Annotated[
    list[Amount], Field(min_length=len(RAW), max_length=len(RAW)), AfterValidator(np.array)
]
_PoseRow = Annotated[list[Amount], Field(min_length=len(POSE)), AfterValidator(np.array)]
_BodyRow = Annotated[
    list[Amount], Field(min_length=ROW_LENGTH, max_length=ROW_LENGTH), AfterValidator(np.array)
]
_FilteredBodyRow = Annotated[
    list[Amount],
    Field(min_length=FILTERED_LENGTH, max_length=FILTERED_LENGTH),
    AfterValidator(np.array),
]
_History = Annotated[
    list[Annotated[list[Amount], Field(min_length=HISTORY_COLUMNS, max_length=HISTORY_COLUMNS)]],
    Field(max_length=MAX_HISTORY_ROWS),
    AfterValidator(lambda rows: np.reshape(rows, (-1, HISTORY_COLUMNS))),
]


class PerformerState(State):
    """A performer's name and numbering, stored with each of their feeds."""

    name: str
    frame_time: int  # relative to the snapshot
    seq: _Count


class FeedState(State):
    """A feed's identity and counters. Its times are relative to the snapshot."""

    origin: str
    device: bytes
    subject: str
    sender: str
    heard: int
    former_subject: str | None
    renamed: int
    tracked: bool
    packets: _Count
    eased: _Count


class ClockState(State):
    """A `SenderClock`."""

    newest: float | None
    seen: Annotated[list[tuple[float, int]], AfterValidator(dict)]
    trust: int
    last_step: float
    period: _Duration
    stale_for: float
    lost: _Count


class RateState(State):
    """A `DriftDetector`. The defaults are for a take of revision 1, which stores none."""

    floors: list[Amount] = Field(default_factory=list, max_length=100)
    ticked: _Duration = 0.0
    waited: _Duration = 0.0
    listened: _Duration = 0.0
    running: bool = False
    failed: bool = False


class FaceFilterState(State):
    """The one-euro filter of a face's channels."""

    value: _RawRow | None
    speed: _RawRow | None


class BodyFilterState(State):
    """The one-euro filter of a body's rotations and root."""

    value: _FilteredBodyRow | None
    speed: _FilteredBodyRow | None


class HeadState(State):
    """A `HeadRest`."""

    frames: _Count
    total: _Angles
    angles: _Angles | None
    former: _Angles | None
    rotation: tuple[Amount, Amount, Amount, Amount]
    given: _Angles | None = None


class ExtrasState(State):
    """The one-euro filter of an estimator's extras."""

    value: _Row | None = None
    speed: _Row | None = None
    names: list[str] = Field(max_length=MAX_NAMES)


class _PresenceState(State):
    lost_for: _Duration | None
    glide: _Duration
    glided: _Duration
    weight: _Weight = 1.0
    origin_weight: _Weight = 1.0


class FacePresenceState(_PresenceState):
    """A face's `Presence`."""

    shown: _PoseRow
    origin: _PoseRow | None


class BodyPresenceState(_PresenceState):
    """A `BodyPresence`."""

    shown: _BodyRow
    origin: _BodyRow | None


class InterpolationState(State):
    """A body's `Interpolation`."""

    shown: _BodyRow | None
    lag: _Duration


class TravelState(State):
    """A body's `Travel`."""

    centre: tuple[Amount, Amount]
    shown: tuple[Amount, Amount]


class NeckState(State):
    """A body's `Neck`."""

    facing: Amount
    centred: Amount | None
    held: tuple[Amount, Amount, Amount]
    trust: _Weight


class FusionState(State):
    """A performer's `Fusion`, stored with their mouth's feed."""

    clock: Amount
    backlog: _Duration
    pictures: _History
    sounds: Annotated[_History, Field(min_length=1)]
    period: _Duration
    age: Amount
    covered: bool
    correlations: Annotated[
        list[Amount], Field(min_length=len(LAGS), max_length=len(LAGS)), AfterValidator(np.array)
    ]
    lag: Amount | None
    correlated: _Weight
    concordance: Amount
    evidence: Annotated[float, Field(gt=0, le=1)]
    agreement: _Weight
    hidden_for: _Duration
    takeover: _Weight
    cover: _Weight


class MemoryState(State):
    """Whose decoder memory it is, and when it was last used, relative to the snapshot."""

    origin: str
    source: str
    sender: str
    used: int
