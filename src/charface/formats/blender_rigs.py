"""The arrays in which Blender describes a character's old rig, and is told what becomes of it.

blender_bridge/rigging writes the former in operators.py, and reads the latter in refitting.py.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from charface.character import humanoid
from charface.character.armature import Armature
from charface.character.body_rig import BodyRig
from charface.character.bone_matching import match_humanoid
from charface.character.kept_bones import KeptBones
from charface.errors import CharfaceError
from charface.formats.blender_meshes import armature_in
from charface.formats.npz import numbers
from charface.formats.npz_arrays import Arrays, arrays_under
from charface.geometry.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class OpenRig:
    """An armature that is open in Blender, and its weights on the meshes that were sent."""

    name: str
    armature: Armature
    skin: csr_array  # (vertices, bones)
    deforms: Mask  # (bones,)
    in_use: Mask  # (bones,): by a constraint, a driver or a face bake
    keeps_bones: bool  # only its weights are to be made anew

    def humanoid_bones(self) -> Indices:
        """Return each joint's bone, or -1, (52,). With Auto-Rig's own names, any may be missing."""
        names = self.armature.names
        if scheme := self._scheme():
            return np.array([names.index(name) if name in names else -1 for name in scheme])
        return match_humanoid(self.armature, self.name)[: humanoid.JOINTS]

    def weight_arrays(self, rig: BodyRig) -> dict[str, Any]:
        """Return the new `skin` by its own bones' `names`, and the names of `deleted` ones.

        A joint that has no deforming bone leaves its weight to its parent.
        """
        bones, names = self.humanoid_bones()[: len(rig.joints)], self.armature.names
        joints = np.flatnonzero((bones >= 0) & self.deforms[bones])
        if not len(joints):
            raise CharfaceError(
                f"The bones of {self.name} that were taken for its body do not deform, such as "
                f"{names[bones[humanoid.HIPS]]}. Turn on Deform in their Bone properties."
            )
        return {
            "names": [names[bone] for bone in bones[joints]],
            "skin": humanoid.merge_skin_weights(rig.skin.astype(float), joints).astype("f4"),
            "deleted": np.array([name for name in self._scheme() if name not in names], str),
        }

    def _scheme(self) -> tuple[str, ...]:
        """Return the 52 names that Auto-Rig gives, if it has most of the body's, or else none."""
        for scheme in (humanoid.NAMES, humanoid.MIXAMO_NAMES):
            found = set(scheme[: humanoid.BODY_JOINTS]).intersection(self.armature.names)
            if scheme[humanoid.HIPS] in found and 2 * len(found) > humanoid.BODY_JOINTS:
                return scheme
        return ()


def open_rig_in(arrays: Arrays, path: Path) -> OpenRig | None:
    """Return the rig that came with the meshes in `arrays`, if one did."""
    own = arrays_under(arrays, "armature")
    if not len(own.get("names", ())):
        return None
    stated = zip(own["human_names"].tolist(), own["human_bones"].tolist(), strict=True)
    armature = armature_in(own)._replace(human_bones=dict(stated))
    rows, columns, weights = numbers(own, "weights", (-1, 3), path).T
    shape = len(arrays["vertices"]), len(armature.names)
    skin = csr_array((weights, (rows.astype(int), columns.astype(int))), shape)
    return OpenRig(
        str(own["name"]), armature, skin, own["deforms"], own["in_use"], "keeps_bones" in arrays
    )


def refit_arrays(kept: KeptBones) -> dict[str, Any]:
    """Return what becomes of each bone, all by name. An empty name is none.

    For each bone of the new skeleton, they are its name, its parent, and the old bone that becomes
    it. `heirs` pairs each bone that goes with the one that takes its place, and `emptied` lists
    those that stay without their weights.
    """
    old, new = np.array([*kept.old.names, ""]), np.array([*kept.armature.names, ""])
    sources = np.full_like(kept.sources, -1)
    # In a rig that is no humanoid, one bone may stand for several joints. It becomes the first.
    _, firsts = np.unique(kept.sources, return_index=True)
    sources[firsts] = kept.sources[firsts]
    gone = np.setdiff1d(np.arange(len(kept.old.names)), sources)
    others = np.arange(kept.joints, len(sources))
    return {
        "bone_names": new[:-1],
        "bone_parents": new[kept.armature.parents],
        "bone_sources": old[sources],
        "heirs": np.column_stack([old[gone], new[kept.heirs[gone]]]),
        "emptied": new[others[kept.carriers[sources[others]] < 0]],
    }
