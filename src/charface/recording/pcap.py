"""A pcap or pcapng file, read as the packets in it that were meant for us."""

import ipaddress
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import dpkt

from charface.engine.events import SECOND, Packet
from charface.errors import CharfaceError
from charface.face.source import likely_sources
from charface.inputs.table import SOURCES
from charface.recording.base import Recording

_LINK_LAYERS = {
    0: dpkt.loopback.Loopback,
    1: dpkt.ethernet.Ethernet,
    108: dpkt.loopback.Loopback,
    113: dpkt.sll.SLL,
    276: dpkt.sll2.SLL2,
    **dict.fromkeys((12, 14, 101, 228), dpkt.ip.IP),
}
_PARSE_ERRORS = (dpkt.Error, struct.error, ValueError, IndexError, OverflowError, MemoryError)


Fragments = dict[tuple[bytes, int], dict[int, bytes]]  # by sender and id, then by offset


class Pcap(Recording):
    """A packet capture as a recording."""

    no_audio_advice = "Start the daemon with --microphone to record some."

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.progress = 0.0
        with path.open("rb") as file:
            self._open(file)

    def events(self) -> Iterator[Packet]:
        """Yield each UDP datagram of a known source, timed in nanoseconds since 1970."""
        self.warnings = []
        size, count, latest = self.path.stat().st_size, 0, 0
        fragments: Fragments = {}
        with self.path.open("rb") as file:
            frames = self._open(file)
            parse = _LINK_LAYERS[frames.datalink()]
            try:
                for count, (seconds, frame) in enumerate(frames, 1):
                    if count % 256 == 0:
                        self.progress = file.tell() / size
                    latest = max(latest, round(seconds * SECOND))  # the wall clock may step back
                    if packet := self._packet(parse, frame, latest, fragments):
                        yield packet
            except _PARSE_ERRORS:
                self.warnings.append(f"it is cut or damaged: all after packet {count} is missing")

    def _open(self, file: BinaryIO) -> Any:
        try:
            frames = dpkt.pcap.UniversalReader(file)
        except _PARSE_ERRORS:
            raise CharfaceError(f"Cannot read {self.path}: it has no pcap header") from None
        if frames.datalink() not in _LINK_LAYERS:
            raise CharfaceError(
                f"Cannot read {self.path}: its link type is {frames.datalink()}. "
                "Capture on an Ethernet, Wi-Fi or loopback interface, without monitor mode."
            )
        return frames

    def _packet(self, parse: Any, frame: bytes, time: int, fragments: Fragments) -> Packet | None:
        try:
            layer = parse(frame)
        except _PARSE_ERRORS:
            return None
        ip = layer if isinstance(layer, dpkt.ip.IP) else layer.data
        udp = getattr(ip, "data", None)
        if isinstance(ip, dpkt.ip.IP) and ip.p == dpkt.ip.IP_PROTO_UDP and (ip.mf or ip.offset):
            udp = _reassemble(ip, fragments)
        if not isinstance(udp, dpkt.udp.UDP):
            return None
        payload = bytes(udp.data)[: max(udp.ulen - 8, 0)]
        if not (source := _source_of(payload, udp.dport)):
            return None
        if len(payload) < udp.ulen - 8:
            self.warn("some packets were cut short when they were captured")
        return Packet(time, source, str(ipaddress.ip_address(ip.src)), payload)


def _reassemble(ip: Any, fragments: Fragments) -> Any:
    """Reassemble the datagram that this IP fragment completes, if any. VTube Studio's take two."""
    pieces = fragments.setdefault((ip.src, ip.id), {})
    pieces[ip.offset] = bytes(ip.data)
    whole = b"".join(piece for _, piece in sorted(pieces.items()))
    if 0 in pieces and 8 <= int.from_bytes(whole[4:6]) <= len(whole):
        del fragments[ip.src, ip.id]
        return dpkt.udp.UDP(whole)
    if len(fragments) > 100 or len(pieces) > 50:
        del fragments[next(iter(fragments))]
    return None


def _source_of(payload: bytes, port: int) -> str | None:
    """The source whose packets are like this, or else whose usual port this is."""
    signed = likely_sources(SOURCES, payload)
    usual = [source for source in signed or SOURCES.values() if source.port == port]
    return next((source.name for source in usual + signed), None)
