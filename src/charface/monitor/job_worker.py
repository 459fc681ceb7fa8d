"""The worker process for the page's long tasks: meshes, dropped recordings and downloads.

It works in a scratch folder that its parent made, and removes that when the parent has gone.
"""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from charface.errors import CharfaceError
from charface.monitor.job_messages import WORKER, Report, Scratch, Step, Task
from charface.shot.progress import Progress
from charface.util.processes import lower_priority
from charface.util.workers import (
    Failed,
    Finished,
    Message,
    Send,
    connect_to_parent,
)

_PROGRESS_INTERVAL = 0.2  # seconds


def _exit_with_parent(commands: Iterator[Message], folder: Path) -> None:
    for _ in commands:
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _send_progress(progress: Progress, send: Send, ended: threading.Event) -> None:
    while not ended.wait(_PROGRESS_INTERVAL):
        send(Step(progress.step, progress.fraction()))


def _run(task: Task, folder: Path, send: Send) -> Report:
    progress, ended = Progress(), threading.Event()
    progress.begin("Starting", 0)
    reporter = threading.Thread(target=_send_progress, args=(progress, send, ended))
    reporter.start()
    try:
        from charface.monitor.job_tasks import run_task  # slow to load

        return run_task(task, folder, progress)
    finally:
        ended.set()
        reporter.join()


def main() -> None:
    """In the worker, do one task."""
    commands, send = connect_to_parent(WORKER)
    scratch, task = next(commands, None), next(commands, None)
    if not (isinstance(scratch, Scratch) and isinstance(task, Task)):
        return
    lower_priority()
    folder = Path(scratch.folder)
    # A cancelled worker is killed, so all temporary files, its children's too, must lie in there.
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["TEMP"] = os.environ["TMP"] = str(folder)
    watcher = threading.Thread(target=_exit_with_parent, args=(commands, folder), daemon=True)
    watcher.start()
    try:
        send(_run(task, folder, send))
        send(Finished())
    except (CharfaceError, OSError) as error:
        send(Failed(str(error)))
    except MemoryError:
        send(Failed("There is not enough memory for this."))
    except Exception as error:
        send(Failed(f"That failed: {error!r:.200}"))
    watcher.join()


if __name__ == "__main__":
    main()
