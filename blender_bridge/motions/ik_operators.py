"""Add IK Controls, the buttons that switch a limb or remove the controls, and their panel."""

from typing import Any

import bpy
from bpy import props
from mathutils import Vector

from ..common.bones import own_bones
from ..rigging.controls import building, limbs, switching
from ..rigging.controls.limbs import BLEND, LABELS
from ..rigging.job import RiggingError, RigJob, find_charface
from ..rigging.modal import ModalJob, is_idle, leave_editing
from ..rigging.preferences import charface_path
from ..ui.panel import Sidebar
from . import rigs

_LIMBS = [(label.upper().replace(" ", "_"), label, "") for label in LABELS]


def _editable_rig(context: Any, rig: Any) -> Any:
    """Return `rig`, with its bones up to date, or raise a RiggingError if they cannot change."""
    if context.mode != "POSE":
        leave_editing(context)
    if not rig.is_editable or not rig.data.is_editable or rig.override_library:
        raise RiggingError(f"{rig.name} is linked. Do this in its own file, or make it local.")
    if rig.name not in context.view_layer.objects or not any(
        not each.hide_viewport for each in rig.users_collection
    ):
        raise RiggingError(f"{rig.name} is in a hidden collection. Show that first.")
    return rig


def _has_controls(operator: Any, context: Any) -> bool:
    """The poll of an operator that needs a rig with controls."""
    rig = rigs.selected_armature(context)
    if not (rig and limbs.marked_bones(rig)):
        operator.poll_message_set("Select a character that has IK controls")
        return False
    return is_idle(operator, context)


class CHARFACE_AUTORIG_OT_add_ik(ModalJob, bpy.types.Operator):
    """Give the selected rig controls for its hands, feet, elbows and knees"""

    bl_idname = "charface_autorig.add_ik"
    bl_label = "Add IK Controls"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        """Require a rig, and no job in progress."""
        return rigs.has_idle_rig(cls, context)

    def _start(self, context: Any) -> None:
        charface = find_charface(charface_path())
        rig = _editable_rig(context, rigs.selected_rig(context))
        self._rig, self._rest = rig.name, rigs.rest_of(rig)
        self._job = RigJob(charface, "body limbs", rigs.describe_skeleton(rig), [])

    def _finish(self, context: Any) -> set[str]:
        found, _ = self._job.result()
        rig = context.view_layer.objects.get(self._rig)
        if not (rig and rig.pose and rigs.rest_of(_editable_rig(context, rig)) == self._rest):
            raise RiggingError("The armature was changed meanwhile. Press the button again.")
        wanted, held = _free_limbs(rig, found)
        if not wanted:
            raise RiggingError(f"{rig.name} has controls of its own, which hold its limbs.")
        building.add_controls(rig, wanted)
        said = [f"{rig.name} has IK controls, to move in Pose Mode."]
        if not all(each.target[BLEND] for each in limbs.controls_of(rig).values()):
            said.append("A limb that is in FK follows them once you press its IK button.")
        if held:
            said.append(f"These keep their own constraints or drivers: {', '.join(held)}.")
        self.report({"WARNING" if held else "INFO"}, " ".join(said))
        return {"FINISHED"}


def _free_limbs(rig: Any, found: dict[str, Any]) -> tuple[list[building.Limb], list[str]]:
    """Return the limbs that can take controls, and the labels of those that something holds."""
    bones, free, held = own_bones(rig), [], []
    for number, (chain, bend) in enumerate(zip(found["chains"], found["bends"], strict=True)):
        names = [bones[index].name for index in chain]
        if any(rigs.is_driven(rig.pose.bones[name]) for name in names):
            held.append(LABELS[number])
        else:
            free.append(building.Limb(number, names, Vector(bend)))
    return free, held


class CHARFACE_AUTORIG_OT_switch_ik(bpy.types.Operator):
    """Switch a limb at this frame, without a jump. If it is animated, the switch is keyed"""

    bl_idname = "charface_autorig.switch_ik"
    bl_label = "Switch IK or FK"
    bl_options = {"UNDO"}
    limb: props.EnumProperty(name="Limb", items=_LIMBS)
    ik: props.BoolProperty(name="IK", description="Switch to IK, or else to FK", default=True)
    poll = classmethod(_has_controls)

    def execute(self, context: Any) -> set[str]:
        """Match the one to the other, and set the blend."""
        if context.mode != "POSE":
            leave_editing(context)
        number = [key for key, _, _ in _LIMBS].index(self.limb)
        controls = limbs.controls_of(rigs.selected_armature(context)).get(number)
        if not (controls and (chain := limbs.own_chain(controls))):
            self.report({"ERROR"}, "Some of this limb's controls are gone. Add IK Controls again.")
            return {"CANCELLED"}
        (switching.switch_to_ik if self.ik else switching.switch_to_fk)(controls, chain)
        context.view_layer.update()
        return {"FINISHED"}


class CHARFACE_AUTORIG_OT_remove_ik(bpy.types.Operator):
    """Remove the selected rig's IK controls. It keeps its pose"""

    bl_idname = "charface_autorig.remove_ik"
    bl_label = "Remove IK Controls"
    bl_options = {"UNDO"}
    poll = classmethod(_has_controls)

    def execute(self, context: Any) -> set[str]:
        """Remove them, and say if animation goes with them."""
        try:
            rig = _editable_rig(context, rigs.selected_armature(context))
        except RiggingError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if any(
            limbs.is_keyed([each.pole, each.target]) for each in limbs.controls_of(rig).values()
        ):
            self.report(
                {"WARNING"}, "Keys on the controls are kept, and play if you add them again."
            )
        building.remove_controls(rig)
        return {"FINISHED"}


class CHARFACE_AUTORIG_PT_controls(Sidebar, bpy.types.Panel):
    """Add IK Controls, and each limb's blend and switches."""

    bl_label = "IK Controls"
    bl_order = 13

    def draw(self, context: Any) -> None:
        """Lay out the panel."""
        layout, rig = self.layout, rigs.selected_armature(context)
        layout.operator("charface_autorig.add_ik", icon="CON_KINEMATIC")
        found = limbs.controls_of(rig) if rig and rig.pose else {}
        for number, controls in found.items():
            row = layout.row(align=True)
            row.prop(controls.target, f'["{BLEND}"]', text=LABELS[number], slider=True)
            for text, is_ik in (("FK", False), ("IK", True)):
                is_on = (controls.target[BLEND] > 0.5) == is_ik
                button = row.operator("charface_autorig.switch_ik", text=text, depress=is_on)
                button.limb, button.ik = _LIMBS[number][0], is_ik
        if found:
            layout.operator("charface_autorig.remove_ik", icon="X")


CLASSES = (
    CHARFACE_AUTORIG_OT_add_ik,
    CHARFACE_AUTORIG_OT_switch_ik,
    CHARFACE_AUTORIG_OT_remove_ik,
    CHARFACE_AUTORIG_PT_controls,
)
