"""Makes a shot's one motion from a captured body, and from a motion that plays the rest."""

from charface.body.motion import captured_motion
from charface.body.pose import SkeletonPose
from charface.body.quaternions import IDENTITY_WXYZ, slerp
from charface.body.rest import RELAXED_WXYZ
from charface.character import humanoid
from charface.character.motion import Motion, inherit, joint_positions
from charface.character.rest_pose import local_rotations
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import wxyz_from_matrices
from charface.offline.body_gaps import held_through_gaps

_NECK_AND_HEAD = [humanoid.NECK, humanoid.HEAD]  # the face's plan turns those


def drives_legs(captured: SkeletonPose) -> bool:
    """Whether a clip moves the legs, in any frame."""
    return bool(captured.confidence[:, humanoid.UPPER_LEGS].any())


def body_motion(captured: SkeletonPose, under: Motion | None, fps: float) -> Motion:
    """Return the capture as a motion. `under`, of the same frames, plays what that does not drive.

    With `under`, the hips are its own.
    """
    held, weights = held_through_gaps(captured, fps)
    if under:
        weights[:, humanoid.HIPS] = 0
    wxyz = slerp(_local_wxyz(under) if under else RELAXED_WXYZ, held.rotations_wxyz, weights)
    wxyz[:, _NECK_AND_HEAD] = IDENTITY_WXYZ
    held.confidence[:, _NECK_AND_HEAD] = 0
    motion = captured_motion(held._replace(rotations_wxyz=wxyz), fps, "The take")
    if under is None:
        return motion
    known = motion.known | under.known
    known[_NECK_AND_HEAD] = False
    hips = under.positions[:, humanoid.HIPS, None]
    positions = joint_positions(under.rest, motion.rotations) + hips
    return under._replace(rotations=motion.rotations, known=known, positions=positions, period=0)


def _local_wxyz(motion: Motion) -> Float64Array:
    """Each joint's rotation relative to its parent, (frames, 52, 4)."""
    return wxyz_from_matrices(local_rotations(inherit(motion.rotations, motion.known)))
