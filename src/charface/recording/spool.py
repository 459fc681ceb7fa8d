"""Keeps a tracker's packets in a nameless file, so that a video is tracked only once."""

import struct
import tempfile
import weakref
from collections.abc import Generator, Iterator

from charface.engine.events import Packet
from charface.vision.body_source import body_packet
from charface.vision.source import SOURCE, webcam_packet

_HEADER = struct.Struct("<qI?")  # a packet's time and size, and whether it is the face's


class PacketSpool:
    """Serves several readers at their own pace, and draws on `incoming` as far as any reads."""

    def __init__(self, incoming: Generator[Packet]) -> None:
        self._incoming = incoming
        self._file, self._size = tempfile.TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        weakref.finalize(self, incoming.close)

    def __iter__(self) -> Iterator[Packet]:
        offset = 0
        while True:
            self._file.seek(offset)
            if offset < self._size:
                time, size, is_face = _HEADER.unpack(self._file.read(_HEADER.size))
                packet = (webcam_packet if is_face else body_packet)(time, self._file.read(size))
            elif new := next(self._incoming, None):
                packet = new
                header = _HEADER.pack(new.time, len(new.data), new.source == SOURCE.name)
                self._size += self._file.write(header + new.data)
            else:
                return
            offset += _HEADER.size + len(packet.data)
            yield packet
