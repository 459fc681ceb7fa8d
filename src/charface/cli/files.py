"""The commands that process recordings into files: convert and plot."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.body import ClipOption, InPlaceOption
from charface.cli.characters import (
    ArmSpacingOption,
    BlenderOption,
    EngineOption,
    FrontOption,
    HeightOption,
    KeepEyesOption,
    KeepMouthOption,
    MarkersOption,
    UpOption,
)
from charface.cli.common import ForceOption, complain, new_app, warn
from charface.cli.reading import (
    INPUT_HELP,
    BodyOption,
    Config,
    DnaOption,
    FaceOption,
    InputArgument,
    InputFpsOption,
    JawStrengthOption,
    LipStrengthOption,
    LipSyncOption,
    LivelinessOption,
    PerformerOption,
    ProfileOption,
    SeedOption,
    SmoothingOption,
    SolveOption,
    SoundOnlyOption,
    chosen_face,
    lip_sync_arguments,
    rate_of,
    reading,
)
from charface.cli.shot import (
    CharacterOption,
    MotionOption,
    ShotFlags,
    check_no_table,
    write_shot,
)
from charface.errors import CharfaceError, printable
from charface.offline.options import ProcessOptions
from charface.offline.target_mapping import target_mapping
from charface.outputs.convert import Conversion, Written
from charface.outputs.table import FORMATS
from charface.rig import Rig
from charface.util.documents import Document
from charface.util.overwriting import Destination

app = new_app()

_NOT_TABLES = (".abc", ".blend", ".fbx", ".gif", ".glb", ".gltf", ".json", ".mp4", ".xlsx")


@app.command()
def convert(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help=INPUT_HELP)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A CSV or BVH, or a folder for several. With --character, a glb, fbx or vrm.",
        ),
    ],
    character: CharacterOption = None,
    motion: MotionOption = None,
    body: BodyOption = None,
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
            help="livelink is the app's CSV, for Unreal and Faceit. bvh is the body.",
        ),
    ] = "controls",
    target: Annotated[
        str | None,
        typer.Option(
            metavar="metahuman|arkit|visemes|MAPPING",
            help="Whose controls the columns are. The default is as recorded.",
        ),
    ] = None,
    pre_roll: Annotated[
        bool | None,
        typer.Option(help="Keep what came before Record, as by default only a CSV does."),
    ] = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="From here in the take.")] = 0.0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Up to here.")] = None,
    sound: Annotated[
        Path | None, typer.Option(metavar="OUT.wav", help="Write the rows' sound too.")
    ] = None,
    timecode: Annotated[
        bool, typer.Option("--timecode", help="Add it as a column, for Blender's By Timecode.")
    ] = False,
    input_fps: InputFpsOption = None,
    sender_clock: Annotated[
        bool, typer.Option("--sender-clock", help="For a sender that plays ahead of real time.")
    ] = False,
    lip_sync: LipSyncOption = None,
    sound_only: SoundOnlyOption = False,
    jaw_strength: JawStrengthOption = None,
    lip_strength: LipStrengthOption = None,
    liveliness: LivelinessOption = None,
    seed: SeedOption = None,
    clip: ClipOption = None,
    in_place: InPlaceOption = False,
    arm_spacing: ArmSpacingOption = 0.0,
    height: HeightOption = None,
    up: UpOption = None,
    front: FrontOption = None,
    markers: MarkersOption = None,
    keep_mouth: KeepMouthOption = False,
    keep_eyes: KeepEyesOption = False,
    engine: EngineOption = None,
    blender: BlenderOption = None,
    force: ForceOption = False,
) -> None:
    """Process recordings into CSV files of controls or BVH motions, or one into a shot."""
    flags = ShotFlags(
        motion,
        clip,
        in_place,
        arm_spacing,
        height,
        up,
        front,
        markers,
        keep_mouth,
        keep_eyes,
        engine,
        blender,
    )
    if character is None:
        flags.check_unused()
        kind = _format_for(output, kind, timecode)
        smoothing = smoothing or ("offline" if kind == "bvh" else None)
    else:
        check_no_table(inputs, kind, sound, timecode)
    arguments: Document = {
        "fps": rate_of(fps),
        "input_fps": rate_of(input_fps),
        "pre_roll": character is None if pre_roll is None else pre_roll,
    }
    arguments |= {"start": start, "end": end, "sender_clock": sender_clock, "body": body}
    arguments |= lip_sync_arguments(
        lip_sync, sound_only, jaw_strength, lip_strength, liveliness, seed, performer
    )
    rig = Rig.load(dna) if dna else None
    options = ProcessOptions.from_files(
        config, profile, chosen_face(face, solve), smoothing, rig=rig, **arguments
    )
    if target and kind.strip().lower() != "controls":
        raise CharfaceError(f"--format {kind} has its own columns. Leave --target out.")
    options = replace(options, files=(*options.files, target))
    mapping = target_mapping(target, rig) if target else None
    if character is not None:
        write_shot(inputs[0], character, output, options, performer, mapping, flags, force)
        return
    failed = False
    conversion = Conversion(
        inputs, output, kind, options, performer, force, mapping, sound, timecode
    )
    for outcome in conversion.run(lambda path: reading(path, options)):
        if isinstance(outcome, Written):
            _report(outcome, "frame" if kind == "bvh" else "row")
            if body in ("upper", "full") and kind != "bvh":
                warn("A CSV holds no body. For that, write a .bvh, or give --character.")
        else:
            complain(outcome)
            failed = True
    raise typer.Exit(int(failed))


def _format_for(output: Path, kind: str, timecode: bool) -> str:
    """Return the format to write. A name that ends in .bvh chooses that."""
    kind, suffix = kind.strip().lower(), output.suffix.lower()
    if suffix == ".bvh" and kind == "controls":
        kind = "bvh"
    if suffix and not output.is_dir() and (suffix == ".bvh") != (kind == "bvh"):
        raise CharfaceError(f"--format {kind} does not write a {suffix} file")
    if timecode and kind == "bvh":
        raise CharfaceError("--timecode is for a CSV. Leave it out.")
    return kind


def _report(written: Written, unit: str) -> None:
    rows = f"{written.rows} {unit}{'' if written.rows == 1 else 's'}"
    print(f"Wrote {printable(str(written.path))}: {rows}")
    if written.path.suffix.lower() in _NOT_TABLES:
        warn(f"{written.path.name} is only a CSV. For a glb or an fbx, give --character.")
    if any(written.unused_trim):
        trim_in, trim_out = written.unused_trim
        end = f" --end {trim_out:g}" if trim_out else ""
        print(f"For just its marked trim, give --no-pre-roll --start {trim_in:g}{end}")
    if written.sound:
        print(f"Wrote {printable(str(written.sound))}")
    if written.stale_sound:
        warn(
            f"{written.stale_sound} is from an earlier conversion, and Bake File would lay it. "
            "Write it anew with --sound, or remove it."
        )
    if written.untrimmed_sound:
        warn(
            f"{written.untrimmed_sound} starts before these rows, and Bake File would lay it "
            "with them. Give the CSV another name, and write its sound with --sound."
        )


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
    body: BodyOption = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="Plot from here.")] = 0.0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="Plot up to here.")] = None,
    input_fps: InputFpsOption = None,
    lip_sync: LipSyncOption = None,
    sound_only: SoundOnlyOption = False,
    jaw_strength: JawStrengthOption = None,
    lip_strength: LipStrengthOption = None,
    liveliness: LivelinessOption = None,
    seed: SeedOption = None,
    force: ForceOption = False,
) -> None:
    """Draw the curves by region, raw against finished."""
    from charface.offline.plot import plot as draw  # Matplotlib is slow to import

    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CharfaceError(f"{output} must end in .png, .svg or .pdf")
    arguments: Document = {"input_fps": rate_of(input_fps), "body": body}
    arguments |= lip_sync_arguments(
        lip_sync, sound_only, jaw_strength, lip_strength, liveliness, seed, performer
    )
    options = ProcessOptions.from_files(
        config, profile, chosen_face(face, solve), smoothing, **arguments
    )
    with reading(source, options) as recording:
        destination = Destination(output, [recording.path, *options.files], force).check()
        draw(recording, options, performer, (start, math.inf if end is None else end), destination)
    print(f"Wrote {printable(str(output))}")
