"""Receives any source's packets by UDP, and finds the addresses at which phones can reach us."""

import contextlib
import errno
import functools
import ipaddress
import re
import socket
import sys
import time
from collections.abc import Iterable, Iterator

import ifaddr

from charface.edges import Input, clock
from charface.engine.engine import Engine
from charface.engine.events import SECOND, Event, Packet
from charface.errors import CharfaceError
from charface.face.observation import BadPacket

MAX_DATAGRAM = 65535
_WSAEACCES = 10013
_RECEIVE_BUFFER = 4 * 2**20
_VIRTUAL_ADAPTER = re.compile(
    r"virtual|vethernet|vmware|vpn|docker|wsl|tailscale|^(br-|u?tun)", re.I
)
_PACKETS_AT_ONCE = 100
_CROWD = 8  # performers, from whom on packets are gathered
_GATHER_FOR = SECOND // 250


class UdpInput(Input):
    """One port, on which one source's packets arrive. With `subnets`, only those may send."""

    def __init__(
        self, source: str, host: str, port: int, subnets: list[str], engine: Engine
    ) -> None:
        self.source, self._engine = source, engine
        self._socket = listen(host, port)
        self.host, self.port = self._socket.getsockname()
        self.addresses = reachable_at(self.host, self.port)
        self.waits_on, self.due = self._socket.fileno(), 0
        self._subnets = [ipaddress.IPv4Network(text) for text in subnets]
        self._allows = functools.lru_cache(1024)(self._is_allowed)
        self._crowded, self._received = False, 0

    def read(self) -> Iterator[Packet]:
        # Waking for each packet costs more than the packet. A crowd's are taken a few at a time.
        if self._crowded and (early := self._received + _GATHER_FOR - clock()) > 0:
            time.sleep(early / SECOND)
        self._received = clock()
        for _ in range(_PACKETS_AT_ONCE):
            try:
                data, (sender, _) = self._socket.recvfrom(MAX_DATAGRAM)
            except OSError:  # nothing more waits
                return
            packet = Packet(clock(), self.source, sender, data)
            if self._allows(sender):
                yield packet
            else:
                fault = BadPacket("sender", "that address is not in network.allowed_senders")
                self._engine.refuse(packet, fault)

    def tend(self, now: int) -> Iterable[Event]:
        self.due, self._crowded = now + SECOND, len(self._engine.roster.sending()) >= _CROWD
        return ()

    def close(self) -> None:
        self._socket.close()

    def _is_allowed(self, sender: str) -> bool:
        address = ipaddress.IPv4Address(sender)
        return not self._subnets or any(address in subnet for subnet in self._subnets)


def split_url(text: str, flag: str) -> tuple[str, str, int | None]:
    """Read KIND://[HOST][:PORT], as `flag` takes it."""
    match = re.fullmatch(r"(\w+)://([\w.-]*)(?::([0-9]{1,5}))?/?", text.strip(), re.ASCII)
    if not match or not 0 < int(match[3] or 1) < 65536:
        raise CharfaceError(
            f"{flag} takes KIND://HOST:PORT, with a port from 1 to 65535, not {text!r:.80}"
        )
    return match[1], match[2], int(match[3]) if match[3] else None


def listen(host: str, port: int) -> socket.socket:
    """A bound socket that never blocks."""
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
    """Each address:port at which a phone can reach a socket that is bound like this."""
    return [f"{each}:{port}" for each in (local_addresses() if host == "0.0.0.0" else [host])]


def local_addresses() -> list[str]:
    """This machine's IPv4 addresses, with the one that a phone most likely shares first."""
    ranked = []
    for adapter in ifaddr.get_adapters():
        for entry in adapter.ips:
            if isinstance(entry.ip, str) and not ipaddress.ip_address(entry.ip).is_loopback:
                unlikely = entry.ip.startswith("169.254.") or _VIRTUAL_ADAPTER.search(
                    adapter.nice_name
                )
                ranked.append((bool(unlikely), not entry.ip.startswith("192.168."), entry.ip))
    return [address for *_, address in sorted(ranked)] or ["127.0.0.1"]
