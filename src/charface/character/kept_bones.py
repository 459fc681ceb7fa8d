"""Joins a new humanoid skeleton with the bones of the old rig that are not the body's."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from charface.character import humanoid
from charface.character.armature import Armature
from charface.character.body_rig import BodyRig
from charface.character.human_bones import VRM_NAMES
from charface.character.old_humanoid import (
    body_bones,
    humanoid_bones,
    leading_bones,
    nearest_joints,
    old_joints,
    parents_first,
)
from charface.geometry.arrays import Float32Array, Float64Array, Indices, Mask
from charface.geometry.rotations import rotation_of
from charface.geometry.skeleton import with_ancestors

INFLUENCES = 4  # weights to a vertex: what engines take
_NO_WEIGHT = 1e-4
_MOST_NAMED = 8  # in one message
_MOST_ENDS_NAMED = 2
_END_BONE = re.compile(r"([._ ]end|End|Nub|_leaf(_[lr])?|(Thumb|Index|Middle|Ring|Pinky)4)$")


class KeptBones(NamedTuple):
    """A new skeleton, and how it relates to the `old` one. Indices are -1 for none."""

    old: Armature
    armature: Armature  # the new joints, and then the kept bones, at their old rest in the world
    joints: int  # how many are new
    sources: Indices  # (bones,): the old bone that each is, or replaces
    leaders: Indices  # (bones,): the old bone that each moves with. Joints may share one
    heirs: Indices  # (old bones,): the bone that takes each one's place, and its children
    carriers: Indices  # (old bones,): the bone that takes its weights. Others' are made anew
    dropped: tuple[str, ...] = ()  # the old bones that have no counterpart

    @classmethod
    def none(cls, old: Armature, rig: BodyRig, names: tuple[str, ...]) -> "KeptBones":
        """Make a skeleton of `rig` alone, which owes nothing to `old`."""
        armature, lost = rig.armature(names), np.full(len(old.names), -1)
        count = len(armature.names)
        return cls(old, armature, count, np.full(count, -1), np.full(count, -1), lost, lost)

    def merged_skin(self, old_skin: csr_array, new_skin: Float32Array) -> csr_array:
        """Return weights, (vertices, bones): the old ones that stay, and new ones for the rest."""
        shape = len(new_skin), len(self.armature.names)
        old = old_skin.tocoo()
        stays = (self.carriers[old.col] >= 0) & (old.data > 0)
        merged = csr_array(new_skin)
        merged.resize(shape)
        if not stays.any():
            return merged
        shares = old.data[stays] / old_skin.sum(axis=1)[old.row[stays]]
        kept = csr_array((shares, (old.row[stays], self.carriers[old.col[stays]])), shape)
        share = kept.sum(axis=1)
        has_rest = share < 1 - _NO_WEIGHT
        kept = strongest(kept, INFLUENCES - has_rest, np.where(has_rest, share, 1))
        rest = strongest(merged, (INFLUENCES - np.diff(kept.indptr)) * has_rest, 1 - share)
        return csr_array(kept + rest, dtype="f4")

    def with_old_axes(self) -> "KeptBones":
        """Return it with each new joint in the axes of the old bone that it replaces, or is in."""
        rest = self.armature.rest.copy()
        for joint, source in enumerate(self.sources[: self.joints]):
            inherited = rest[humanoid.PARENTS[joint], :3, :3] if joint else np.eye(3)
            rest[joint, :3, :3] = rotation_of(self.old.rest[source]) if source >= 0 else inherited
        return self._replace(armature=self.armature._replace(rest=rest))

    def stated_bones(self) -> dict[str, int]:
        """Return a VRM's `humanBones`: the new joints, and the eyes and jaw that it stated."""
        stated = {name: int(self.heirs[b]) for name, b in (self.old.human_bones or {}).items()}
        joints = {name: joint for joint, name in enumerate(VRM_NAMES[: self.joints])}
        return joints | {n: b for n, b in stated.items() if b >= self.joints and n not in VRM_NAMES}

    def messages(self) -> list[str]:
        """Return notes of which bones stay, and which go."""
        names, notes = self.armature.names, []
        if kept := range(self.joints, len(names)):
            tops_first = sorted(kept, key=lambda bone: self.armature.parents[bone] >= self.joints)
            notes.append(f"Kept from the old rig: {listed_bones([names[b] for b in tops_first])}.")
        if self.dropped:
            notes.append(f"Removed with the old body's skeleton: {listed_bones(self.dropped)}.")
        for bone in kept:
            if (was := self.old.names[self.sources[bone]]) != names[bone]:
                notes.append(f"{was} is now {names[bone]}, since a new bone has its name.")
        return notes


def keep_bones(
    old: Armature,
    old_skin: csr_array,
    rig: BodyRig,
    names: tuple[str, ...] = humanoid.NAMES,
    is_bone: Mask | None = None,
    needed: Mask | None = None,
    is_animated: Callable[[int], bool] | None = None,
) -> KeptBones:
    """Decide which of the `old` bones stay beside `rig`, and under which of its joints.

    `old_skin` is (vertices, old bones). What is not `is_bone`, such as a mesh's node, never stays,
    and its vertices follow the bone that it hangs on. A helper or an extra spine bone stays only if
    it is `needed`. A root stays also if it `is_animated`, so that clips keep their root motion.
    """
    count, everything = len(rig.joints), np.ones(len(old.names), bool)
    is_bone = everything if is_bone is None else is_bone
    needed = ~everything if needed is None else needed
    overlap = np.asarray(old_skin.T @ rig.skin, float)
    roots, unbound = [], []  # the latter stay, but their weights are the body's
    if (found := old_joints(old, rig.joints, overlap)) is not None:
        replaced, owners = humanoid_bones(old, found, overlap.sum(axis=1) > 0, needed)
        sources = found[:count]
        trunk = with_ancestors(old.parents, found[:1])[:-1].tolist()
        roots = [b for b in trunk if is_bone[b] and (needed[b] or (is_animated and is_animated(b)))]
        unbound = roots + [b for b in np.flatnonzero(replaced & needed & is_bone) if b not in found]
        while (lacking := owners >= count).any():
            owners[lacking] = humanoid.PARENTS[owners[lacking]]
    else:
        replaced = body_bones(old, overlap, rig.joints)
        owners = _joints_by_weight(old, overlap, rig.joints, is_bone & replaced)
        sources = _bones_by_weight(overlap * (replaced | ~is_bone)[:, None])
    replaced[unbound] = False
    stays = is_bone & ~replaced & (np.linalg.det(old.rest[:, :3, :3]) != 0)

    kept, parents = list[int](), humanoid.PARENTS[:count].tolist()
    heirs, carriers = np.full((2, len(stays)), -1)
    hangs_on_bone = ~everything
    for bone in parents_first(old):
        parent = old.parents[bone]
        above = heirs[parent] if parent >= 0 else -1
        hangs_on_bone[bone] = parent >= 0 and (is_bone[parent] or hangs_on_bone[parent])
        if stays[bone]:
            heirs[bone] = count + len(kept)
            carriers[bone] = -1 if bone in unbound else heirs[bone]
            kept.append(bone)
            parents.append(owners[bone] if found is None and above < count else above)
        elif not is_bone[bone] and not replaced[bone] and hangs_on_bone[bone]:  # a rigid prop
            heirs[bone] = above
            is_held = found is not None and 0 <= above < count
            carriers[bone] = above if is_held else carriers[parent]
        else:
            is_in_kept = above >= count and kept[above - count] not in unbound
            heirs[bone] = above if owners[bone] < 0 or is_in_kept else owners[bone]
    if roots:
        parents[humanoid.HIPS] = next((heirs[b] for b in reversed(roots) if stays[b]), -1)

    armature = Armature(
        _unique_names(names[:count], [old.names[bone] for bone in kept]),
        np.array(parents),
        np.concatenate([rig.matrices, old.rest[kept]]),
    )
    dropped = [old.names[b] for b in np.flatnonzero(is_bone & ~stays) if b not in sources]
    leaders = np.append(leading_bones(old, sources, overlap, replaced), kept).astype(np.intp)
    sources = np.append(sources, kept).astype(np.intp)
    result = KeptBones(old, armature, count, sources, leaders, heirs, carriers, tuple(dropped))
    if old.human_bones:
        return result._replace(armature=armature._replace(human_bones=result.stated_bones()))
    return result


def strongest(weights: csr_array, counts: Indices | int, totals: Float64Array | float) -> csr_array:
    """Keep the largest `counts` of each row's weights, scaled so that they sum to `totals`."""
    entries, rows = weights.tocoo(), weights.shape[0]
    order = np.lexsort((-entries.data, entries.row))
    row, column, values = entries.row[order], entries.col[order], entries.data[order]
    ranks = np.arange(len(row)) - weights.indptr[row]
    wanted = (ranks < np.broadcast_to(counts, rows)[row]) & (values > 0)
    row, column, values = row[wanted], column[wanted], values[wanted]
    scales = totals / np.bincount(row, values, rows).clip(1e-30)
    return csr_array((values * scales[row], (row, column)), weights.shape)


def listed(names: Sequence[str]) -> str:
    """Return names for a message. A long list is cut short, with a count of the rest."""
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(name[:80] or "(unnamed)" for name in names[:_MOST_NAMED]) + more


def listed_bones(names: Sequence[str]) -> str:
    """Return bones' names for a message. Several end bones are only counted."""
    others = [name for name in names if not _END_BONE.search(name)]
    ends = len(names) - len(others)
    if ends <= _MOST_ENDS_NAMED:
        return listed(names)
    return f"{listed(others)}, and {ends} end bones" if others else f"{ends} end bones"


def _joints_by_weight(
    old: Armature, overlap: Float64Array, joints: Float64Array, is_body: Mask
) -> Indices:
    """Return the joint that each bone of a rig that is no humanoid belongs to, or -1.

    That is the head if most of its vertices are the head's, and else the one where it starts.
    """
    nearest, _ = nearest_joints(joints, old.rest[:, :3, 3])
    order, below = parents_first(old), overlap.copy()
    for bone in reversed(order):
        if old.parents[bone] >= 0 and not is_body[bone]:
            below[old.parents[bone]] += below[bone]
    owners = np.where(below.any(axis=1), nearest, -1)
    in_head = below.argmax(axis=1) == humanoid.HEAD
    owners[in_head] = humanoid.HEAD
    for bone in order:
        if owners[bone] < 0 and old.parents[bone] >= 0 and is_body[old.parents[bone]]:
            owners[bone] = owners[old.parents[bone]]
    return owners


def _bones_by_weight(overlap: Float64Array) -> Indices:
    """Return the old bone that held the most of each new joint's vertices, or -1."""
    if not len(overlap):
        return np.full(overlap.shape[1], -1)
    return np.where(overlap.any(axis=0), overlap.argmax(axis=0), -1)


def _unique_names(new: tuple[str, ...], kept: list[str]) -> list[str]:
    names = list(new)
    for name in kept:
        unique = name
        while unique in new or (unique != name and unique in kept):
            unique += "_old"
        names.append(unique)
    return names
