"""Makes a face space and all 468 landmarks from twelve markers, with no tracker."""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.face.detection.close_up import REACH, WINDOW
from charface.autorig.face.detection.landmark_sets import CHIN, eye_centres, markers_among
from charface.autorig.face.detection.scene import Scene, similarity
from charface.autorig.face.detection.symmetry import face_axes, mirror_plane, upright
from charface.autorig.face.detection.warp import warped
from charface.autorig.face.options import MARKERS
from charface.autorig.face.template import load_template
from charface.autorig.surface import face_vectors, sample_surface
from charface.errors import CharfaceError
from charface.geometry.align import align, transformed
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import unit

_NAMES = list(MARKERS)
_EYE_MARKERS = np.arange(8).reshape(2, 4)  # the left and the right: outer, top, inner, bottom
_MOUTH_LEFT, _MOUTH_MIDDLE, _MOUTH_RIGHT, _CHIN = range(8, 12)
_OTHER_SIDE = [4, 5, 6, 7, 0, 1, 2, 3, 10, 9, 8, 11]
# In eye distances.
_FARTHEST = 0.5  # from the surface
_LEAST_GAP = 0.02
_PITCH_ERROR = 50  # degrees: a muzzle or a receding chin tilts the markers by this much
_LEAST_SYMMETRY = 0.3
_SAMPLES = 40_000
# Each row has an axis, a marker, and one that is less far along that axis.
_ORDER = (
    (0, "left_eye_outer", "left_eye_inner", "farther from the nose than"),
    (0, "right_eye_inner", "right_eye_outer", "nearer to the nose than"),
    (0, "left_eye_inner", "right_eye_inner", "to the character's left of"),
    (0, "mouth_left", "mouth_middle", "to the character's left of"),
    (0, "mouth_middle", "mouth_right", "to the character's left of"),
    (1, "left_eye_bottom", "mouth_middle", "above"),
    (1, "right_eye_bottom", "mouth_middle", "above"),
    (1, "mouth_middle", "chin", "above"),
)


def pose_from_markers(
    scene: Scene, markers: Float64Array, axes: Float64Array
) -> tuple[Float64Array, Float64Array, list[str]]:
    """Check `markers`, (12, 3), in the scene's space, and fit a face space to them.

    Returns the map to it, (4, 4); the markers in it, with their sides put right; and warnings.
    `axes`, (n, 3), are the directions that the character is likely to have been modelled along.
    """
    if markers.shape != (len(MARKERS), 3) or not (np.abs(markers) < 1e15).all():
        raise CharfaceError(f"There must be {len(MARKERS)} markers, each of three finite numbers.")
    to_face, warnings = _rough_pose(markers), []
    near = scene.near(to_face, REACH)
    surface = _surface_points(near.moved(to_face))
    _check_on_surface(transformed(markers, to_face), surface)
    if _faces_inward(transformed(markers, to_face), surface):
        markers = markers[_OTHER_SIDE]
        to_face = _rough_pose(markers)
        warnings.append(
            "The markers' left and right were swapped, so they were exchanged. Left is the "
            "character's own left, which is on your right as you face it."
        )
    _check_order(transformed(markers, to_face))
    to_face = _squared(near, to_face, markers, axes @ unit(to_face[:3, :3]).T) @ to_face
    in_face = transformed(markers, to_face)
    _check_lids(in_face)
    return to_face, in_face, warnings


def landmarks_from_markers(markers: Float64Array) -> Float64Array:
    """Return the template's landmarks, (468, 3), warped to `markers`, (12, 3), in face space."""
    landmarks = load_template().landmarks.astype(float)
    landmarks -= eye_centres(landmarks).mean(axis=0)
    landmarks[:, 1] *= markers[_CHIN, 1] / landmarks[CHIN, 1]
    flat = markers[:, :2]
    landmarks = warped(landmarks, flat[_EYE_MARKERS], flat[_MOUTH_LEFT:_CHIN], flat[_CHIN])
    placed = markers_among(landmarks)
    weights = 1 / (np.linalg.norm(landmarks[:, None, :2] - flat, axis=2) ** 2 + 0.01)
    landmarks[:, 2] += weights @ (markers - placed)[:, 2] / weights.sum(axis=1)
    return landmarks


def _rough_pose(markers: Float64Array) -> Float64Array:
    left, right = markers[_EYE_MARKERS[:, [0, 2]]].mean(axis=1)
    middle, size = (left + right) / 2, float(np.linalg.norm(left - right))
    down = markers[_MOUTH_LEFT:].mean(axis=0) - middle
    spread = float(np.linalg.norm(markers - middle, axis=1).max())
    if not size > 1e-3 * spread or np.linalg.norm(np.cross(left - right, down)) < 0.1 * size**2:
        raise CharfaceError(
            "The markers do not outline a face: they lie on one spot or in one line. Put four "
            "round each eye, three along the lips and one on the chin."
        )
    return similarity(face_axes(left - right, -down), middle, size)


def _surface_points(scene: Scene) -> Float64Array:
    """Points all over the triangles, which are densest near the eyes."""
    centres = scene.points[scene.triangles].mean(axis=1)
    if not face_vectors(scene.points, scene.triangles).any():
        return scene.points
    density = 1 / (1 + np.linalg.norm(centres, axis=1) ** 2) ** 2
    rng = np.random.default_rng(0)
    samples = sample_surface(scene.points, scene.triangles, _SAMPLES, rng, density)
    return samples.of(scene.points)


def _check_on_surface(markers: Float64Array, surface: Float64Array) -> None:
    far = KDTree(surface).query(markers)[0] > _FARTHEST
    far |= np.linalg.norm(markers, axis=1) > REACH
    if far.sum() > len(markers) / 2:
        raise CharfaceError(
            "The markers are not on the mesh. Check that they belong to this character, and are "
            "in its unit and its axes."
        )
    if far.any():
        names = ", ".join(np.array(_NAMES)[far])
        raise CharfaceError(f"These markers are not on the face: {names}. Move them onto it.")


def _faces_inward(markers: Float64Array, surface: Float64Array) -> bool:
    """Whether the head lies in front of the markers, as it does if their sides are swapped."""
    above_mouth = (surface[:, 1] > markers[_MOUTH_MIDDLE, 1]) & (np.abs(surface[:, 0]) < 1.5)
    depths = surface[above_mouth, 2] - markers[:, 2].mean()
    return bool((depths > 0.5).sum() > 1.5 * (depths < -0.5).sum())


def _check_order(markers: Float64Array) -> None:
    at = dict(zip(_NAMES, markers, strict=True))
    for axis, first, second, relation in _ORDER:
        if at[first][axis] < at[second][axis] + _LEAST_GAP:
            raise CharfaceError(f"The marker {first} must be {relation} {second}.")


def _check_lids(markers: Float64Array) -> None:
    """The face space must be upright: a muzzle tilts the rough one enough to cross narrow lids."""
    at = dict(zip(_NAMES, markers, strict=True))
    for side in ("left", "right"):  # a shut eye has both on one spot
        if at[f"{side}_eye_top"][1] < at[f"{side}_eye_bottom"][1] - _LEAST_GAP:
            raise CharfaceError(f"The marker {side}_eye_top must be above {side}_eye_bottom.")


def _squared(
    scene: Scene, to_face: Float64Array, markers: Float64Array, axes: Float64Array
) -> Float64Array:
    """The small motion that makes a rough face space upright, and true to the mirror plane."""
    local = transformed(markers, to_face)
    normal, offset = np.array([1.0, 0, 0]), 0.0
    render = scene.moved(to_face).render(WINDOW)
    face = render.hull(local * 1.3)
    if (face & render.hit).sum() > face.sum() / 2:
        fitted, shift, symmetry = mirror_plane(render, face, normal, offset, axes)
        if symmetry > _LEAST_SYMMETRY and abs(shift) < 0.2 and fitted[0] > 0.95:
            normal, offset = fitted, shift
    model = markers_among(load_template().landmarks.astype(float))
    up = align(model, local, np.ones(len(local)))[1][1]
    return similarity(upright(face_axes(normal, up), axes, _PITCH_ERROR), offset * normal)
