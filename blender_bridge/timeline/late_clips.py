"""Gives the Rest strip the shape keys that the user first animates after a bake.

Blender 5.0 adds the active action to 1 on a shape key that no strip keys. The Rest strip cannot
hold every shape key beforehand, since the user could then no longer set one by its slider.
"""

from typing import Any

import bpy
import numpy as np
from bpy.app.handlers import persistent

from ..common.curves import keys_of
from ..live.muting import curves_in
from . import actions
from .provenance import REST
from .tracks import playing_tracks, strips_of

_SAME_VALUE = 1e-4


@persistent
def rest_new_shape_keys(*_: object) -> None:
    """Start from 0 each shape key that an additive active action keys, and no strip does."""
    for keys in bpy.data.shape_keys:
        data = keys.animation_data
        if not (data and data.action_slot and data.action_blend_type == "ADD"):
            continue
        if data.use_tweak_mode or not keys.is_editable:
            continue
        playing = playing_tracks(keys)
        rests = [strip for track, strip in strips_of(keys, REST) if track in playing]
        if rests and not rests[0].mute:
            _extend_rest(keys, rests[0])


def _extend_rest(keys: Any, rest: Any) -> None:
    data = keys.animation_data
    new = actions.channels_of(data) - actions.channels_of(rest)
    if not new:
        return
    for track in playing_tracks(keys):
        new.difference_update(*(actions.channels_of(s) for s in track.strips if s.action))
    blocks = {block.path_from_id("value"): block for block in keys.key_blocks}
    levels = {}
    for curve in curves_in(data.action, data.action_slot):
        channel = curve.data_path, curve.array_index
        if channel in new and curve.data_path in blocks and curve.keyframe_points:
            levels[channel] = (0.0,)
            if _was_keyed_from_one(curve, blocks[curve.data_path]):
                for key in curve.keyframe_points:
                    key.co_ui.y += 1
    if levels:
        actions.add_curves(rest.action, rest.action_slot, np.ones(1), levels)


def _was_keyed_from_one(curve: Any, block: Any) -> bool:
    """Whether Insert Keyframe made the curve here, and so stored each value less that 1."""
    values = keys_of(curve)[:, 1]
    if values.max() + 1 > block.slider_max + _SAME_VALUE:
        return False
    shown = curve.evaluate(bpy.context.scene.frame_current_final) + 1
    return bool(values.min() < block.slider_min or abs(shown - block.value) < _SAME_VALUE)


_EVENTS = bpy.app.handlers.frame_change_pre, bpy.app.handlers.depsgraph_update_pre
HANDLERS = [(event, rest_new_shape_keys) for event in _EVENTS if bpy.app.version < (5, 1)]
