"""Where to crop a picture for the pose and hand networks. Points are (2,) in pixels."""

import math

import numpy as np

from charface.geometry.arrays import Float64Array
from charface.vision.body.person import FaceBox
from charface.vision.trackers.networks import Crop

_MIN_SIDE = 8.0  # pixels
_PALM_AND_FIRST_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


def crop_along(centre: Float64Array, up: Float64Array, side: float, ahead: float = 0.0) -> Crop:
    """A crop whose top lies towards `up`, moved that way from `centre` by `ahead` pixels."""
    angle = math.atan2(up[0], -up[1])
    x, y = centre[0] + ahead * math.sin(angle), centre[1] - ahead * math.cos(angle)
    return Crop(float(x), float(y), max(float(side), _MIN_SIDE), angle)


def body_crop(mid_hip: Float64Array, over_head: Float64Array) -> Crop:
    """The pose network's crop, from its two alignment points."""
    return crop_along(mid_hip, over_head - mid_hip, 2.5 * math.dist(mid_hip, over_head))


def body_crop_under(face: FaceBox) -> Crop:
    """A guess at the crop of the upright body that has this face, by an adult's proportions."""
    return Crop(face.x, face.y + 3.5 * face.side, max(11 * face.side, _MIN_SIDE), 0)


def hand_crop(points: Float64Array) -> Crop:
    """The hand network's crop, from its own points, (21, 2): the fingers point up."""
    up = (points[5] + 2 * points[9] + points[13]) / 4 - points[0]
    angle = math.atan2(up[0], -up[1])
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    upright = points[_PALM_AND_FIRST_JOINTS] @ axes.T
    low, high = upright.min(axis=0), upright.max(axis=0)
    width, height = high - low
    return crop_along((low + high) / 2 @ axes, up, 2 * max(width, height), ahead=0.1 * height)


def rough_hand_crop(
    wrist: Float64Array, index: Float64Array, pinky: Float64Array, min_side: float
) -> Crop:
    """A generous crop round a hand, from the pose's wrist and two knuckles."""
    knuckles = (2 * index + pinky) / 3
    length = math.dist(knuckles, wrist)
    return crop_along(knuckles, knuckles - wrist, max(5.4 * length, min_side), ahead=0.2 * length)


def crop_offset(crop: Crop, ideal: Crop) -> float:
    """How far `crop` is from `ideal`: the worst of its shift in sides, scale and rotation."""
    shift = math.hypot(crop.x - ideal.x, crop.y - ideal.y) / crop.side
    rotation = abs(math.remainder(crop.angle - ideal.angle, math.tau))
    return max(shift, abs(math.log(ideal.side / crop.side)) / 2, rotation / 4)


def eased(crop: Crop, ideal: Crop, tolerance: float) -> Crop:
    """Move `crop` towards `ideal`: hardly at all for noise, and all the way from `tolerance` on.

    A network's points shift a little with its crop, so a crop that shakes adds jitter.
    """
    weight = min(crop_offset(crop, ideal) / tolerance, 1.0)
    x, y, side = (old + weight * (new - old) for old, new in zip(crop[:3], ideal[:3], strict=True))
    rotation = math.remainder(ideal.angle - crop.angle, math.tau)
    return Crop(x, y, side, crop.angle + weight * rotation)
