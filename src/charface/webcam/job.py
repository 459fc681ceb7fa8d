"""What the tracker process is asked to do."""

import re
from typing import NamedTuple

from charface.errors import printable


def is_file(source: str) -> bool:
    return not re.search("^[0-9]{1,4}$|://|^/dev/", source)


class Job(NamedTuple):
    source: str  # a camera's index, a URL or a file
    model: str
    performer: str
    live: bool  # take the newest picture; otherwise every one, as fast as possible
    width: int = 0
    height: int = 0
    fps: float = 0
    backend: str = "auto"
    start: float = 0.0  # seconds into a file

    @property
    def is_camera(self) -> bool:
        return bool(re.fullmatch("[0-9]{1,4}", self.source))

    @property
    def is_file(self) -> bool:
        return is_file(self.source)

    @property
    def label(self) -> str:
        """For messages, which every client sees: a URL can hold a password."""
        if self.is_camera:
            return f"camera {self.source}"
        if self.is_file:
            return printable(self.source, 200)
        return printable(re.sub(r"(?<=//).*@|\?.*", "", self.source), 200)
