"""What can happen to a stage, and the frames that come of it.

Times are whole nanoseconds on any one clock, so that a replay's steps are exactly the live ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charface.channels import Floats
from charface.documents import Document
from charface.pipeline.head import Quaternion
from charface.pipeline.recipe import Recipe
from charface.sources.livelink import Packet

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


class Frame(NamedTuple):
    performer: str
    seq: int
    time: int  # of arrival, made to rise strictly
    elapsed: float  # seconds since the performer's first packet, by their clock where it is sane
    packet: Packet | None  # None for a frame that eases a silent performer to rest
    tracked: bool
    recipe: Recipe
    pose: Floats  # in the order of `channels.POSE`, before gains
    values: NDArray[np.float32]  # in the order of `recipe.controls`
    head: Quaternion
