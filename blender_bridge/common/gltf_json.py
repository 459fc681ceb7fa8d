"""Reads the JSON of a glTF, glb, VRM or VRMA file, and none of its data."""

import json
import struct
from pathlib import Path
from typing import Any

# What a damaged file raises, as it is parsed or as its document is looked into.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error)
_LARGEST = 2**25  # bytes


def read_document(path: Path) -> Any:
    """Return the file's JSON. Raises `OSError`, or one of `DAMAGE`."""
    with path.open("rb") as file:
        size = _LARGEST
        if path.suffix.lower() != ".gltf":
            (size,) = struct.unpack("<12xI4x", file.read(20))
        return json.loads(file.read(min(size, _LARGEST)))


def clip_names(path: Path) -> list[str]:
    """List the file's clips, or none if it is damaged. Raises `OSError`."""
    try:
        clips = enumerate(read_document(path).get("animations", []), 1)
        names = [str(clip.get("name") or f"clip {number}") for number, clip in clips]
    except DAMAGE:
        return []
    return [name.encode(errors="replace").decode() for name in names]  # Blender takes only UTF-8
