"""The commands that say what recordings hold, and mark them: info, mark and sync."""

from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import complain, new_app
from charface.cli.reading import (
    INPUT_HELP,
    Config,
    InputArgument,
    InputFpsOption,
    PerformerOption,
    rate_of,
    reading,
)
from charface.errors import CharfaceError, printable
from charface.offline.options import ProcessOptions
from charface.offline.summary import PerformerSummary, summarise
from charface.offline.take_details import details_of
from charface.recording.marks import MarkChange, mark_of, set_mark
from charface.util.documents import validate

app = new_app()

_TOGETHER = 0.1  # seconds within which performers count as there from the start


@app.command()
def info(
    sources: Annotated[list[Path], typer.Argument(metavar="INPUT...", help=INPUT_HELP)],
    input_fps: InputFpsOption = None,
) -> None:
    """Show each recording's performers, length, rate, losses and damage."""
    failed = False
    for source in sources:
        try:
            _print_info(source, input_fps)
        except (CharfaceError, OSError) as error:
            complain(error)
            failed = True
    raise typer.Exit(int(failed))


def _print_info(source: Path, input_fps: str | None) -> None:
    with reading(source, ProcessOptions(input_fps=rate_of(input_fps)), warn=False) as recording:
        summary = summarise(recording)
    lines = [str(recording.path)]
    if mark := str(mark_of(source)):
        lines.append(f"Marked: {mark}")
    lines += recording.describe()
    for performer in summary.performers:
        lines += _describe(performer)
    if not summary.performers:
        lines += ["No performers"]
    if dropped := ", ".join(f"{count} {cause}" for cause, count in summary.dropped.items()):
        lines += [f"Dropped packets: {dropped}", *(f"  {why}" for why in summary.complaints)]
    lines += [f"Warning: {warning}" for warning in recording.warnings]
    print(*map(printable, lines), sep="\n")


def _describe(performer: PerformerSummary) -> list[str]:
    joins = performer.start
    lines = [
        f"Performer {', then '.join(printable(name, 60) for name in performer.names)}",
        f"  Length: {performer.seconds:.2f} s, {performer.frames} frames",
    ]
    if joins > _TOGETHER:
        lines.append(f"  Joins at: {joins:.2f} s")
    lines.append(f"  Rate: {performer.rate:.2f} Hz")
    lines.append(f"  Starts at timecode: {performer.timecode or 'none'}")
    for by in performer.made_by:
        tracker = f"{by.tracker}, model {by.model[:8] or 'not recorded'}"
        weights = f", weights {by.weights[:8]}" if by.weights else ""
        lines.append(f"  Tracker: {tracker}. Estimator: {by.estimator}{weights}")
    if performer.has_body:
        lines.append("  Has a body, which converts to BVH")
    if performer.damaged_seconds:
        lines.append(f"  Missing from the file: {performer.damaged_seconds:.2f} s")
    lines.append(f"  Lost packets: {performer.lost}")
    lines.append(f"  Face-loss gaps: {performer.gap_count}")
    if performer.gaps:
        gaps = [f"{joins + start:.2f} to {joins + end:.2f} s" for start, end in performer.gaps]
        if performer.gap_count > len(gaps):
            gaps.append("...")
        lines[-1] += f", {performer.gap_seconds:.2f} s in all ({', '.join(gaps)})"
    return lines


@app.command()
def mark(
    source: InputArgument,
    good: Annotated[
        bool | None, typer.Option("--good/--not-good", help="Good, if nothing else is given.")
    ] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Empty removes it.")] = None,
    trim_in: Annotated[
        float | None, typer.Option("--in", metavar="S", help="Its In, in seconds from Record.")
    ] = None,
    trim_out: Annotated[
        float | None, typer.Option("--out", metavar="S", help="Its Out. 0 is the end.")
    ] = None,
) -> None:
    """Mark a recording as good, or give it a note or a trim. Every list of takes shows that."""
    source.stat()
    given = {"good": good, "note": note, "trim_in": trim_in, "trim_out": trim_out}
    if all(value is None for value in given.values()):
        given["good"] = True
    change = validate(MarkChange, given, "The mark")
    change.require_within(lambda: details_of(source).seconds)
    marked = set_mark(source, change)
    print(printable(f"{source.name}: {str(marked) or 'no mark'}"))


@app.command()
def sync(
    source: Annotated[Path, typer.Argument(metavar="TAKE", help='Of someone saying "pa pa pa".')],
    performer: PerformerOption = None,
    config: Config = None,
) -> None:
    """Measure how much later a face arrives than its sound, for the setting sound_offset."""
    from charface.offline.sync import SYNC_OPTIONS, measure_sync  # SciPy is slow to import

    options = ProcessOptions.from_files(config, **SYNC_OPTIONS)
    with reading(source, options) as recording:
        name, offset, syllables = measure_sync(recording, options, performer)
    how = f"{abs(offset) * 1000:.0f} ms {'later' if offset >= 0 else 'earlier'}"
    print(f"The face comes {how} than its sound ({syllables} syllables).")
    if recording.is_live_capture:
        print(f"For the running daemon:   charface settings sound_offset.{name}={offset:.3f}")
        print(f"Or in the settings file:  sound_offset.{name} = {offset:.3f}")
