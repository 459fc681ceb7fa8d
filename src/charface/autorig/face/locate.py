"""Finds a character's face: its own axes, and MediaPipe's 468 landmarks on its skin.

The tracker is shown renders of the likely places first, and then of every side. What it finds is
looked at again from straight ahead, and checked against the mesh. Markers take the tracker's place.
"""

import numpy as np

from charface.autorig.face.detection.close_up import REACH, WINDOW, CloseUp, look
from charface.autorig.face.detection.detector import LIKELY, detect_face
from charface.autorig.face.detection.features import corrected, shows_mouth
from charface.autorig.face.detection.landmark_sets import eye_centres
from charface.autorig.face.detection.marker_fit import landmarks_from_markers, pose_from_markers
from charface.autorig.face.detection.scene import Scene, similarity
from charface.autorig.face.detection.skin import face_layers, on_skin
from charface.autorig.face.detection.slit import on_slit
from charface.autorig.face.detection.symmetry import exact_mirror
from charface.autorig.face.detection.tracking import open_tracker
from charface.autorig.face.detection.views import possible_views
from charface.autorig.face.head import FoundFace
from charface.autorig.options import JobOptions
from charface.autorig.preprocess import WeldedMesh
from charface.autorig.surface import face_vectors
from charface.character.model import Character
from charface.errors import CharfaceError
from charface.geometry.align import transformed
from charface.geometry.arrays import Float64Array, Mask
from charface.vision.trackers.table import Tracker

_NO_MOUTH = (
    "The face has no mouth that could be seen, so none was opened. To give it one, place markers "
    "where it should be."
)
_DOUBTFUL = "The face was hard to make out. If its eyes or its mouth are misplaced, use markers."


class NoFaceFound(CharfaceError):
    """A character has no face that the tracker knows. Markers may still show where one is."""


def find_face(character: Character, options: JobOptions) -> FoundFace:
    """Return where the face is, by the markers in `options` or else by the tracker."""
    vertices, triangles = character.vertices, character.faces
    if not (np.abs(vertices) < 1e15).all():
        raise CharfaceError(f"{character.name} is damaged: some of its vertices are not finite.")
    if not face_vectors(vertices, triangles).any():
        raise CharfaceError(f"{character.name} has no surface, so it has no face.")
    scene = Scene.of(character)
    if options.face.markers is not None:
        axes = possible_views(character, scene, options).axes
        return _marked_face(scene, options.face.markers, axes)

    body = _without_scenery(character, options)
    views = possible_views(character, scene.part(body), options)
    with open_tracker() as tracker:
        if found := detect_face(character, scene, body, views, tracker):
            return _tracked_face(*found, tracker)
    raise _no_face(character, options)


def _no_face(character: Character, options: JobOptions) -> NoFaceFound:
    is_told = options.up is not None or options.front is not None
    return NoFaceFound(
        f"No face was found on {character.name}. If it has one, show where with twelve markers: "
        "four round each eye, three along the lips and one on the chin. Give them with --markers."
        + (" Check --up and --front too." if is_told else "")
    )


def _without_scenery(character: Character, options: JobOptions) -> Mask:
    """Mark the triangles, (triangles,), that are no floor, and no thing that stands far off."""
    try:
        mesh = WeldedMesh(character.vertices, character.faces, np.zeros(len(character.props), bool))
    except CharfaceError:  # it is flat
        raise _no_face(character, options) from None
    return np.isin(mesh.components[mesh.faces[:, 0]], mesh.components[mesh.body_faces[:, 0]])


def _tracked_face(scene: Scene, seen: CloseUp, tracker: Tracker) -> FoundFace:
    near = scene.near(seen.to_face, REACH).moved(seen.to_face)
    layers = face_layers(near, seen.render, seen.landmarks)
    in_colour = layers.features.has_colours()
    if layers.is_covered(seen.landmarks) or (in_colour and not seen.in_colour):
        # A fringe, glasses and a beard mislead the tracker, and clay hides what is painted.
        bare = look(tracker, layers.features, seen.to_face, in_colour)
        if bare and bare.votes >= seen.votes:
            seen = bare
    landmarks = seen.landmarks
    has_mouth = shows_mouth(layers.features, landmarks)
    if not (has_mouth and seen.is_lifelike()):
        landmarks = corrected(landmarks, layers)
        has_mouth = shows_mouth(layers.features, landmarks)
    landmarks = on_skin(landmarks, layers)
    if not (has_mouth and seen.is_lifelike()):
        parted = on_slit(near, landmarks)
        has_mouth |= parted is not None
        if parted is not None and not np.array_equal(parted, landmarks):
            landmarks = on_skin(parted, layers)
    warnings = [] if has_mouth else [_NO_MOUTH]
    if seen.votes < LIKELY:
        warnings.append(_DOUBTFUL)
    to_face, landmarks = _centred(near, seen.to_face, landmarks)
    return FoundFace(to_face, landmarks, warnings=tuple(warnings), has_mouth=has_mouth)


def _marked_face(scene: Scene, markers: Float64Array, axes: Float64Array) -> FoundFace:
    to_face, markers, warnings = pose_from_markers(scene, markers, axes)
    near, landmarks = scene.near(to_face, REACH).moved(to_face), landmarks_from_markers(markers)
    layers = face_layers(near, near.render(WINDOW), landmarks)
    to_face, landmarks = _centred(near, to_face, on_skin(landmarks, layers))
    return FoundFace(to_face, landmarks, from_markers=True, warnings=tuple(warnings))


def _centred(
    near: Scene, to_face: Float64Array, landmarks: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """The exact face space, and `landmarks` in it. They and the scene are in a rough one."""
    step = exact_mirror(near.points)
    left, right = eye_centres(transformed(landmarks, step))
    origin = (left + right) / 2 * (0, 1, 1)
    step = similarity(np.eye(3), origin, float(np.linalg.norm((left - right)[:2]))) @ step
    return step @ to_face, transformed(landmarks, step)
