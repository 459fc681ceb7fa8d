"""charface's own child processes."""

import os
import sys
from typing import BinaryIO


def command(module: str, *arguments: str) -> list[str]:
    """-P keeps a user's own files in the working folder from being imported."""
    return [sys.executable, "-P", "-m", f"charface.{module}", *arguments]


def take_stdin() -> BinaryIO:
    """Off handle 0: on Windows, a pending read of that stalls the loading of some DLLs."""
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe
