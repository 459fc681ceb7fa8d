"""Sends finished faces to another program by UDP."""

import socket

from charface.documents import look_up
from charface.edges import Output, Problem, clock
from charface.engine.events import NEVER, SECOND, Event
from charface.engine.pose import Pose
from charface.errors import CharfaceError, printable
from charface.inputs.udp import split_url
from charface.outputs.table import FORMATS

_PROBLEM_SHOWN_FOR = 3 * SECOND


class UdpOutput(Output):
    """An absent or slow receiver delays nothing: packets that cannot go at once are dropped."""

    def __init__(self, url: str) -> None:
        """`url` is FORMAT://HOST:PORT."""
        name, host, port = split_url(url, "--output")
        senders = {key: row.encode for key, row in FORMATS.items() if row.encode}
        self._url, self._encode = printable(url), look_up(senders, name, "output")
        if not (host and port):
            raise CharfaceError(
                f"--output needs the receiver's host and port, as in {name}://127.0.0.1:11112"
            )
        try:
            self.address = socket.gethostbyname(host), port
        except (OSError, UnicodeError):
            raise CharfaceError(f"Cannot find the host of --output {url}") from None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._problem: list[Problem] = []

    def send(self, event: Event | None, poses: list[Pose]) -> None:
        try:
            for pose in poses:
                for data in self._encode(pose):
                    self._socket.sendto(data, self.address)
        except OSError as error:
            self._problem = [Problem("output", f"Cannot send to {self._url}: {error.strerror}")]
            self.due = clock() + _PROBLEM_SHOWN_FOR

    def tend(self, now: int) -> None:
        self._problem, self.due = [], NEVER

    def problems(self) -> list[Problem]:
        return self._problem

    def close(self) -> None:
        self._socket.close()
