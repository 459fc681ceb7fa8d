"""Groups of MediaPipe's 468 landmarks. Left and right are the character's own."""

import numpy as np

from charface.autorig.face.options import MARKERS
from charface.face.landmark_indices import MESH_LANDMARK_COUNT
from charface.geometry.arrays import Float64Array

FOREHEAD, CHIN = 10, 152
# Each ring runs from a corner along the top to the other corner, and back along the bottom.
RIGHT_EYE = np.array([33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7])
INNER_LIPS = np.array(
    [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95]
)
OUTER_LIPS = np.array(
    [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146]
)

# MediaPipe numbers the midline and the right side first, and then the left in the same order.
_MIDLINE = [0, 1, 2, 4, 5, 6, *range(8, 20), 94, 151, 152, 164, 168, 175, 195, 197, 199, 200]
RIGHT_SIDE = np.setdiff1d(np.arange(248), _MIDLINE)
LEFT_SIDE = np.arange(248, MESH_LANDMARK_COUNT)
TWINS = np.arange(MESH_LANDMARK_COUNT)  # each landmark's mirror image
TWINS[RIGHT_SIDE], TWINS[LEFT_SIDE] = LEFT_SIDE, RIGHT_SIDE

LEFT_EYE = TWINS[RIGHT_EYE]
EYES = np.array([LEFT_EYE, RIGHT_EYE])
EYE_CORNERS = EYES[:, [0, 8]]  # (2, 2): the outer and the inner
# Where the skin is bare on most faces: down the cheeks, beside the nose and on the chin.
_RIGHT_CHEEK = [50, 101, 36, 205, 206, 207, 187, 216, 203, 142, 214, 212, 202, 204, 194, 201]
CHEEKS = np.concatenate([_RIGHT_CHEEK, TWINS[_RIGHT_CHEEK]])


def eye_centres(landmarks: Float64Array) -> Float64Array:
    """Return the points, (2, 3), midway between the corners of the left and of the right eye."""
    return np.asarray(landmarks[EYE_CORNERS].mean(axis=1))


def markers_among(landmarks: Float64Array) -> Float64Array:
    """Return the twelve markers, (12, 3), that landmarks, (468, 3), stand for."""
    return np.array([landmarks[list(group)].mean(axis=0) for group in MARKERS.values()])
