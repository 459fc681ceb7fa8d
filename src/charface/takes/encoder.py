"""Events as the bytes of an MCAP file.

mcap's own Writer keeps an index entry in memory for every chunk, and cannot carry on after a
failed write. So this uses its records alone, and leaves the writing to the caller.
"""

import zlib
from collections.abc import Iterable

import zstandard
from mcap.data_stream import RecordBuilder
from mcap.records import Channel, Chunk, DataEnd, Footer, Header, McapRecord, Message

from charface import __version__
from charface.engine.events import Datagram, Event, Input, Sighting
from charface.takes.format import (
    EVENTS_CHANNEL,
    FIRST_LIVELINK_CHANNEL,
    MAGIC,
    WEBCAM_CHANNEL,
    Opening,
    pack_note,
)

_MAX_SENDERS = 1000
_OPENING_AGAIN_AFTER = (20, 400)  # chunks: far enough for a bad patch of disk to miss one


class TakeEncoder:
    def __init__(self, clock_offset: int) -> None:
        """`clock_offset` turns an event's time into nanoseconds since 1970."""
        self._offset = clock_offset
        self._channels: dict[str, int] = {}
        self._opening = b""
        self._chunks = 0
        self._compressor = zstandard.ZstdCompressor(level=1)

    def start(self, opening: Opening) -> bytes:
        """It follows `HEADER`. It is repeated, since nothing plays as it did without it."""
        records: list[McapRecord] = [
            Channel(EVENTS_CHANNEL, "events", "msgpack", {}, 0),
            Channel(WEBCAM_CHANNEL, "webcam", "msgpack", {}, 0),
            self._message(EVENTS_CHANNEL, 0, opening),
        ]
        self._opening = self._seal(records)
        return self._opening * 2

    def chunk(self, events: Iterable[tuple[int, Event]]) -> bytes:
        """Events are numbered from 1, so that a reader can tell how many are missing."""
        records: list[McapRecord] = []
        for number, event in events:
            channel = WEBCAM_CHANNEL if isinstance(event, Sighting) else EVENTS_CHANNEL
            if isinstance(event, Datagram):
                sender = event.sender
                if sender not in self._channels and len(self._channels) >= _MAX_SENDERS:
                    sender = "others"
                channel = self._channels.get(sender, FIRST_LIVELINK_CHANNEL + len(self._channels))
                if sender not in self._channels:
                    self._channels[sender] = channel
                    records.append(Channel(channel, "livelink", "livelink", {"sender": sender}, 0))
            records.append(self._message(channel, number, event))
        self._chunks += 1
        return self._seal(records) + self._opening * (self._chunks in _OPENING_AGAIN_AFTER)

    def finish(self) -> bytes:
        return _serialise([DataEnd(0), Footer(0, 0, 0)]) + MAGIC

    def _message(self, channel: int, number: int, event: Event | Opening) -> Message:
        time = event.time + self._offset
        data = event.data if isinstance(event, Input) else pack_note(event)
        return Message(channel, time, data, time, number % 2**32)

    def _seal(self, records: list[McapRecord]) -> bytes:
        content = _serialise(records)
        times = [record.log_time for record in records if isinstance(record, Message)]
        packed = self._compressor.compress(content)
        crc = zlib.crc32(content)
        return _serialise([Chunk("zstd", packed, max(times), min(times), crc, len(content))])


def _serialise(records: list[McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]


HEADER = MAGIC + _serialise([Header("", f"charface {__version__}")])
