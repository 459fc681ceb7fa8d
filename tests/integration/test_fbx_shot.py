"""A clip of bones and shape keys goes through FBX whole, as the command line writes it."""

import numpy as np
import pytest

from charface.character.clips import RetargetedClip
from charface.character.model import MorphTarget
from charface.formats.characters import read_character, write_character
from tests.support import spawn
from tests.support.blenders import blender_python
from tests.support.gltf_dolls import Glb, rigged_doll
from tests.support.posing import rotation_offsets
from tests.support.validator import complaints

FRAMES, FPS = 10, 30
RAMP = np.linspace(0, 1, FRAMES)


def talking(character, name):
    """Its head turns a quarter of the way round while its jaw opens."""
    head = next(i for i, bone in enumerate(character.armature.names) if bone.lower() == "head")
    half = RAMP * np.pi / 4
    turn = rotation_offsets(np.column_stack([np.cos(half), 0 * half, np.sin(half), 0 * half]))
    clip = RetargetedClip.at_rest(name, FPS, FRAMES, len(character.armature.names))
    return character.with_only_clip(clip._replace(offsets={head: turn}, weights={(0, "jaw"): RAMP}))


def check_talks(path, name):
    assert not complaints(path)
    glb = Glb(path.read_bytes())
    (clip,) = glb["animations"]
    assert clip["name"].endswith(name)
    curves = {}
    for channel in clip["channels"]:
        sampler, target = clip["samplers"][channel["sampler"]], channel["target"]
        key = glb["nodes"][target["node"]]["name"].lower(), target["path"]
        curves[key] = glb.array(sampler["input"]).ravel(), glb.array(sampler["output"])
    ((times, weights),) = (curve for key, curve in curves.items() if key[1] == "weights")
    assert times == pytest.approx(np.arange(FRAMES) / FPS, abs=1e-5)
    assert weights.ravel() == pytest.approx(RAMP, abs=1e-4)
    rotations = curves["head", "rotation"][1]
    assert abs(rotations[0] @ rotations[-1]) == pytest.approx(np.cos(np.pi / 4), abs=1e-4)
    assert ("root", "translation") in curves


def test_bones_and_shape_keys_are_one_clip_to_an_fbx_and_from_one(tmp_path):
    blender = str(blender_python("5.0.1"))
    rigged_doll().save(tmp_path / "doll.glb")
    doll = read_character(tmp_path / "doll.glb")
    jaw = MorphTarget("jaw", lambda: np.full(doll.vertices.shape, 0.01, "f4"))
    doll = doll.with_morph_targets({0: [jaw]})
    write_character(talking(doll, "hello"), tmp_path / "a.fbx", blender, "unreal")

    again = read_character(tmp_path / "a.fbx", blender=blender)
    assert np.ptp(again.vertices[:, 2]) == pytest.approx(np.ptp(doll.vertices[:, 1]), abs=1e-4)
    write_character(again, tmp_path / "kept.glb", blender)
    check_talks(tmp_path / "kept.glb", "hello")
    write_character(talking(again, "new"), tmp_path / "new.glb", blender, "godot")
    check_talks(tmp_path / "new.glb", "new")


def test_an_unknown_engine_is_refused(tmp_path):
    result = spawn("body", "animate", "a.glb", "walk", "-o", tmp_path / "a.fbx", "--engine", "x")
    assert result.returncode
    assert "unity, unreal, godot" in result.stderr
    assert "Traceback" not in result.stderr
