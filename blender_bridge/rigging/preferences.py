"""Reads charface's path from the extension's preferences."""

import bpy

from ..ui.properties import preferences


def charface_path() -> str:
    """Return where the user says that charface is, or an empty string."""
    # Windows' Copy as Path adds the quotes.
    return bpy.path.abspath(preferences().charface_path.strip().strip('"'))
