"""Checks the tracker's mouth against the slit between lips that are modelled apart.

Lengths are in eye distances.
"""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.face.detection.scene import Scene
from charface.autorig.face.detection.warp import lip_line, warped
from charface.autorig.face.mouth.lips import find_lips
from charface.autorig.face.skin_patch import SkinPatch
from charface.autorig.face.topology import Topology
from charface.geometry.arrays import Float64Array
from charface.geometry.mesh import submesh

_SHIFTS = (0, 0.12, -0.12)  # upward from the tracker's lips: where the slit is sought, in turn
_MISS = 0.06  # how far above or below the slit the tracker's lips may be
_POUCH = 0.15  # a mouth goes this far back. The fold under a nose or a lip does not


def on_slit(near: Scene, landmarks: Float64Array) -> Float64Array | None:
    """Return `landmarks`, (468, 3), with the mouth moved to a slit that it plainly misses.

    It is None if the lips do not part.
    """
    skin = _skin(near, landmarks)
    height = lip_line(landmarks)[5, 1]
    for shift in _SHIFTS:
        lips = find_lips(skin, landmarks + np.array([0, shift, 0]))
        if lips.edges is None:
            continue
        line = lip_line(lips.landmarks)
        if abs(line[5, 1] - height) < _MISS:
            return landmarks
        behind = skin.points[lips.inside > 0, 2].min(initial=np.inf)
        if behind < min((edge @ skin.points)[:, 2].min() for edge in lips.edges) - _POUCH:
            line = line[np.argsort(-line[:, 0])]
            return warped(landmarks, None, line[[0, 5, -1], :2])
    return None


def _skin(near: Scene, landmarks: Float64Array) -> SkinPatch:
    """The piece that most of the landmarks lie on."""
    topology = Topology(near.points, near.triangles)
    piece = np.bincount(topology.piece[KDTree(near.points).query(landmarks)[1]]).argmax()
    kept = topology.triangles[topology.piece[near.triangles[:, 0]] == piece]
    nodes, triangles = submesh(kept)
    return SkinPatch(near.points[topology.vertex[nodes]], triangles)
