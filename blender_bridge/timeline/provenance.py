"""What a baked action says of its source, and whether a new bake is of the same."""

import json
from typing import Any, NamedTuple

import numpy as np

from ..common import stored_json
from ..common.curves import keys_of
from ..live.muting import curves_in
from . import actions
from .actions import Channel, Curves
from .tables import Table

# Of the custom properties of baked actions and sound strips. Version 1 stated none, and knew a
# take only by its name. Versions 1 and 2 keyed each bone's own rotation, where 3 keys its layer.
FORMAT_VERSION = 3
VERSION = "charface_version"
BAKE = "charface_bake"  # `Layer.identity`. In version 1, the layer's name and a patch's frame
RANGE = "charface_range"  # a line's `Excerpt`
PATCH = "charface_patch"
STILL = "charface_still"  # by slot, the controls that needed no curve, with their values
CHECKSUM = "charface_checksum"  # of the keys as they were baked
LIP_SYNC = "charface_lip_sync"  # `Layer.lip_sync`, as JSON. Earlier bakes have none
_NAME = "charface_name"  # `Layer.name`
_PATH = "charface_path_id"  # `Take.path_id`
# Of the actions that are no bakes.
REST = "charface_rest"
HAND = "charface_hand"  # it was the active action before Single Action
FLAT = "charface_flat"  # a single action's checksum

_SAME_VALUE = 1e-4  # in a control's units
_SAME_FRAME = 0.01  # frames


class Take(NamedTuple):
    """A recording, or a converted CSV. Its name is only a label."""

    name: str
    id: str  # 32 hex digits
    path_id: str = ""  # a hash of a converted CSV's path, since an edit changes its id


class Excerpt(NamedTuple):
    """The part of a take that a line plays."""

    trim_in: float  # seconds
    trim_out: float  # seconds, or 0 for the take's end
    frame: float  # where `trim_in` was laid

    def overlaps(self, stored: Any) -> bool:
        """Whether the two share at least half of the shorter, and so are one line trimmed anew."""
        both = self, Excerpt(*stored or (0, 0, 0))
        starts, ends = [one.trim_in for one in both], [one.trim_out or np.inf for one in both]
        shorter = min(end - start for start, end in zip(starts, ends, strict=True))
        return bool(min(ends) - max(starts) >= shorter / 2)


class Layer(NamedTuple):
    """One bake, for one character."""

    take: Take
    regions: str  # a patch's, such as "brows, eyes". Empty for a line
    excerpt: Excerpt
    frames: Table
    blend: float  # frames: before and after a line, or within the ends of a patch
    tolerance: float
    lip_sync: dict[str, Any]  # the settings [lip_sync] that the user chose

    @property
    def name(self) -> str:
        """The name of its strips."""
        return f"{self.take.name} ({self.regions})" if self.regions else self.take.name

    @property
    def identity(self) -> str:
        """What tells it from a bake of another take, or of other regions."""
        return f"{self.take.id} ({self.regions})" if self.regions else self.take.id


def stamp(action: Any, layer: Layer) -> None:
    """Note in a finished action what it was baked from."""
    action[VERSION], action[BAKE], action[_NAME] = FORMAT_VERSION, layer.identity, layer.name
    action[CHECKSUM], action[LIP_SYNC] = checksum(action), json.dumps(layer.lip_sync)
    if layer.take.path_id:
        action[_PATH] = layer.take.path_id
    if layer.regions:
        action[PATCH] = True
    else:
        action[RANGE] = [float(each) for each in layer.excerpt]


def name_of(action: Any) -> str:
    """Return the name of the layer that the action was baked as."""
    if VERSION in action:
        return action[_NAME]
    return action[BAKE].rpartition(" ")[0] if PATCH in action else action[BAKE]


def checksum(action: Any) -> str:
    """Return the action's checksum. Version 1's covers only the keys' frames and values."""
    return actions.checksum(action, whole=VERSION in action)


def is_edited(action: Any) -> bool:
    """Return whether a baked action's curves have changed since its bake."""
    return action[CHECKSUM] != checksum(action)


def stills_of(strip: Any) -> dict[Channel, float]:
    """Return the channels that a baked strip holds at rest with no curve, and their values."""
    slot = strip.action_slot.identifier if strip.action_slot else ""
    return stored_json.stills(strip.action, STILL).get(slot, {})


def key_range(action: Any) -> tuple[float, float]:
    """Return the frames of the take's first and last rows, without a line's blends."""
    start, end = action.frame_range
    blend = Excerpt(*action[RANGE]).frame - start if RANGE in action else 0
    return start + blend, end - blend


def shift_of(strip: Any) -> float:
    """Return the frames by which a strip has been moved since its bake."""
    return strip.frame_start - strip.action_frame_start


def is_in_place(strip: Any, layer: Layer) -> bool:
    """Return whether the strip now begins where `layer` would."""
    return abs(key_range(strip.action)[0] + shift_of(strip) - layer.frames[0]) < 0.5


def is_replaced(layer: Layer, sampled: dict[Any, Curves], strips: list[Any]) -> bool:
    """Whether `layer` is a new bake of what these strips of one action play. In doubt it is not."""
    action, in_place = strips[0].action, any(is_in_place(strip, layer) for strip in strips)
    if (PATCH in action) != bool(layer.regions) or (layer.regions and not in_place):
        return False
    if action[BAKE] == layer.identity:
        return layer.excerpt.overlaps(action.get(RANGE))
    if name_of(action) != layer.name:
        return False
    if VERSION not in action:
        # Two takes that never move can be alike, so there the place has to agree too.
        curves = (curve for slot in action.slots for curve in curves_in(action, slot))
        moving = any(len(curve.keyframe_points) > 1 for curve in curves)
        return (moving or in_place) and has_same_values(layer, sampled, strips)
    # A CSV that was edited or converted again: the same path, over just the same frames.
    same_path = bool(layer.take.path_id) and action.get(_PATH) == layer.take.path_id
    return same_path and in_place and _length_difference(action, layer) < 1 + _SAME_FRAME


def has_same_values(layer: Layer, sampled: dict[Any, Curves], strips: list[Any]) -> bool:
    """Whether these strips of one action hold the performance in `sampled`, wherever they lie."""
    action = strips[0].action
    if _length_difference(action, layer) > _SAME_FRAME:
        return False
    frames = layer.frames - layer.frames[0] + key_range(action)[0]
    compared = False
    for strip in strips:
        own = sampled[strip.id_data]
        for channel, rest in stills_of(strip).items():
            if channel in own and abs(own[channel] - rest).max() > layer.tolerance + _SAME_VALUE:
                return False
        for curve in curves_in(action, strip.action_slot) if strip.action_slot else ():
            values = own.get((curve.data_path, curve.array_index))
            if values is not None:
                if not _passes_through(keys_of(curve), frames, values):
                    return False
                compared = True
    return compared


def _passes_through(keys: Table, frames: Table, values: Table) -> bool:
    """Whether each of `keys`, (n, 2), lies on the sampled curve. One key stands for a level one."""
    if len(keys) == 1:
        return abs(values - keys[0, 1]).max() <= _SAME_VALUE
    errors = abs(np.interp(keys[:, 0], frames, values) - keys[:, 1])
    return len(keys) > 0 and errors.max() <= _SAME_VALUE


def _length_difference(action: Any, layer: Layer) -> float:
    """In frames."""
    first, last = key_range(action)
    return abs(last - first - float(np.ptp(layer.frames)))
