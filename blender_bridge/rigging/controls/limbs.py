"""Finds the IK controls that a rig has, by the marks on its bones and not by their names.

A limb's own three bones copy the rotations of three controls, by as much as the limb's blend. The
last copies the `target`. The other two copy *offsets*, which ride on a hidden chain of two bones
that Blender's IK solves. So it does not matter where the rig's own bones have their tails.
"""

from typing import Any, NamedTuple

from ...common.bones import CONTROL
from ...live.muting import curves_in, playing

BLEND = "ik"  # a custom property of a target's pose bone: 0 for FK, and 1 for IK
CONSTRAINT = "charface IK"
LABELS = ("Left Arm", "Right Arm", "Left Leg", "Right Leg")


class Controls(NamedTuple):
    """The pose bones that are added for one limb."""

    target: Any
    pole: Any
    upper: Any
    lower: Any
    upper_offset: Any
    lower_offset: Any

    @property
    def leaders(self) -> list[Any]:
        """Those that the limb's own bones copy, from the top down."""
        return [self.upper_offset, self.lower_offset, self.target]

    @property
    def blend_path(self) -> str:
        """The data path of the blend."""
        return f'{self.target.path_from_id()}["{BLEND}"]'


def marked_bones(rig: Any) -> dict[tuple[int, str], str]:
    """Return the names of the control bones, by their limb's number and their field of Controls."""
    marks = ((bone[CONTROL], bone.name) for bone in rig.data.bones if CONTROL in bone)
    return {(mark["limb"], mark["role"]): name for mark, name in reversed(list(marks))}


def controls_of(rig: Any) -> dict[int, Controls]:
    """Return the controls of each limb that has them all, by its index in LABELS."""
    marked, found = marked_bones(rig), {}
    for number in range(len(LABELS)):
        bones = [rig.pose.bones.get(marked.get((number, role), "")) for role in Controls._fields]
        if all(bones) and BLEND in bones[0]:
            found[number] = Controls(*bones)
    return found


def own_chain(controls: Controls) -> list[Any]:
    """Return the limb's own pose bones from the top down, or none if one has no constraint."""
    followers = {
        bone.constraints[CONSTRAINT].subtarget: bone
        for bone in controls.target.id_data.pose.bones
        if CONSTRAINT in bone.constraints
    }
    chain = [followers.get(leader.name) for leader in controls.leaders]
    return chain if all(chain) else []


def is_detached(bone: Any, chain: list[Any]) -> bool:
    """Return whether it is a foot that hangs from the root, as in rigs that once had IK."""
    return bone == chain[-1] and chain[1] not in bone.parent_recursive


def paths_of(bones: list[Any]) -> tuple[str, ...]:
    """Return how the data paths of these pose bones' channels start."""
    return tuple(bone.path_from_id() for bone in bones)


def is_keyed(bones: list[Any]) -> bool:
    """Return whether the active action or any strip moves one of a rig's pose bones."""
    paths = paths_of(bones)
    curves = (curve for each in playing(bones[0].id_data) for curve in curves_in(*each))
    keyed = (curve.data_path for curve in curves)
    return any(path.startswith(paths) and not path.endswith(f'["{BLEND}"]') for path in keyed)


def is_animated(chain: list[Any]) -> bool:
    """Return whether keys, drivers or others' constraints move a limb, or what it hangs from."""
    bones = [each for bone in chain for each in (bone, *bone.parent_recursive)]
    animation = chain[-1].id_data.animation_data
    drivers = animation.drivers if animation else ()
    return (
        is_keyed(bones)
        or any(each.name != CONSTRAINT for bone in bones for each in bone.constraints)
        or any(
            each.data_path.startswith(paths_of(bones))
            for each in drivers
            if CONSTRAINT not in each.data_path
        )
    )


def set_blend(controls: Controls, value: float) -> None:
    """Set the blend, which the NLA then also uses wherever no strip keys it."""
    controls.target[BLEND] = value
    controls.target.id_properties_ui(BLEND).update(default=value)
    controls.target.id_data.update_tag()


def fk_channels(rig: Any) -> dict[tuple[str, int], float]:
    """Return the channels and values that put every limb in FK, for a motion's strip to key.

    A blend that has no keys yet keeps its present value before that strip starts.
    """
    keyed = {curve.data_path for each in playing(rig) for curve in curves_in(*each)}
    found = controls_of(rig).values()
    for controls in found:
        if controls.blend_path not in keyed:
            set_blend(controls, float(controls.target[BLEND]))
    return {(controls.blend_path, 0): 0.0 for controls in found}
