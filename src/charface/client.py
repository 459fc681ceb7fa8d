"""Talk to a running daemon from Python.

with Client() as daemon:
    for frame in daemon.frames():
        print(frame.performer, frame.controls["CTRL_C_jaw.ty"])
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

from charface.errors import CharfaceError
from charface.wire.connection import Connection
from charface.wire.messages import FRAME_TOPIC, STATUS_TOPIC, Status

__all__ = ["CharfaceError", "Client", "Frame", "Status"]

_PLAIN_KEYS = ("performer", "seq", "time", "timecode", "tracked")


@dataclass(frozen=True)
class Frame:
    performer: str
    seq: int
    time: float  # seconds on the daemon's monotonic clock
    timecode: str | None
    tracked: bool
    controls: dict[str, float]
    head: tuple[float, float, float, float]  # w, x, y, z; Z up, facing -Y


class Client:
    """Talks to a daemon at HOST, HOST:PORT or a pairing line. Every failure is a `CharfaceError`.

    On the capture PC no pairing line is needed: the client uses this user's own keys.
    """

    def __init__(self, address: str = "127.0.0.1", timeout: float = 3.0) -> None:
        self._daemon = Connection(address, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._daemon.close()

    def status(self) -> Status:
        return cast(Status, self._daemon.request("status"))

    def recentre(self, performer: str | None = None) -> None:
        """Take the head's rest pose anew, for one performer or for all."""
        self._daemon.request("recentre", performer=performer)

    def settings(self, changes: dict[str, Any] | None = None) -> dict[str, Any]:
        """Apply `changes`, shaped like the settings file, and return the settings in force."""
        return dict(self._daemon.request("settings", changes=changes or {})["settings"])

    def record_start(self, slate: str | None = None, phones: bool | None = None) -> str:
        """Begin a take and give its file's name. `phones` overrides the setting takes.phones."""
        return str(self._daemon.request("record_start", slate=slate, phones=phones)["take"])

    def record_stop(self) -> str:
        """End the take and give its path on the capture PC, once it is safely written."""
        return str(self._daemon.request("record_stop", wait=5)["path"])

    def takes(self) -> list[str]:
        """The names in the daemon's take folder, newest first."""
        return list(self._daemon.request("takes")["takes"])

    def frames(self) -> Iterator[Frame]:
        """Every frame from now on, in order. Read promptly: unread frames queue up."""
        status = self.status()
        return self._read_frames(self._daemon.subscribe(FRAME_TOPIC, STATUS_TOPIC), status)

    def _read_frames(
        self, messages: Iterator[tuple[bytes, Any]], status: Status
    ) -> Iterator[Frame]:
        for topic, message in messages:
            if topic.startswith(STATUS_TOPIC):
                status = message
            elif message["layout"] == status["layout"]:
                values = struct.unpack(f"<{len(status['controls'])}f", message["values"])
                yield Frame(
                    **{key: message[key] for key in _PLAIN_KEYS},
                    controls=dict(zip(status["controls"], values, strict=True)),
                    head=tuple(message["head"]),
                )
        raise CharfaceError(f"The daemon at {self._daemon.place} has stopped")
