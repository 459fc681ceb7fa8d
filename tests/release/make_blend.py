"""The part of `make_golden` that runs in Blender: a scene with rows, bake settings and a bake."""

import shutil
import tempfile
from pathlib import Path

import bpy

from tests.blender import harness
from tests.blender.stand_ins import face_board, neck_rig
from tests.release.frozen import GOLDEN
from tests.support import RunningDaemon

SETTINGS = {
    "head": True,
    "slate": "scene 4",
    "take": "phones.mcap",
    "smoothing": "live",
    "start_frame": 11,
    "by_timecode": True,
    "timecode": "09:59:59:12",
    "pre_roll": True,
    "retune": False,
}
ROWS = [("Ada", "left", True, "neck", "head"), ("Bo", "right", False, None, "")]


def bake(folder):
    """Press Bake, with a daemon whose take folder holds the golden phone take."""
    shutil.copy(GOLDEN / "phones.mcap", folder)
    (folder / "my.toml").write_text("takes.folder = '.'")
    with RunningDaemon("--config", folder / "my.toml") as daemon:
        harness.connect(daemon.address)
        harness.wait_for_daemon()
        bpy.ops.charface.bake()
        harness.tick_until(lambda: "Processing" not in harness.install().live.session.notice, 60)
        assert harness.install().live.session.notice.startswith("Baked phones")
        bpy.ops.charface.disconnect()


def main(folder):
    harness.install()
    bpy.ops.wm.read_homefile(use_empty=True)
    face_board("left"), face_board("right"), neck_rig("neck")
    for name, value in SETTINGS.items():
        setattr(bpy.context.scene.charface, name, value)
    for performer, character, head, rig, bone in ROWS:
        row = bpy.context.scene.charface.rows.add()
        row.performer, row.character, row.head, row.head_bone = performer, character, head, bone
        row.head_rig = rig and bpy.data.objects[rig]
    bake(folder)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), compress=True)
    shutil.copy(folder / "scene.blend", GOLDEN)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
