"""Starts charface's own modules as child processes."""

import os
import sys
from typing import BinaryIO


def command(module: str, *arguments: str) -> list[str]:
    """The command line that runs `charface.<module>`. -P keeps a user's files from shadowing it."""
    return [sys.executable, "-P", "-m", f"charface.{module}", *arguments]


def take_stdin() -> BinaryIO:
    """Move standard input to a private handle, and return that.

    On Windows, a pending read of handle 0 stalls the loading of some DLLs.
    """
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe
