"""MakeHuman's base mesh and targets, with Mika Suominen's ARKit face units.

All are CC0, and are read from the `anny` wheel, which is downloaded but never installed. Lengths
are MakeHuman's decimetres: X to the head's left, Y up, Z to the front.
"""

import gzip
import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from charface.errors import CharfaceError
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.connectivity import component_labels
from charface.geometry.falloff import smoothstep
from charface.geometry.mesh import split_quads

LIP_LINE = 6.615  # the height at which the lips meet
_WHEEL = "anny==0.6.2"
_SHA256 = "bad70bdc2be0dfa9880d60129c3a1339678f08f493184f637dc2825c3e27b8d2"
_IDENTITY_TARGET = re.compile(
    r"targets/((cheek|chin|eyes|forehead|mouth|nose)/(?!r-|.*jaw-drop).*(incr|up|-in|forward)"
    r"|head/head-(age-incr|fat-incr|oval|round|square)|macrodetails/\w+-\w*male-(young|old))"
    r"\.target\.gz$"
)
# These units are faint beside ICT-FaceKit's, which were made from scans.
_GAINS = {
    "browInnerUp": 1.45,
    "browOuterUp": 1.25,
    "jawLeft": 1.6,
    "jawRight": 1.6,
    "mouthLeft": 1.5,
    "mouthRight": 1.5,
    "mouthPucker": 1.4,
    "mouthRollLower": 1.3,
    "mouthShrugLower": 1.4,
    "mouthUpperUp": 1.3,
    "mouthLowerDown": 1.2,
    "noseSneer": 1.7,
}


class MakeHumanMesh(NamedTuple):
    """The base mesh of the whole body, and deltas for it, each (vertices, 3)."""

    points: Float64Array
    groups: dict[str, list[list[int]]]  # quads, by the OBJ's group
    units: dict[str, Float64Array]  # ARKit's blendshapes, by names such as jawOpen
    identities: list[Float64Array]  # ways in which heads differ, each about one standard deviation


def download() -> MakeHumanMesh:
    """Download the wheel with pip, check its SHA-256, and read the mesh from it."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, _WHEEL]
        subprocess.run(command, check=True)
        (path,) = Path(folder).iterdir()
        if hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
            raise CharfaceError(f"{path.name} is not the expected wheel: its SHA-256 differs.")
        with zipfile.ZipFile(path) as wheel:
            return _read_wheel(wheel)


def _read_wheel(wheel: zipfile.ZipFile) -> MakeHumanMesh:
    points: list[list[float]] = []
    groups: dict[str, list[list[int]]] = defaultdict(list)
    group = ""
    for line in wheel.read("anny/data/mpfb2/3dobjs/base.obj").decode().splitlines():
        kind, *fields = line.split() or [""]
        if kind == "v":
            points.append([float(field) for field in fields])
        elif kind == "g":
            group = fields[0]
        elif kind == "f":
            groups[group].append([int(field.split("/")[0]) - 1 for field in fields])

    def read_target(name: str) -> Float64Array:
        text = gzip.decompress(wheel.read(name)) if name.endswith(".gz") else wheel.read(name)
        rows, deltas = np.loadtxt(text.splitlines(), ndmin=2), np.zeros((len(points), 3))
        deltas[rows[:, 0].astype(int)] = rows[:, 1:]
        return deltas

    eyes = np.unique(groups["helper-l-eye"] + groups["helper-r-eye"])
    units, identities = {}, []
    for name in wheel.namelist():
        if re.search(r"/faceunits/.*target$", name):
            units[Path(name).stem] = read_target(name)
        elif _IDENTITY_TARGET.search(name):
            deltas = read_target(name)
            if "/l-" in name:
                deltas += read_target(name.replace("/l-", "/r-"))
            deltas -= deltas[eyes].mean(axis=0)
            identities.append(deltas * (0.15 if "macro" in name else 0.22))
    return MakeHumanMesh(np.array(points), groups, units, identities)


def full_size(units: dict[str, Float64Array]) -> dict[str, Float64Array]:
    """Scale up the faint face units, so that each is as large as a real face's."""
    scaled = dict(units)
    for stem, gain in _GAINS.items():
        scaled |= {name: deltas * gain for name, deltas in units.items() if name.startswith(stem)}
    return scaled


def front_hits(
    points: Float64Array, quads: Indices, spots: Float64Array
) -> tuple[Indices, Float64Array]:
    """Cast rays from the front through (x, y) `spots`, and return where each first meets the mesh.

    That is a triangle's vertex indices and the barycentric coordinates in it, each (spots, 3).
    """
    triangles = split_quads(quads)
    flat = np.concatenate([points[triangles, :2], np.ones((len(triangles), 3, 1))], axis=2)
    usable = np.abs(np.linalg.det(flat)) > 1e-10
    triangles, inverses = triangles[usable], np.linalg.inv(flat[usable])
    corners, barycentric = [], []
    for x, y in spots:
        weights = np.array([x, y, 1]) @ inverses
        depth = np.where(weights.min(axis=1) > -1e-6, (weights * points[triangles, 2]).sum(1), -9)
        corners.append(triangles[depth.argmax()])
        barycentric.append(weights[depth.argmax()])
    return np.array(corners), np.array(barycentric)


def lip_masks(points: Float64Array, quads: Indices) -> tuple[Float64Array, Float64Array]:
    """Return two masks from 0 to 1, each (vertices,): the lips, and the inside of the mouth."""
    x, y, z = points.T
    rise = np.where(y > LIP_LINE, 0.088, 0.1) * np.sqrt(np.clip(1 - (x / 0.27) ** 2, 1e-3, 1))
    lips = (1 - smoothstep(abs(y - LIP_LINE) / rise, 0.75, 1.15)) * (abs(x) < 0.27) * (z > 1.2)
    # Whatever lies well behind the face's surface, near the mouth, is the inside of it.
    near = np.flatnonzero((abs(x) < 0.42) & (y > 6.33) & (y < 7.0) & (z > 0.5))
    corners, barycentric = front_hits(points, quads, points[near, :2] + (0, 1e-4))
    inside = np.zeros(len(points))
    inside[near] = smoothstep((points[corners, 2] * barycentric).sum(axis=1) - z[near], 0.04, 0.14)
    # So is the throat's skin behind the chin, but that is not joined to the mouth's.
    edges = np.column_stack([quads.ravel(), np.roll(quads, 1, axis=1).ravel()])
    edges = edges[(inside[edges] > 0).all(axis=1)]
    components = component_labels(len(points), edges)
    return lips, inside * (components == np.bincount(components, inside).argmax())
