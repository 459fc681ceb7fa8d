"""Talk to a running daemon from Python.

with Client() as daemon:
    for frame in daemon.frames():
        print(frame.performer, frame.controls["CTRL_C_jaw.ty"])
"""

import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from charface.errors import CharfaceError
from charface.wire.messages import FRAME_TOPIC, STATUS_TOPIC, VERSION, Status, version_fault
from charface.wire.pairing import keys_file, load_keys, parse_target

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


class _Refused(CharfaceError):
    """Something listens there, but the handshake failed."""


class Client:
    """`address` is HOST, HOST:PORT or a pairing line. Every failure is a `CharfaceError`.

    On the capture PC no pairing line is needed: the client uses this user's own keys.
    """

    def __init__(self, address: str = "127.0.0.1", timeout: float = 3.0) -> None:
        self._target = parse_target(address)
        self._timeout = timeout
        self._context = zmq.Context()
        self._context.linger = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._context.destroy()

    def status(self) -> Status:
        return cast(Status, self._request("status"))

    def recentre(self, performer: str | None = None) -> None:
        """Take the head's rest pose anew, for one performer or for all."""
        self._request("recentre", performer=performer)

    def settings(self, changes: dict[str, Any] | None = None) -> dict[str, Any]:
        """Apply `changes`, shaped like the settings file, and return the settings in force."""
        return dict(self._request("settings", changes=changes or {})["settings"])

    def record_start(self, slate: str | None = None, phones: bool | None = None) -> str:
        """Begin a take and give its file's name. `phones` overrides the setting takes.phones."""
        return str(self._request("record_start", slate=slate, phones=phones)["take"])

    def record_stop(self) -> str:
        """End the take and give its path on the capture PC, once it is safely written."""
        return str(self._request("record_stop", wait=5)["path"])

    def takes(self) -> list[str]:
        """The names in the daemon's take folder, newest first."""
        return list(self._request("takes")["takes"])

    def frames(self) -> Iterator[Frame]:
        """Every frame from now on, in order. Read promptly: unread frames queue up."""
        status = self.status()
        return self._read_frames(self._socket(zmq.SUB, self._target.port), status)

    def _read_frames(self, stream: zmq.Socket[bytes], status: Status) -> Iterator[Frame]:
        with stream:
            stream.subscribe(FRAME_TOPIC)
            stream.subscribe(STATUS_TOPIC)
            while stream.poll(round(self._timeout * 1000)):
                topic, body = stream.recv_multipart()
                message = msgpack.unpackb(body)
                if topic.startswith(STATUS_TOPIC):
                    status = message
                elif topic.startswith(FRAME_TOPIC) and message["layout"] == status["layout"]:
                    values = struct.unpack(f"<{len(status['controls'])}f", message["values"])
                    yield Frame(
                        **{key: message[key] for key in _PLAIN_KEYS},
                        controls=dict(zip(status["controls"], values, strict=True)),
                        head=tuple(message["head"]),
                    )
        raise CharfaceError(f"The daemon at {self._place} has stopped")

    @property
    def _place(self) -> str:
        return f"{self._target.host}:{self._target.port}"

    def _request(self, op: str, wait: float = 0.0, **arguments: object) -> dict[str, Any]:
        """`wait` is how many more seconds a slow request may take."""
        request = msgpack.packb({"v": VERSION, "op": op, **arguments})
        try:
            reply = self._exchange(request, wait)
        except _Refused:
            local = self._target.host == "localhost" or self._target.host.startswith("127.")
            if self._target.key or not local or not keys_file().exists():
                raise
            self._target = self._target._replace(key=load_keys().for_client())
            reply = self._exchange(request, wait)
        if fault := version_fault(reply.get("v"), VERSION) or reply.get("error"):
            raise CharfaceError(fault)
        return reply

    def _exchange(self, request: bytes, wait: float) -> dict[str, Any]:
        with self._socket(zmq.REQ, None) as socket:
            with socket.get_monitor_socket() as monitor:
                socket.connect(f"tcp://{self._target.host}:{self._target.port + 1}")
                try:
                    self._await_handshake(monitor)
                finally:
                    socket.disable_monitor()
            socket.send(request)
            if not socket.poll(round((self._timeout + wait) * 1000)):
                raise CharfaceError(f"The daemon at {self._place} did not answer")
            return dict(msgpack.unpackb(socket.recv()))

    def _await_handshake(self, monitor: zmq.Socket[bytes]) -> None:
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0 and monitor.poll(round(left * 1000)):
            event = recv_monitor_message(monitor)["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
            if event == zmq.EVENT_DISCONNECTED:
                raise _Refused(
                    f"The daemon at {self._place} refused this client. If it runs with --lan, "
                    "give the pairing line that it printed; if not, give only its address."
                )
        raise CharfaceError(
            f"No daemon answers at {self._place}. Start charface-daemon, "
            "with --lan if it is on another machine."
        )

    def _socket(self, kind: int, port: int | None) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        if key := self._target.key:
            socket.curve_serverkey, socket.curve_secretkey = key
            socket.curve_publickey = zmq.curve_public(key.secret)
        if port is not None:
            socket.connect(f"tcp://{self._target.host}:{port}")
        return socket
