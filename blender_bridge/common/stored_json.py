"""Reads the JSON that this extension keeps in custom properties, which Blender lets a user edit.

Each reader takes an action or a mesh, and the property's key. It raises a `ValueError`, in words
for the user, if the text is not of the kind that was stored.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

_LARGEST = 2**31  # Blender's whole numbers lie below it


def stills(owner: Any, key: str) -> dict[str, dict[tuple[str, int], float]]:
    """Return, for each slot of an action, its values by data path and index."""
    with _parsed(owner, key, "Delete that bake, and bake the take again") as slots:
        return {
            slot: {
                (_text(path), int(_number(index))): _number(value) for path, index, value in rows
            }
            for slot, rows in slots.items()
        }


def lip_sync_choices(owner: Any, key: str) -> dict[str, Any]:
    """Return the settings [lip_sync] with which an action was baked."""
    with _parsed(owner, key, "Set the lip sync fields again") as choices:
        kinds = {"enabled": bool, "seed": int}
        return {name: kinds.get(name, float)(_number(value)) for name, value in choices.items()}


def vrm_excerpt(owner: Any, key: str) -> dict[str, Any]:
    """Return what a VRM's import left on a mesh. The daemon checks all but its `human_bones`."""
    with _parsed(owner, key, "Delete it, or import the VRM again") as excerpt:
        for name in excerpt.get("human_bones", {}).values():
            if name is not None:
                _text(name)
        return dict(excerpt)


@contextlib.contextmanager
def _parsed(owner: Any, key: str, advice: str) -> Iterator[Any]:
    try:
        yield json.loads(owner[key])
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ValueError(
            f"The custom property {key} of {owner.name} is damaged. {advice}"
        ) from None


def _number(value: Any) -> float:
    if not abs(value) < _LARGEST:
        raise ValueError(value)
    return float(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value
