"""A pcap or pcapng file, read as the datagrams in it that were meant for us."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import dpkt

from charface.engine.events import SECOND, Datagram
from charface.errors import CharfaceError
from charface.inputs.livelink import VERSION

_LIVELINK_PORT = 11111
_LINK_LAYERS = {
    0: dpkt.loopback.Loopback,
    1: dpkt.ethernet.Ethernet,
    108: dpkt.loopback.Loopback,
    113: dpkt.sll.SLL,
    276: dpkt.sll2.SLL2,
    **dict.fromkeys((12, 14, 101, 228), dpkt.ip.IP),
}
_DAMAGE = (dpkt.Error, struct.error, ValueError, IndexError, OverflowError, MemoryError)


class Capture:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        with path.open("rb") as file:
            self._open(file)

    def events(self) -> Iterator[Datagram]:
        self.warnings = []
        size, count, latest = self.path.stat().st_size, 0, 0
        with self.path.open("rb") as file:
            frames = self._open(file)
            parse = _LINK_LAYERS[frames.datalink()]
            try:
                for count, (seconds, frame) in enumerate(frames, 1):
                    if count % 256 == 0:
                        self.progress = file.tell() / size
                    latest = max(latest, round(seconds * SECOND))  # the wall clock may step back
                    if datagram := self._datagram(parse, frame, latest):
                        yield datagram
            except _DAMAGE:
                self.warnings.append(f"it is cut or damaged: all after packet {count} is missing")

    def _open(self, file: BinaryIO) -> Any:
        try:
            frames = dpkt.pcap.UniversalReader(file)
        except _DAMAGE:
            raise CharfaceError(f"Cannot read {self.path}: it has no pcap header") from None
        if frames.datalink() not in _LINK_LAYERS:
            raise CharfaceError(
                f"Cannot read {self.path}: its link type is {frames.datalink()}. "
                "Capture on an Ethernet, Wi-Fi or loopback interface, without monitor mode."
            )
        return frames

    def _datagram(self, parse: Any, frame: bytes, time: int) -> Datagram | None:
        try:
            layer = parse(frame)
        except _DAMAGE:
            return None
        ip = layer if isinstance(layer, dpkt.ip.IP) else layer.data
        udp = getattr(ip, "data", None)
        if not isinstance(udp, dpkt.udp.UDP):
            return None
        payload = bytes(udp.data)[: max(udp.ulen - 8, 0)]
        if udp.dport != _LIVELINK_PORT and not payload.startswith(bytes([VERSION, 0, 0])):
            return None
        cut = "some packets were cut short when they were captured"
        if len(payload) < udp.ulen - 8 and cut not in self.warnings:
            self.warnings.append(cut)
        return Datagram(time, "file", payload)
