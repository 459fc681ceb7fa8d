"""Clips with a face and a root bone, and characters on the floor, as a viewer would play them."""

import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from charface.autorig.animate_pass import animate_body
from charface.autorig.options import JobOptions
from charface.autorig.rig_pass import rig_body
from charface.autorig.stand_pass import stand
from charface.character.clips import RetargetedClip
from charface.character.model import MorphTarget
from charface.formats.characters import read_character, write_character
from tests.support import data, dolls, glbs, tool
from tests.support.gltf_dolls import Y_UP, Glb, dressed_doll, rigged_doll
from tests.support.posing import rotation_offsets
from tests.support.validator import complaints

HEAD, MESH, EYE = 5, 23, 24
FRAMES = 7
NODS = Rotation.from_euler("x", np.linspace(0, 30, FRAMES)[:, None], degrees=True)
SMILES = np.linspace(0, 1, FRAMES)


def keys_of(glb, clip, node, path):
    """The values of one track, or None."""
    clip = glb["animations"][clip]
    for channel in clip["channels"]:
        if channel["target"] == {"node": node, "path": path}:
            sampler = clip["samplers"][channel["sampler"]]
            return glb.array(sampler["output"]).reshape(len(glb.array(sampler["input"])), -1)
    return None


def posed(glb, frame=None):
    """Each node's world matrix at one key of the first clip, or at rest."""
    nodes = copy.deepcopy(glb["nodes"])
    for channel in glb["animations"][0]["channels"] if frame is not None else []:
        values = keys_of(glb, 0, **channel["target"])
        node = nodes[channel["target"]["node"]]
        node[channel["target"]["path"]] = values[min(frame, len(values) - 1)].tolist()
    world = np.tile(np.eye(4), (len(nodes), 1, 1))

    def descend(number, above):
        node, local = nodes[number], world[number]
        local[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
        local[:3, :3] *= node.get("scale", 1)
        local[:3, 3] = node.get("translation", 0)
        world[number] = above @ local
        for child in node.get("children", []):
            descend(child, world[number])

    for top in set(range(len(nodes))) - {n for node in nodes for n in node.get("children", [])}:
        descend(top, np.eye(4))
    return world


def written(character, path):
    write_character(character, path)
    return Glb(path.read_bytes())


def run(*arguments):
    result = tool(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def doll(tmp_path):
    (tmp_path / "doll.glb").write_bytes(dressed_doll())
    return read_character(tmp_path / "doll.glb")


@pytest.fixture
def sway(tmp_path):
    poses = [{"head": (0, 5 * n, 0), "l_upper_arm": (0, 0, 4 * n)} for n in range(FRAMES)]
    (tmp_path / "sway.bvh").write_text(dolls.bvh_text(poses))
    return tmp_path / "sway.bvh"


def body_clip(character, motion):
    return animate_body(character, JobOptions(motion=motion)).clips[0]


def with_face(clip, name):
    nods = rotation_offsets(NODS.as_quat(scalar_first=True))
    return clip._replace(offsets={HEAD: nods}, weights={(0, name): SMILES})


def travelling(character, motion):
    """A clip that goes 3 m along X and bobs, turned by a quarter."""
    clip = body_clip(character, motion)
    moves = np.tile(np.eye(4), (FRAMES, 1, 1))
    moves[:, :3, :3] = Rotation.from_euler("y", 90, degrees=True).as_matrix()
    moves[:, 0, 3], moves[1::2, 1, 3] = np.linspace(0, 3, FRAMES), 0.1
    clip.matrices.joints[:, :52] = moves[:, None] @ clip.matrices.joints[:, :52]
    return clip


def test_a_face_is_layered_on_a_rig_and_shapes_of_the_same_run(doll, sway, tmp_path):
    smile = MorphTarget.from_deltas("Smile", doll.vertices * 0.01)
    rigged = rig_body(doll.with_morph_targets({0: [smile]}), JobOptions(keep_joints=True, height=1))
    clip = body_clip(rigged, sway)
    plain = written(rigged.with_clip(clip), tmp_path / "plain.glb")
    clip = with_face(clip, "Smile")._replace(root_motion=True)
    shot = written(rigged.with_only_clip(clip), tmp_path / "shot.glb")

    assert [each["name"] for each in shot["animations"]] == ["sway"]
    assert np.allclose(keys_of(shot, 0, MESH, "weights").T, [[0.5] * FRAMES, SMILES])
    for frame in range(FRAMES):
        expected = posed(plain, frame)
        expected[HEAD, :3, :3] @= NODS[frame].as_matrix()
        assert np.allclose(posed(shot, frame)[:22], expected[:22], atol=1e-4)
    assert complaints(tmp_path / "shot.glb") == set()


def test_offsets_fold_into_skinning_matrices_as_they_are_written(doll, sway, tmp_path):
    clip = with_face(body_clip(doll, sway), "Wide")
    clip = clip._replace(offsets={HEAD: clip.offsets[HEAD], 3: clip.offsets[HEAD][::-1]})
    joints, joint_of_bone = clip.layered(doll.armature)
    glb = written(doll.with_clip(clip), tmp_path / "a.glb")
    assert np.allclose(joints[2, joint_of_bone] @ doll.armature.rest, posed(glb, 2), atol=1e-4)


@pytest.mark.parametrize("weights", [{(0, "jawOpen"): SMILES}, {}])
def test_a_head_with_no_skeleton_takes_a_clip(tmp_path, weights):
    (tmp_path / "head.glb").write_bytes(glbs.glb({"Head": {"jawOpen": 0.1, "mouthLeft": 0.2}}))
    head = read_character(tmp_path / "head.glb")
    clip = RetargetedClip.at_rest("talk", 30, FRAMES, len(head.armature.names))
    clip = clip._replace(weights=weights, root_motion=True)
    glb = written(stand(head, JobOptions()).with_only_clip(clip), tmp_path / "a.glb")
    assert len(glb["animations"][0]["channels"]) == len(glb["nodes"]) == 1
    assert not weights or np.allclose(keys_of(glb, 0, 0, "weights").T, [SMILES, 0 * SMILES])
    assert complaints(tmp_path / "a.glb") <= complaints(tmp_path / "head.glb")


def test_an_added_root_takes_the_travel_and_every_clip_plays_as_before(sway, tmp_path):
    document = rigged_doll()
    document["nodes"][22] |= {"translation": [4, -1, 0], "scale": [2, 2, 2]}
    document.animate(0, "translation", [0, 1], [[0, 1, 0], [0, 2, 1]])
    doll = stand(read_character(document.save(tmp_path / "doll.gltf")), JobOptions())
    clip = travelling(doll, sway)
    plain = written(doll.with_clip(clip), tmp_path / "plain.glb")
    rooted = written(doll.with_clip(clip._replace(root_motion=True)), tmp_path / "rooted.glb")

    root = rooted["skins"][0]["joints"][-1]
    assert (rooted["nodes"][root]["name"], rooted["nodes"][root]["children"]) == ("Root", [0])
    for frame in range(FRAMES):
        world = posed(rooted, frame)
        assert np.allclose(world[:22], posed(plain, frame)[:22], atol=1e-4)
        assert np.allclose(world[root, :3, 3], world[0, :3, 3] * (1, 0, 1), atol=1e-4)
        assert np.allclose(world[root, :3, 2] / 2, (1, 0, 0), atol=0.02)
    for glb in (plain, rooted):
        del glb["animations"][0]
    assert np.allclose(posed(rooted, 1)[:22], posed(plain, 1)[:22], atol=1e-5)


def test_a_rig_with_a_root_uses_it_and_a_lone_clip_leaves_no_old_keyframes(sway, tmp_path):
    source = data("bodies/files/kaykit_knight.glb")
    knight = read_character(source)
    clip = travelling(knight, sway)._replace(root_motion=True)
    glb = written(knight.with_only_clip(clip), tmp_path / "a.glb")
    assert len(glb["nodes"]) == len(knight.armature.names)
    assert np.ptp(keys_of(glb, 0, knight.armature.names.index("root"), "translation")[:, 0]) > 2.9
    assert (tmp_path / "a.glb").stat().st_size < source.stat().st_size / 4
    assert np.allclose(read_character(tmp_path / "a.glb").vertices, knight.vertices)
    assert complaints(tmp_path / "a.glb") <= complaints(source)


def talking_doll(path, *clips):
    """A doll with an eye, a smile and a belly. Each clip is a name and what it moves."""
    document = rigged_doll()
    document["nodes"].append({"name": "LeftEye", "translation": [0.03, 0.08, 0.08]})
    document["nodes"][HEAD]["children"] = [EYE]
    owners = dolls.doll()[2]
    targets = [{"POSITION": document.add(np.outer(owners == n, (0, 0, 0.01)))} for n in (HEAD, 0)]
    document["meshes"][0]["primitives"][0]["targets"] = targets
    tracks = {
        "smile": (MESH, "weights", np.outer(SMILES, (1, 0)).ravel()),
        "belly": (MESH, "weights", np.outer(SMILES, (0, 1)).ravel()),
        "head": (HEAD, "rotation", NODS.as_quat()),
        "eye": (EYE, "rotation", NODS.inv().as_quat()),
        "leg": (14, "rotation", NODS.as_quat()),
    }
    made = []
    for name, *parts in clips:
        for node, what, values in (tracks[part] for part in parts):
            document.animate(node, what, np.arange(FRAMES) / 30, values)
        made.append(document.pop("animations")[0] | {"name": name})
    document["animations"] = made
    return document.save(path)


def animated(source, motion, target):
    said = run("body", "animate", source, motion, "-o", target)
    return Glb(target.read_bytes()), said


def head_rotations(glb):
    return Rotation.from_quat(keys_of(glb, 0, HEAD, "rotation"))


@pytest.mark.parametrize(
    "clips",
    [
        [("talk", "smile", "head", "eye")],
        [("kick", "leg"), ("talk", "smile"), ("look", "head", "eye")],
        [("nod", "head"), ("talk", "smile", "eye"), ("other", "smile")],
    ],
)
def test_a_new_motion_plays_with_the_face_and_again_after_another(clips, sway, tmp_path):
    plain, _ = animated(talking_doll(tmp_path / "mute.gltf"), sway, tmp_path / "plain.glb")
    (tmp_path / "turn.bvh").write_text(dolls.bvh_text([{"head": (0, 0, 9 * n)} for n in range(3)]))
    source = talking_doll(tmp_path / "a.gltf", *clips)
    first, said = animated(source, sway, tmp_path / "b.glb")
    assert [each["name"] for each in first["animations"]] == ["sway", *(c[0] for c in clips)]
    assert "The face animation of talk" in said

    shot = read_character(source)
    clip = with_face(travelling(shot, sway), "target_0")
    eye = rotation_offsets(NODS.inv().as_quat(scalar_first=True))
    clip = clip._replace(name="shot", offsets=clip.offsets | {EYE: eye})
    write_character(shot.with_only_clip(clip), tmp_path / "shot.glb")
    short, _ = animated(tmp_path / "shot.glb", tmp_path / "turn.bvh", tmp_path / "c.glb")
    again, _ = animated(tmp_path / "c.glb", sway, tmp_path / "d.glb")
    assert len(head_rotations(short)) == FRAMES
    for glb in (first, again):
        assert np.allclose(keys_of(glb, 0, MESH, "weights")[:, 0], SMILES, atol=1e-3)
        assert (
            Rotation.from_quat(keys_of(glb, 0, EYE, "rotation"))
            .approx_equal(NODS.inv(), 1e-3)
            .all()
        )
        assert head_rotations(glb).approx_equal(head_rotations(plain) * NODS, 1e-3).all()
        assert np.allclose(posed(glb, 4)[6:22], posed(plain, 4)[6:22], atol=1e-5)


def test_another_programs_shot_keeps_its_head_and_loses_its_legs(sway, tmp_path):
    source = talking_doll(tmp_path / "a.gltf", ("shot", "smile", "head", "leg"))
    glb, _ = animated(source, sway, tmp_path / "b.glb")
    assert head_rotations(glb).approx_equal(NODS, 1e-3).all()
    assert np.allclose(keys_of(glb, 0, MESH, "weights")[:, 0], SMILES, atol=1e-3)
    assert np.allclose(posed(glb, 6)[15], posed(glb, 0)[15], atol=1e-2)


def test_actions_gestures_and_the_bodys_shapes_are_no_face_animation(sway, tmp_path):
    clips = ("breathe", "belly"), ("nod", "head"), ("kick", "leg", "smile")
    glb, said = animated(talking_doll(tmp_path / "a.gltf", *clips), sway, tmp_path / "b.glb")
    assert keys_of(glb, 0, MESH, "weights") is None
    assert "face" not in said.replace(str(tmp_path), "")


@pytest.mark.parametrize("height", [None, 1.2])
def test_a_centred_mesh_is_rigged_standing_on_the_floor(tmp_path, height):
    vertices, faces, _ = dolls.doll()
    (tmp_path / "a.obj").write_text(dolls.obj_text((vertices - (0, 0, 0.9)) @ Y_UP.T, faces))
    flags = ["--height", height] if height else []
    assert "raised" in run("body", "rig", tmp_path / "a.obj", "-o", tmp_path / "a.glb", *flags)
    levels = read_character(tmp_path / "a.glb").vertices[:, 1]
    assert np.allclose([levels.min(), levels.max()], [0, height or np.ptp(vertices[:, 2])], 0, 1e-4)


def test_a_rigged_character_is_scaled_with_its_clips_and_shapes(doll, tmp_path):
    target = tmp_path / "small.glb"
    run("body", "apply", doll.source.path, "--pass", "stand", "--height", 1.5, "-o", target)
    small, scale = read_character(target), 1.5 / np.ptp(doll.vertices[:, 1])
    assert np.allclose(small.vertices, doll.vertices * scale, atol=1e-3)
    old, new = (each.meshes[0].morph_targets[0].deltas() for each in (doll, small))
    assert np.allclose(new, old * scale, atol=1e-5)
    old, new = (each.clips[0].load().sample(np.arange(22))[..., :3, :] for each in (doll, small))
    assert np.allclose(new, old * scale, atol=1e-3)
    assert complaints(target) == set()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("height", "name", "said"),
    [("175", "a.glb", "in metres"), ("nan", "a.glb", "in metres"), ("1.7", "a.npz", "own size")],
)
def test_a_height_that_cannot_be_is_refused(doll, tmp_path, height, name, said):
    result = tool("body", "rig", doll.source.path, "-o", tmp_path / name, "--height", height)
    assert (result.returncode, said in result.stderr) == (1, True)


@pytest.mark.quick
def test_face_rig_offers_only_formats_that_hold_shapes(doll, tmp_path):
    result = tool("face", "rig", doll.source.path, "-o", tmp_path / "a.obj")
    assert result.stderr.strip().endswith("must end in .glb, .fbx, .vrm.")
