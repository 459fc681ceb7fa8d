"""Receives any source's packets by UDP, and finds the addresses at which phones can reach us."""

import contextlib
import errno
import functools
import ipaddress
import re
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import ifaddr

from charface.engine.engine import Engine
from charface.engine.events import SECOND, Event, Packet
from charface.engine.feed import Feed
from charface.errors import CharfaceError
from charface.face.observation import BadPacket
from charface.face.source import Source
from charface.inputs.endpoints import ALL_INTERFACES, Endpoint
from charface.ports import Input, clock
from charface.wire.messages import InputStatus

MAX_DATAGRAM = 65535
_WSAEACCES = 10013
_RECEIVE_BUFFER = 4 * 2**20
_VIRTUAL_ADAPTER = re.compile(
    r"virtual|vethernet|vmware|vpn|docker|wsl|tailscale|^(br-|u?tun)", re.I
)
_PACKETS_AT_ONCE = 100
_BATCH_FROM = 8  # performers, from which packets are read in batches
_BATCH_INTERVAL = SECOND // 250

Resolver = Callable[[str, str], str]


def resolve(host: str, flag: str) -> str:
    """Look up a host's IPv4 address. The error names the `flag` that gave it."""
    try:
        return socket.gethostbyname(host)
    except (OSError, UnicodeError):
        raise CharfaceError(f"Cannot find the host {host!r:.80} of {flag}") from None


class UdpInput(Input):
    """One port, and the phones that are asked to send to it. With `subnets`, only those may."""

    def __init__(
        self, endpoint: Endpoint, subnets: list[str], engine: Engine, resolver: Resolver = resolve
    ) -> None:
        self.source, self._engine, self._is_additional = (
            endpoint.source,
            engine,
            endpoint.is_additional,
        )
        self.phones = {
            (resolver(each.host, "--input"), each.port): each for each in endpoint.phones
        }
        self._socket = listen(resolver(endpoint.host, "--input"), endpoint.port)
        self.host, self.port = self._socket.getsockname()
        self.addresses = reachable_at(self.host, self.port)
        self.waits_on, self.due = self._socket.fileno(), 0
        self._subnets = [ipaddress.IPv4Network(text) for text in subnets]
        self._identify = functools.lru_cache(1024)(self._identify_sender)
        self._batching, self._received = False, 0

    def read(self) -> Iterator[Packet]:
        """Yield the datagrams that are waiting, each stamped with its arrival time."""
        # Waking for each packet costs more than the packet. With many senders, read in batches.
        if self._batching and (early := self._received + _BATCH_INTERVAL - clock()) > 0:
            time.sleep(early / SECOND)
        self._received = clock()
        for _ in range(_PACKETS_AT_ONCE):
            try:
                data, address = self._socket.recvfrom(MAX_DATAGRAM)
            except ConnectionResetError:  # Windows: a phone that we asked is not listening yet
                continue
            except OSError:  # nothing more waits
                return
            source, sender, allowed = self._identify(address)
            packet = Packet(clock(), source, sender, data)
            if allowed:
                yield packet
            else:
                fault = BadPacket("sender", "that address is not in network.allowed_senders")
                self._engine.refuse(packet, fault)

    def poll(self, now: int) -> Iterable[Event]:
        """Send the handshake, once a second, to each app that needs one."""
        sending = self._engine.roster.sending_feeds()
        self.due, self._batching = now + SECOND, len(sending) >= _BATCH_FROM
        for address, (source, _, _) in self.phones.items():
            if source.asking and (source.asking.always or not self._is_among(address, sending)):
                with contextlib.suppress(OSError):  # no network yet: it is asked again
                    self._socket.sendto(source.asking.greeting(self.port), address)
        return ()

    def status(self) -> list[InputStatus]:
        """Report a row for each app with a handshake, or else one for the port."""
        sending, label = self._engine.roster.sending_feeds(), self.source.label
        own = any(one.source is self.source and not one.origin for one in sending)
        rows = [(self.source, "", own, f"In {label}, add the target {' or '.join(self.addresses)}")]
        if self.phones:
            rows = [
                (source, f"{host}:{port}", self._is_among(at, sending), _unanswered(source, host))
                for at, (source, host, port) in self.phones.items()
            ]
        return [
            InputStatus(
                source=source.name,
                label=source.label,
                addresses=self.addresses,
                phone=phone or None,
                advice=None if heard else advice,
            )
            for source, phone, heard, advice in rows
        ]

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()

    def _is_among(self, address: tuple[str, int], feeds: list[Feed]) -> bool:
        who = self._identify(address)[:2]
        return any((one.source.name, one.sender) == who and not one.origin for one in feeds)

    def _identify_sender(self, address: tuple[str, int]) -> tuple[str, str, bool]:
        """A sender's source and name, and whether it is allowed.

        Its port changes when its app restarts, so it counts only where the address is not enough.
        """
        host, number = address[0], ipaddress.IPv4Address(address[0])
        allowed = not self._subnets or any(number in subnet for subnet in self._subnets)
        there = [phone for at, phone in self.phones.items() if at[0] == host]
        if len(there) > 1 and address in self.phones:
            return self.phones[address].source.name, f"{host}:{address[1]}", allowed
        source = there[0].source if there else self.source
        apart = self._is_additional and source.name != "livelink"  # whose packets have ids
        return source.name, f"{host} to {self.port}" if apart else host, allowed


def _unanswered(source: Source, host: str) -> str:
    assert source.asking
    return (
        f"{source.label} at {host} does not answer. {source.asking.advice}, and check its address"
    )


def listen(host: str, port: int) -> socket.socket:
    """Open a bound, non-blocking UDP socket."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    if sys.platform == "win32":  # else a second program could bind it too and take the packets
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
    with contextlib.suppress(OSError):  # some systems refuse so large a buffer
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
    try:
        udp.bind((host, port))
    except OSError as error:
        udp.close()
        # Windows says "forbidden" of a port that another program or Hyper-V has reserved.
        if error.errno == errno.EADDRINUSE or getattr(error, "winerror", 0) == _WSAEACCES:
            raise CharfaceError(
                f"UDP port {port} is in use, perhaps by Unreal or another charface-daemon. "
                "Close that program, or choose another port with --livelink or --input."
            ) from None
        raise CharfaceError(f"Cannot listen on UDP {host}:{port}: {error.strerror}") from None
    udp.setblocking(False)
    return udp


def reachable_at(host: str, port: int) -> list[str]:
    """List each address:port at which a phone can reach a socket that is bound like this."""
    return [f"{each}:{port}" for each in (local_addresses() if host == ALL_INTERFACES else [host])]


def local_addresses() -> list[str]:
    """List this machine's IPv4 addresses, with the likeliest to be on a phone's network first."""
    ranked = []
    for adapter in ifaddr.get_adapters():
        for entry in adapter.ips:
            if isinstance(entry.ip, str) and not ipaddress.ip_address(entry.ip).is_loopback:
                unlikely = entry.ip.startswith("169.254.") or _VIRTUAL_ADAPTER.search(
                    adapter.nice_name
                )
                ranked.append((bool(unlikely), not entry.ip.startswith("192.168."), entry.ip))
    return [address for *_, address in sorted(ranked)] or ["127.0.0.1"]
