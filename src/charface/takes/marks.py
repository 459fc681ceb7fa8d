"""Whether a recording is good, a note, and a trim. They lie beside it, so no take is rewritten."""

import json
import threading
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from charface import paths
from charface.documents import Model, read_json, require_version, validate
from charface.errors import CharfaceError

MARK_VERSION = 1
Note = Annotated[str, Field(max_length=500)]
_Seconds = Annotated[float, Field(ge=0, le=1e6)]
_changing = threading.Lock()


def _in_order(trim: tuple[float, float]) -> tuple[float, float]:
    if 0 < trim[1] <= trim[0]:
        raise ValueError("Out must be later than In")
    return trim


# In and Out, from Record. An Out of 0 is the end.
Trim = Annotated[tuple[_Seconds, _Seconds], AfterValidator(_in_order)]


class Mark(Model, extra="ignore"):
    version: Literal[1] = 1
    good: bool = False
    note: Note = ""
    trim: Trim = (0, 0)

    def __str__(self) -> str:
        trim = f"{self.trim[0]:g} s to {f'{self.trim[1]:g} s' if self.trim[1] else 'the end'}"
        return ": ".join(filter(None, ["good" * self.good, trim * any(self.trim), self.note]))


def mark_of(recording: Path) -> Mark:
    """A mark that does not load says so in its note."""
    try:
        return _read(_beside(recording))
    except CharfaceError as error:
        return Mark(note=f"({str(error).replace(str(recording), recording.name):.400})")


def set_mark(
    recording: Path, good: bool | None, note: str | None, trim: Trim | None = None
) -> Mark:
    """Change what is not None."""
    given = {"good": good, "note": note and " ".join(note.split()), "trim": trim}
    with _changing:
        kept = dict(_read(path := _beside(recording)))
        mark = validate(Mark, kept | {k: v for k, v in given.items() if v is not None}, "The mark")
        if mark == Mark():
            path.unlink(missing_ok=True)
        else:
            with paths.replacing(path) as partial:
                partial.write_text(json.dumps(dict(mark)) + "\n", "utf-8")
    return mark


def _beside(recording: Path) -> Path:
    return Path(f"{recording.absolute()}.mark")


def _read(path: Path) -> Mark:
    document = read_json(path) if paths.names_a_file(path) else {}
    require_version(document, MARK_VERSION, path)
    return validate(Mark, document, path)
