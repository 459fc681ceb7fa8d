"""charface for Blender: receives controls, writes pose bones and wakes RigLogic."""

import bpy

from . import demo_head, live, operators, panel, properties, takes

_CLASSES: tuple[type, ...] = (
    *properties.CLASSES,
    *operators.CLASSES,
    *panel.CLASSES,
    *takes.CLASSES,
)
_CLASSES += (demo_head.CHARFACE_OT_demo_head,)


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.charface = bpy.props.PointerProperty(type=properties.CharfaceScene)
    for handlers, handler in live.HANDLERS:
        handlers.append(handler)


def unregister() -> None:
    live.disconnect()
    for handlers, handler in live.HANDLERS:
        handlers.remove(handler)
    del bpy.types.Scene.charface
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
