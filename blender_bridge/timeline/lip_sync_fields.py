"""The panel's lip sync fields, as the daemon's settings [lip_sync].

Only the fields that the user has set are sent, so that a take otherwise keeps its own.
"""

from pathlib import Path
from typing import Any

import bpy

from ..common import stored_json
from ..live.link import Message
from ..ui import connection
from ..ui.properties import LIP_SYNC_FIELDS
from . import tables
from .provenance import BAKE, LIP_SYNC

_FUSION = {None: "RECORDED", True: "FUSE", False: "OFF"}  # by the setting `enabled`


def chosen(settings: Any) -> Message:
    """Return the settings that the user has chosen."""
    choices = {
        name: getattr(settings, name) for name in LIP_SYNC_FIELDS if settings.is_property_set(name)
    }
    if settings.fusion != _FUSION[None]:
        choices["enabled"] = settings.fusion == _FUSION[True]
    return choices


def for_file(choices: Message, name: str) -> Message:
    """Return those that apply to the file called `name`: a sound has no face to be fused with."""
    if tables.is_sound(Path(name)):
        return {key: value for key, value in choices.items() if key != "enabled"}
    return choices


def restore(settings: Any, take_id: str) -> None:
    """Set the fields as they were for this take's bake, if the file has one that is in use."""
    for action in bpy.data.actions:
        is_used = action.users > action.use_fake_user
        if is_used and action.get(BAKE) == take_id and LIP_SYNC in action:
            try:
                choices = stored_json.lip_sync_choices(action, LIP_SYNC)
            except ValueError as error:
                connection.show_notice(str(error))
                continue
            settings.fusion = _FUSION[choices.get("enabled")]
            for name in LIP_SYNC_FIELDS:
                if name in choices:
                    setattr(settings, name, choices[name])
                else:
                    settings.property_unset(name)
