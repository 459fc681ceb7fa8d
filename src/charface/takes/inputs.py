"""Every kind of recording, read as the same events."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from charface.documents import Document
from charface.pipeline.recipe import Recipe
from charface.stage.events import Event, Retune
from charface.takes.reader import TakeReader


class Recording(Protocol):
    path: Path
    warnings: list[str]  # what is missing; complete once `events` has run to its end

    def events(self) -> Iterator[Event]: ...


def open_recording(path: Path) -> Recording:
    return TakeReader(path)


def with_settings(
    events: Iterable[Event], recipe: Recipe | None, changes: Document
) -> Iterator[Event]:
    """`events` with `recipe` in place of the recorded ones, and `changes` laid over either."""
    for event in events:
        if isinstance(event, Retune):
            yield Retune(event.time, (recipe or event.recipe).changed(changes))
        else:
            yield event
