"""A .blend that the released bridge saved."""

import bpy
import numpy as np

from tests.release.frozen import GOLDEN
from tests.release.make_blend import ROWS, SETTINGS, bake


def played(frames):
    """Every bone's place and turn at each frame, however the keys are held."""
    poses = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        rigs = (bpy.data.objects[name] for name in ("left", "right", "neck"))
        poses.append([bone.matrix_basis.copy() for rig in rigs for bone in rig.pose.bones])
    return np.array(poses)


def test_its_rows_and_settings_open_and_bake_the_keys_that_they_baked(tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(GOLDEN / "scene.blend"))
    settings = bpy.context.scene.charface
    assert {name: getattr(settings, name) for name in SETTINGS} == SETTINGS
    assert [
        (row.performer, row.character, row.head, row.head_rig and row.head_rig.name, row.head_bone)
        for row in settings.rows
    ] == ROWS

    first, last = map(int, bpy.data.objects["left"].animation_data.action.frame_range)
    frames = range(first, last + 1)  # beyond these, a strip eases to rest where an action held on
    then = played(frames)
    assert np.ptp(then, axis=0).max() > 0.5
    for action in list(bpy.data.actions):
        bpy.data.actions.remove(action)
    bake(tmp_path)
    np.testing.assert_allclose(played(frames), then, rtol=0, atol=1e-5)
