"""Looks at a possible face from straight ahead, and measures how much it is like one."""

from typing import NamedTuple

import numpy as np

from charface.autorig.face.detection.landmark_sets import (
    CHIN,
    FOREHEAD,
    LEFT_SIDE,
    RIGHT_SIDE,
    eye_centres,
)
from charface.autorig.face.detection.scene import Render, Scene, similarity
from charface.autorig.face.detection.symmetry import face_axes, mirror_plane, upright
from charface.autorig.face.detection.tracking import track
from charface.autorig.face.view import Window
from charface.geometry.align import transformed
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import unit
from charface.vision.trackers.table import Tracker

REACH = 4.0  # eye distances: what lies farther from the eyes is left out of a close-up
CREASE = 0.04  # eye distances: about the width of the line between two lips
_MIDDLE = -0.45  # the y of the middle of a face
WINDOW = Window.around(0, _MIDDLE, 5.4, 5.4, 384)  # in face space
_CROPS = [Window.around(0, _MIDDLE, side, side, 320) for side in (3.9, 5.4)]
_MOST_LOOKS = 4
_SETTLED = 0.12  # eye distances: how far a look may move the face, if the next is to be the last
_ASTRAY = 0.5  # eye distances: an answer whose eyes are farther than this is about something else
_STEADY = 0.03  # eye distances: the scatter of the tracker's answers on a human face
_TRACKER_PITCH = np.radians(7)  # it takes a level face, in a view without perspective, to look down
_HUMAN_PITCH_ERROR, _PITCH_ERROR = 13, 25  # degrees: the most on a lifelike face, and on any other


class CloseUp(NamedTuple):
    """What the tracker makes of a face that is seen from straight ahead."""

    to_face: Float64Array  # (4, 4): from the scene's space
    render: Render  # in face space
    in_colour: bool  # or else it was tracked as clay
    landmarks: Float64Array  # (468, 3): in face space, with the tracker's own relief
    votes: float  # the fraction of differently lit and framed pictures in which it was found
    scatter: float  # eye distances: how far the answers for those differ
    symmetry: float = 0.0  # the fraction of the face's surface that has a mirror image

    def relief_match(self) -> float:
        """The correlation of the surface's depth with the tracker's: 0 if flat, less if hollow."""
        guess = self.landmarks[:, 2]
        depth = guess + (self.render.depth_at(self.landmarks) - guess).clip(-0.6, 0.6)
        return float(np.cov(depth, guess, bias=True)[0, 1] / max(depth.std() * guess.std(), 1e-3))

    def is_lifelike(self) -> bool:
        """Whether it is so like a person's that the tracker's answer needs no correction."""
        return self.scatter < _STEADY and self.votes == 1 and self.relief_match() > 0.9


def rough_pose(landmarks: Float64Array) -> Float64Array:
    """Return the map, (4, 4), to the face space that `landmarks` alone imply."""
    across = (landmarks[LEFT_SIDE] - landmarks[RIGHT_SIDE]).sum(axis=0)
    rotation = face_axes(across, landmarks[FOREHEAD] - landmarks[CHIN])
    left, right = eye_centres(landmarks)
    return similarity(rotation, (left + right) / 2, float(np.linalg.norm(left - right)))


def at_surface(landmarks: Float64Array, render: Render) -> Float64Array | None:
    """Shift tracked landmarks along Z to the surface. None if many of them are off the mesh."""
    gaps = render.depth_at(landmarks) - landmarks[:, 2]
    if np.isfinite(gaps).mean() < 0.8:
        return None
    return np.asarray(landmarks + np.array([0, 0, np.median(gaps[np.isfinite(gaps)])]))


def close_up(
    scene: Scene, tracker: Tracker, to_face: Float64Array, in_colour: bool, axes: Float64Array
) -> CloseUp | None:
    """Look at a face again and again, each time more squarely. None if the tracker loses it.

    `to_face` is a first guess. `axes`, (n, 3), are the directions that the character is likely
    to have been modelled along, with its likeliest up first.
    """
    scene, symmetry, settled = scene.near(to_face, REACH), 0.0, False
    for number in range(1, _MOST_LOOKS + 1):
        is_last = settled or number == _MOST_LOOKS
        seen = look(tracker, scene.moved(to_face).render(WINDOW), to_face, in_colour, is_last)
        if seen is None:
            return None
        if is_last:
            return seen._replace(symmetry=symmetry)
        step, symmetry = _squared_pose(seen, axes @ unit(to_face[:3, :3]).T)
        moves = np.linalg.norm((transformed(seen.landmarks, step) - seen.landmarks)[:, :2], axis=1)
        to_face, settled = step @ to_face, bool(moves.mean() < _SETTLED)
    return None


def look(
    tracker: Tracker, render: Render, to_face: Float64Array, in_colour: bool, every_way: bool = True
) -> CloseUp | None:
    """Track a render in face space: lit and framed in every way, or until two answers are had."""
    answers, votes = _answers(tracker, render, in_colour, every_way)
    if not answers or (landmarks := at_surface(np.median(answers, axis=0), render)) is None:
        return None
    scatter = float(np.linalg.norm((answers - landmarks)[..., :2], axis=2).mean())
    return CloseUp(to_face, render, in_colour, landmarks, votes, scatter)


def other_way_up(
    scene: Scene, tracker: Tracker, seen: CloseUp, axes: Float64Array
) -> CloseUp | None:
    """Return the close-up of the same place upside down, if the tracker sees a face that way."""
    render = seen.render.rolled().rolled()
    landmarks = track(tracker, render.lit(seen.in_colour, CREASE), WINDOW, WINDOW)
    if landmarks is None or (placed := at_surface(landmarks, render)) is None:
        return None
    half_turn = similarity(np.diag([-1.0, -1, 1]), np.array([0, 2 * _MIDDLE, 0]))
    to_face = rough_pose(placed) @ half_turn @ seen.to_face
    return close_up(scene, tracker, to_face, seen.in_colour, axes)


def _answers(
    tracker: Tracker, render: Render, in_colour: bool, every_way: bool
) -> tuple[list[Float64Array], float]:
    """The landmarks in several pictures of a face, and the fraction of pictures that gave any.

    Each is also shown mirrored, so that a symmetric face gets symmetric landmarks.
    """
    answers, shown = [], 0
    for crease in (0.0, CREASE):
        picture = render.lit(in_colour, crease)
        for crop in _CROPS:
            for mirrored in (False, True):
                shown += 1
                answer = track(tracker, picture, WINDOW, crop, mirrored)
                if answer is not None and _eyes_in_place(answer):
                    answers.append(answer)
            if len(answers) > 1 and not every_way:
                return answers, len(answers) / shown
    return answers, len(answers) / shown


def _eyes_in_place(landmarks: Float64Array) -> bool:
    offsets = eye_centres(landmarks)[:, :2] - [(0.5, 0), (-0.5, 0)]
    return bool(np.linalg.norm(offsets, axis=1).max() < _ASTRAY)


def _squared_pose(seen: CloseUp, axes: Float64Array) -> tuple[Float64Array, float]:
    """The map to a face space that is upright and true to the mirror plane; and the symmetry."""
    render, landmarks = seen.render, seen.landmarks
    across, up, forward = unit(rough_pose(landmarks)[:3, :3])
    left, right = eye_centres(landmarks)
    middle = (left + right) / 2
    normal, offset, symmetry = mirror_plane(
        render, render.hull(landmarks), across, float(across @ middle), axes
    )
    rotation = face_axes(normal, up - np.tan(_TRACKER_PITCH) * forward)
    rotation = upright(rotation, axes, _HUMAN_PITCH_ERROR if seen.is_lifelike() else _PITCH_ERROR)
    origin = middle - (middle @ normal - offset) * normal
    return similarity(rotation, origin, float(np.linalg.norm(left - right))), symmetry
