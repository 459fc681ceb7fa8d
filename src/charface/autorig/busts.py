"""Tells a head's bust from its hair.

A head is often one mesh with as much of the chest as a neckline shows or a collar hides. That skin
wraps no bone and grows from the head, as hair does. But it lies under the trunk's surface or flush
with it, where hair and beards lie over it. Lengths are in the character's size.
"""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig import flesh
from charface.autorig.loose_pieces import LoosePieces
from charface.character import humanoid
from charface.geometry.arrays import Float64Array, Mask

_FLUSH = 0.004  # how far skin may stand out of the trunk's surface
_REACH = 0.08  # from the middle of a neckline to its edge, at most
_COVERED = 0.7  # the fraction of a bust that is within the trunk, at least
_UNDERSIDE = -0.3  # the mean upward part of the normals, in a large head that is sunk in the trunk


def find_busts(pieces: LoosePieces) -> Mask:
    """Mask the pieces that are one mesh with the head, and are skin of the neck and chest."""
    is_joined = pieces.seam_fraction(pieces.parts == flesh.HEAD) > 0
    is_low = pieces.points[:, 2] < pieces.joints[humanoid.HEAD, 2]
    rows = is_joined[pieces.of_point] & is_low & ~pieces.on_limb
    is_covered = np.zeros(len(rows), bool)
    is_covered[rows] = _within_the_trunk(pieces, pieces.points[rows])
    is_bust = pieces.means(is_covered) > _COVERED * pieces.means(~pieces.on_limb)

    from_neck = (pieces.points - pieces.joints[humanoid.NECK]) * (1, 1, 0)
    upward = _facing(pieces.normals, from_neck)[:, 2]
    return is_bust & (pieces.means(upward) > _UNDERSIDE)


def _within_the_trunk(pieces: LoosePieces, points: Float64Array) -> Mask:
    """Mask `points`, (n, 3), that are behind the tangent plane of the trunk's nearest sample."""
    on_trunk = pieces.flesh_parts == flesh.TRUNK
    if not len(points) or not on_trunk.any():
        return np.zeros(len(points), bool)
    trunk = pieces.flesh_points[on_trunk]
    outward = _facing(pieces.flesh_normals[on_trunk], trunk - pieces.joints[humanoid.CHEST])
    tree = KDTree(trunk, balanced_tree=False, compact_nodes=False)
    gaps, nearest = tree.query(points, distance_upper_bound=_REACH)
    nearest = nearest.clip(max=len(trunk) - 1)  # one that has none gets the count
    heights = np.vecdot(points - trunk[nearest], outward[nearest])
    return np.asarray((gaps < _REACH) & (heights < _FLUSH))


def _facing(normals: Float64Array, directions: Float64Array) -> Float64Array:
    """Flip those of `normals` that oppose `directions`, since a mesh may be wound either way."""
    return np.asarray(normals * np.sign(np.vecdot(normals, directions))[:, None])
