"""Finds what hangs from the body by where it is attached: hair, tails, capes, wings and packs.

The surface that wraps no bone falls into *pieces*. One that is rooted on the scalp, the base of
the spine or the upper back is an appendage, whatever else it touches, and so is what hangs on it.
Lengths are in the character's size.
"""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig import flesh
from charface.autorig.appendage_weights import NONE, Appendages, blend_seams
from charface.autorig.busts import find_busts
from charface.autorig.loose_pieces import CONTACT, LoosePieces, gaps_to
from charface.autorig.preprocess import WeldedMesh
from charface.character import humanoid
from charface.geometry.arrays import Float64Array, Indices, Mask
from charface.geometry.falloff import smoothstep

_FAR = 0.08  # distances are not measured beyond this
_SKIRT_SECTORS = 9  # of those around the legs
_SHORTEST_TAIL, _SHORTEST_CAPE = 0.05, 0.18
_FLAT = 0.8  # the mean square of the normals along their main direction, in a sheet
_LONGEST_CHAIN = 60  # pieces
_SCALP = 0.15  # of the way from the head's joint to the crown: a collar reaches no higher
_HUGGING = 0.008  # the mean gap between the flesh and what is strapped to it
_SHAFT = 0.01  # the standard deviation across something that a hand can hold
_ARMS = humanoid.UPPER_ARMS + humanoid.LOWER_ARMS


def find_appendages(mesh: WeldedMesh, landmarks: Float64Array) -> Appendages:
    """Find what hangs from the body whose skeleton is `landmarks`, (65, 3)."""
    body = flesh.Flesh(mesh, landmarks)
    _release_false_limbs(mesh, landmarks, body)
    pieces = LoosePieces(mesh, landmarks, body, body.parts == flesh.LOOSE)
    on_trunk, on_head, on_limb = (
        pieces.seam_fraction(body.parts == part) for part in (flesh.TRUNK, flesh.HEAD, flesh.LIMB)
    )
    is_on_limb = (on_limb > 0.85) & (on_head == 0)
    is_free = ~_skirts(pieces) & ~is_on_limb & ~_gripped(pieces)
    is_tail, is_hair = is_free & _tails(pieces), is_free & _hair(pieces)
    is_cape = is_free & (on_limb < 0.2) & _capes(pieces)
    is_cape &= ~(is_tail & (pieces.low[:, 2] < CONTACT))  # a tail may curl up along the back
    is_hooded = is_hair & is_cape & _fastened_at_the_throat(pieces)
    bones = np.select(
        [is_hair & ~is_hooded, is_cape, is_tail],
        [humanoid.HEAD, humanoid.UPPER_CHEST, humanoid.HIPS],
        NONE,
    )
    is_separate = on_trunk + on_head + on_limb == 0
    joints = pieces.joints[: humanoid.BODY_JOINTS, None]
    holds_a_joint = ((pieces.low < joints) & (joints < pieces.high)).all(axis=2).any(axis=0)
    _follow_chains(pieces, bones, is_free & is_separate & ~pieces.is_sleeve & ~holds_a_joint)
    if not _stands_out(pieces, bones == humanoid.HIPS):
        bones[bones == humanoid.HIPS] = NONE

    shoulders = pieces.joints[humanoid.UPPER_ARMS, 2].mean()
    is_short = (bones == humanoid.HEAD) & (pieces.low[:, 2] > shoulders - CONTACT)
    is_collar = is_short & (on_trunk > 0)
    bones[is_collar] = NONE
    is_long = ((bones != NONE) & ~is_short)[pieces.of_vertex]
    head, crown = pieces.joints[[humanoid.HEAD, humanoid.CROWN]]
    from_head = np.linalg.norm(pieces.vertices - (head + crown) / 2, axis=1)
    # A bowed face or a beard comes below the shoulders too, and the network needs to see it.
    is_by_head = (bones == humanoid.HEAD) & (pieces.low[:, 2] > pieces.joints[humanoid.SPINE, 2])
    is_by_head &= pieces.means(pieces.points[:, 1] < head[1]) > 0.5
    outside = is_long & ~is_by_head[pieces.of_vertex] & (from_head > np.linalg.norm(crown - head))
    in_hood = smoothstep(pieces.vertices[:, 2], shoulders, max(head[2], shoulders + CONTACT))
    strengths = is_long * (1 - is_hooded[pieces.of_vertex] * in_hood)
    found = Appendages(bones[pieces.of_vertex], strengths, outside)
    blend_seams(mesh, pieces, found)
    return found


def _release_false_limbs(mesh: WeldedMesh, landmarks: Float64Array, body: flesh.Flesh) -> None:
    """Mark as loose the hair or tail that a limb's bone runs through, in `body.parts`."""
    branches = LoosePieces(mesh, landmarks, body, np.isin(body.parts, (flesh.LOOSE, flesh.LIMB)))
    on_limb = branches.means(branches.on_limb)
    is_hair = _hair(branches) & (branches.seam_fraction(body.parts == flesh.TRUNK) == 0)
    trunk = branches.flesh_points[branches.flesh_parts == flesh.TRUNK]
    is_tail = _tails(branches)
    in_front = is_tail[branches.of_point] & (branches.points[:, 1] < 0)
    is_tail &= ~branches.having(branches.touching(trunk, in_front))  # else it is one with a leg
    is_false = (is_hair & (on_limb < 0.7) | is_tail) & ~_skirts(branches)
    body.parts[is_false[branches.of_vertex]] = flesh.LOOSE


def _skirts(pieces: LoosePieces) -> Mask:
    """Pieces that go around the legs."""
    is_low = pieces.points[:, 2] < 0
    sectors = flesh.sectors_of(*pieces.points[is_low, :2].T)
    return flesh.filled_sectors(pieces.of_point[is_low], sectors, pieces.count) >= _SKIRT_SECTORS


def _gripped(pieces: LoosePieces) -> Mask:
    """Pieces that are a thin shaft where they pass through a hand, as a staff is."""
    is_gripped = np.zeros(pieces.count, bool)
    for knuckle in pieces.joints[humanoid.FINGERS[:, 2, 0]]:
        distances = np.linalg.norm(pieces.points - knuckle, axis=1)
        near = np.flatnonzero(distances < _FAR)
        for piece in np.unique(pieces.of_point[distances < CONTACT]):
            shaft = pieces.points[near[pieces.of_point[near] == piece]]
            is_gripped[piece] |= np.linalg.eigvalsh(np.cov(shaft.T, bias=True))[1] < _SHAFT**2
    return is_gripped


def _hair(pieces: LoosePieces) -> Mask:
    """Pieces that touch the scalp, or something that sits on it, such as a hair tie. Not a bust."""
    head, crown = pieces.joints[[humanoid.HEAD, humanoid.CROWN], 2]
    z, (width, _, height) = pieces.points[:, 2], (pieces.high - pieces.low).T
    is_braid = height > 2 * width  # it may start at the nape, where capes and collars end
    may_be_root = z > np.where(is_braid, head, head + _SCALP * (crown - head))[pieces.of_point]
    may_be_root &= ~pieces.on_limb
    hands = pieces.joints[humanoid.HAND_LANDMARKS.ravel()]
    may_be_root &= ~pieces.touching(hands, may_be_root)
    is_hair = pieces.seam_fraction(pieces.parts == flesh.HEAD) == 1
    roots = pieces.flesh_points[pieces.flesh_parts == flesh.HEAD]
    for _ in range(3):  # the scalp, a tie, and a bunch
        is_hair |= pieces.having(pieces.touching(roots, may_be_root & ~is_hair[pieces.of_point]))
        roots = pieces.points[is_hair[pieces.of_point] & (z > head)]
    return np.asarray(is_hair & ~find_busts(pieces))


def _capes(pieces: LoosePieces) -> Mask:
    """Large pieces that lie behind the body, and touch it between the shoulders."""
    x, y, z = pieces.points.T
    chest, neck = pieces.joints[[humanoid.CHEST, humanoid.NECK]]
    half_width = np.ptp(pieces.joints[humanoid.UPPER_ARMS, 0]) / 2
    is_behind = y > min(chest[1], neck[1])
    is_cape = (pieces.sizes > _SHORTEST_CAPE) & (pieces.means(is_behind) > 0.7) & ~pieces.is_sleeve
    is_cape &= pieces.seam_fraction(pieces.vertices[:, 2] < chest[2]) < 0.5  # not a coat's hem
    by_arms = gaps_to(pieces.points, pieces.along_bones(_ARMS), _FAR) < _FAR
    is_cape &= pieces.means(by_arms) < 0.6  # not a shoulder plate
    on_back = is_cape[pieces.of_point] & is_behind & (z > chest[2]) & (np.abs(x) < 0.7 * half_width)
    return pieces.having(pieces.touching(pieces.flesh_points, on_back))


def _fastened_at_the_throat(pieces: LoosePieces) -> Mask:
    """Pieces that close in front of the neck, as a hooded cloak does and hair does not."""
    x, y, z = (pieces.points - pieces.joints[humanoid.NECK]).T
    return pieces.having((np.abs(x) < CONTACT / 2) & (y < 0) & (np.abs(z) < 2 * CONTACT))


def _tails(pieces: LoosePieces) -> Mask:
    """Pieces that touch the pelvis only in the middle of its back, and are no flat panels."""
    half_width = np.ptp(pieces.joints[humanoid.UPPER_LEGS, 0]) / 2
    waist, knee = pieces.joints[[humanoid.CHEST, humanoid.LOWER_LEGS[0]], 2]
    z = pieces.points[:, 2]
    trunk = pieces.flesh_points[pieces.flesh_parts == flesh.TRUNK]
    low, high = pieces.bounds(pieces.touching(trunk, (z < waist) & (z > -0.3 * abs(knee))))
    is_tail = (low[:, 0] < high[:, 0]) & (high[:, 0] - low[:, 0] < 3 * half_width)
    is_tail &= (np.abs(low[:, 0] + high[:, 0]) / 2 < 0.6 * half_width) & (low[:, 1] > 0)
    for piece in np.flatnonzero(is_tail):
        normals = pieces.normals[pieces.of_point == piece]
        is_tail[piece] = np.linalg.eigvalsh(normals.T @ normals)[-1] < _FLAT * len(normals)
    return np.asarray(is_tail)


def _stands_out(pieces: LoosePieces, chosen: Mask) -> bool:
    """Whether the `chosen` pieces reach as far from the trunk as a tail does."""
    trunk = pieces.flesh_points[pieces.flesh_parts == flesh.TRUNK]
    gaps = gaps_to(pieces.points[chosen[pieces.of_point]], trunk, _SHORTEST_TAIL)
    return bool((gaps >= _SHORTEST_TAIL).any())


def _follow_chains(pieces: LoosePieces, bones: Indices, is_candidate: Mask) -> None:
    """Give `bones` to the pieces that hang on appendages, such as a tail's further segments.

    One that touches an appendage belongs to it if it is the next of a row of like pieces, or lies
    nearer to it than to the flesh. A holster that long hair brushes is neither.
    """
    owners, newest = pieces.of_point, bones != NONE
    body = np.vstack([pieces.flesh_points, pieces.joints])  # a robot's fingers wrap nothing
    for _ in range(_LONGEST_CHAIN):
        parents = np.flatnonzero(newest[owners])
        rows = np.flatnonzero((is_candidate & (bones == NONE))[owners])
        if not len(parents) or not len(rows):
            return
        gaps, nearest = KDTree(pieces.points[parents]).query(
            pieces.points[rows], distance_upper_bound=_FAR
        )
        touched = np.flatnonzero(gaps < CONTACT)
        touched = touched[np.argsort(gaps[touched])]
        children, first = np.unique(owners[rows[touched]], return_index=True)
        parent = owners[parents[nearest[touched[first]]]]
        own = np.isin(owners[rows], children)
        to_flesh = gaps_to(pieces.points[rows[own]], body, _FAR)
        counts, from_flesh, from_parents = (
            np.bincount(owners[rows[own]], values, pieces.count)[children]
            for values in (None, to_flesh, gaps[own].clip(max=_FAR))
        )
        ratios = (pieces.sizes[children] + 1e-6) / (pieces.sizes[parent] + 1e-6)
        is_alike = (np.maximum(ratios, 1 / ratios) < 1.6) & (from_flesh > _HUGGING * counts)
        joins = is_alike | (from_parents < from_flesh)
        bones[children[joins]] = bones[parent[joins]]
        newest = np.isin(np.arange(pieces.count), children[joins])
