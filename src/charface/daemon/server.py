"""The two sockets that clients use. Nothing here waits for a client."""

from collections.abc import Iterator
from typing import Any

import msgpack
import zmq

from charface.errors import CharfaceError
from charface.stage.events import Frame
from charface.wire.messages import FRAME_TOPIC, MAX_REQUEST_BYTES, STATUS_TOPIC, VERSION, Status
from charface.wire.pairing import Keys
from charface.wire.stream import encode_frame

_QUEUED_FOR_A_SLOW_CLIENT = 4000  # messages; after that it misses some
_REQUESTS_AT_ONCE = 4
_MORE = int(zmq.SNDMORE)


class _OnlyPaired:
    def __init__(self, keys: Keys) -> None:
        self._paired = zmq.curve_public(keys.client_secret)

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self._paired


class Server:
    """With `keys` it serves every address, encrypted; without, this machine alone."""

    def __init__(self, port: int, keys: Keys | None) -> None:
        self._context = zmq.Context()
        self._context.linger = 200  # ms for the last frames to leave
        self._authenticator = None
        if keys:
            from zmq.auth.thread import ThreadAuthenticator  # slow to import

            # Without it, CURVE admits anyone who knows the server's public key.
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve_callback("*", _OnlyPaired(keys))
        try:
            self._stream = self._bind(zmq.PUB, port, keys)
            self.requests = self._bind(zmq.ROUTER, port + 1, keys)
        except CharfaceError:
            self.close()
            raise

    def _bind(self, kind: int, port: int, keys: Keys | None) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        socket.sndhwm = _QUEUED_FOR_A_SLOW_CLIENT if kind == zmq.PUB else 16
        socket.rcvhwm = 16
        socket.maxmsgsize = MAX_REQUEST_BYTES
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 30
        if keys:
            socket.curve_secretkey, socket.curve_server = keys.server_secret, True
        try:
            socket.bind(f"tcp://{'0.0.0.0' if keys else '127.0.0.1'}:{port}")
        except zmq.ZMQError as error:
            socket.close()
            if error.errno == zmq.EADDRINUSE:
                raise CharfaceError(
                    f"TCP port {port} is in use, perhaps by another charface-daemon. "
                    "Close that program, or choose another port with --port."
                ) from None
            raise CharfaceError(f"Cannot serve on TCP port {port}: {error}") from None
        return socket

    def publish(self, frame: Frame) -> None:
        body = encode_frame(frame)
        self._stream.send(FRAME_TOPIC, _MORE)
        self._stream.send(body)

    def announce(self, status: Status) -> None:
        self._stream.send_multipart([STATUS_TOPIC, msgpack.packb(status)])

    def show(self, topic: bytes, message: dict[str, Any]) -> None:
        """Something for monitors."""
        self._stream.send_multipart([topic, msgpack.packb({"v": VERSION} | message)])

    def waiting_requests(self) -> Iterator[tuple[list[bytes], bytes]]:
        """A few at a time, each with the envelope that its reply needs."""
        for _ in range(_REQUESTS_AT_ONCE):
            try:
                *envelope, body = self.requests.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                return
            yield envelope, body

    def reply(self, envelope: list[bytes], message: dict[str, object] | bytes) -> None:
        packed = isinstance(message, bytes)
        body: Any = message if packed else msgpack.packb(message, unicode_errors="replace")
        self.requests.send_multipart([*envelope, body], copy=False)

    def close(self) -> None:
        # The sockets go first: once the authenticator is gone, nobody would be refused.
        for socket in (getattr(self, "_stream", None), getattr(self, "requests", None)):
            if socket is not None:
                socket.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.destroy()
