"""Where charface keeps and finds its files."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder for keys and caches."""
    return Path(os.environ.get("CHARFACE_HOME") or platformdirs.user_data_dir("charface", False))


def shipped(name: str) -> Path:
    """A file or folder that sits at the top of a checkout, and inside the package in a wheel."""
    package = Path(__file__).parent
    in_wheel = package / "shipped"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / name
