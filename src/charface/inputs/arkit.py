"""What apps that send ARKit's weights have in common: their names, sides and angles."""

import math
import re

import numpy as np

from charface.face.channels import CHANNEL_INDEX, HEAD, RAW, SIDES, WEIGHTS, opposite
from charface.face.observation import BadPacket, not_finite
from charface.geometry.arrays import Float64Array
from charface.targets.names import arkit_name

# A row of an app's values has its weights by its own names, then these, in degrees.
YAW, PITCH, ROLL = range(len(WEIGHTS), len(WEIGHTS) + 3)
WIDTH = ROLL + 1
# Radians that an eye rotates for a weight of 1, as measured in Live Link Face's packets.
EYE_YAW, EYE_PITCH = 0.58, 0.61


def _spellings(name: str) -> list[str]:
    """EyeBlinkLeft as apps write it: also EyeBlink_L, and each in camel case and lower case."""
    spellings = []
    for each in (name, re.sub("(L)eft$|(R)ight$", r"_\1\2", name)):
        spellings += [each, arkit_name(each), each.lower()]
    return spellings


INDEX_BY_SPELLING = {
    spelling: CHANNEL_INDEX[name] for name in WEIGHTS for spelling in _spellings(name)
}


def conversion_matrix(scale: float, swapped: bool) -> Float64Array:
    """Build the (61, 55) matrix from an app's row to `channels.RAW`.

    Weights are multiplied by `scale`, and the eyes' angles come from them. If `swapped`, the app's
    Left is the performer's right. Its head angles are positive to the performer's right, down,
    and towards the left shoulder.
    """
    matrix = np.zeros((len(RAW), WIDTH))
    for name in WEIGHTS:
        matrix[CHANNEL_INDEX[name], CHANNEL_INDEX[opposite(name) if swapped else name]] = scale
    matrix[HEAD, YAW:] = -math.pi / 180 * np.eye(3)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        inward, outward, down, up = (
            matrix[CHANNEL_INDEX[f"EyeLook{way}{side}"]] for way in ("In", "Out", "Down", "Up")
        )
        # Live Link Face names each eye's angles after the other side's weights.
        matrix[CHANNEL_INDEX[f"{opposite(side)}EyeYaw"]] = sign * EYE_YAW * (inward - outward)
        matrix[CHANNEL_INDEX[f"{opposite(side)}EyePitch"]] = EYE_PITCH * (down - up)
    return matrix


def to_channels(row: list[float], matrix: Float64Array) -> Float64Array:
    """Apply a `conversion_matrix` to a row. Raises BadPacket if the row is not finite."""
    if not -1e30 < sum(map(abs, row)) < 1e30:
        raise not_finite()
    channels: Float64Array = matrix.dot(row)
    return channels


def check_size(data: bytes, limit: int) -> None:
    """Raise BadPacket if a datagram has over `limit` bytes."""
    if len(data) > limit:
        raise BadPacket("size", f"it has {len(data):,} bytes, and the limit is {limit:,}")
