"""The commands that read recordings. INPUT is a take, a Live Link Face CSV or folder, or a pcap."""

import contextlib
import math
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import complain, new_app
from charface.cli.progress import progress_bar
from charface.errors import CharfaceError, printable
from charface.finishing.export import Format, export
from charface.finishing.finisher import Options, Smoothing, finish_one
from charface.finishing.resample import parse_fps
from charface.settings import Takes, load_settings
from charface.stage.events import SECOND
from charface.takes.app_csv import AppCsv
from charface.takes.inputs import Recording, open_recording, recordings_in
from charface.takes.reader import TakeReader
from charface.takes.summary import PerformerSummary, summarise

app = new_app()

_INPUT = "A take, a Live Link Face CSV or take folder, or a pcap."
Input = Annotated[Path, typer.Argument(metavar="INPUT", help=_INPUT)]
Performer = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings to use instead of the take's own.")
]
SmoothingOption = Annotated[
    Smoothing | None,
    typer.Option(case_sensitive=False, help="offline looks ahead. The default is as recorded."),
]


@app.command()
def convert(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help=_INPUT)],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT.csv", help="A folder, for several inputs."),
    ],
    fps: Annotated[
        str | None, typer.Option(metavar="N", help="Resample, such as to 24 or 29.97.")
    ] = None,
    smoothing: SmoothingOption = None,
    performer: Performer = None,
    config: Config = None,
    kind: Annotated[
        Format, typer.Option("--format", help="livelink is the app's CSV, for Unreal and Faceit.")
    ] = "controls",
    pre_roll: Annotated[bool, typer.Option(help="Keep what came before Record.")] = True,
) -> None:
    """Process recordings into CSV files of face-board controls."""
    recipe = load_settings(config).recipe() if config else None
    options = Options(smoothing, None if fps is None else parse_fps(fps), recipe, pre_roll)
    failed = False
    for source, target in _pair_up(inputs, output, kind):
        try:
            with _reading(source) as recording:
                _refuse_to_replace([recording.path], target, kind)
                rows = export(finish_one(recording, options, performer), target, kind)
            print(f"Wrote {printable(str(target))}: {rows} rows")
        except (CharfaceError, OSError) as error:
            complain(error)
            failed = True
    raise typer.Exit(int(failed))


def _pair_up(inputs: list[Path], output: Path, kind: Format) -> list[tuple[Path, Path]]:
    targets = [output]
    if len(inputs) > 1 or output.is_dir() or not output.suffix:
        if output.suffix.lower() == ".csv" or output.is_file():
            raise CharfaceError(f"For several inputs, -o names a folder, and {output} is a file")
        stems = [path.absolute().name if path.is_dir() else path.stem for path in inputs]
        targets = [output / f"{stem}.csv" for stem in stems]
    names = [target.name.casefold() for target in targets]
    for target in targets:
        if names.count(target.name.casefold()) > 1:
            raise CharfaceError(f"Two inputs would both become {target}. Convert them one by one.")
        _refuse_to_replace(inputs, target, kind)
    return list(zip(inputs, targets, strict=True))


def _refuse_to_replace(inputs: list[Path], target: Path, kind: Format) -> None:
    """An earlier result may be replaced, but never a recording."""
    if not target.is_file():
        return
    precious = any(path.exists() and target.samefile(path) for path in inputs)
    with contextlib.suppress(CharfaceError):
        precious |= not (isinstance(open_recording(target), AppCsv) and kind == "livelink")
    if precious:
        raise CharfaceError(f"{target} is a recording, and would be lost. Choose another -o.")


@app.command()
def plot(
    source: Input,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png")],
    smoothing: SmoothingOption = None,
    performer: Performer = None,
    config: Config = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="Plot from here.")] = 0.0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Plot up to here.")] = None,
) -> None:
    """Draw the curves by region, raw against finished."""
    from charface.finishing.plot import plot as draw  # Matplotlib is slow to import

    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CharfaceError(f"{output} must end in .png, .svg or .pdf")
    options = Options(smoothing, recipe=load_settings(config).recipe() if config else None)
    with _reading(source) as recording:
        draw(recording, options, performer, (start, math.inf if end is None else end), output)
    print(f"Wrote {printable(str(output))}")


@app.command()
def info(source: Input) -> None:
    """Show a recording's performers, length, rate, losses and damage."""
    with _reading(source, warn=False) as recording:
        summary = summarise(recording)
    lines = [str(recording.path)]
    if isinstance(recording, TakeReader):
        if opening := recording.opening:
            lines += [
                f"Slate {opening.slate}, take {opening.number}",
                f"Pre-roll: {opening.pre_roll / SECOND:.1f} s",
                f"Recorded {_date(opening.time / SECOND)} by charface {opening.charface}",
            ]
        lines += [f"Ended cleanly: {'yes' if recording.ended_cleanly else 'no'}"]
    for performer in summary.performers:
        lines += _describe(performer)
    if not summary.performers:
        lines += ["No performers"]
    if dropped := ", ".join(f"{count} {cause}" for cause, count in summary.dropped.items()):
        lines += [f"Dropped packets: {dropped}", *(f"  {why}" for why in summary.complaints)]
    lines += [f"Warning: {warning}" for warning in recording.warnings]
    print(*map(printable, lines), sep="\n")


def _describe(performer: PerformerSummary) -> list[str]:
    gaps = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in performer.gaps)
    more = ", ..." if performer.gap_count > len(performer.gaps) else ""
    return [
        f"Performer {', then '.join(printable(name, 60) for name in performer.names)}",
        f"  Length: {performer.seconds:.2f} s, {performer.frames} frames",
        f"  Rate: {performer.rate:.2f} Hz",
        f"  Starts at timecode: {performer.timecode or 'none'}",
        f"  Lost packets: {performer.lost}",
        f"  Face-loss gaps: {performer.gap_count}"
        + (f", {performer.gap_seconds:.2f} s in all ({gaps}{more})" if gaps else ""),
    ]


@app.command()
def takes(
    folder: Annotated[Path | None, typer.Argument(help="'takes', if left out.")] = None,
) -> None:
    """List the recordings in a folder, oldest first."""
    folder = folder or Takes().path()
    paths = recordings_in(folder)
    if not paths:
        print(f"No recordings in {printable(str(folder))}")
    width = max((len(path.name) for path in paths), default=0)
    for path in paths:
        try:
            with _reading(path, warn=False) as recording:
                performers = summarise(recording).performers
            minutes, seconds = divmod(round(max((p.seconds for p in performers), default=0), 1), 60)
            names = ", ".join(printable(p.names[-1], 30) for p in performers) or "nobody"
            about = f"{minutes:3.0f}:{seconds:04.1f}  {names}"
            about += f"  ({recording.warnings[0]})" if recording.warnings else ""
        except (CharfaceError, OSError) as error:
            about = f"({str(error).replace(str(path), 'it')})"
        print(printable(f"{path.name:<{width}}  {_date(path.stat().st_mtime)}  {about}"))


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")


@contextlib.contextmanager
def _reading(path: Path, warn: bool = True) -> Iterator[Recording]:
    recording = open_recording(path)
    with progress_bar(printable(path.name, 40), lambda: recording.progress):
        yield recording
    for warning in recording.warnings if warn else ():
        print(printable(f"Warning: {path}: {warning}"), file=sys.stderr)
