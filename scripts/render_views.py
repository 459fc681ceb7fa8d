"""Renders views of the example's character in Blender, for the manual's pictures.

PYTHON_WITH_BPY -m scripts.render_views FOLDER FILE.glb:FRAME:whole|side|upper|face...

The files are in FOLDER, which gets view_0.png and so on.
"""

import math
import sys
from pathlib import Path

import bpy
from mathutils import Vector

SUNS = (((55, 0, 30), 2.6), ((70, 0, -60), 0.6), ((60, 0, 160), 2.0))  # degrees, and strength
# Metres away, and degrees from the front.
FRAMINGS = {"whole": (4.6, 20), "side": (4.6, 60), "upper": (2.4, 0), "face": (1.1, 18)}


def set_stage(path: Path) -> None:
    """Import a character into an empty scene, with lights and a camera."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps = 30
    bpy.ops.import_scene.gltf(filepath=str(path))
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.lens = 85
    for angles, strength in SUNS:
        bpy.ops.object.light_add(type="SUN", rotation=[math.radians(each) for each in angles])
        bpy.context.object.data.energy = strength
    scene.world = bpy.data.worlds.new("World")
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.45, 0.47, 0.5, 1)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 24, False
    scene.cycles.max_bounces, scene.view_settings.view_transform = 1, "Standard"
    scene.render.film_transparent = True
    scene.render.resolution_x, scene.render.resolution_y = 300, 420


def aim_camera(framing: str) -> None:
    """Point the camera at the character, wherever it has walked to."""
    scene = bpy.context.scene
    eye = next(each for each in scene.objects if each.type == "MESH" and "eyeLeft" in each.name)
    eye = eye.evaluated_get(bpy.context.evaluated_depsgraph_get())
    place = eye.matrix_world @ eye.data.vertices[0].co
    if framing == "face":
        target = place + Vector((-0.03, 0.06, -0.04))
    else:
        target = Vector((0, place.y + 0.12, 1.33 if framing == "upper" else 0.9))
    distance, degrees = FRAMINGS[framing]
    away = Vector((math.sin(math.radians(degrees)), -math.cos(math.radians(degrees)), 0.04))
    scene.camera.location = target + distance * away
    scene.camera.rotation_euler = away.to_track_quat("Z", "Y").to_euler()


def main(folder: Path, views: list[str]) -> None:
    """Render each view."""
    staged = None
    for number, view in enumerate(views):
        name, frame, framing = view.split(":")
        if name != staged:
            set_stage(folder / name)
            staged = name
        bpy.context.scene.frame_set(int(frame))
        aim_camera(framing)
        bpy.context.scene.render.filepath = str(folder / f"view_{number}.png")
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
