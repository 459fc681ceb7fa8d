import os
import subprocess

import bpy
import numpy as np
from mathutils import Quaternion

from tests.blender.harness import reasons
from tests.blender.stand_ins import CONTROLS
from tests.support import PROGRAMS

BY_OUR_RIG = """
import sys, numpy as np
from charface.render.head import HeadMesh
from charface.rig import Rig
head, given = HeadMesh(Rig.load()), np.load(sys.argv[1])
np.save(sys.argv[2], head.pose([given[name] for name in head.rig.gui_names], given["turn"]))
"""


def test_the_demo_head_follows_the_bridge_as_our_own_rig_poses_it(scripted, tmp_path):
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    bpy.ops.charface.demo_head()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "demo.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "demo.blend"), use_scripts=False)
    scripted.greet()
    values = np.random.default_rng(0).uniform(-0.6, 0.6, len(CONTROLS)).tolist()
    controls, turn = dict(zip(CONTROLS, values, strict=True)), Quaternion((0.2, -0.1, 0.4))[:]
    scripted.one_tick(controls, head=turn)
    assert reasons() == ""
    face = bpy.data.objects["Demo Head"].evaluated_get(bpy.context.evaluated_depsgraph_get())
    in_blender = np.array([vertex.co[:] for vertex in face.data.vertices])

    np.savez(tmp_path / "pose.npz", turn=turn, **controls)
    python = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
    subprocess.run([python, "-c", BY_OUR_RIG, tmp_path / "pose.npz", tmp_path / "ours"], check=True)
    ours = np.load(tmp_path / "ours.npy")[:, [0, 2, 1]] * (0.01, -0.01, 0.01)
    assert np.abs(in_blender - ours).max() < 1e-4  # metres
