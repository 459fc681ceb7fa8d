"""Adds the bones and constraints of IK controls to an armature, and removes them."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
from mathutils import Matrix, Vector

from ...common.bones import CONTROL
from .. import scene
from . import limbs, shapes, switching
from .limbs import BLEND, CONSTRAINT, Controls

_VERSION = 1  # of the controls' layout
_NAMES = (  # of an arm's and a leg's Controls
    ("IK_hand", "IK_elbow", "MCH_arm_1", "MCH_arm_2", "MCH_arm_offset_1", "MCH_arm_offset_2"),
    ("IK_foot", "IK_knee", "MCH_leg_1", "MCH_leg_2", "MCH_leg_offset_1", "MCH_leg_offset_2"),
)
# In the limb's length.
_LEAST_BEND = 0.01  # how far the hidden chain's joint stands out: a straight chain cannot be solved
_TARGET_SIZE, _POLE_SIZE = 0.22, 0.1
_CATCH_UP = math.radians(20)  # the bend by which a straight limb has come into line with its chain


class Limb(NamedTuple):
    """A limb that is to have controls."""

    number: int  # its index in LABELS
    bones: list[str]  # the upper, the lower, and the hand or foot
    bend: Vector  # the way that its elbow or knee points, in armature space


class _Layout(NamedTuple):
    """The hidden chain at rest, in armature space."""

    joints: list[Vector]  # three, in the plane in which the limb bends
    outward: Vector  # from the line between its ends, towards the pole
    hinge: Vector
    lags: list[float]  # radians about the hinge, from each of the limb's own bones to the chain's


def limbs_with_controls(rig: Any) -> list[Limb]:
    """Return what `add_controls` needs to give a rig the controls that it has now."""
    return [
        Limb(number, [bone.name for bone in chain], controls.upper.bone.matrix_local.col[0].xyz)
        for number, controls in limbs.controls_of(rig).items()
        if (chain := limbs.own_chain(controls))
    ]


def add_controls(rig: Any, wanted: list[Limb]) -> None:
    """Give limbs their controls, or fit those that they have to their joints. Nothing moves.

    A new limb starts in IK, unless that would hide or change its animation.
    """
    if not wanted:
        return
    if rig.data.users - rig.data.use_fake_user > 1:  # the other would get bones that do nothing
        rig.data = rig.data.copy()
    had, marked = set(limbs.controls_of(rig)), limbs.marked_bones(rig)
    layouts = [_layout(rig, limb) for limb in wanted]
    root = _root(rig, wanted)
    with _editing(rig) as bones:
        names = [
            _place_bones(bones, limb, layout, root, marked)
            for limb, layout in zip(wanted, layouts, strict=True)
        ]
    for limb, layout, own in zip(wanted, layouts, names, strict=True):
        controls = Controls(*(rig.pose.bones[name] for name in own))
        chain = [rig.pose.bones[name] for name in limb.bones]
        _constrain_chain(controls, layout)
        if limb.number in had:
            _follow(chain, controls)
            continue
        controls.target[BLEND] = 0.0
        controls.target.id_properties_ui(BLEND).update(
            min=0, max=1, subtype="FACTOR", description="0 is FK, and 1 is IK"
        )
        shapes.dress(controls, limb.number % 2)
        _follow(chain, controls)
        switching.match_controls(controls, chain)
        # Keys outlast the controls, which may have been removed earlier.
        limbs.set_blend(
            controls, float(limbs.is_keyed(list(controls)) or not limbs.is_animated(chain))
        )
    bpy.context.view_layer.update()


def remove_controls(rig: Any) -> None:
    """Remove all controls. Limbs keep their pose, and the controls' keys stay in their actions."""
    if not limbs.marked_bones(rig):
        return
    for controls in limbs.controls_of(rig).values():
        if (chain := limbs.own_chain(controls)) and controls.target[BLEND]:
            switching.match_chain(controls, chain)
    for bone in rig.pose.bones:
        if constraint := bone.constraints.get(CONSTRAINT):
            constraint.driver_remove("influence")
            bone.constraints.remove(constraint)
    with _editing(rig) as bones:
        for bone in [each for each in bones if CONTROL in each]:
            bones.remove(bone)
    shapes.remove_unused(rig.data)


@contextlib.contextmanager
def _editing(rig: Any) -> Iterator[Any]:
    """Yield the edit bones, and then put back the mode, the active object and what was hidden."""
    objects, mode = bpy.context.view_layer.objects, rig.mode
    active, was_hidden = objects.active, rig.hide_get()
    rig.hide_set(False)
    with scene.overridden([(rig, "hide_viewport", False), (rig.data, "use_mirror_x", False)]):
        objects.active = rig
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            yield rig.data.edit_bones
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")
            bpy.ops.object.mode_set(mode=mode)
            objects.active = active
            rig.hide_set(was_hidden)


def _root(rig: Any, wanted: list[Limb]) -> str:
    """Return the name of the top bone, if it is nearer to the feet than to the hips."""
    thigh, _, foot = (rig.data.bones[name] for name in wanted[-1].bones)
    top = [thigh, *thigh.parent_recursive][-1]
    is_low = (top.head_local - foot.head_local).length < (top.head_local - thigh.head_local).length
    return top.name if is_low and not any(each.use_connect for each in top.children) else ""


def _layout(rig: Any, limb: Limb) -> _Layout:
    """Lay a chain along a limb, bent the right way even if that is straight or overstretched."""
    start, middle, end = (rig.data.bones[name].head_local for name in limb.bones)
    length, along = (end - start).length, (end - start).normalized()
    outward = (limb.bend - limb.bend.project(along)).normalized()
    reach, own = (middle - start).dot(along), (middle - start).dot(outward)
    bent = max(abs(own), _LEAST_BEND * length)
    lags = [
        math.atan2(own, reach) - math.atan2(bent, reach),
        math.atan2(bent, length - reach) - math.atan2(own, length - reach),
    ]
    joints = [start.copy(), start + along * reach + outward * bent, end.copy()]
    return _Layout(joints, outward, outward.cross(along), lags)


def _place_bones(
    bones: Any, limb: Limb, layout: _Layout, root: str, marked: dict[tuple[int, str], str]
) -> list[str]:
    """Make or move a limb's edit bones, and return their names in the order of Controls."""
    own = [bones[name] for name in limb.bones]
    start, middle, end = layout.joints
    length = (middle - start).length + (end - middle).length
    names = dict(zip(Controls._fields, _NAMES[limb.number // 2], strict=True))

    def place(role: str, matrix: Matrix, size: float, parent: Any) -> Any:
        bone = bones.get(marked.get((limb.number, role), ""))
        if bone is None:
            bone = bones.new(f"{names[role]}.{'LR'[limb.number % 2]}")
            bone[CONTROL] = {"version": _VERSION, "limb": limb.number, "role": role}
            bone.parent, bone.use_deform = parent, False
            bone.tail = (0, 1, 0)
        bone.length, bone.matrix = size, matrix
        return bone

    def link(role: str, head: Vector, tail: Vector, parent: Any) -> Any:
        along = (tail - head).normalized()
        axes = Matrix([along.cross(layout.hinge), along, layout.hinge]).transposed()
        return place(role, Matrix.LocRotScale(head, axes, None), (tail - head).length, parent)

    pole_matrix = Matrix.Translation(middle + layout.outward * switching.POLE_DISTANCE * length)
    target = place("target", own[2].matrix, _TARGET_SIZE * length, bones.get(root))
    pole = place("pole", pole_matrix, _POLE_SIZE * length, bones.get(root))
    upper = link("upper", start, middle, own[0].parent)
    lower = link("lower", middle, end, upper)
    upper_offset = place("upper_offset", own[0].matrix, _POLE_SIZE * length, upper)
    lower_offset = place("lower_offset", own[1].matrix, _POLE_SIZE * length, lower)
    return [bone.name for bone in (target, pole, upper, lower, upper_offset, lower_offset)]


def _constraint(bone: Any, name: str, kind: str, target: Any) -> Any:
    """Return a pose bone's constraint of this name, which is made if there is none."""
    constraint = bone.constraints.get(name) or bone.constraints.new(kind)
    constraint.name, constraint.target, constraint.subtarget = name, bone.id_data, target.name
    return constraint


def _constrain_chain(controls: Controls, layout: _Layout) -> None:
    """Have the hidden chain reach for the target, with a hinge that bends one way only."""
    rig, lower = controls.target.id_data, controls.lower
    solver = _constraint(lower, "IK", "IK", controls.target)
    solver.pole_target, solver.pole_subtarget = rig, controls.pole.name
    solver.chain_count, solver.use_stretch = 2, False
    start, middle, end = layout.joints
    bend = (middle - start).angle(end - middle)
    lower.lock_ik_x = lower.lock_ik_y = lower.use_ik_limit_z = True
    lower.ik_min_z, lower.ik_max_z = -bend, math.pi - bend
    # The offsets make up their lag as the limb bends, or its end would miss the target.
    for offset, lag in zip(controls.leaders, layout.lags, strict=False):
        catch_up = _constraint(offset, "Catch up", "TRANSFORM", lower)
        catch_up.target_space, catch_up.owner_space = "LOCAL", "CUSTOM"
        catch_up.space_object, catch_up.space_subtarget = rig, offset.parent.name
        catch_up.map_from = catch_up.map_to = "ROTATION"
        catch_up.from_max_z_rot, catch_up.to_max_z_rot = _CATCH_UP, lag
        catch_up.mix_mode_rot = "BEFORE"


def _follow(chain: list[Any], controls: Controls) -> None:
    """Have a limb's own bones copy the controls. A driver that only averages needs no Auto Run."""
    for bone, leader in zip(chain, controls.leaders, strict=True):
        kind = "COPY_TRANSFORMS" if limbs.is_detached(bone, chain) else "COPY_ROTATION"
        copy = _constraint(bone, CONSTRAINT, kind, leader)
        copy.target_space = copy.owner_space = "POSE"
        copy.driver_remove("influence")
        curve = copy.driver_add("influence")
        curve.driver.type = "AVERAGE"
        source = curve.driver.variables.new().targets[0]
        source.id, source.data_path = bone.id_data, controls.blend_path
