"""Generated rigs, for tests and benchmarks."""

import numpy as np

from charface.rig.dna import Record, read_dna, write_dna


def vectors(points):
    return Record(x=points[:, 0], y=points[:, 1], z=points[:, 2])


def with_geometry(source, path, vertices=24049, targets=737, reach=0.08, copies=1, lids=0):
    """`source` with a random skeleton, whose rests are turned, and a random mesh.

    The first `lids` vertices are skinned to the first 128 joints alone, like a region.
    """
    dice, dna = np.random.default_rng(0), read_dna(source)
    names, joints = dna["defn"], len(dna["defn"].joints)
    names.parents = np.maximum(np.arange(joints) - 1, 0) // 3
    names.translations = vectors(dice.normal(0, 2, (joints, 3)))
    names.rotations = vectors(dice.uniform(-60, 60, (joints, 3)))
    influences = min(8, joints)
    first = np.where(
        np.arange(vertices) < lids,
        dice.integers(0, 121, vertices),
        dice.integers(0, joints - influences + 1, vertices),
    )
    sizes = dice.integers(1, 2 * reach * vertices + 2, targets)
    mesh = Record(
        positions=vectors(dice.normal(0, 6, (vertices, 3))),
        layouts=Record(position=np.arange(vertices)),
        faces=Record(counts=[4] * vertices, corners=dice.integers(0, vertices, 4 * vertices)),
        skin=Record(
            counts=[influences] * vertices,
            weights=dice.dirichlet(np.ones(influences), vertices).ravel(),
            joints=(first[:, None] + np.arange(influences)).ravel(),
        ),
        targets=[
            Record(
                deltas=vectors(dice.normal(0, 0.1, (size, 3))),
                vertices=(dice.integers(vertices) + np.arange(size)) % vertices,
                channel=channel,
            )
            for channel, size in enumerate(sizes)
        ],
    )
    names.meshes = [f"mesh{number}" for number in range(copies)]
    names.lod_meshes = Record(list_of_lod=[0], lists=[range(copies)])
    path.write_bytes(write_dna(dna | {"geom": [mesh] * copies}))
    return path


def expression(rig, dice, active=45):
    """Like a real face: some controls are well inside their ranges, and the rest at 0."""
    gui = np.zeros(len(rig.gui_names), np.float32)
    chosen = dice.choice(len(gui), active, replace=False)
    sign = np.where(rig.gui_ranges[chosen, 0] < 0, dice.choice([-1, 1], active), 1)
    gui[chosen] = sign * (dice.integers(1, 9, active) / 10 + 0.04)  # away from the rows' ends
    return gui
