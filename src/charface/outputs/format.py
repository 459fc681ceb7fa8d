"""All that charface needs to know of one kind of output. `table.py` lists them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TextIO

from charface.engine.pose import Pose
from charface.offline.process import Stretches


class Format(NamedTuple):
    """How finished faces are written to a file, sent to another program, or both."""

    write: Callable[[Stretches, TextIO], int] | None = None  # for --format; gives the rows written
    encode: Callable[[Pose], Iterable[bytes]] | None = None  # for --output: a pose's UDP packets
