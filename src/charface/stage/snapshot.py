"""A performer as plain data, so that a take can begin in mid-performance.

The keys are the fields of `Performer` and of its parts, and they are stored in takes: a field
may be added with a default, but renaming or removing one needs a migration here.
"""

from dataclasses import is_dataclass
from typing import Any

import numpy as np

from charface.documents import Document
from charface.pipeline.filter import OneEuroFilter
from charface.pipeline.head import HeadRest
from charface.pipeline.pipeline import Pipeline
from charface.pipeline.presence import Presence
from charface.pipeline.webcam import GazeHold
from charface.stage.clock import SenderClock
from charface.stage.performer import Performer

_TIMES = ("heard", "frame_time", "renamed")


def freeze(performer: Performer, now: int) -> Document:
    """Times become relative to `now`."""
    state: Document = _plain(performer)
    return state | {key: state[key] - now for key in _TIMES}


def thaw(state: Document, now: int) -> Performer:
    stages = state["pipeline"]
    pipeline = Pipeline(
        OneEuroFilter(**_with_arrays(stages["filter"])),
        HeadRest(**stages["head"]),
        Presence(**_with_arrays(stages["presence"])),
        GazeHold(**_with_arrays(stages.get("gaze", {}))),
        OneEuroFilter(**_with_arrays(stages.get("extras", {}))),
    )
    clock = SenderClock(**state["clock"] | {"seen": dict(state["clock"]["seen"])})
    times = {key: state[key] + now for key in _TIMES}
    parts: Document = {"clock": clock, "pipeline": pipeline}
    return Performer(**state | times | parts)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return list(value.items())
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return value


def _with_arrays(state: Document) -> Document:
    return {key: np.array(item) if isinstance(item, list) else item for key, item in state.items()}
