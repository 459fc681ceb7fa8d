"""The marker file, and the face that twelve markers give with no tracker."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from charface.autorig.face.locate import find_face
from charface.autorig.face.markers import markers_of, read_markers, write_markers
from charface.autorig.face.options import MARKERS, FaceOptions
from charface.autorig.options import JobOptions
from charface.character import axes
from charface.character.model import Character, SourceDocument
from charface.errors import CharfaceError

RADII = np.array([1.3, 1.8, 1.4])  # of an egg that stands for a head
# A cartoon's large eyes, as x and y, in the order of MARKERS.
FLAT = np.array(
    [
        *([0.75, 0.3], [0.5, 0.55], [0.25, 0.3], [0.5, 0.05]),
        *([-0.75, 0.3], [-0.5, 0.55], [-0.25, 0.3], [-0.5, 0.05]),
        *([0.3, -0.6], [0, -0.65], [-0.3, -0.6], [0, -1.3]),
    ]
)
POINTS = np.column_stack([FLAT, RADII[2] * np.sqrt(1 - ((FLAT / RADII[:2]) ** 2).sum(axis=1))])
NAMED = dict(zip(MARKERS, POINTS.tolist(), strict=True))


def egg(rotation=None, format_axes=axes.Y_UP):
    half = np.random.default_rng(0).normal(size=(1500, 3))
    sphere = np.vstack([half, half * (-1, 1, 1)])
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    faces = Delaunay(sphere).convex_hull.astype(np.intp)
    inward = np.linalg.det(sphere[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    points = sphere * RADII
    turned = points if rotation is None else points @ rotation.T
    return Character.from_arrays(turned, faces, format_axes)


@pytest.fixture(scope="module")
def head():
    return egg()


def marked(character, points):
    return find_face(character, JobOptions(face=FaceOptions(markers=points)))


def read(tmp_path, document, character, encoding="utf-8"):
    (tmp_path / "markers.json").write_text(json.dumps(document), encoding=encoding)
    return read_markers(tmp_path / "markers.json", character)


def test_markers_give_a_whole_face_on_the_surface(head):
    face = marked(head, POINTS)
    assert face.from_markers
    assert not face.warnings
    np.testing.assert_allclose(face.to_face[:3, :3], np.eye(3), atol=2e-3)
    np.testing.assert_allclose(markers_of(face), POINTS, atol=0.03)
    world = face.landmarks - face.to_face[:3, 3]
    np.testing.assert_allclose(np.linalg.norm(world / RADII, axis=1), 1, atol=0.02)
    forehead, brow, lid, nose, lip, chin = face.landmarks[[10, 334, 386, 1, 0, 152], 1]
    assert forehead > brow > lid > nose > lip > chin


def test_markers_work_on_a_head_that_lies_askew():
    rotation = Rotation.from_euler("xyz", (-70, 150, 20), degrees=True).as_matrix()
    face = marked(egg(rotation), POINTS @ rotation.T)
    np.testing.assert_allclose(face.to_face[0, :3], rotation[:, 0], atol=0.01)
    np.testing.assert_allclose(markers_of(face), POINTS @ rotation.T, atol=0.03)


def test_swapped_sides_are_put_right(head):
    face = marked(head, POINTS * (-1, 1, 1))
    assert "swapped" in face.warnings[0]
    np.testing.assert_allclose(markers_of(face), POINTS, atol=0.03)


def test_narrow_eyes_under_a_brow_are_accepted_above_a_muzzle(head):
    def with_a_muzzle(points):
        return points + np.outer(np.maximum(-points[:, 1], 0), (0, 0, 0.7))

    points = POINTS.copy()
    points[[1, 5], 1:] = 0.32, points[1, 2] + 0.15
    points[[3, 7], 1:] = 0.28, points[1, 2] - 0.15
    animal = Character.from_arrays(with_a_muzzle(head.vertices), head.faces, axes.Y_UP)
    found = markers_of(marked(animal, with_a_muzzle(points)))
    np.testing.assert_allclose(found[:8, :2], points[:8, :2], atol=0.03)


def exchanged(first, second):
    return np.array(list((NAMED | {first: NAMED[second], second: NAMED[first]}).values()))


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (POINTS * 0, "on one spot or in one line"),
        (POINTS * (1, 0, 0), "on one spot or in one line"),
        (POINTS * np.nan, "finite"),
        (POINTS * 100, "not on the mesh"),
        (POINTS + 50, "not on the mesh"),
        (np.array(list((NAMED | {"chin": [0, -3, 1]}).values())), "not on the face: chin"),
        (exchanged("mouth_left", "mouth_right"), "mouth_left must be to the character's left"),
        (exchanged("left_eye_inner", "left_eye_outer"), "left_eye_outer must be farther"),
        (exchanged("right_eye_top", "right_eye_bottom"), "right_eye_top must be above"),
        (exchanged("chin", "mouth_middle"), "mouth_middle must be above chin"),
    ],
)
def test_wrong_markers_are_named(head, points, words):
    with pytest.raises(CharfaceError, match=words):
        marked(head, points)


def test_a_written_file_reads_back(tmp_path, head):
    face = marked(head, POINTS)
    write_markers(tmp_path / "saved.json", head, face)
    assert json.loads((tmp_path / "saved.json").read_text())["version"] == 1
    read_back = read_markers(tmp_path / "saved.json", head)
    np.testing.assert_allclose(read_back, markers_of(face), atol=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", [" ", "-", ""])
def test_a_bare_file_is_read_however_it_is_spelled(tmp_path, head, encoding, separator):
    typed = {name.title().replace("_", separator): NAMED[name] for name in sorted(NAMED)}
    np.testing.assert_array_equal(read(tmp_path, typed, head, encoding), POINTS)


def test_blenders_axes_are_converted(tmp_path, head):
    in_blender = {name: [x, -z, y] for name, (x, y, z) in NAMED.items()}
    document = {"Version": 1, "Space": "Blender", "Markers": in_blender}
    np.testing.assert_allclose(read(tmp_path, document, head), POINTS)


def test_an_obj_keeps_its_own_axes_when_it_is_read_through_blender(tmp_path):
    character = replace(egg(format_axes=axes.Z_UP), source=SourceDocument(Path("head.obj")))
    expected = [[x, -z, y] for x, y, z in POINTS]
    np.testing.assert_allclose(read(tmp_path, NAMED, character), expected)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"version": 2, "markers": NAMED}, "Update charface"),
        ({"space": "maya", "markers": NAMED}, "space"),
        ({"spaec": "blender", "markers": NAMED}, "nearest is 'space'"),
        ({"markers": POINTS.tolist()}, "in braces"),
        (NAMED | {"chinn": [0, 0, 0]}, "nearest is 'chin'"),
        (NAMED | {"Chin": [0, 0, 0]}, "'chin' appears twice"),
        (NAMED | {"chin": [0, 0]}, "chin must be three numbers"),
        (NAMED | {"chin": [0, 0, float("nan")]}, "finite"),
        ({name: NAMED[name] for name in list(NAMED)[:-1]}, "lacks these markers: chin"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, head, document, words):
    with pytest.raises(CharfaceError, match=words):
        read(tmp_path, document, head)
