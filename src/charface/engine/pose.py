"""What a stage gives for each packet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charface.engine.recipe import Recipe
from charface.face.channels import Floats
from charface.geometry.rotations import Quaternion
from charface.inputs.livelink import Packet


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
