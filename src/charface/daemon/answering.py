"""What a request's handler is given, and what it may give back."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from charface.documents import Document, Model


class Later(NamedTuple):
    """A reply that `finish` makes of the future's result."""

    future: Future[Any]
    finish: Callable[[Any], Document] | None  # None if the result is the packed reply


class Arguments(Model, extra="ignore"):
    op: str
    performer: str | None = None
    changes: Document | None = None
    slate: str | None = None
    phones: bool | None = None
    take: str = ""
    fps: Annotated[float, Field(ge=1, le=1000)] = 24
    smoothing: Literal["live", "offline", "off"] = "offline"
    pre_roll: bool = False
    retune: bool = False
    pictures: bool = False
    seconds: Annotated[float, Field(gt=0, le=30)] = 1
    countdown: Annotated[float, Field(ge=0, le=30)] = 3
    profile: Document | None = None
