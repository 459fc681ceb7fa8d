"""Tells when what the user saved earlier, and did not name, shapes a recording's result."""

from charface.offline.options import ProcessOptions
from charface.recording.base import Recording
from charface.settings import Settings, saved_settings
from charface.util.documents import changed_values

_MOST_NAMED = 6


def saved_settings_notice(recording: Recording, options: ProcessOptions) -> str | None:
    """Return a sentence naming the saved settings in force. A take has its own, and gets none."""
    if options.replace or recording.opening:
        return None
    default = Settings().recipe()
    changed = changed_values(default.tuning.model_dump(), options.present.tuning.model_dump())
    changes = [f"{'.'.join(keys)} = {value}" for keys, value in changed]
    if options.present.mapping != default.mapping:
        changes.append("its own mapping")
    if not changes:
        return None
    if len(changes) > _MOST_NAMED:
        changes[_MOST_NAMED:] = [f"and {len(changes) - _MOST_NAMED} more"]
    return (
        f"it was processed with the saved settings in {saved_settings()} ({', '.join(changes)}). "
        "For the defaults, give --config an empty file"
    )
