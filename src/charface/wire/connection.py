"""A client's end of the two sockets. `charface.client` is its public face."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, Self, cast

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from charface.errors import CharfaceError
from charface.wire.messages import MAX_REQUEST_BYTES, VERSION, version_fault
from charface.wire.ops import Op, Reply
from charface.wire.pairing import own_keys, parse_address

_LAST_REPLY_MS = 100  # for a reply that was sent just before the daemon stopped


class NoDaemon(CharfaceError):
    """The daemon cannot be reached."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}. {advice}")
        self.cause, self.advice = cause, advice

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.cause, self.advice)


class Refused(NoDaemon):
    """Something listens there, but the handshake failed."""


class NoAnswer(CharfaceError):
    """A request was sent, but the daemon stopped or stayed silent. It may have been carried out."""


class Connection:
    """A client's link to one daemon.

    `timeout` is in seconds, and a daemon that is there but slow gets `patience` seconds more.
    """

    def __init__(self, address: str, timeout: float = 3.0, patience: float = 0.0) -> None:
        self.timeout, self._patience = timeout, patience
        self.pair(address)
        self._context = zmq.Context()
        self._context.linger = 0

    @property
    def is_local(self) -> bool:
        """Whether the daemon is on this machine."""
        return self.address.host == "localhost" or self.address.host.startswith("127.")

    def pair(self, address: str) -> None:
        """Use this address or pairing line from now on."""
        self.address = parse_address(address)
        self._given_key = self.address.key

    def close(self) -> None:
        """Close every socket."""
        self._context.destroy()

    @property
    def host_port(self) -> str:
        """The stream's address, as HOST:PORT."""
        return f"{self.address.host}:{self.address.port}"

    def call(self, op: Op[Reply], wait: float = 0.0, **arguments: object) -> Reply:
        """Send a request and return its typed reply. A slow one may take `wait` more seconds."""
        return cast(Reply, self.request(op.name, wait, **arguments))

    def request(self, op: str, wait: float = 0.0, **arguments: object) -> dict[str, Any]:
        """Send a request whose op is known only at run time, and return its reply."""
        try:
            request = msgpack.packb({"v": VERSION, "op": op, **arguments})
        except OverflowError:
            raise CharfaceError("That request has a number that is too large") from None
        except ValueError as error:  # text that is not Unicode, or lists nested too deeply
            raise CharfaceError(f"That request cannot be sent: {error}") from None
        if len(request) > MAX_REQUEST_BYTES:
            raise CharfaceError("That request is over the limit of 256 kB")
        try:
            reply = self._exchange(request, wait)
        except Refused:
            if self._given_key or not self.is_local:
                raise
            reply = self._exchange_by_another_key(request, wait)
        fault = version_fault(reply.get("v"), VERSION) or reply.get("error")
        if fault:
            raise CharfaceError(fault)
        return reply

    def subscribe(self, *topics: bytes) -> Iterator[tuple[bytes, Any]]:
        """Yield (topic, message) until the daemon stops.

        Make a request first: that finds the key.
        """
        stream = self._socket(zmq.SUB)
        for topic in topics:
            stream.subscribe(topic)
        stream.connect(f"tcp://{self.host_port}")
        return self._messages(stream)

    def _messages(self, stream: zmq.Socket[bytes]) -> Iterator[tuple[bytes, Any]]:
        with stream:
            while stream.poll(round(self.timeout * 1000)):
                topic, body = stream.recv_multipart()
                yield topic, msgpack.unpackb(body)

    def _exchange_by_another_key(self, request: bytes, wait: float) -> dict[str, Any]:
        """Try this user's own keys, and no key: a local daemon may run with or without --lan."""
        for key in own_keys():
            self.address = self.address._replace(key=key)
            with contextlib.suppress(Refused):
                return self._exchange(request, wait)
        self.address = self.address._replace(key=None)
        return self._exchange(request, wait)

    def _exchange(self, request: bytes, wait: float) -> dict[str, Any]:
        with self._socket(zmq.REQ) as socket, socket.get_monitor_socket() as monitor:
            # A machine that loses its power or its cable does not close the connection.
            socket.tcp_keepalive, socket.tcp_keepalive_cnt = 1, 5
            socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 5, 3  # seconds
            socket.connect(f"tcp://{self.address.host}:{self.address.port + 1}")
            try:
                self._await_handshake(monitor)
                socket.send(request)
                self._await_reply(socket, monitor, self.timeout + self._patience + wait)
            finally:
                socket.disable_monitor()
            return dict(msgpack.unpackb(socket.recv()))

    def _await_reply(
        self, socket: zmq.Socket[bytes], monitor: zmq.Socket[bytes], seconds: float
    ) -> None:
        """ZeroMQ would reconnect in silence, to a daemon that never saw the request."""
        poller, deadline = zmq.Poller(), time.monotonic() + seconds
        poller.register(socket, zmq.POLLIN)
        poller.register(monitor, zmq.POLLIN)
        while ready := dict(poller.poll(max(round((deadline - time.monotonic()) * 1000), 0))):
            if socket in ready:
                return
            if recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED:
                if socket.poll(_LAST_REPLY_MS):
                    return
                raise NoAnswer(f"The daemon at {self.host_port} stopped before it answered")
        raise NoAnswer(f"The daemon at {self.host_port} did not answer")

    def _await_handshake(self, monitor: zmq.Socket[bytes]) -> None:
        deadline = time.monotonic() + self.timeout
        more = self._patience if self.is_local else 0  # this machine says so if nothing listens
        while monitor.poll(max(round((deadline + more - time.monotonic()) * 1000), 0)):
            event = recv_monitor_message(monitor)["event"]
            if event == zmq.EVENT_CONNECTED:
                more = self._patience
            if event == zmq.EVENT_CONNECT_RETRIED:
                more = 0
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
            if event == zmq.EVENT_DISCONNECTED:
                raise Refused(
                    f"The daemon at {self.host_port} refused this client",
                    "If it runs with --lan, "
                    "give the pairing line that it printed; if not, give only its address. "
                    "After 'charface pair --renew', restart it.",
                )
        raise NoDaemon(
            f"No daemon answers at {self.host_port}",
            "Start charface-daemon, with --lan if it is on another machine.",
        )

    def _socket(self, kind: int) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        if key := self.address.key:
            socket.curve_serverkey, socket.curve_secretkey = key
            socket.curve_publickey = zmq.curve_public(key.secret)
        return socket
