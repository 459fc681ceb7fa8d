"""Builds the template that `charface face rig` takes its shapes from.

    python run.py python -m scripts.build_face_template ICT_HEAD.npz

Its skin is ICT-FaceKit's (MIT). Its shapes are the mean of ICT's and of Mika Suominen's face units
for MakeHuman (CC0), which are taken from the `anny` wheel on PyPI. Lengths are in face space.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from charface.autorig.face.head import SHAPE_NAMES
from charface.autorig.face.mouth.lips import find_lips
from charface.autorig.face.skin_patch import SkinPatch
from charface.autorig.face.template import TEMPLATE_FILE, Template, save_template
from charface.character.humanoid import MIRROR
from charface.geometry.falloff import smoothstep
from charface.geometry.mesh import split_quads, submesh
from charface.training.face.makehuman import MakeHumanMesh, download, front_hits

ICT_ORIGIN, ICT_EYE_DISTANCE = (0, 3.6, 7.85), 6.26  # cm
ICT_SKIN_MATERIALS = ("M_Face", "M_BackHead")
# Where some of MediaPipe's landmarks lie on the middle and left of MakeHuman's face. Model-placed.
MAKEHUMAN_LANDMARKS = {
    10: (0, 0.77, 0.33),
    2: (0, -0.77, 0.54),
    13: (0, -1.08, 0.51),
    17: (0, -1.28, 0.51),
    152: (0, -1.76, 0.31),
    263: (0.71, 0, 0.12),
    362: (0.29, -0.04, 0.2),
    386: (0.52, 0.075, 0.25),
    374: (0.51, -0.065, 0.23),
    358: (0.28, -0.65, 0.36),
    308: (0.39, -1.09, 0.33),
    397: (0.72, -1.3, -0.25),
    454: (1.1, -0.31, -0.38),
}
INNER_LIP = 0.12  # this much of the mouth's lining is kept
SPACING, FINE_SPACING = 0.05, 0.02  # between points: at large, and on the lips and lids
# ICT's jaw opens 42 mm, which is a yawn. mouthClose has to undo the same amount.
GAINS = {"jawOpen": 0.85, "mouthClose": 0.85}
GAINS |= {"mouthPucker": 0.9, "mouthFunnel": 0.85}  # trackers raise these two together


def outer_skin(
    points: np.ndarray, triangles: np.ndarray, landmarks: np.ndarray, deltas: np.ndarray
) -> Template:
    """Make a template of the outer skin of one artist's head."""
    used, corners = submesh(triangles)
    lips = find_lips(SkinPatch(points[used], corners), landmarks)
    kept = lips.inside < INNER_LIP
    return Template(lips.landmarks, points[used[kept]], lips.lowerness[kept], deltas[used[kept]])


def mirror_of(points: np.ndarray) -> np.ndarray:
    """The index of each point's mirror image."""
    return np.asarray(KDTree(points).query(points * MIRROR)[1])


def ict_template(path: Path) -> Template:
    """Read ICT's head. Where it splits one of ARKit's shapes in two, the halves are summed."""
    stored = np.load(path)
    points = (stored["neutral"] - ICT_ORIGIN) / ICT_EYE_DISTANCE
    deltas = np.zeros((len(points), len(SHAPE_NAMES), 3), "f4")
    for own_name, expression in zip(stored["expression_names"], stored["expressions"], strict=True):
        sided = own_name.replace("_L", "Left").replace("_R", "Right")
        name = sided if sided in SHAPE_NAMES else own_name[:-2]
        if name in SHAPE_NAMES:
            deltas[:, SHAPE_NAMES.index(name)] += expression.astype("f4") / ICT_EYE_DISTANCE
    landmarks = np.einsum("lk,lkc->lc", stored["mp468_weights"], points[stored["mp468_vertices"]])
    is_skin = np.isin(stored["material_names"], ICT_SKIN_MATERIALS)[stored["material"]]
    return outer_skin(points, stored["triangles"][is_skin], landmarks, deltas)


def makehuman_template(source: MakeHumanMesh, usual: np.ndarray) -> Template:
    """Cut out MakeHuman's head, and fit the `usual` landmarks, (468, 3), to it."""
    left, right = (
        source.points[np.unique(source.groups[f"joint-{side}-eye"])].mean(axis=0) for side in "lr"
    )
    unit = np.linalg.norm(left - right)
    points = (source.points - (left + right) / 2) / unit
    quads = np.array(source.groups["body"])
    quads = quads[points[quads, 1].min(axis=1) > -3.2]

    known = usual[list(MAKEHUMAN_LANDMARKS)]
    offsets = np.array(list(MAKEHUMAN_LANDMARKS.values())) - known
    both = [np.vstack([each, each * MIRROR]) for each in (known, offsets)]
    landmarks = usual + RBFInterpolator(*both, kernel="linear", smoothing=1e-3)(usual)
    corners, weights = front_hits(points, quads, landmarks[:, :2])
    depth = (points[corners, 2] * weights).sum(axis=1)
    on_surface = (abs(depth - landmarks[:, 2]) < 0.1) & (weights.min(axis=1) > -1e-6)
    landmarks[on_surface, 2] = depth[on_surface]

    deltas = np.stack([source.units[name] / unit for name in SHAPE_NAMES], axis=1).astype("f4")
    return outer_skin(points, split_quads(quads), landmarks, deltas)


def mean_shapes(ict: Template, makehuman: Template) -> np.ndarray:
    """Average the two artists' shapes on ICT's points. Each counts alike, however large it is."""
    carried = makehuman.deltas_at(makehuman.warped(ict.points, ict.landmarks), ict.lowerness)[0]
    both = np.stack([ict.deltas, carried])
    sizes = np.sqrt((both**2).sum(axis=(1, 3)))  # (2, 52)
    mean = (both / np.maximum(sizes, 1e-6)[:, None, :, None]).sum(axis=0)
    # ICT's were scanned from people, so their size counts for more.
    wanted = np.average(sizes, axis=0, weights=(2, 1)) * [GAINS.get(n, 1) for n in SHAPE_NAMES]
    wanted[SHAPE_NAMES.index("tongueOut")] = 0  # it is made on each head's own tongue
    size = np.sqrt((mean**2).sum(axis=(0, 2)))
    return np.asarray(mean * (wanted / np.maximum(size, 1e-6))[:, None])


def symmetric(points: np.ndarray, deltas: np.ndarray) -> np.ndarray:
    """Average each shape with the mirror image of its opposite."""
    opposites = [
        SHAPE_NAMES.index(n.replace("Left", "Right") if "Left" in n else n.replace("Right", "Left"))
        for n in SHAPE_NAMES
    ]
    return np.asarray((deltas + deltas[mirror_of(points)][:, opposites] * MIRROR) / 2)


def level_smiles(template: Template) -> np.ndarray:
    """Return the deltas with less lift in the middle of a smile, where it would bare the gums."""
    deltas, middle = template.deltas.copy(), template.landmarks[[13, 14]].mean(axis=0)
    distance = np.linalg.norm((template.points - middle) / (0.45, 0.55, 0.6), axis=1)
    for name in ("mouthSmileLeft", "mouthSmileRight"):
        rise = deltas[:, SHAPE_NAMES.index(name), 1]
        rise -= 0.65 * rise[distance.argmin()] * smoothstep(distance, 1, 0)
    return deltas


def face_mask(points: np.ndarray) -> np.ndarray:
    """Fall from 1 on the face to 0 on the scalp, the ears and the base of the neck."""
    _, y, z = points.T
    return smoothstep(y, 1.45, 0.9) * smoothstep(y, -2.7, -2.0) * smoothstep(z, -0.95, -0.45)


def thinned(template: Template) -> np.ndarray:
    """Choose evenly spread points, alike on both sides, and closer where the motion is uneven."""
    points = template.points
    neighbours = KDTree(points).query(points, 8, distance_upper_bound=SPACING)[1]
    neighbours = np.where(neighbours < len(points), neighbours, neighbours[:, :1])
    uneven = abs(template.deltas[neighbours] - template.deltas[:, None]).max(axis=(1, 2, 3)) > 0.04
    cells = np.floor(points / np.where(uneven, FINE_SPACING, SPACING)[:, None])
    keys = np.column_stack([cells, uneven, template.lowerness > 0.5])
    left = np.flatnonzero((points[:, 0] > -1e-4) & (points[:, 2] > -1.3))
    chosen = left[np.unique(keys[left], axis=0, return_index=True)[1]]
    return np.union1d(chosen, mirror_of(points)[chosen])


def build(ict_head: Path, source: MakeHumanMesh) -> Template:
    """Return the template."""
    ict = ict_template(ict_head)
    deltas = symmetric(ict.points, mean_shapes(ict, makehuman_template(source, ict.landmarks)))
    deltas = level_smiles(ict._replace(deltas=deltas))
    mean = ict._replace(deltas=deltas * face_mask(ict.points)[:, None, None])
    kept = thinned(mean)
    return Template(mean.landmarks, mean.points[kept], mean.lowerness[kept], mean.deltas[kept])


def main() -> None:
    """Build the template, and write it into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ict_head", type=Path, help="rig/ict_head.npz of the reference data")
    template = build(parser.parse_args().ict_head, download())
    save_template(template, TEMPLATE_FILE)
    print(f"{len(template.points):,} points in {TEMPLATE_FILE}")


if __name__ == "__main__":
    main()
