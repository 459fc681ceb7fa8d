"""Auto-rigging on the characters of check/, beside its peers; then its time and memory.

The peers are the mean skeleton of train/, the contest's baseline, and Blender's bone heat on our
joints. Bone heat gets, for each character, the best of three scales, welded or not.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.cost import cost_on_one_core, one_core
from benchmarks.report import report
from charface.autorig import assets, evaluate, metrics
from charface.autorig.inference import load_networks
from charface.autorig.rigging import rig_mesh
from charface.character.model import Character
from charface.character.rest_pose import padded
from charface.formats.npz_character import rig_arrays
from tests.support import DATA
from tests.support.blenders import blender_python

BODIES = DATA / "bodies"
HELD_OUT_MOTIONS = ("crouch_walk", "dance_charleston", "mocap_martial_arts", "sit_talk", "throw")
BONE_HEAT = """
import sys, time, types, bpy, numpy as np
for name in ("blender_bridge", "blender_bridge.rigging"):  # without the add-on around it
    sys.modules[name] = package = types.ModuleType(name)
    package.__path__ = [name.replace(".", "/")]
from blender_bridge.rigging.scene import build_armature
given, skins, seconds = dict(np.load(sys.argv[1])), [], []
merged, inverse = np.unique(given["vertices"].round(5), axis=0, return_inverse=True)
for vertices, rows in ((merged, inverse), (given["vertices"], np.arange(len(inverse)))):
    for scale in (10, 1, 100):
        bpy.ops.wm.read_factory_settings(use_empty=True)
        data = bpy.data.meshes.new("body")
        data.from_pydata((vertices * scale).tolist(), [], rows[given["faces"]].tolist())
        data.validate()
        bpy.context.collection.objects.link(body := bpy.data.objects.new("body", data))
        ends = {key: given[key] * scale for key in ("joints", "tails")}
        build_armature(given | ends, bpy.context.collection)
        body.select_set(True)
        start = time.perf_counter()
        bpy.ops.object.parent_set(type="ARMATURE_AUTO")
        seconds.append(time.perf_counter() - start)
        skin = np.zeros((len(vertices), len(given["joints"])), "f4")
        for vertex in data.vertices:
            for group in vertex.groups:
                skin[vertex.index, int(body.vertex_groups[group.group].name)] = group.weight
        skins.append((skin / np.maximum(skin.sum(axis=1, keepdims=True), 1e-9))[rows])
        if sys.argv[2:]:
            break
np.savez(sys.argv[1], skins=skins, seconds=seconds)
"""


def bone_heat(asset, rig, folder, *quick):
    """Skin `asset` to `rig` with Blender's automatic weights, and return the skins and seconds."""
    arrays = rig_arrays(rig, tuple(map(str, range(52))))
    np.savez(path := folder / "heat.npz", vertices=asset.vertices, faces=asset.faces, **arrays)
    command = [blender_python("5.0.1"), "-c", BONE_HEAT, path, *quick]
    subprocess.run(command, check=True, capture_output=True, preexec_fn=one_core)
    return np.load(path)


def mean_skeleton_rigger():
    """Return a rigger that always gives the training set's mean joints."""
    known = [metrics.normalised(assets.read_asset(p)) for p in assets.listed(BODIES / "train")]
    mean = np.nanmean([padded(each.joints)[:52] for each in known], axis=0)
    return lambda asset: metrics.normalised(asset)._replace(joints=mean)


def accuracy(folder):
    """Report each rigger's errors on the held-out characters."""
    networks = load_networks()
    poses = evaluate.evaluation_poses(
        [BODIES / "motion" / f"{name}.npz" for name in HELD_OUT_MOTIONS]
    )
    truths = [assets.read_asset(path) for path in assets.listed(BODIES / "check")]
    riggers = {
        "charface": evaluate.network_rigger(networks, 52),
        "the baseline": evaluate.baseline_rigger(Path(__file__).with_name("contest_baseline"), 52),
        "the mean skeleton": mean_skeleton_rigger(),
    }
    for name, rigger in riggers.items():
        rest = np.mean([metrics.score(each, rigger(each), poses) for each in truths], axis=0)
        cases = (case for each in truths for case in evaluate.in_poses(each, poses))
        posed = np.mean([metrics.score(case, rigger(case), None) for case in cases], axis=0)
        ours = name == "charface"
        for what, scores, most in (("at rest", rest, 0.05), ("posed", posed, 0.1)):
            note = f"by name {scores[1]:.3f}"
            report(f"J2J {what}, {name}", scores[0], most=most if ours else None, note=note)
        if name != "the mean skeleton":
            report(f"Skin L1, {name}", rest[2], most=0.009 if ours else None)
            report(f"Vertex error, {name}", rest[3], most=0.03 if ours else None)
    best, ablations = [], []
    for truth in truths:
        rig = rig_mesh(Character.from_arrays(truth.vertices, truth.faces), networks)
        mixed = truth._replace(skin=rig.skin.astype(float)), truth._replace(joints=rig.joints)
        ablations.append([metrics.score(truth, each, poses).vertex for each in mixed])
        candidates = [
            truth._replace(joints=rig.joints, skin=s)
            for s in bone_heat(truth, rig, folder)["skins"]
        ]
        best.append(
            min((metrics.score(truth, each, poses) for each in candidates), key=lambda s: s.vertex)
        )
    report("Vertex error, our weights on the true joints", np.mean(ablations, axis=0)[0])
    report("Vertex error, the true weights on our joints", np.mean(ablations, axis=0)[1])
    report("Skin L1, bone heat on our joints", np.mean(best, axis=0)[2])
    report("Vertex error, bone heat on our joints", np.mean(best, axis=0)[3])


def refined(asset, count):
    """`asset`'s mesh, with its largest triangles split until it has about `count` vertices."""
    mesh = trimesh.Trimesh(asset.vertices, asset.faces)
    while (missing := count - len(mesh.vertices)) > count / 100:
        mesh = mesh.subdivide(np.argsort(-mesh.area_faces)[: min(missing // 3, len(mesh.faces))])
    return asset._replace(vertices=np.array(mesh.vertices), faces=np.array(mesh.faces))


def whole_command(asset, folder):
    """Seconds and peak megabytes of `charface body rig` on one core."""
    np.savez(folder / "in.npz", vertices=asset.vertices, faces=asset.faces)
    return cost_on_one_core("body", "rig", folder / "in.npz", "-o", folder / "out.npz", "--force")


def speed(folder):
    """Report the time and memory of `body rig`, at 30,000 and 300,000 vertices."""
    model = assets.read_asset(BODIES / "train" / "makehuman" / "woman_thin_sport.npz")
    small, large = refined(model, 30_000), refined(model, 300_000)
    rig = rig_mesh(Character.from_arrays(small.vertices, small.faces), load_networks())
    runs = [  # in turn, so that both meet the same load
        (*whole_command(small, folder), bone_heat(small, rig, folder, "quick")["seconds"][0])
        for _ in range(3)
    ]
    seconds, megabytes, heat = np.median(runs, axis=0)
    note = f"{seconds / heat:.1f} times bone heat's {heat:.1f} s for weights alone"
    report(f"{len(small.vertices):,} vertices, the whole command", seconds, "s", most=5, note=note)
    report("Its memory", megabytes, "MB", most=500)
    longer, more = whole_command(large, folder)
    report("Ten times the vertices: time", longer / seconds, "times", most=10)
    report("Ten times the vertices: memory", more / megabytes, "times", most=10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (accuracy, speed):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(scratch))
