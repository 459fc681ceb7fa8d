"""The hidden command that Blender's Bake File runs when no daemon does the work."""

import threading
from pathlib import Path

from charface.cli.common import new_app
from charface.cli.progress import print_step
from charface.errors import printable
from charface.recording.base import Recording

app = new_app()

_REPORT_EVERY = 0.5  # seconds


@app.command(hidden=True)
def bake_job(source: Path, job: Path, reply: Path) -> None:
    """Bake a recording as the file JOB asks, into the file REPLY."""
    from charface.offline.bake_file import bake_file

    opened: list[Recording] = []
    finished = threading.Event()
    reporter = threading.Thread(target=_report_progress, args=(opened, finished))
    reporter.start()
    try:
        reply.write_bytes(bake_file(source, job.read_bytes(), opened.append))
    finally:
        finished.set()
        reporter.join()


def _report_progress(opened: list[Recording], finished: threading.Event) -> None:
    """Print how far the recording has been read, as a step on standard error."""
    said = 0
    while not finished.wait(_REPORT_EVERY):
        if opened and (percent := round(100 * opened[0].progress)) > said:
            print_step(f"Processing {printable(opened[0].path.name)}: {percent}%")
            said = percent
