"""The socket that phones send to, and the addresses at which they can reach it."""

import contextlib
import errno
import ipaddress
import re
import socket
import sys

import ifaddr

from charface.errors import CharfaceError

MAX_DATAGRAM = 65535
_WSAEACCES = 10013
_RECEIVE_BUFFER = 4 * 2**20
_VIRTUAL_ADAPTER = re.compile(
    r"virtual|vethernet|vmware|vpn|docker|wsl|tailscale|^(br-|u?tun)", re.I
)


def listen(host: str, port: int) -> socket.socket:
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
                "Close that program, or choose another port with --livelink."
            ) from None
        raise CharfaceError(f"Cannot listen on UDP {host}:{port}: {error.strerror}") from None
    udp.setblocking(False)
    return udp


def targets(host: str, port: int) -> list[str]:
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
