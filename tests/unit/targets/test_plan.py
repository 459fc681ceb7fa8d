"""Plans: their rows, and the local rotations that the daemon sends for them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from charface.errors import CharfaceError
from charface.targets.description import Description
from charface.targets.plan import make_plan
from tests.support import ROOT, bridge_parts

pytestmark = pytest.mark.quick
NECK = [("Neck", None, (0, 0, 1.4)), ("Head", "Neck", (0, 0, 1.5))]
JAW_AXES = {"CTRL_C_jaw.ty": (0, 1), "CTRL_C_absent.tx": (-1, 1)}


def as_rotations(values):
    return Rotation.from_quat(np.reshape(values, (-1, 4)), scalar_first=True)


def test_a_face_board_and_shape_keys_get_the_same_kind_of_rows():
    board = Description(name="B", bones=[("CTRL_C_jaw", None, (0, 0, 0))], board_axes=JAW_AXES)
    keys = Description(meshes={"Face": {"keys": ['a"b.jawOpen']}})
    assert make_plan(board).plan["rows"] == [("B", 'pose.bones["CTRL_C_jaw"].location', 1, 0)]
    assert make_plan(keys).plan["rows"] == [("Face", r'key_blocks["a\"b.jawOpen"].value', 0, 0)]


@pytest.mark.parametrize(("own", "owner"), [("CTRL_faceGUIfollowHead", "Body"), ("head", "B")])
def test_a_boards_parent_takes_the_head_unless_the_board_has_a_real_one(own, owner):
    board = Description(
        name="B",
        bones=[(own, None, (0, 0, 0))],
        board_axes=JAW_AXES,
        armatures=[{"name": "Body", "bones": NECK}],
        head=[("B", None), ("Body", None)],
    )
    assert {row.owner for row in make_plan(board).plan["rows"]} == {owner}


def test_local_rotations_are_the_wanted_ones_in_each_bones_own_axes():
    rest = Rotation.random(3, rng=0)
    mapping = '{"version": 2, "channels": {"JawOpen": {"Jaw.rx": 1, "Jaw.ry": 1, "Jaw.rz": 1}}}'
    character = Description(
        bones=[*NECK, ("Jaw", "Head", (0, -0.1, 1.5))],
        rest=rest.as_matrix().astype("<f4").tobytes(),
        mapping=mapping,
    )
    evaluator, head = make_plan(character), Rotation.from_rotvec([0.3, -0.2, 0.6])
    assert [each["bone"] for each in evaluator.plan["rotations"]] == ["Jaw", "Neck", "Head"]
    angles, rest = np.array([0.4, -0.3, 0.2], "f4"), rest[[2, 0, 1]]
    wanted = Rotation.concatenate([Rotation.from_euler("xyz", angles), head**0.5, head**0.5])
    for sign in (1, -1):
        local = as_rotations(
            evaluator.rotations(angles, sign * head.as_quat(scalar_first=True), None)
        )
        assert (rest * local * rest.inv() * wanted.inv()).magnitude().max() < 1e-5


@pytest.mark.parametrize(
    ("more", "fault"), [({"rest": bytes(36)}, "each bone"), ({"body": "Other"}, "no armature")]
)
def test_a_description_that_contradicts_itself_is_refused(more, fault):
    with pytest.raises(CharfaceError, match=fault):
        make_plan(Description(bones=NECK, **more))


def test_the_live_bridge_has_at_most_a_thousand_lines():
    modules = list((ROOT / "blender_bridge" / "live").rglob("*.py"))
    assert 0 < sum(len(each.read_text("utf-8").splitlines()) for each in modules) <= 1000


@pytest.mark.parametrize("extension", ["VRM", "VRMC_vrm"])
def test_a_plan_takes_the_head_that_a_vrm_states(extension):
    nodes = [{"name": "骨1"}, {"name": "骨2"}, {"name": "Head_ribbon"}]
    stated = {"neck": {"node": 0}, "head": {"node": 1}}
    if extension == "VRM":
        stated = [{"bone": bone} | node for bone, node in stated.items()]
    document = {"nodes": nodes, "extensions": {extension: {"humanoid": {"humanBones": stated}}}}
    excerpt = bridge_parts.vrm.excerpt(document)
    bones = [
        ("骨1", None, (0, 0, 1.4)),
        ("骨2", "骨1", (0, 0, 1.5)),
        ("Head_ribbon", "骨2", (0, 0, 2)),
    ]
    character = Description(bones=bones, meshes={"Face": {"keys": ["jawOpen"]}}, vrm=excerpt)
    assert make_plan(character).plan["head"] == ["骨1", "骨2"]
