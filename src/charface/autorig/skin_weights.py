"""Post-processing of predicted skin weights: leak removal, smoothing and an influence limit.

Skin weight inference itself is `Prediction.predict_skin_weights`, in `inference.py`.
"""

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.csgraph import shortest_path
from scipy.sparse.linalg import splu

from charface.autorig.preprocess import WeldedMesh
from charface.character import humanoid
from charface.character.kept_bones import INFLUENCES
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.connectivity import component_labels

_LEAST_WEIGHT = 0.015
_SMOOTHING, _FINGER_SMOOTHING = 0.006, 0.002  # how far it reaches, in the character's size

_TREE = coo_array(
    (
        np.ones(humanoid.JOINTS - 1),
        (range(1, humanoid.JOINTS), humanoid.PARENTS[1 : humanoid.JOINTS]),
    ),
    (52, 52),
)
_UNRELATED = shortest_path(_TREE.toarray(), directed=False) > 2  # bones that share no flesh
_UNRELATED[np.ix_(humanoid.FINGERS[..., 1:].ravel(), np.array(humanoid.LOWER_ARMS))] = True


def prop_components(mesh: WeldedMesh, probability: Float32Array) -> Mask:
    """Mask the vertices of the connected components whose mean `probability` marks a prop."""
    return np.asarray(
        _group_means(mesh, mesh.components, probability[:, None])[mesh.components, 0] > 0.6
    )


def clean_skin_weights(mesh: WeldedMesh, skin: Float32Array) -> Float32Array:
    """Remove weights that leak across a gap, as to the next finger, and smooth the rest.

    `skin` is (vertices, bones), and is changed in place.
    """
    dominant = skin.argmax(axis=1)
    stray = _strays(mesh, dominant)
    unrelated, touched = _UNRELATED[dominant, : skin.shape[1]], skin > 2 * _LEAST_WEIGHT
    skin *= touched | ~unrelated
    first, second = mesh.edges.T
    for bone in np.flatnonzero((touched & unrelated).any(axis=0)):
        # A bone may share a vertex with an unrelated one only if its flesh reaches there unbroken.
        reached = touched[:, bone].copy()
        components = component_labels(len(skin), mesh.edges[reached[first] & reached[second]])
        is_own_flesh = ~unrelated[:, bone] & ~stray & (skin[:, bone] > 0.3)
        rooted = np.bincount(components, is_own_flesh) > 0
        skin[unrelated[:, bone] & ~rooted[components], bone] = 0
    skin /= skin.sum(axis=1, keepdims=True)
    radius = np.where(np.isin(dominant, humanoid.HAND_BONES), _FINGER_SMOOTHING, _SMOOTHING)
    return _smoothed(mesh, skin, np.where(stray, 1e-6, 1), radius)


def _strays(mesh: WeldedMesh, dominant: Indices) -> Mask:
    """Islands that the network gave to a bone unrelated to most of what surrounds them."""
    alike = dominant[mesh.edges[:, 0]] == dominant[mesh.edges[:, 1]]
    islands = component_labels(len(dominant), mesh.edges[alike])
    inner, outer = np.vstack([mesh.edges[~alike], mesh.edges[~alike, ::-1]]).T
    sizes = np.bincount(islands, _vertex_areas(mesh))
    largest = np.zeros(humanoid.JOINTS)
    np.maximum.at(largest, dominant, sizes[islands])
    is_outweighed = sizes[islands[outer]] > sizes[islands[inner]]
    foreign = _UNRELATED[dominant[inner], dominant[outer]] & is_outweighed
    votes = np.bincount(islands[inner], np.where(foreign, 1, -1), len(sizes))
    return np.asarray((votes[islands] > 0) & (sizes[islands] < 0.5 * largest[dominant]))


def _smoothed(
    mesh: WeldedMesh, skin: Float32Array, confidence: Float64Array, radius: Float64Array
) -> Float32Array:
    """Apply implicit Laplacian smoothing, holding each vertex to `skin` by its `confidence`."""
    first, second = mesh.edges.T
    lengths = np.linalg.norm(mesh.vertices[first] - mesh.vertices[second], axis=1)
    # A short edge is a stiff spring, so the reach is the same on any tessellation.
    stiffness = np.minimum((radius[first] * radius[second]) / (lengths**2 + 1e-12), 1e4) + 1e-3
    springs = coo_array((stiffness, (first, second)), (len(skin), len(skin)))
    springs = springs + springs.T
    system = (diags_array(confidence + springs.sum(axis=1)) - springs).tocsc()
    options = {"SymmetricMode": True, "PanelSize": 2}  # narrow panels suit so sparse a system
    solver = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    for bones in np.array_split(np.arange(skin.shape[1]), 7):
        skin[:, bones] = solver.solve(confidence[:, None] * skin[:, bones] + 1e-12)
    return skin


def make_rigid(mesh: WeldedMesh, skin: Float32Array, pieces: Indices) -> None:
    """Give each piece wholly to the bone that has most of it. A vertex in none has 0."""
    if pieces.any():
        # A sword follows the hand, not a finger.
        body = humanoid.merge_skin_weights(skin.astype(float), np.arange(humanoid.BODY_JOINTS))
        bones = _group_means(mesh, pieces, body).argmax(axis=1)
        skin[pieces > 0] = np.eye(skin.shape[1], dtype="f4")[bones[pieces[pieces > 0]]]


def limit_influences(skin: Float32Array) -> Float32Array:
    """Keep at most four weights a vertex, summing to 1. They fade out, so no crease appears."""
    floor = np.partition(skin, -INFLUENCES - 1, axis=1)[:, -INFLUENCES - 1]
    kept = np.maximum(skin - np.maximum(floor, _LEAST_WEIGHT)[:, None], 0)
    kept[np.arange(len(skin)), skin.argmax(axis=1)] += 1e-6  # in a five-way tie
    kept /= kept.sum(axis=1, keepdims=True)
    return np.asarray(kept)


def _vertex_areas(mesh: WeldedMesh) -> Float64Array:
    areas = np.bincount(mesh.faces.ravel(), mesh.areas.repeat(3), len(mesh.vertices))
    return np.asarray(areas + 1e-15, float)


def _group_means(
    mesh: WeldedMesh, groups: Indices, values: Float32Array | Float64Array
) -> Float64Array:
    """The mean by area of `values`, (vertices, k), in each group."""
    areas = _vertex_areas(mesh)
    fractions = areas / np.bincount(groups, areas)[groups]
    return np.asarray(coo_array((fractions, (groups, np.arange(len(groups))))) @ values)
