"""Converts recordings to files: it names them, guards what they would replace, and writes them."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from charface.documents import look_up
from charface.errors import CharfaceError
from charface.offline.curves import Curves
from charface.offline.options import ProcessOptions
from charface.offline.process import ChoosePerformer, process
from charface.offline.timeline import Track
from charface.outputs.table import FORMATS
from charface.overwriting import Destination
from charface.takes.names import safe_slate
from charface.takes.recordings import Recording
from charface.targets.mapping import Mapping

Reading = Callable[[Path], contextlib.AbstractContextManager[Recording]]


class Written(NamedTuple):
    path: Path
    rows: int


@dataclass(frozen=True)
class Conversion:
    inputs: list[Path]
    output: Path  # a file, or a folder
    format: str
    options: ProcessOptions
    performer: str | None = None
    force: bool = False
    target: Mapping | None = None  # None is the recording's own

    def run(self, reading: Reading) -> Iterator[Written | Exception]:
        """Convert each input, and go on past any that fails. `reading` opens one.

        Into a folder, a recording of several performers gives a file for each.
        """
        writers = {name: row.write for name, row in FORMATS.items() if row.write}
        write = look_up(writers, self.format, "format")
        into_folder = len(self.inputs) > 1 or self.output.is_dir() or not self.output.suffix
        files = _files_in(self.output, self.inputs) if into_folder else [self.output]
        work = [(*pair, self.performer) for pair in zip(self.inputs, files, strict=True)]
        while work:
            source, path, name = work.pop(0)
            try:
                with reading(source) as recording:
                    inputs = [*self.inputs, recording.path, *self.options.files]
                    with (
                        Destination(path, inputs, self.force).writing() as partial,
                        partial.open("w", encoding="utf-8", newline="") as file,
                    ):
                        stretches = process(recording, self.options, name)
                        rows = write(itertools.starmap(self._for_target, stretches), file)
                yield Written(path, rows)
            except (CharfaceError, OSError) as error:
                if isinstance(error, ChoosePerformer) and into_folder and name is None:
                    work[:0] = [
                        (source, path.with_stem(f"{path.stem}_{number}_{safe_slate(each)}"), each)
                        for number, each in enumerate(error.names, 1)
                    ]
                else:
                    yield error

    def _for_target(self, track: Track, curves: Curves) -> tuple[Track, Curves]:
        """It is mapped last, since the solver needs the face board's mapping to work with."""
        if self.target is None:
            return track, curves
        first = track.first._replace(recipe=track.first.recipe.mapped_by(self.target))
        return replace(track, first=first), curves.mapped_by(self.target)


def _files_in(folder: Path, inputs: list[Path]) -> list[Path]:
    if folder.suffix.lower() == ".csv" or folder.is_file():
        raise CharfaceError(f"For several inputs, -o names a folder, and {folder} is a file")
    stems = [path.absolute().name if path.is_dir() else path.stem for path in inputs]
    for stem, times in Counter(stem.casefold() for stem in stems).items():
        if times > 1:
            raise CharfaceError(f"Two inputs would both become {stem}.csv. Convert them in turn.")
    return [folder / f"{stem}.csv" for stem in stems]
