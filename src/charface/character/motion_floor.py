"""Finds a motion's floor. Lengths are in leg lengths.

The skeleton and the format say where it can be. A clip only chooses among those places, so a jump,
a fall or a flight keeps its height, however little of the clip is on the ground.

A skeleton that stands at rest has its floor under those soles. One that rests with its hips at the
origin, as most BVH do, has it at zero, or under the resting soles if the clip stands there. Planted
feet near either correct a capture's offset. A clip that goes well below has it at its lowest point.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from charface.character import humanoid
from charface.character.motion import SOLE_JOINTS, Motion
from charface.geometry.arrays import Float64Array

_LEAST_FLESH = 0.04  # around any joint
_NEAR = 0.15  # a body that comes this near to a floor, from either side, is on that floor
_GLITCH_SECONDS = 0.05  # a dip that is no longer tells nothing
_PLANTED_SPEED = 0.15  # a second
_SOLE_ERROR = (0.01, 0.12)  # a planted foot this far from the floor shows a capture's offset


def lowest_points(motion: Motion) -> Float64Array:
    """Return the height of the body's lowest point, (frames,), with the least flesh it can have."""
    flesh = np.full(humanoid.BODY_JOINTS, _LEAST_FLESH)
    flesh[SOLE_JOINTS] = motion.rest[SOLE_JOINTS, 2]
    return np.asarray((motion.positions[:, : humanoid.BODY_JOINTS, 2] - flesh).min(axis=1))


def on_its_floor(motion: Motion, floors: Sequence[float], exact: bool = False) -> Motion:
    """Move a motion so that its floor is at zero, and its hips start above the origin.

    `floors` are the heights at which the floor can be, the likeliest first. That one is `exact` if
    the skeleton stands on it at rest. With none, the floor is at the motion's lowest point.
    """
    lowest = lowest_points(motion)
    window = 2 * round(_GLITCH_SECONDS * motion.fps) + 1
    deepest = median_filter(lowest, window, mode="nearest").min()
    floor = next((each for each in floors if abs(deepest - each) < _NEAR), None)
    if floor is not None:
        if not (exact and floor == floors[0]):
            floor += _sole_offset(motion, lowest - floor)
    elif floors and deepest > floors[0]:
        floor = floors[0]
        if lowest.min() > floor + _NEAR:
            motion = motion.with_note(f"{motion.name} never touches its floor, and stays above it.")
    else:
        floor = deepest
        if floors:
            motion = motion.with_note(
                f"{motion.name} goes below its floor, so its lowest point is taken as the floor."
            )
    return motion._replace(positions=motion.positions - (0, 0, floor)).cut(slice(None))


def _sole_offset(motion: Motion, lowest: Float64Array) -> float:
    """How far above the floor planted feet are. In motion capture that is a few centimetres.

    `lowest`, (frames,), is the body's height above that floor.
    """
    span = max(round(2 * _GLITCH_SECONDS * motion.fps), 1)
    soles = motion.positions[:, SOLE_JOINTS]
    speeds = np.linalg.norm(soles[span:] - soles[:-span], axis=2) * motion.fps / span
    heights = soles[..., 2] - motion.rest[SOLE_JOINTS, 2]
    bearing = heights <= lowest_points(motion)[:, None]
    planted = (bearing[span:] & (speeds < _PLANTED_SPEED)).any(axis=1)
    offsets = lowest[span:][planted & (np.abs(lowest[span:]) < _SOLE_ERROR[1])]
    offset = float(np.median(offsets)) if len(offsets) else 0.0
    return offset if abs(offset) > _SOLE_ERROR[0] else 0.0
