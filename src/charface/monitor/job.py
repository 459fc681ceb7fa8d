"""One run of the worker process, with the scratch folder that holds its files."""

import itertools
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from charface.errors import CharfaceError
from charface.monitor.job_messages import WORKER, Report, Scratch, Step, Task
from charface.monitor.wording import all_in_page_words
from charface.recording.names import safe_slate
from charface.util.documents import Document
from charface.util.workers import Message, SupervisedWorker

_REMOVAL_TRIES = 20  # half a second apart
_numbers = itertools.count(1)


class File(NamedTuple):
    """A file that the page sent, or will download."""

    name: str
    content: bytes

    @property
    def path(self) -> str:
        """Where a job's worker finds it, from the scratch folder. Any system allows this name."""
        stem, _, suffix = self.name.rpartition(".") if "." in self.name else (self.name, "", "")
        stem = safe_slate(stem)
        if os.name == "nt" and PurePath(stem).is_reserved():  # such as NUL
            stem += "_"
        return str(PurePath("given", f"{stem}.{safe_slate(suffix)[:8]}"))


class Job:
    """Starts at once. `shown` is what the page shows of it, and `results` are set when it is done.

    `on_done` gets the results on another thread, and what it returns is added to `shown`. An error
    that it raises becomes a warning.
    `names` has what messages should call any other file that the task reads, by its path.
    """

    def __init__(
        self,
        task: Task,
        inputs: list[File],
        on_done: Callable[[list[File]], Document | None] = lambda _: None,
        names: dict[str, str] | None = None,
    ) -> None:
        self._number, self._on_done = next(_numbers), on_done
        self._show("running", step="Starting", fraction=0)
        self.results: list[File] = []
        self._ended = threading.Event()
        self._folder = Path(tempfile.mkdtemp(prefix="charface-"))
        self._names = {str(self._folder / file.path): file.name for file in inputs} | (names or {})
        try:
            (self._folder / "given").mkdir()
            for file in inputs:
                (self._folder / file.path).write_bytes(file.content)
        except OSError as error:
            self._remove_folder()
            raise CharfaceError(f"There is no room for a working copy: {error.strerror}") from None
        self._worker = SupervisedWorker(
            WORKER,
            first_commands=lambda: [Scratch(str(self._folder)), task],
            on_reply=self._on_reply,
            on_exit=self._on_exit,
            retry_after=0,
        )
        self._worker.start()

    @property
    def running(self) -> bool:
        """Whether it has not yet finished, failed or been cancelled."""
        return self.shown["state"] == "running" and not self._worker.closing

    def cancel(self) -> None:
        """Kill the worker, without waiting for it."""
        self._worker.kill()

    def wait(self) -> None:
        """Wait until the worker has ended and its folder is gone."""
        self._ended.wait()

    def _show(self, state: str, **details: object) -> None:
        self.shown: Document = {"job": self._number, "state": state, **details}

    def _worded(self, messages: Iterable[str]) -> list[str]:
        """Put them in the page's words, with the names that the user knows for scratch paths."""
        worded = list(messages)
        for path, name in (self._names | {f"{self._folder}{os.sep}": ""}).items():
            worded = [message.replace(path, name) for message in worded]
        return all_in_page_words(worded)

    def _on_reply(self, reply: Message) -> None:
        if isinstance(reply, Step):
            self._show("running", step=reply.text, fraction=reply.fraction)
        elif isinstance(reply, Report) and not self._worker.closing:
            self.results = [File(path.name, path.read_bytes()) for path in map(Path, reply.files)]
            warnings, added = reply.warnings, None
            try:
                added = self._on_done(self.results)
            except CharfaceError as error:  # they can still be downloaded
                warnings = [*warnings, str(error)]
            files = [file.name for file in self.results]
            notes, warnings = self._worded(reply.notes), self._worded(warnings)
            self._show("done", files=files, notes=notes, warnings=warnings, **(added or {}))

    def _on_exit(self, error: Exception | None) -> bool:
        if self.shown["state"] == "running" and self._worker.closing:
            self._show("cancelled")
        elif self.shown["state"] == "running":
            self._show("refused", warnings=self._worded([str(error)]))
        self._remove_folder()
        self._ended.set()
        return False

    def _remove_folder(self) -> None:
        """On Windows, a killed worker's children may hold a file open a little longer."""
        for _ in range(_REMOVAL_TRIES):
            shutil.rmtree(self._folder, ignore_errors=True)
            if not self._folder.exists():
                return
            time.sleep(0.5)
