"""The panel's buttons for live capture."""

from typing import Any

import bpy

from . import live
from .link import Message, parse_address
from .properties import SETTINGS_VERSION, preferences
from .reasons import reasons


class NeedsDaemon:
    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(live.session and live.session.link.status)


def ask(op: str, then: Any = None, meanwhile: str = "", wait: float = 10, **more: Any) -> None:
    """Send a request. The panel shows its error, or what `then` says of the reply."""
    session = live.session
    assert session

    def answered(reply: Message) -> None:
        try:
            session.notice = reply.get("error") or (then(reply) if then else "")
        except (ValueError, RuntimeError) as error:
            session.notice = str(error)

    session.notice = meanwhile
    session.link.request(op, answered, wait, **more)


class CHARFACE_OT_connect(bpy.types.Operator):
    """Start receiving from the daemon. It may be started before or after"""

    bl_idname = "charface.connect"
    bl_label = "Connect"

    def execute(self, context: Any) -> set[str]:
        stored = preferences()
        live.disconnect()
        if found := reasons(context.scene):
            self.report({"ERROR"}, found[0])
            return {"CANCELLED"}
        host, port, _ = parse_address(stored.address)
        live.connect(host, port, stored.key)
        stored.version = context.scene.charface.version = SETTINGS_VERSION
        if context.preferences.use_preferences_save:  # now, so that a crash keeps the pairing
            bpy.ops.wm.save_userpref()
        return {"FINISHED"}


class CHARFACE_OT_disconnect(bpy.types.Operator):
    """Stop receiving"""

    bl_idname = "charface.disconnect"
    bl_label = "Disconnect"

    def execute(self, context: Any) -> set[str]:
        live.disconnect()
        context.scene.frame_set(context.scene.frame_current)  # keyframes take over
        return {"FINISHED"}


class CHARFACE_OT_recentre(NeedsDaemon, bpy.types.Operator):
    """Take the head's rest pose now; Set Rest Pose takes the face's too, and keeps both"""

    bl_idname = "charface.recentre"
    bl_label = "Re-centre"

    face: bpy.props.BoolProperty(options={"SKIP_SAVE"})

    def execute(self, context: Any) -> set[str]:
        assert live.session
        rest = "set_rest", lambda _: "The rest pose is set", "Relax and look ahead for 4 seconds"
        for performer in {part.performer for part in live.session.cast(context.scene)} - {None}:
            ask(*rest, performer=performer) if self.face else ask("recentre", performer=performer)
        return {"FINISHED"}


class CHARFACE_OT_row(bpy.types.Operator):
    """Add or remove a row, which says which performer drives which character"""

    bl_idname = "charface.row"
    bl_label = "Add Row"
    bl_options = {"UNDO", "INTERNAL"}

    remove: bpy.props.IntProperty(default=-1, options={"SKIP_SAVE"})

    def execute(self, context: Any) -> set[str]:
        settings = context.scene.charface
        settings.version = SETTINGS_VERSION
        settings.rows.add() if self.remove < 0 else settings.rows.remove(self.remove)
        return {"FINISHED"}


CLASSES = (CHARFACE_OT_connect, CHARFACE_OT_disconnect, CHARFACE_OT_recentre, CHARFACE_OT_row)
