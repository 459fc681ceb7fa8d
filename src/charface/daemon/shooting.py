"""The requests about takes: start, stop, list and bake."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from charface.daemon import take_folder
from charface.daemon.answering import Arguments, Later, in_background
from charface.daemon.recorder import Recorder
from charface.documents import Document
from charface.engine.engine import Engine
from charface.offline.options import SmoothingMode
from charface.settings import Settings


class StartArguments(Arguments):
    slate: str | None = None
    phones: bool | None = None


class BakeArguments(Arguments):
    take: str = ""
    fps: Annotated[float, Field(ge=1, le=1000)] = 24
    smoothing: SmoothingMode = "offline"
    pre_roll: bool = False
    retune: bool = False


@dataclass(frozen=True)
class Shooting:
    recorder: Recorder
    engine: Engine
    settings: Settings

    def start(self, given: StartArguments, now: int) -> Later:
        def started(opened: tuple[Path, int]) -> Document:
            self.recorder.cue_phones()
            return {"take": opened[0].name}

        return Later(self.recorder.start(given.slate, now, given.phones).opened, started)

    def stop(self, given: Arguments, now: int) -> Later:
        writer = self.recorder.stop()
        return Later(
            in_background(writer.wait),
            lambda path: {"take": path.name, "path": str(path), "dropped": writer.dropped},
        )

    def takes(self, given: Arguments, now: int) -> Later:
        return Later(in_background(lambda: take_folder.describe(self.recorder.folder)))

    def bake(self, given: BakeArguments, now: int) -> Later:
        recipe, folder = self.engine.recipe, self.recorder.folder
        job = given.model_dump() | self.settings.model_dump(include={"dna", "webcam"})

        def bake() -> bytes:
            return take_folder.bake(folder, given.take, job | {"recipe": recipe.to_document()})

        return Later(in_background(bake), bytes)
