"""Keyframes' values, as arrays."""

from typing import Any

import numpy as np


def keys_of(curve: Any) -> Any:
    """Return the frame and value of each of an F-curve's keys, (n, 2)."""
    keys = np.empty((len(curve.keyframe_points), 2), "f4")
    curve.keyframe_points.foreach_get("co", keys.ravel())
    return keys


def continuous(wxyz: Any, before: Any = None) -> Any:
    """Return quaternions, (n, 4), each with the sign that is nearest to the one before it."""
    previous = np.vstack([wxyz[:1] if before is None else before, wxyz[:-1]])
    signs = np.where((wxyz * previous).sum(axis=1) < 0, -1, 1)
    return wxyz * np.cumprod(signs)[:, None]
