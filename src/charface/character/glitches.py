"""Bridges the frames in which motion capture lost its markers, and a foot darts out and back."""

import numpy as np
from scipy import ndimage

from charface.character.motion import SOLE_JOINTS, Motion
from charface.character.motion_cycle import rotation_vectors
from charface.geometry.arrays import Mask
from charface.geometry.rotations import matrices_from_rotvecs

# No foot goes this fast, in leg lengths a second, and as fast the other way so soon after. A kick,
# an impact and a cut all lack the return.
_DARTING, _REVERSAL_SECONDS = 8.0, 0.02
_MARGIN_SECONDS = 0.02  # in which a file's own filter spreads a glitch
_LONGEST_SECONDS = 0.25  # a longer bridge would lose a step


def without_glitches(motion: Motion) -> Motion:
    """Interpolate the body across each glitch, and say so. Other frames stay as they are."""
    rotations, positions, times = motion.rotations.copy(), motion.positions.copy(), []
    for (span,) in ndimage.find_objects(ndimage.label(_glitched(motion))[0]):
        before, after = span.start - 1, span.stop
        if before < 0 or after == len(rotations) or after - before > _LONGEST_SECONDS * motion.fps:
            continue
        weights = np.linspace(0, 1, after - before + 1)[1:-1, None, None]
        turn = rotation_vectors(rotations[[before]], rotations[[after]])
        rotations[span] = rotations[before] @ matrices_from_rotvecs(turn * weights)
        positions[span] = positions[before] * (1 - weights) + positions[after] * weights
        times.append(span.start / motion.fps)
    if not times:
        return motion
    where = f"at {times[0]:.1f} s"
    if len(times) > 1:
        where = f"in {len(times)} places, from {times[0]:.1f} to {times[-1]:.1f} s"
    note = f"A foot of {motion.name} jumps out and back {where}. Those frames are interpolated."
    return motion._replace(rotations=rotations, positions=positions).with_note(note)


def _glitched(motion: Motion) -> Mask:
    """Return the frames in and around the reversals that no foot can make, (frames,)."""
    velocities = np.diff(motion.positions[:, SOLE_JOINTS], axis=0) * motion.fps
    speeds = np.linalg.norm(velocities, axis=2)
    glitched = np.zeros(len(motion.positions), bool)
    margin = round(_MARGIN_SECONDS * motion.fps)
    for lag in range(1, int(_REVERSAL_SECONDS * motion.fps) + 1):
        # The slower of two steps, along the line of the other.
        opposed = -np.vecdot(velocities[:-lag], velocities[lag:])
        reverses = opposed > _DARTING * np.maximum(speeds[:-lag], speeds[lag:])
        for step in np.flatnonzero(reverses.any(axis=1)):
            glitched[max(step + 1 - margin, 0) : step + 1 + lag + margin] = True
    return glitched
