"""Datagram to encoded frame, against pylivelinkface with 61 OneEuroFilter objects."""

import statistics
import time

from OneEuroFilter import OneEuroFilter
from pylivelinkface import PyLiveLinkFace

from benchmarks.report import report
from charface.engine.events import SECOND, Datagram
from charface.outputs.stream import encode_frame
from tests.performing import new_stage
from tests.support import DATA, read_pcap

PASSES = 25


def ours(packets):
    stage = new_stage()
    start = time.process_time()
    for seconds, payload in packets:
        for frame in stage.apply(Datagram(round(seconds * SECOND), "127.0.0.1", payload)):
            encode_frame(frame)
    return time.process_time() - start


def peer(packets):
    filters = [OneEuroFilter(60, 1.0, 10.0, 15.0) for _ in range(61)]
    start = time.process_time()
    for seconds, payload in packets:
        has_face, face = PyLiveLinkFace.decode(payload)
        if has_face:
            for each, value in zip(filters, face._blend_shapes, strict=True):
                each(value, 1 + seconds)
    return time.process_time() - start


def main():
    packets = read_pcap(DATA / "livelink/iphone_2022.pcap")
    passes = [(ours(packets), peer(packets)) for _ in range(PASSES)]
    mine, theirs = (statistics.median(t) / len(packets) * 1e6 for t in zip(*passes, strict=True))
    note = f"{mine:.0f} us a packet against {theirs:.0f}"
    ratio = statistics.median(slow / fast for fast, slow in passes)  # neighbours share their load
    report("datagram to frame, speed over the peer's", ratio, "x", least=4, note=note)


if __name__ == "__main__":
    main()
