"""Label normalisation: moves artists' joints to Mixamo's placement, and fills in missing ones."""

from typing import NamedTuple

import numpy as np

from charface.autorig.assets import Asset
from charface.character import humanoid
from charface.character.rest_pose import directions, padded, rest_pose_rotations
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import unit

# Measured on the Mixamo rigs among the training characters. Heights run from 0 between the upper
# legs to 1 between the upper arms.
_SPINE_HEIGHTS = np.array([0.11, 0.31, 0.54, 0.81])
_SHOULDER_HEIGHT, _SHOULDER_WIDTH = 1.04, 0.33
# A left hand's knuckles in the T-pose, and its fingers' lengths, for a hand of length 1.
_KNUCKLES = np.array(
    [(0.15, -0.14, -0.07), (0.52, -0.15, 0), (0.53, -0.02, 0), (0.51, 0.09, 0), (0.47, 0.19, 0)]
)
_FINGER_LENGTHS = np.array([0.5, 0.42, 0.46, 0.42, 0.34])
_INFERRED_CONFIDENCE = 0.25  # of a landmark that the rig lacked


class LabelledCharacter(NamedTuple):
    """A character to learn from, in character space."""

    vertices: Float64Array
    faces: Indices
    landmarks: Float64Array  # (65, 3)
    skin: Float64Array  # (vertices, 52)
    confidence: Float64Array  # (65,): each landmark's weight in the loss
    prop: Float64Array  # (vertices,): 1 on rigid accessories


def label_character(asset: Asset) -> LabelledCharacter:
    """Return `asset` with all 65 landmarks and 52 bones' weights, scaled to a height of 1."""
    low, height = asset.vertices.min(axis=0), np.ptp(asset.vertices[:, 2])
    origin = np.array([*asset.joints[humanoid.HIPS, :2], low[2]])
    vertices, landmarks = (
        (asset.vertices - origin) / height,
        padded((asset.joints - origin) / height),
    )
    skin = np.pad(asset.skin, ((0, 0), (0, humanoid.JOINTS - asset.skin.shape[1])))
    skin[skin.sum(axis=1) <= 0, humanoid.HIPS] = 1
    skin = (skin / skin.sum(axis=1, keepdims=True)).astype("f4")
    confidence = np.where(np.isnan(landmarks[:, 0]), _INFERRED_CONFIDENCE, 1.0)
    character = LabelledCharacter(
        vertices, asset.faces, landmarks, skin, confidence, np.zeros(len(vertices))
    )
    rotations = rest_pose_rotations(landmarks)
    _place_torso(character)
    for side in (0, 1):
        _place_toes(character, side)
        _place_fingers(character, side, rotations[humanoid.HANDS[side]])
    return character


def mirrored(character: LabelledCharacter) -> LabelledCharacter:
    """Reflect a character in X, and swap its left and right labels."""
    return character._replace(
        vertices=character.vertices * humanoid.MIRROR,
        faces=character.faces[:, ::-1],
        landmarks=character.landmarks[humanoid.TWINS] * humanoid.MIRROR,
        skin=character.skin[:, humanoid.TWINS[: humanoid.JOINTS]],
        confidence=character.confidence[humanoid.TWINS],
    )


def smoothstep_signed(x: Float64Array) -> Float64Array:
    """Rise smoothly from 0 at -1 to 1 at 1."""
    return smoothstep(x, -1, 1)


def _place_torso(character: LabelledCharacter) -> None:
    landmarks, skin = character.landmarks, character.skin
    legs, arms = (
        landmarks[humanoid.UPPER_LEGS].mean(axis=0),
        landmarks[humanoid.UPPER_ARMS].mean(axis=0),
    )
    span = arms[2] - legs[2]
    if np.isnan(landmarks[humanoid.NECK, 0]):
        landmarks[humanoid.NECK] = landmarks[humanoid.HEAD] - (0, 0, 0.1 * span)
    column = landmarks[: humanoid.NECK + 1][~np.isnan(landmarks[: humanoid.NECK + 1, 0])]
    column = column[column[:, 2].argsort()]
    heights = legs[2] + _SPINE_HEIGHTS * min(span, (landmarks[humanoid.NECK, 2] - legs[2]) / 0.95)
    landmarks[: humanoid.NECK] = np.transpose(
        [np.interp(heights, column[:, 2], axis) for axis in column.T]
    )
    landmarks[: humanoid.NECK, 2] = heights
    above = smoothstep_signed((character.vertices[:, 2:] - heights[1:]) / (0.22 * span))
    fractions = -np.diff(above, prepend=1, append=0)
    skin[:, : humanoid.NECK] = skin[:, : humanoid.NECK].sum(axis=1, keepdims=True) * fractions

    usual = arms + (landmarks[humanoid.UPPER_ARMS] - arms) * _SHOULDER_WIDTH
    usual[:, 2] = legs[2] + _SHOULDER_HEIGHT * span
    own = landmarks[humanoid.SHOULDERS]
    landmarks[humanoid.SHOULDERS] = np.where(np.isnan(own), usual, 0.25 * own + 0.75 * usual)
    landmarks[humanoid.CROWN] = _extent(
        character, [humanoid.HEAD], landmarks[humanoid.HEAD], np.array([0, 0, 1.0]), 0.3 * span
    )
    character.confidence[: humanoid.NECK] = character.confidence[humanoid.SHOULDERS] = 1


def _place_toes(character: LabelledCharacter, side: int) -> None:
    landmarks, foot, toe = character.landmarks, humanoid.FEET[side], humanoid.TOES[side]
    ahead = unit((landmarks[toe] - landmarks[foot]) * (1, 1, 0))
    if not ahead[1] < -0.5:
        ahead = np.array([0, -1.0, 0])
    sole = landmarks[foot] * (1, 1, 0.1)
    landmarks[humanoid.TOE_TIPS[side]] = tip = _extent(character, [foot, toe], sole, ahead, 0.03)
    if np.isnan(landmarks[toe, 0]):
        landmarks[toe] = sole + 0.6 * (tip - sole)
        _split_weights(character, foot, toe, tip)


def _place_fingers(character: LabelledCharacter, side: int, rotation: Float64Array) -> None:
    landmarks, hand, fingers = character.landmarks, humanoid.HANDS[side], humanoid.FINGERS[side]
    rotation = rotation * (humanoid.MIRROR if side else 1)
    tip = _extent(character, list(humanoid.HAND_BONES[side]), landmarks[hand], rotation[:, 0], 0.02)
    length = np.linalg.norm(tip - landmarks[hand])
    for number, (chain, end) in enumerate(zip(fingers, humanoid.FINGER_TIPS[side], strict=True)):
        known = chain[~np.isnan(landmarks[chain, 0])]
        if not len(known):
            along = (
                rotation
                @ humanoid.T_FRAMES[humanoid.FINGERS[0, number, 0], :, 1]
                * _FINGER_LENGTHS[number]
            )
            steps = np.array([0, 0.38, 0.7, 1])[:, None] * along
            landmarks[[*chain, end]] = landmarks[hand] + length * (
                rotation @ _KNUCKLES[number] + steps
            )
            continue
        last = known[-1]
        along = directions(landmarks)[known[-2]] if len(known) > 1 else rotation[:, 0]
        owned = character.vertices[character.skin[:, last] > 0.5]
        if len(owned):  # the last bone may bend away from the one before
            along = unit(along + unit(owned.mean(axis=0) - landmarks[last]))
        landmarks[end] = _extent(
            character, [last], landmarks[last], np.nan_to_num(along), 0.08 * length
        )
        character.confidence[end] = 1
        for index, joint in enumerate(chain):
            if np.isnan(landmarks[joint, 0]):
                following = [*known[known > joint], end][0]
                before = humanoid.PARENTS[joint]
                fraction = 1 / (4 - index) if following == end else 0.5
                landmarks[joint] = landmarks[before] + fraction * (
                    landmarks[following] - landmarks[before]
                )
                if index:
                    _split_weights(character, before, joint, landmarks[following])


def _extent(
    character: LabelledCharacter,
    bones: list[int],
    start: Float64Array,
    along: Float64Array,
    least: float,
) -> Float64Array:
    """The point from `start` in the direction `along` at which these bones' flesh ends."""
    flesh = character.vertices[character.skin[:, bones].sum(axis=1) > 0.4]
    far = np.quantile((flesh - start) @ along, 0.98) if len(flesh) else least
    return np.asarray(start + along * max(far, least))


def _split_weights(
    character: LabelledCharacter, parent: int, joint: int, tail: Float64Array
) -> None:
    """Give a new joint those of its parent's weights that lie beyond it."""
    bone = tail - character.landmarks[joint]
    beyond = smoothstep_signed(
        (character.vertices - character.landmarks[joint]) @ bone / (0.4 * bone @ bone + 1e-12)
    )
    character.skin[:, joint] += character.skin[:, parent] * beyond
    character.skin[:, parent] *= 1 - beyond
