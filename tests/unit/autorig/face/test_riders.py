"""Brows and beards on ICT's head, whose own shapes move the skin."""

import numpy as np
import pytest

from charface.autorig.face.riders import carry_riders
from charface.autorig.face.segmentation.pieces import sort_pieces
from charface.autorig.face.view import Window, front_view
from charface.geometry.connectivity import unique_edges
from tests.support import head_wear, heads

NAMES = ("jawOpen", "mouthSmileRight", "mouthPucker", "browOuterUpLeft", "eyeBlinkLeft")


@pytest.fixture(scope="module")
def worn():
    """Each thing's points, triangles and shapes, by name."""
    ict, meshes = heads.ict_head(), {"skin": head_wear.skin_mesh()} | head_wear.wardrobe()
    character, spans = head_wear.dressed(meshes)
    added = len(character.vertices) - len(ict.points)
    shapes = {name: np.pad(ict.shapes[name], ((0, added), (0, 0))) for name in NAMES}
    shapes = carry_riders(sort_pieces(character, ict.found), shapes)
    return {
        name: (*mesh, {shape: deltas[spans[name]] for shape, deltas in shapes.items()})
        for name, mesh in meshes.items()
    }


def motion_of_skin(worn, shape, points):
    """That of the nearest vertex."""
    skin, triangles, shapes = worn["skin"]
    used = np.unique(triangles)
    return shapes[shape][used[np.linalg.norm(points[:, None] - skin[used], axis=2).argmin(axis=1)]]


@pytest.mark.parametrize(
    ("name", "shape"), [("brow", "browOuterUpLeft"), ("face paint", "mouthSmileRight")]
)
def test_what_lies_on_the_skin_moves_as_the_skin_does(worn, name, shape):
    points, _, shapes = worn[name]
    expected = motion_of_skin(worn, shape, points)
    assert np.abs(expected).max() > 0.04
    assert np.abs(shapes[shape] - expected).max() < 0.25 * np.abs(expected).max()


def test_a_moustache_that_hangs_over_the_lower_lip_stays_with_the_upper(worn):
    points, _, shapes = worn["moustache"]
    assert motion_of_skin(worn, "jawOpen", points)[:, 1].min() < -0.3
    assert shapes["jawOpen"][:, 1].min() > -0.2


@pytest.mark.parametrize("name", ["long beard", "outer beard"])
def test_a_beard_drops_with_the_chin_to_its_end(worn, name):
    chin = motion_of_skin(worn, "jawOpen", heads.ict_head().found.landmarks[[199]])[0, 1]
    assert worn[name][2]["jawOpen"][:, 1] == pytest.approx(chin, rel=0.25)


@pytest.mark.parametrize("shape", NAMES)
def test_riders_neither_tear_nor_sink(worn, shape):
    skin, skin_triangles, skin_shapes = worn["skin"]
    window = Window.around(0, -0.8, 2, 3, 130)
    depth = front_view(skin + skin_shapes[shape], skin_triangles, window).depth
    for name in ("brow", "moustache", "long beard"):
        points, triangles, shapes = worn[name]
        edges = unique_edges(triangles)[0]
        before, after = (
            np.linalg.norm(np.diff(each[edges], axis=1), axis=2)
            for each in (points, points + shapes[shape])
        )
        assert (after / before).max() < 1.6, name
        view = front_view(points + shapes[shape], triangles, window)
        assert np.mean(view.depth[view.hit] < depth[view.hit]) < 0.05, name


def test_a_blink_leaves_the_brow_and_nothing_moves_a_prop(worn):
    assert not worn["brow"][2]["eyeBlinkLeft"].any()
    for name in ("fringe", "left lens", "collar"):
        assert not any(deltas.any() for deltas in worn[name][2].values())
