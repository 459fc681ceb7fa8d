"""Progress: bars in a terminal, and steps for Blender. Rich is slow, so a bar imports it late."""

import contextlib
import sys
from collections.abc import Callable, Iterator


def progress_bar(
    label: str | Callable[[], str], done: Callable[[], float]
) -> contextlib.AbstractContextManager[object]:
    """Show a bar while the block runs. It asks `done` for the fraction, so work need not report."""
    if not (sys.stderr and sys.stderr.isatty()):
        return contextlib.nullcontext()
    from rich.console import Console
    from rich.live import Live
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    name = TextColumn("{task.description}", markup=False)
    bar = Progress(name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    task = bar.add_task("", total=1)

    def draw() -> Progress:
        bar.update(task, completed=done(), description=label() if callable(label) else label)
        return bar

    return Live(console=Console(stderr=True), get_renderable=draw, transient=True)


@contextlib.contextmanager
def step_bar() -> Iterator[Callable[[str, float], None]]:
    """Show a bar while the block runs. It yields a function that takes a step and the fraction."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    name, console = TextColumn("{task.description}", markup=False), Console(stderr=True)
    is_hidden = not (sys.stderr and sys.stderr.isatty())
    with Progress(BarColumn(), name, console=console, transient=True, disable=is_hidden) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, done: bar.update(task, description=step, completed=done)


def print_step(step: str) -> None:
    """Tell the Blender extension, which shows it in the status bar."""
    print(f"Step: {step}", file=sys.stderr, flush=True)
