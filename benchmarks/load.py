"""32 performers for ten minutes, or for SECONDS if given; then more, until frames are lost."""

import sys
import tempfile
from pathlib import Path

from benchmarks.report import report
from tests.studio_day import under_load


def run(performers, seconds, hertz):
    with tempfile.TemporaryDirectory() as folder:
        load = under_load(Path(folder), performers, seconds, hertz)
    return load, load.sent - min(*load.received, load.recorded)


def main(seconds):
    alone, _ = run(1, 10, 60)
    load, lost = run(32, seconds, 60)
    report(f"32 performers for {seconds} s, frames lost", lost, most=0, note=f"of {load.sent:,}")
    report(
        "the daemon's cores",
        load.cores,
        most=0.5,
        note=f"{load.cores / alone.cores:.0f} x one phone's",
    )
    for hertz in (60, 90, 120, 150, 180, 240, 300, 400):
        load, lost = run(64, 10, hertz)
        report(
            f"64 performers at {hertz} Hz, lost",
            100 * lost / load.sent,
            "%",
            note=f"{load.rate:,.0f} packets a second, {load.cores:.2f} cores",
        )
        if lost:
            break


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 600)
