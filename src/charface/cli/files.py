"""The commands that read recordings."""

import math
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import complain, new_app
from charface.cli.reading import (
    INPUT_HELP,
    DnaOption,
    Performer,
    ProfileOption,
    SolveOption,
    overrides_for,
    reading,
)
from charface.engine.events import SECOND
from charface.errors import CharfaceError, printable
from charface.offline.process import ChoosePerformer, Options, Smoothing, finish_one
from charface.offline.resample import parse_fps
from charface.offline.summary import PerformerSummary, summarise
from charface.outputs.controls import Format, export
from charface.rig import Rig
from charface.settings import load_settings
from charface.takes.names import safe_slate
from charface.takes.reader import TakeReader
from charface.takes.recordings import recordings_in
from charface.webcam.video import SUFFIXES

app = new_app()

Input = Annotated[Path, typer.Argument(metavar="INPUT", help=INPUT_HELP)]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings to use instead of the take's own.")
]
SmoothingOption = Annotated[
    Smoothing | None,
    typer.Option(
        case_sensitive=False,
        help="offline looks ahead. The default is as recorded, or offline with --solve.",
    ),
]


@app.command()
def convert(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help=INPUT_HELP)],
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
    profile: ProfileOption = None,
    solve: SolveOption = None,
    dna: DnaOption = None,
    kind: Annotated[
        Format, typer.Option("--format", help="livelink is the app's CSV, for Unreal and Faceit.")
    ] = "controls",
    pre_roll: Annotated[bool, typer.Option(help="Keep what came before Record.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace any file but an input.")] = False,
) -> None:
    """Process recordings into CSV files of face-board controls."""
    settings = load_settings(config)
    overrides = overrides_for(settings, bool(config), profile)
    overrides = replace(overrides, solve=solve, rig=Rig.load(dna) if dna else None)
    smoothing = smoothing or ("offline" if solve else None)
    options = Options(smoothing, None if fps is None else parse_fps(fps), overrides, pre_roll)
    into_folder = len(inputs) > 1 or output.is_dir() or not output.suffix
    targets = _targets(inputs, output) if into_folder else [output]
    work, failed = [(*pair, performer) for pair in zip(inputs, targets, strict=True)], False
    while work:
        source, target, name = work.pop(0)
        try:
            with reading(source, settings=settings) as recording:
                _refuse_to_replace(target, [*inputs, recording.path], force)
                rows = export(finish_one(recording, options, name), target, kind)
            print(f"Wrote {printable(str(target))}: {rows} {'row' if rows == 1 else 'rows'}")
        except (CharfaceError, OSError) as error:
            if isinstance(error, ChoosePerformer) and into_folder and name is None:
                for number, each in enumerate(error.names, 1):
                    stem = f"{target.stem}_{number}_{safe_slate(each)}"
                    work.insert(number - 1, (source, target.with_stem(stem), each))
            else:
                complain(error)
                failed = True
    raise typer.Exit(int(failed))


def _targets(inputs: list[Path], folder: Path) -> list[Path]:
    if folder.suffix.lower() == ".csv" or folder.is_file():
        raise CharfaceError(f"For several inputs, -o names a folder, and {folder} is a file")
    stems = [path.absolute().name if path.is_dir() else path.stem for path in inputs]
    for stem, count in Counter(stem.casefold() for stem in stems).items():
        if count > 1:
            raise CharfaceError(f"Two inputs would both become {stem}.csv. Convert them in turn.")
    return [folder / f"{stem}.csv" for stem in stems]


def _refuse_to_replace(target: Path, inputs: list[Path], force: bool) -> None:
    """An earlier result may be replaced, but nothing that could be a recording."""
    if not target.is_file():
        return
    if any(path.exists() and target.samefile(path) for path in inputs):
        raise CharfaceError(f"{target} is an input, and would be lost. Choose another -o.")
    with target.open("rb") as file:
        start = file.read(2**16).lower()
    a_result = target.suffix.lower() == ".csv" and b"timecode" not in start and b"\0" not in start
    if start and not (a_result or force):
        raise CharfaceError(
            f"{target} may be a recording, and would be lost. Choose another -o, or give --force."
        )


@app.command()
def plot(
    source: Input,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png")],
    smoothing: SmoothingOption = None,
    performer: Performer = None,
    config: Config = None,
    profile: ProfileOption = None,
    solve: SolveOption = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="Plot from here.")] = 0.0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Plot up to here.")] = None,
) -> None:
    """Draw the curves by region, raw against finished."""
    from charface.offline.plot import plot as draw  # Matplotlib is slow to import

    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CharfaceError(f"{output} must end in .png, .svg or .pdf")
    settings = load_settings(config)
    overrides = replace(overrides_for(settings, bool(config), profile), solve=solve)
    options = Options(smoothing or ("offline" if solve else None), overrides=overrides)
    with reading(source, settings=settings) as recording:
        draw(recording, options, performer, (start, math.inf if end is None else end), output)
    print(f"Wrote {printable(str(output))}")


@app.command()
def info(source: Input) -> None:
    """Show a recording's performers, length, rate, losses and damage."""
    with reading(source, warn=False) as recording:
        summary = summarise(recording)
    lines = [str(recording.path)]
    if isinstance(recording, TakeReader):
        if opening := recording.opening:
            lines += [
                f"Slate {opening.slate}, take {opening.number}",
                f"Pre-roll: {opening.pre_roll / SECOND:.1f} s",
                f"Recorded {_date(opening.time / SECOND)} by charface {opening.charface}",
            ]
            lines += ["Solved live"] * opening.recipe.tuning.solve.enabled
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
    folder: Annotated[Path | None, typer.Argument(help="The settings', if left out.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings.")] = None,
) -> None:
    """List the recordings in a folder, oldest first."""
    named, folder = bool(folder), folder or load_settings(config).takes.path()
    paths = recordings_in(folder) if folder.exists() or named else []
    if not paths:
        print(f"No recordings in {printable(str(folder))}")
    width = max((len(path.name) for path in paths), default=0)
    for path in paths:
        about = "(a video)" if path.suffix.lower() in SUFFIXES else _in_brief(path)
        print(printable(f"{path.name:<{width}}  {_date(path.stat().st_mtime)}  {about}"))


def _in_brief(path: Path) -> str:
    try:
        with reading(path, warn=False) as recording:
            performers = summarise(recording).performers
    except (CharfaceError, OSError) as error:
        return f"({str(error).replace(str(path), 'it')})"
    minutes, seconds = divmod(round(max((p.seconds for p in performers), default=0), 1), 60)
    names = ", ".join(printable(p.names[-1], 30) for p in performers) or "nobody"
    damage = f"  ({recording.warnings[0]})" if recording.warnings else ""
    return f"{minutes:3.0f}:{seconds:04.1f}  {names}{damage}"


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
