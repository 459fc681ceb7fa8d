"""The commands that read recordings."""

import math
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import complain, new_app
from charface.cli.reading import (
    INPUT_HELP,
    DnaOption,
    FaceOption,
    ForceOption,
    InputFpsOption,
    PerformerOption,
    ProfileOption,
    SolveOption,
    chosen_face,
    rate_of,
    reading,
)
from charface.documents import Document
from charface.engine.events import SECOND
from charface.errors import CharfaceError, printable
from charface.offline.options import ProcessOptions, SmoothingMode
from charface.offline.summary import PerformerSummary, summarise
from charface.outputs.convert import Conversion, Written
from charface.outputs.table import FORMATS
from charface.overwriting import Destination
from charface.rig import Rig
from charface.settings import Settings, load_settings
from charface.takes.reader import TakeReader
from charface.takes.recordings import recordings_in
from charface.targets.character import standard_mapping
from charface.targets.mapping import Mapping, load_mapping
from charface.targets.metahuman import fit_mapping
from charface.webcam.video import SUFFIXES

app = new_app()

InputArgument = Annotated[Path, typer.Argument(metavar="INPUT", help=INPUT_HELP)]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings to use instead of the take's own.")
]
SmoothingOption = Annotated[
    SmoothingMode | None,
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
    performer: PerformerOption = None,
    config: Config = None,
    profile: ProfileOption = None,
    solve: SolveOption = None,
    face: FaceOption = None,
    dna: DnaOption = None,
    kind: Annotated[
        str,
        typer.Option(
            "--format",
            metavar=f"[{'|'.join(name for name, row in FORMATS.items() if row.write)}]",
            help="livelink is the app's CSV, for Unreal and Faceit.",
        ),
    ] = "controls",
    target: Annotated[
        str | None,
        typer.Option(
            metavar="metahuman|arkit|visemes|MAPPING",
            help="Whose controls the columns are. The default is as recorded.",
        ),
    ] = None,
    pre_roll: Annotated[bool, typer.Option(help="Keep what came before Record.")] = True,
    input_fps: InputFpsOption = None,
    force: ForceOption = False,
) -> None:
    """Process recordings into CSV files of a character's controls."""
    asked: Document = {"fps": rate_of(fps), "input_fps": rate_of(input_fps), "pre_roll": pre_roll}
    rig = Rig.load(dna) if dna else None
    options = ProcessOptions.from_files(
        config, profile, chosen_face(face, solve), smoothing, rig=rig, **asked
    )
    if target and kind.strip().lower() != "controls":
        raise CharfaceError(f"--format {kind} has its own columns. Leave --target out.")
    options = replace(options, files=(*options.files, target))
    mapping, failed = _target_mapping(target, rig) if target else None, False
    conversion = Conversion(inputs, output, kind, options, performer, force, mapping)
    for outcome in conversion.run(lambda path: reading(path, options)):
        if isinstance(outcome, Written):
            rows = f"{outcome.rows} {'row' if outcome.rows == 1 else 'rows'}"
            print(f"Wrote {printable(str(outcome.path))}: {rows}")
        else:
            complain(outcome)
            failed = True
    raise typer.Exit(int(failed))


def _target_mapping(target: str, rig: Rig | None) -> Mapping:
    if target.lower() == "metahuman":
        shipped = Settings().recipe().mapping
        return fit_mapping(shipped, rig).mapping if rig else shipped
    if standard := standard_mapping(target):
        return standard
    if not Path(target).is_file():
        raise CharfaceError(
            f"--target takes metahuman, arkit, visemes or a mapping file, and {target!r:.200} is "
            "none of them"
        )
    return load_mapping(Path(target))


@app.command()
def plot(
    source: InputArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png")],
    smoothing: SmoothingOption = None,
    performer: PerformerOption = None,
    config: Config = None,
    profile: ProfileOption = None,
    solve: SolveOption = None,
    face: FaceOption = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="Plot from here.")] = 0.0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Plot up to here.")] = None,
    input_fps: InputFpsOption = None,
    force: ForceOption = False,
) -> None:
    """Draw the curves by region, raw against finished."""
    from charface.offline.plot import plot as draw  # Matplotlib is slow to import

    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CharfaceError(f"{output} must end in .png, .svg or .pdf")
    options = ProcessOptions.from_files(
        config, profile, chosen_face(face, solve), smoothing, input_fps=rate_of(input_fps)
    )
    with reading(source, options) as recording:
        picture = Destination(output, [recording.path, *options.files], force).check()
        draw(recording, options, performer, (start, math.inf if end is None else end), picture)
    print(f"Wrote {printable(str(output))}")


@app.command()
def info(source: InputArgument, input_fps: InputFpsOption = None) -> None:
    """Show a recording's performers, length, rate, losses and damage."""
    with reading(source, ProcessOptions(input_fps=rate_of(input_fps)), warn=False) as recording:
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
        *(
            f"  Tracker: {by.tracker}, model {by.model[:8] or 'not recorded'}. "
            f"Estimator: {by.estimator}"
            for by in performer.made_by
        ),
        *[f"  Missing from the file: {performer.damaged_seconds:.2f} s"]
        * bool(performer.damaged_seconds),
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
        return f"({str(error).replace(str(path), path.name)})"
    minutes, seconds = divmod(round(max((p.seconds for p in performers), default=0), 1), 60)
    names = ", ".join(printable(p.names[-1], 30) for p in performers) or "nobody"
    damage = f"  ({recording.warnings[0]})" if recording.warnings else ""
    return f"{minutes:3.0f}:{seconds:04.1f}  {names}{damage}"


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
