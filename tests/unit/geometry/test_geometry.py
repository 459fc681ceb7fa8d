"""Geometry, against SciPy, brute force and finite differences."""

import subprocess
import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from charface.errors import CharfaceError
from charface.geometry import rotations
from charface.geometry.align import align, similarity_modes, tilt
from charface.geometry.connectivity import group_equal_rows, unique_edges
from charface.geometry.mesh import submesh, triangulate, vertex_normals
from charface.geometry.raster import Lighting, draw, rasterise
from charface.geometry.skeleton import Skeleton, with_ancestors
from charface.geometry.skinning import Skinning

pytestmark = pytest.mark.quick

# Two roots, a child before its parent, and levels that are not contiguous.
PARENTS = np.array([3, -1, 0, 1, 1, -1, 5, 2, 3])


@pytest.fixture
def dice():
    return np.random.default_rng(7)


def wxyz(rotation):
    return rotation.as_quat(scalar_first=True)


def transforms(dice, count):
    matrices = np.tile(np.eye(4, dtype="f4"), (count, 1, 1))
    matrices[:, :3, :3] = Rotation.random(count, rng=dice).as_matrix()
    matrices[:, :3, 3] = dice.normal(size=(count, 3))
    return matrices


def lineage(joint):
    return [] if joint < 0 else [*lineage(PARENTS[joint]), joint]


def sphere(count=2000):
    height, angle = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    radius = np.sqrt(1 - height**2)
    points = np.column_stack([radius * np.cos(angle), height, radius * np.sin(angle)])
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return points.astype("f4"), triangles


def test_importing_it_loads_no_scipy():
    modules = "align, mesh, raster, rotations, skeleton, skinning"
    code = f"import sys; from charface.geometry import {modules}; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_angles_agree_with_scipys(dice):
    for yaw, pitch, roll in dice.uniform(-1.5, 1.5, (50, 3)):
        turn, rest = Rotation.from_euler("ZXY", (yaw, -pitch, -roll)), Rotation.random(rng=dice)
        assert abs(rotations.quaternion(yaw, pitch, roll) @ wxyz(turn)) == pytest.approx(1)
        between = rotations.angles_between(wxyz(rest), wxyz(rest * turn))
        assert between == pytest.approx([yaw, pitch, roll])
        matrix = Rotation.from_euler("YXZ", (yaw, -pitch, roll)).as_matrix()
        assert rotations.camera_angles(2 * matrix) == pytest.approx((yaw, pitch, roll))


def test_matrices_and_roots_agree_with_scipys(dice):
    turns = Rotation.concatenate([Rotation.identity(), Rotation.random(20, rng=dice)])
    assert rotations.euler_matrices(turns.as_euler("xyz")) == pytest.approx(turns.as_matrix())
    for turn in turns:
        assert rotations.quaternion_matrix(*3 * wxyz(turn)) == pytest.approx(turn.as_matrix())
        third = Rotation.from_quat(rotations.quaternion_root(wxyz(turn), 3), scalar_first=True)
        assert (third * third * third).approx_equal(turn)


def test_a_skeleton_in_any_order_agrees_with_each_joints_own_chain(dice):
    rest, motion = transforms(dice, 9), transforms(dice, 9)
    turns, shifts = 1.2 * motion[:, :3, :3], motion[:, :3, 3]
    skeleton, totals = Skeleton(PARENTS, rest), shifts.copy()
    posed = skeleton.pose(turns, shifts)
    skeleton.inherit(totals)
    for joint in range(9):
        point = at_rest = start = np.append(dice.normal(size=3), 1)
        for link in reversed(lineage(joint)):
            point = rest[link] @ (*turns[link] @ point[:3], 1) + (*shifts[link], 0)
            at_rest = rest[link] @ at_rest
        assert posed[joint] @ start == pytest.approx(point, abs=1e-4)
        assert skeleton.unbind[joint] @ at_rest == pytest.approx(start, abs=1e-4)
        assert totals[joint] == pytest.approx(shifts[lineage(joint)].sum(axis=0), abs=1e-5)


def test_ancestors_come_first_and_a_cycle_is_refused(dice):
    assert with_ancestors(PARENTS, np.array([2, 6, 2])).tolist() == [1, 5, 3, 6, 0, 2]
    with pytest.raises(CharfaceError, match="its own ancestor"):
        Skeleton(np.array([-1, 2, 1]), transforms(dice, 3))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_skinning_is_the_weighted_mean_of_where_each_joint_takes_a_vertex(dice, form):
    joints, points = transforms(dice, 22), dice.normal(size=(40, 3))
    weights = dice.dirichlet(np.ones(22), 40)
    weights[0] = 0
    expected = sum(
        weights[:, [n]] * (points @ joint[:3, :3].T + joint[:3, 3])
        for n, joint in enumerate(joints)
    )
    expected[0] = points[0]
    assert Skinning(form(weights)).deform(joints, points) == pytest.approx(expected, abs=1e-5)


def test_polygons_become_fans():
    triangles = triangulate(np.array([3, 2, 5]), np.arange(10, 20))
    assert triangles.tolist() == [[10, 11, 12], [15, 16, 17], [15, 17, 18], [15, 18, 19]]


def test_a_spheres_normals_point_outward():
    points, triangles = sphere()
    assert vertex_normals(points, triangles) == pytest.approx(points, abs=0.04)


def test_alignment_heeds_only_the_weighted_part_and_never_mirrors(dice):
    face, turn = dice.normal(size=(50, 3)), Rotation.random(rng=dice)
    moved = face + (np.arange(50) >= 30)[:, None]
    aligned, back = align(7 * turn.apply(moved) + 50, face, 1.0 * (np.arange(50) < 30))
    assert aligned == pytest.approx(moved)
    assert back == pytest.approx(turn.as_matrix())
    assert np.linalg.det(align(face * (-1, 1, 1), face, np.ones(50))[1]) == pytest.approx(1)


def test_tilt_and_similarity_modes_match_small_motions(dice):
    x, y, z = np.sin(0.7) * (axis := np.array([2, -1, 2]) / 3)
    expected = [x, y, z, x * x, y * y, x * y]
    assert tilt(Rotation.from_rotvec(0.7 * axis).as_matrix()) == pytest.approx(expected)
    points, (*motion, growth) = dice.normal(size=(20, 3)), 1e-6 * dice.normal(size=7)
    centre = points.mean(axis=0)
    moved = (1 + growth) * Rotation.from_rotvec(motion[3:]).apply(points - centre) + motion[:3]
    linear = (*motion, growth) @ similarity_modes(points)
    assert linear == pytest.approx((moved + centre - points).ravel(), abs=1e-10)


def test_the_rasteriser_agrees_with_testing_every_pixel(dice):
    points, colours = dice.uniform(-5, 25, (24, 3)).astype("f4"), dice.random((24, 3), "f4")
    triangles, canvas = np.arange(24).reshape(8, 3), np.zeros((16, 20, 3), "f4")
    rasterise(points, triangles, colours, canvas)
    for y, x in np.ndindex(16, 20):
        hits = [(-np.inf, [0, 0, 0])]
        for corners in triangles:
            shares = np.linalg.solve([*points[corners, :2].T, np.ones(3)], (x, y, 1))
            if shares.min() >= 0:
                hits.append((shares @ points[corners, 2], (shares @ colours[corners]).tolist()))
        assert canvas[y, x] == pytest.approx(max(hits)[1], abs=1e-3)


def test_a_drawn_sphere_has_its_size_place_and_lighting():
    points, triangles = sphere()
    look = Lighting(
        lights=[(0, 0, 0.5)], ambient=0.2, contrast=1, background=(0, 0, 0), distance=100
    )
    view = points / 5 + np.array([0.25, 0.25, 0], "f4")
    picture = draw(view, triangles, np.ones_like(points), 100, look)[:, :, 0] / 255
    rows, columns = np.nonzero(picture > 0.1)
    assert len(rows) == pytest.approx(np.pi * 20**2, rel=0.05)
    assert (rows.mean(), columns.mean()) == pytest.approx((25, 75), abs=0.5)  # up and right
    assert picture[25, [75, 87]] == pytest.approx([0.2 + 0.5, 0.2 + 0.5 * 0.8], abs=0.02)


def test_edges_groups_and_submeshes_agree_with_plain_python():
    rng = np.random.default_rng(0)
    triangles = rng.integers(5, 20, (40, 3), np.int32) * 5000  # two of these overflow an int32
    pairs = Counter(
        tuple(sorted(pair)) for row in triangles.tolist() for pair in combinations(row, 2)
    )
    edges, uses = unique_edges(triangles)
    assert dict(zip(map(tuple, edges.tolist()), uses.tolist(), strict=True)) == {
        pair: count for pair, count in pairs.items() if pair[0] != pair[1]
    }

    rows = rng.integers(0, 3, (50, 2)).tolist()
    first, groups = group_equal_rows(np.array(rows))
    assert first[groups].tolist() == [rows.index(row) for row in rows]

    vertices, corners = submesh(triangles)
    assert (vertices[corners] == triangles).all()
    assert len(vertices) == len(set(triangles.flat))
