"""Runs charface's own modules as worker processes, which exchange typed messages with the parent.

A message is a NamedTuple or a pydantic model, listed in the worker's `WorkerSpec`. On the pipe it
is the msgpack pair [class name, fields]. A worker reads commands from standard input and ends when
that closes. Its last reply is `Finished` or `Failed`.

`SupervisedWorker` keeps a worker running, and `run_once` runs one to its end.
"""

import contextlib
import functools
import io
import math
import os
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple

import msgpack
from pydantic import BaseModel, TypeAdapter

from charface.errors import CannotOpen, CharfaceError
from charface.util import processes

Message = tuple[Any, ...] | BaseModel
Send = Callable[[Message], None]
_MOST_ITEMS = 2**20  # of a list in a message: room is set aside for as many as it states


class WorkerSpec(NamedTuple):
    """A kind of worker: its module, and the messages that it takes and gives."""

    module: str  # below `charface`
    title: str  # for users, such as "The tracker"
    commands: tuple[type[Message], ...]
    replies: tuple[type[Message], ...]


class Finished(NamedTuple):
    """The last reply of a worker that did all of its work."""


class Failed(NamedTuple):
    """The last reply of a worker that cannot go on."""

    reason: str  # for users
    cannot_open: bool = False  # the parent raises `CannotOpen`


def _pack(message: Message) -> bytes:
    fields = message.model_dump() if isinstance(message, BaseModel) else message
    return bytes(msgpack.packb([type(message).__name__, fields], unicode_errors="replace"))


@functools.cache
def _adapters(types: tuple[type[Message], ...]) -> dict[str, TypeAdapter[Message]]:
    return {each.__name__: TypeAdapter(each) for each in types}


def _read_messages(pipe: object, types: tuple[type[Message], ...]) -> Iterator[Message]:
    adapters = _adapters(types)
    try:
        for name, fields in msgpack.Unpacker(
            pipe, max_array_len=_MOST_ITEMS, max_map_len=_MOST_ITEMS
        ):
            yield adapters[name].validate_python(fields)
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise CharfaceError(
            f"A process of charface sent a message that cannot be read ({error!r:.100}). If "
            "charface was updated while it ran, start it again."
        ) from None


def connect_to_parent(spec: WorkerSpec) -> tuple[Iterator[Message], Send]:
    """In a worker, return the parent's commands, and a thread-safe function that sends a reply."""
    # Native libraries print, too. They must not write into our pipe.
    pipe, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)

    def send(message: Message) -> None:
        with lock:
            pipe.write(_pack(message))
            pipe.flush()

    return _read_messages(processes.take_stdin(), spec.commands), send


class _WorkerProcess:
    """One run of a worker, as its parent sees it."""

    def __init__(self, spec: WorkerSpec) -> None:
        self._spec = spec
        # Ctrl-C is for the parent, which then closes the pipe, so that a video ends properly.
        self._process = processes.start(
            spec.module,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        threading.Thread(target=self._write_commands, daemon=True).start()

    def send(self, message: Message) -> None:
        """Queue a command. This never waits, not even for a worker that has stopped reading."""
        self._outbox.put(message)

    def _write_commands(self) -> None:
        assert self._process.stdin
        # If the worker has died, `replies` reports it.
        with contextlib.suppress(OSError), io.BufferedWriter(self._process.stdin) as pipe:
            for message in iter(self._outbox.get, None):
                pipe.write(_pack(message))
                pipe.flush()

    def replies(self) -> Iterator[Message]:
        """Yield each reply until `Finished`. Any other end raises `CharfaceError`."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            for reply in _read_messages(pipe, (*self._spec.replies, Finished, Failed)):
                if isinstance(reply, Finished):
                    return
                if isinstance(reply, Failed):
                    error = CannotOpen if reply.cannot_open else CharfaceError
                    raise error(reply.reason)
                yield reply
        raise CharfaceError(f"{self._spec.title} crashed (exit status {self._process.wait()})")

    def kill(self) -> None:
        """Kill the process, without waiting for it."""
        self._process.kill()

    def close(self, timeout: float = 4) -> None:
        """Ask the process to end, and kill it after `timeout` seconds."""
        self._outbox.put(None)
        try:
            self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class SupervisedWorker:
    """Keeps a worker running from a thread: restarts it after a failure, and kills it if it hangs.

    The three callbacks run on that thread. Times are in seconds.
    """

    def __init__(
        self,
        spec: WorkerSpec,
        *,
        first_commands: Callable[[], Iterable[Message]],
        on_reply: Callable[[Message], None],
        on_exit: Callable[[Exception | None], bool],
        retry_after: float,
        hung_after: float = math.inf,
        first_reply_within: float | None = None,
    ) -> None:
        """Prepare it. Nothing runs until `start`.

        `first_commands` gives what each new process is sent before anything else. `on_exit` gets
        the error that ended a run, or None if it finished, and returns whether to start another.
        A worker hangs when it has not replied for `hung_after`, or `first_reply_within` at first.
        """
        self._spec = spec
        self._first_commands, self._on_reply, self._on_exit = first_commands, on_reply, on_exit
        self._retry_after, self._hung_after = retry_after, hung_after
        self._first_reply_within = first_reply_within or hung_after
        self._process: _WorkerProcess | None = None
        self._deadline, self._hung = math.inf, False
        self._closing = threading.Event()
        self._lock = threading.Lock()  # a new process must not miss a command, or the close
        self._thread = threading.Thread(target=self._supervise, name=spec.module, daemon=True)

    @property
    def closing(self) -> bool:
        """Whether `close` or `kill` has been called."""
        return self._closing.is_set()

    def start(self) -> None:
        """Start the first run."""
        self._thread.start()

    def send(self, message: Message) -> bool:
        """Queue a command without waiting. Between runs it is dropped, and this returns False."""
        with self._lock:
            if self._process:
                self._process.send(message)
            return self._process is not None

    def kill_if_hung(self) -> None:
        """Kill a process whose reply is overdue. Call this regularly."""
        with self._lock:
            if self._process and time.monotonic() > self._deadline:
                self._hung = True
                self._process.kill()

    def close(self, timeout: float = 4) -> None:
        """Stop for good: ask the process to end, and kill it after `timeout`."""
        if process := self._stop():
            process.close(timeout)

    def kill(self) -> None:
        """Stop for good, without waiting: a process may be stuck in a driver."""
        if process := self._stop():
            process.kill()

    def join(self, timeout: float) -> None:
        """Wait until no more callbacks will run, or for `timeout`."""
        self._thread.join(timeout)

    def _stop(self) -> _WorkerProcess | None:
        with self._lock:
            self._closing.set()
            return self._process

    def _supervise(self) -> None:
        while True:
            error: Exception | None = None
            try:
                self._run()
            except (CharfaceError, OSError) as failure:
                error = failure
                if self._hung:
                    error = CharfaceError(f"{self._spec.title} stopped answering")
            if not self._on_exit(error) or self._closing.wait(self._retry_after):
                return

    def _run(self) -> None:
        self._deadline, self._hung = time.monotonic() + self._first_reply_within, False
        with contextlib.closing(_WorkerProcess(self._spec)) as process:
            with self._lock:
                if self.closing:
                    return
                for message in self._first_commands():
                    process.send(message)
                self._process = process
            try:
                for reply in process.replies():
                    self._deadline = time.monotonic() + self._hung_after
                    self._on_reply(reply)
            finally:
                with self._lock:
                    self._process = None


def run_once(
    spec: WorkerSpec, *commands: Message, timeout: float | None = None
) -> Generator[Message]:
    """Run a worker to its end and yield its replies. Closing the generator stops it.

    Raises `CharfaceError` if it fails, crashes or is still running after `timeout` seconds.
    """
    with contextlib.closing(_WorkerProcess(spec)) as process:
        for message in commands:
            process.send(message)
        timer = threading.Timer(timeout or 0, process.kill)
        timer.daemon = True
        if timeout:
            timer.start()
        try:
            yield from process.replies()
        finally:
            timer.cancel()
