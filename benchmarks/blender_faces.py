"""Inside Blender: renders two heads that the learned estimator never met, with Cycles.

Its arguments are a JSON file with a list of ARKit weights, and the folder for the pictures.
"""

import json
import re
import sys
from pathlib import Path

import bpy
from mathutils import Vector

from tests.support import DATA

# Each one's file, its eyes' bones, and a colour for its skin.
HEADS = {
    "facecap": ("facecap_LiveModeAvatar.fbx", ("LeftEye_Joint", "RightEye_Joint"), None),
    "rocketbox": (
        "rocketbox_Male_Adult_03_facial.fbx",
        ("Bip01 LEye", "Bip01 REye"),
        (0.5, 0.3, 0.22, 1),
    ),
}


def arkit_name(key):
    return re.sub(r"^AK_\d\d_", "", key).replace("_L", "Left").replace("_R", "Right").lower()


def paint(mesh, skin):
    """Its textures are not at hand, so it gets one colour, and its hair cards none."""
    for material in mesh.data.materials:
        nodes = material.node_tree.nodes
        for node in [each for each in nodes if each.type in ("TEX_IMAGE", "NORMAL_MAP")]:
            nodes.remove(node)
        inputs = nodes["Principled BSDF"].inputs
        inputs["Base Color"].default_value = skin
        inputs["Alpha"].default_value = "opacity" not in material.name
        inputs["Roughness"].default_value, inputs["Metallic"].default_value = 0.6, 0


def set_stage(file, eyes, skin):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.fbx(filepath=str(DATA / "characters" / file), use_anim=False)
    scene = bpy.context.scene
    rig = next(each for each in scene.objects if each.type == "ARMATURE")
    mesh = next(each for each in scene.objects if each.type == "MESH" and each.data.shape_keys)
    if skin:
        paint(mesh, skin)
    middle = sum((rig.matrix_world @ rig.pose.bones[eye].head for eye in eyes), Vector()) / 2
    bpy.ops.object.camera_add(location=middle + Vector((0, -0.6, -0.02)), rotation=(1.57, 0, 0))
    scene.camera = bpy.context.object
    scene.camera.data.lens = 62
    bpy.ops.object.light_add(type="SUN", rotation=(1.0, 0, 0.4))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 2.5, 0.5
    scene.world = bpy.data.worlds.new("Grey")
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = 0.25, 0.25, 0.25, 1
    scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 16, 2, False
    scene.render.resolution_x = scene.render.resolution_y = 320
    return mesh.data.shape_keys.key_blocks


if __name__ == "__main__":
    poses, folder = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    for name, head in HEADS.items():
        keys = set_stage(*head)
        for number, pose in enumerate(poses):
            weights = {channel.lower(): weight for channel, weight in pose.items()}
            for key in keys:
                key.value = weights.get(arkit_name(key.name), 0)
            bpy.context.scene.render.filepath = str(folder / f"{name}_{number:02}.png")
            bpy.ops.render.render(write_still=True)
