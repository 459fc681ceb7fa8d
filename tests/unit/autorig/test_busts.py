"""Skin of the chest that is one mesh with the head follows the trunk. Hair and beards do not."""

import numpy as np
import pytest

from charface.autorig.inference import load_networks
from charface.autorig.rigging import rig_mesh
from charface.character import humanoid
from charface.character.model import Character
from charface.geometry.mesh import submesh
from tests.support import dolls
from tests.support.hard_shapes import Shape, with_pieces
from tests.support.standing_shapes import lathe
from tests.unit.autorig.test_appendages import bones_of

# Profiles: (half width, height), from the top down. The doll's shoulders are at 1.42.
HEAD = [(0, 1.77), (0.06, 1.745), (0.085, 1.68), (0.085, 1.62), (0.07, 1.57), (0.05, 1.55)]
BUST = [(0.05, 1.5), (0.08, 1.472), (0.13, 1.44), (0.16, 1.39), (0.165, 1.28)]
BEARD = [(0.09, 1.51), (0.16, 1.48), (0.2, 1.44), (0.215, 1.39), (0.215, 1.28)]


def doll_with_head(profile, lowest_in_front):
    """The doll, whose head and neck are one surface of revolution that ends in a V."""
    steps, knots = np.arange(0, len(profile) - 0.9, 0.25), range(len(profile))
    fine = np.column_stack([np.interp(steps, knots, each) for each in np.transpose(profile)])
    head, head_faces = lathe(fine)
    x, y, z = head.T
    y *= np.interp(z, (1.47, 1.52), (0.6, 1))  # flattened, as the chest is
    edge = np.where(y < 0, np.interp(np.abs(x), (0, 0.12), (lowest_in_front, 1.46)), 1.46)
    used, head_faces = submesh(head_faces[(z > edge)[head_faces].all(axis=1)])
    return with_pieces(headless_doll(), [(head[used], head_faces)])


def headless_doll():
    vertices, faces, owners = dolls.doll()
    used, faces = submesh(faces[~np.isin(owners[faces[:, 0]], (humanoid.NECK, humanoid.HEAD))])
    return Shape(vertices[used], faces, None, None)


@pytest.mark.parametrize("lowest_in_front", [1.42, 1.28])
@pytest.mark.parametrize("winding", [1, -1])
def test_a_bust_is_no_hair(lowest_in_front, winding):
    shape = doll_with_head(HEAD + BUST, lowest_in_front)
    bones = bones_of(shape._replace(faces=shape.faces[:, ::winding]))
    assert (bones[shape.vertices[:, 2] < 1.48] != humanoid.HEAD).all()


def test_a_bust_under_the_clothes_stays_when_the_head_turns():
    shape = doll_with_head(HEAD + BUST, 1.28)
    rig = rig_mesh(Character.from_arrays(shape.vertices, shape.faces), load_networks())
    weights, heights = rig.skin[shape.added, humanoid.HEAD], shape.vertices[shape.added, 2]
    assert weights[heights < 1.44].max() < 0.1
    assert weights[heights > 1.65].min() > 0.9


def test_a_beard_that_lies_over_the_clothes_is_hair():
    shape = doll_with_head(HEAD + BEARD, 1.28)
    assert (bones_of(shape)[shape.added & (shape.vertices[:, 2] < 1.44)] == humanoid.HEAD).all()


def test_the_underside_of_a_head_that_is_sunk_in_the_trunk_is_no_bust():
    angles = np.linspace(0, np.pi, 60)
    ball = lathe(0.14 * np.column_stack([np.sin(angles), np.cos(angles)]), centre=(0, 0, 1.607))
    shape = with_pieces(headless_doll(), [ball])
    assert (bones_of(shape)[shape.added & (shape.vertices[:, 2] < 1.475)] == humanoid.HEAD).all()
