"""What a source yields, a take stores and a stage plays.

Times are whole nanoseconds on any one clock, so that a replay's steps are exactly the live ones.
"""

from typing import NamedTuple

from charface.documents import Document
from charface.engine.recipe import Recipe

SECOND = 1_000_000_000


class Datagram(NamedTuple):
    time: int
    sender: str
    data: bytes


class Sighting(NamedTuple):
    """What the webcam's tracker saw: a packed `sources.webcam.Picture`."""

    time: int
    data: bytes
    sender: str = "webcam"


class Retune(NamedTuple):
    time: int
    recipe: Recipe


class Recentre(NamedTuple):
    time: int
    performer: str | None  # None for everyone


class Restore(NamedTuple):
    """Performers as they stood where a take begins."""

    time: int
    performers: list[Document]


Input = Datagram | Sighting
Event = Input | Retune | Recentre | Restore
