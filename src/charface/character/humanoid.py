"""The skeleton that every rig has: its joints, their names, and its T-pose.

A bone is named after the joint at its head. *Landmarks* are the 52 joints, then the 13 tips at
which the last bones end: the crown, the toes and the fingers.
"""

import numpy as np

from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.skeleton import Hierarchy

FINGER_NAMES = ("thumb", "index", "middle", "ring", "pinky")
_TORSO = {
    "hips": "Hips",
    "spine": "Spine",
    "chest": "Spine1",
    "upper_chest": "Spine2",
    "neck": "Neck",
    "head": "Head",
}
_ARM = {"shoulder": "Shoulder", "upper_arm": "Arm", "lower_arm": "ForeArm", "hand": "Hand"}
_LEG = {"upper_leg": "UpLeg", "lower_leg": "Leg", "foot": "Foot", "toe_base": "ToeBase"}
_HAND = {f"hand_{name}_{n}": f"Hand{name.title()}{n}" for name in FINGER_NAMES for n in (1, 2, 3)}
_IN_MIXAMO = _TORSO | {
    f"{side[0].lower()}_{ours}": side + theirs
    for limb in (_ARM, _LEG, _HAND)
    for side in ("Left", "Right")
    for ours, theirs in limb.items()
}
NAMES = tuple(_IN_MIXAMO)
MIXAMO_NAMES = tuple(f"mixamorig:{name}" for name in _IN_MIXAMO.values())

BODY_JOINTS, JOINTS, LANDMARKS = 22, 52, 65
HIPS, SPINE, CHEST, UPPER_CHEST, NECK, HEAD = range(6)
# Left, then right.
SHOULDERS, UPPER_ARMS, LOWER_ARMS, HANDS = ([joint, joint + 4] for joint in range(6, 10))
UPPER_LEGS, LOWER_LEGS, FEET, TOES = ([joint, joint + 4] for joint in range(14, 18))
FINGERS = np.arange(BODY_JOINTS, JOINTS).reshape(2, 5, 3)  # by side, finger and segment
CROWN, TOE_TIPS = 52, [53, 54]
FINGER_TIPS = np.arange(55, LANDMARKS).reshape(2, 5)
HAND_BONES = np.column_stack([HANDS, FINGERS.reshape(2, -1)])  # (2, 16)
HAND_LANDMARKS = np.column_stack([HAND_BONES, FINGER_TIPS])  # (2, 21)

# Of every landmark.
PARENTS: Indices = np.array(
    [
        *(-1, 0, 1, 2, 3, 4, 3, 6, 7, 8, 3, 10, 11, 12, 0, 14, 15, 16, 0, 18, 19, 20),
        *(p for side in (0, 1) for f in FINGERS[side] for p in (HANDS[side], f[0], f[1])),
        *(HEAD, *TOES, *FINGERS[..., 2].flat),
    ]
)
HIERARCHY = Hierarchy(PARENTS[:JOINTS])
# The landmark at which each bone ends.
TAILS: Indices = np.array([np.argmax(joint == PARENTS) for joint in range(JOINTS)])
TAILS[HANDS] = FINGERS[:, 2, 0]

_SIDED = np.column_stack(
    [
        SHOULDERS,
        UPPER_ARMS,
        LOWER_ARMS,
        UPPER_LEGS,
        LOWER_LEGS,
        FEET,
        TOES,
        TOE_TIPS,
        HAND_LANDMARKS,
    ]
)
# Each landmark's twin on the other side.
TWINS: Indices = np.arange(LANDMARKS)
TWINS[_SIDED] = _SIDED[::-1]
MIRROR = np.array([-1.0, 1, 1])

# The bones that lie the same way in everyone's T-pose. The others' slopes are the character's own.
LIMBS = np.isin(
    range(JOINTS), [*UPPER_ARMS, *LOWER_ARMS, *UPPER_LEGS, *LOWER_LEGS, *HAND_BONES.flat]
)


def _t_pose_frames() -> Float64Array:
    along, across = np.tile([0.0, 0, 1], (JOINTS, 1)), np.tile([0.0, -1, 0], (JOINTS, 1))
    arm = [SHOULDERS[0], UPPER_ARMS[0], LOWER_ARMS[0], *HAND_BONES[0]]
    along[arm], across[arm] = (1, 0, 0), (0, 0, -1)
    along[FINGERS[0, 0]] = (0.8, -0.4, -0.44)
    along[[UPPER_LEGS[0], LOWER_LEGS[0]]] = (0, 0, -1)
    along[[FEET[0], TOES[0]]] = (0, -0.88, -0.48), (0, -1, 0)
    across[[FEET[0], TOES[0]]] = (0, 0, 1)
    left, right = _SIDED[:, _SIDED[0] < JOINTS]
    along[right], across[right] = along[left] * MIRROR, across[left] * MIRROR
    x = np.cross(along, across)
    frames = np.stack([x, along, np.cross(x, along)], axis=-1)
    return np.asarray(frames / np.linalg.norm(frames, axis=1, keepdims=True))


# Each bone's axes in the T-pose, as columns, (52, 3, 3). As in Mixamo's rigs, Y runs along the
# bone, and Z points forward on the spine and legs, down on the arms and up on the feet.
T_FRAMES = _t_pose_frames()


def merge_skin_weights(skin: Float64Array, kept: Indices) -> Float64Array:
    """Weights for the `kept` joints alone: each other's go to its nearest kept ancestor."""
    heirs = np.zeros((skin.shape[1], len(kept)), skin.dtype)
    for joint in range(skin.shape[1]):
        ancestor = joint
        while ancestor not in kept and ancestor > 0:
            ancestor = PARENTS[ancestor]
        heirs[joint, np.argmax(kept == ancestor)] = 1
    return skin @ heirs


def mirror_rotations(rotations: Float64Array) -> Float64Array:
    """The mirror image of a pose, (..., 52, 3, 3)."""
    return np.asarray(rotations[..., TWINS[:JOINTS], :, :] * np.outer(MIRROR, MIRROR))
