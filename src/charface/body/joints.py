"""Finds a body's landmarks: which way it faces, then each joint, then the hands close up."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from charface.body import humanoid as h
from charface.body.layers import Layers
from charface.body.looking import Sighting
from charface.body.network import BODY, HAND
from charface.body.shape import Shape
from charface.body.surface import Patches, sample
from charface.geometry.arrays import Array, Floats, Mask
from charface.geometry.rotations import nearest_rotation

_BODY_POINTS, _HAND_POINTS = 12_000, 5_000
_SIDEWAYS_VIEWS = Rotation.from_rotvec(
    [
        (0, 0, 0),
        (0.3, 0.4, 2.9),
        (1.9, -0.7, 0.4),
        (-1.2, 1.5, -0.9),
        (0.5, -2.4, 1),
        (-1.7, 0, 1.9),
    ]
).as_matrix()
_AGREEING = 0.12  # radii between two looks' joints
_FOREARM = 0.35  # of the hand's length: how much of it the hand's network sees


class Stance(NamedTuple):
    landmarks: Floats
    turns: Floats  # (22, 3, 3)
    doubt: float  # how far apart independent looks put the joints, in radii


def body_patches(shape: Shape, seed: int) -> Patches:
    at = sample(shape.vertices, shape.body_faces, _BODY_POINTS, np.random.default_rng(seed))
    return Patches(at.of(shape.vertices), at.normals, BODY.patches)


def find_trunk(net: Layers, patches: Patches, usual: Floats) -> Floats:
    """The chest's turn, by a vote of looks from several sides. A tie goes to the `usual` frame."""
    looks: list[Sighting] = []
    for view in _SIDEWAYS_VIEWS:
        looks.append(Sighting(net, BODY, patches, usual @ view, aligned=False))
        if (
            len(looks) == 2
            and _apart(looks[0].landmarks, looks[1].landmarks) < _AGREEING * patches.radius
        ):
            break
    turns = np.array([look.turns[h.CHEST] for look in looks])
    alike = np.einsum("aij,bij->ab", turns, [*turns, usual]) > 2  # within 60 degrees
    best = (alike @ [*[1] * len(turns), 1.5]).argmax()
    return nearest_rotation(turns[alike[best, :-1]].sum(axis=0))


def find_stance(net: Layers, samplings: list[Patches], trunk: Floats) -> Stance:
    """The middle of two looks at each sampling of the surface, one of them in a mirror."""
    landmarks, turns = [], []
    for patches in samplings:
        plain, mirrored = (Sighting(net, BODY, patches, view) for view in (trunk, trunk * h.MIRROR))
        landmarks += [plain.landmarks, mirrored.landmarks[h.TWINS]]
        turns += [plain.turns, mirrored.turns[h.TWINS[: h.BODY_JOINTS]]]
        trunk = nearest_rotation(np.sum(turns, axis=0)[h.CHEST])
    middle = np.median(landmarks, axis=0)
    doubt = np.mean([_apart(each, middle) for each in landmarks]) / samplings[0].radius
    return Stance(middle, nearest_rotation(np.sum(turns, axis=0)), float(doubt))


def _apart(first: Floats, second: Floats) -> float:
    return float(np.linalg.norm(first - second, axis=1)[: h.BODY_JOINTS].mean())


def look_at_hand(
    net: Layers, shape: Shape, side: int, stance: Stance, skin: Array, prop: Mask
) -> tuple[Sighting, Floats] | None:
    """A close look at one hand, and its 21 landmarks. None if the mesh has no such hand."""
    wrist, faces = stance.landmarks[h.HANDS[side]], shape.body_faces
    gaps = np.linalg.norm(shape.vertices - wrist, axis=1)
    fingertip = np.linalg.norm(stance.landmarks[h.FINGER_TIPS[side]] - wrist, axis=1).max()
    hand = np.where(prop | (gaps > 2.5 * fingertip), 0, skin[:, h.HANDS[side]])
    arm = hand + skin[:, h.LOWER_ARMS[side]]
    faces = faces[(arm[faces].mean(axis=1) > 0.5) & (gaps[faces].min(axis=1) < 2.5 * fingertip)]
    if not (hand[faces] > 0.5).any():
        return None
    at = sample(shape.vertices, faces, 8 * _HAND_POINTS, np.random.default_rng(side))
    points, in_hand = at.of(shape.vertices), at.of(hand[:, None])[:, 0] > 0.5
    gaps = np.linalg.norm(points - wrist, axis=1)
    if in_hand.sum() < 2 * HAND.patches:
        return None
    kept = np.flatnonzero(in_hand | (gaps < 2 * _FOREARM * np.median(gaps[in_hand])))
    mirror, landmarks = h.MIRROR if side else 1, []
    turn = stance.turns[h.HANDS[side]]
    for chosen in (kept[:_HAND_POINTS], kept[::-1][:_HAND_POINTS]):
        look = Sighting(
            net, HAND, Patches(points[chosen], at.normals[chosen], HAND.patches), turn * mirror
        )
        turn = look.turns[0]
        landmarks.append(look.landmarks)
    return look, np.mean(landmarks, axis=0)


def mirror_plane(shape: Shape, frame: Floats) -> float | None:
    """Where along the X axis of `frame` the body is its own mirror image, if it is."""
    at = sample(shape.vertices, shape.body_faces, 8000, np.random.default_rng(0))
    points = at.of(shape.vertices) @ frame
    corners = shape.vertices[shape.body_faces.ravel()] @ frame[:, 0]
    tree, scores = KDTree(points), {}
    for plane in ((corners.min() + corners.max()) / 2, points[:, 0].mean()):
        images = points[:1500] * h.MIRROR + (2 * plane, 0, 0)
        scores[float(plane)] = np.quantile(tree.query(images)[0], 0.9)
    spacing = np.quantile(tree.query(points[:1500], 2)[0][:, 1], 0.9)
    best = min(scores, key=scores.__getitem__)
    return best if scores[best] < 1.25 * spacing else None
