"""Whether a recording is good, a note, and a trim. They lie beside it, so no take is rewritten.

A mark holds its recording's id. So another recording under that name does not inherit it, and
a recording that is renamed within its folder keeps it.
"""

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from charface.errors import CharfaceError
from charface.recording.identity import RecordingIdentity, identify
from charface.recording.recordings import recordings_in
from charface.util import paths
from charface.util.documents import Model, read_json, require_version, validate

MARK_VERSION = 1
Note = Annotated[str, Field(max_length=500)]
Seconds = Annotated[float, Field(ge=0, le=1e6)]
changing = threading.Lock()  # held while marks are written or moved
_END_TOLERANCE = 0.05  # seconds: a player rounds a take's length to its own frames


def _in_order(trim: tuple[float, float]) -> tuple[float, float]:
    if 0 < trim[1] <= trim[0]:
        raise ValueError("Out must be later than In")
    return trim


# In and Out, from Record. An Out of 0 is the end.
Trim = Annotated[tuple[Seconds, Seconds], AfterValidator(_in_order)]


class TakeMark(Model, extra="ignore"):
    """What the user says of a recording, as its `.mark` sidecar file holds it."""

    version: Literal[1] = 1
    good: bool = False
    note: Note = ""
    trim: Trim = (0, 0)
    id: Annotated[str, Field(pattern=r"^([0-9a-f]{32})?$")] = ""  # the recording's, if it is known

    def __str__(self) -> str:
        parts = ["good"] if self.good else []
        if any(self.trim):
            end = f"{self.trim[1]:g} s" if self.trim[1] else "the end"
            parts.append(f"{self.trim[0]:g} s to {end}")
        if self.note:
            parts.append(self.note)
        return ": ".join(parts)


class MarkChange(Model):
    """The parts of a mark to change. None leaves a part as it is."""

    good: bool | None = None
    note: Note | None = None
    replaces_note: Note | None = None  # refuse the change if another note is stored by now
    trim: Trim | None = None
    trim_in: Seconds | None = None
    trim_out: Seconds | None = None

    def require_within(self, length: Callable[[], float | None]) -> None:
        """Refuse an In or Out past the recording's end. `length` gives its seconds, if known."""
        trim_in, trim_out = self.laid_over((0, 0))
        seconds = None
        with contextlib.suppress(CharfaceError):  # a table may state no rate, and so no length
            seconds = length() if trim_in or trim_out else None
        if seconds is None:
            return
        late_in = trim_in > 0 and trim_in >= seconds
        if late_in or trim_out > seconds + _END_TOLERANCE:
            which = "In" if late_in else "Out"
            raise CharfaceError(f"{which} is past the take's end, at {seconds:.2f} s")

    def laid_over(self, trim: tuple[float, float]) -> tuple[float, float]:
        """Return the In and Out that this change makes of `trim`."""
        trim_in, trim_out = self.trim or trim
        return (
            trim_in if self.trim_in is None else self.trim_in,
            trim_out if self.trim_out is None else self.trim_out,
        )


class _MarkFinder:
    """Finds recordings' marks, and reads each file only once."""

    def __init__(self, identity_of: Callable[[Path], RecordingIdentity] = identify) -> None:
        self.read = functools.cache(_read)
        self._identity_of = identity_of
        self._is_marked = functools.cache(self._has_own_mark)
        self._orphans = functools.cache(self._orphans_in)

    def find(self, recording: Path) -> Path | None:
        """Return the file that holds this recording's mark."""
        if self._is_marked(recording):
            return _beside(recording)
        orphans = self._orphans(recording.parent)
        return orphans.get(self._identity_of(recording).id) if orphans else None

    def _has_own_mark(self, recording: Path) -> bool:
        """Whether the mark beside it is its own. With no id, it is if it is not the older."""
        if not paths.names_a_file(path := _beside(recording)):
            return False
        identity, marked = self._identity_of(recording), self.read(path).id
        if marked:
            return marked == identity.id
        return identity.recorded is None or path.stat().st_mtime_ns >= identity.recorded

    def _orphans_in(self, folder: Path) -> dict[str, Path]:
        """The marks that do not lie beside their own recording, by its id."""
        orphans = {}
        for path in sorted(folder.glob("*.mark"), key=str):
            recording = path.with_suffix("")
            with contextlib.suppress(CharfaceError, OSError):
                if not (recording.exists() and self._is_marked(recording)):
                    orphans[self.read(path.absolute()).id] = path.absolute()
        return orphans


def marks_of(
    recordings: Iterable[Path], identity_of: Callable[[Path], RecordingIdentity] = identify
) -> dict[Path, TakeMark]:
    """Load each recording's mark. One that does not load says so in its note."""
    marks: dict[Path, TakeMark] = {}
    finder, blank = _MarkFinder(identity_of), TakeMark()
    for recording in recordings:
        try:
            found = finder.find(recording)
            marks[recording] = finder.read(found) if found else blank
        except (CharfaceError, OSError) as error:
            cause = str(error).replace(str(recording), recording.name)
            marks[recording] = TakeMark(note=f"({cause:.400})")
    return marks


def mark_of(recording: Path) -> TakeMark:
    """Load a recording's mark, or a blank one."""
    return marks_of([recording])[recording]


def set_mark(recording: Path, change: MarkChange) -> TakeMark:
    """Apply `change` to the recording's stored mark, and give the result."""
    path = _beside(recording)
    with changing:
        found = _MarkFinder().find(recording)
        mark = _changed(_read(found) if found else TakeMark(), change, identify(recording).id)
        if found != path and paths.names_a_file(path):
            _set_aside(path)
        if str(mark):
            with paths.replacing(path) as partial:
                partial.write_text(json.dumps(dict(mark)) + "\n", "utf-8")
        if found and (found != path or not str(mark)):
            found.unlink(missing_ok=True)
    return mark


def _changed(mark: TakeMark, change: MarkChange, recording_id: str) -> TakeMark:
    if change.replaces_note is not None and change.replaces_note != mark.note:
        raise CharfaceError("Its note was changed elsewhere meanwhile.")
    fields = {
        "good": mark.good if change.good is None else change.good,
        "note": mark.note if change.note is None else " ".join(change.note.split()),
        "trim": change.laid_over(mark.trim),
        "id": recording_id,
    }
    return validate(TakeMark, fields, "The mark")


def file_of(recording: Path) -> Path | None:
    """Return the file that holds a recording's mark, even if that does not load."""
    try:
        return _MarkFinder().find(recording)
    except CharfaceError:
        return _beside(recording)


def make_room(recording: Path, own: Path | None) -> Path:
    """Return where the mark of `recording` belongs, having set aside any there but `own`."""
    path = _beside(recording)
    if paths.names_a_file(path) and not (own and path.samefile(own)):
        _set_aside(path)
    return path


def _set_aside(path: Path) -> None:
    """Move another recording's mark beside that, or else to a free name until it comes back."""
    marked = _read(path).id
    for owner in recordings_in(path.parent):
        if identify(owner).id == marked and not _beside(owner).exists():
            path.rename(_beside(owner))
            return
    number = 1
    while (free := path.with_suffix(f".{number}.mark")).exists():
        number += 1
    path.rename(free)


def _beside(recording: Path) -> Path:
    return Path(f"{recording.absolute()}.mark")


def _read(path: Path) -> TakeMark:
    document = read_json(path)
    require_version(document, MARK_VERSION, path)
    return validate(TakeMark, document, path)
