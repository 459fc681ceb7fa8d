"""The commands about a head: dna, bind, mapping build and render."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from charface.cli.common import ForceOption, new_app, warn
from charface.cli.progress import progress_bar
from charface.cli.reading import (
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
    fetch_model,
    lip_sync_arguments,
    rate_of,
    reading,
)
from charface.errors import CharfaceError, printable
from charface.offline.options import ProcessOptions
from charface.offline.process import process
from charface.offline.resample import parse_fps
from charface.offline.soundtrack import audio_of
from charface.render.head import HeadMesh
from charface.rig import Rig
from charface.rig.dna import DEMO_HEAD
from charface.settings import Settings, load_settings
from charface.targets.mapping import mapping_text
from charface.targets.metahuman import build_mapping, fit_mapping
from charface.util.documents import Document
from charface.util.overwriting import Destination

app = new_app()
mapping = new_app("Make a mapping for your own rig.")


@app.command()
def dna(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The demo head, if left out.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings that name your own mapping.")
    ] = None,
) -> None:
    """Show a head's counts and controls, and how the mapping fits it."""
    rig, given = Rig.load(file), load_settings(config).recipe().mapping
    layers = rig.logic.dna
    description = layers.description
    lines = [f"{description.name}: DNA 2.{layers.version}, family {description.database}"]
    counts = {
        "GUI controls": len(rig.gui_names),
        "raw controls": len(rig.raw_names),
        "PSDs": layers.behaviour.psd_count,
        "RBF solvers": len(layers.rbf.solvers),
        "networks": len(layers.learnt.networks),
        "joints": len(rig.joint_names),
        "blend shape channels": len(rig.channel_names),
        "animated maps": len(rig.map_names),
        "meshes": len(rig.mesh_names),
        "LODs": rig.lod_count,
    }
    lines += [f"{count:>6} {what}" for what, count in counts.items()]
    driven: set[str] = set()
    try:
        fitted, renamed, missing = fit_mapping(given, rig)
        driven = set(fitted.axes)
    except CharfaceError:
        renamed, missing = {}, []
    lines += [""] + [
        f"{name:<40}{low:>4g} to {high:<4g}{'driven' if name in driven else '-'}"
        for name, (low, high) in zip(rig.gui_names, rig.gui_ranges, strict=True)
    ]
    lines += [
        "",
        f"The mapping drives {len(driven)}, and leaves {len(rig.gui_names) - len(driven)} unused.",
    ]
    lines += [
        f"It names {old} wrongly: charface-daemon --dna makes that {new}."
        for old, new in renamed.items()
    ]
    lines += [f"It names {axis}, which this rig lacks." for axis in missing]
    if rig.logic.unsupported:
        lines.append(f"It can be driven, but not shown or solved. It uses {rig.logic.unsupported}")
    print(*map(printable, lines), sep="\n")


@app.command()
def bind(
    file: Annotated[Path, typer.Argument(metavar="FILE.dna", help="The head's DNA.")],
    picture: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.png", help="The picture to check."),
    ] = None,
    pictures: Annotated[
        int, typer.Option(metavar="N", min=120, max=20_000, help="More is slower, and truer.")
    ] = 2400,
    force: ForceOption = False,
) -> None:
    """Prepare a head for --solve: find MediaPipe's landmarks on it, and how they move."""
    from charface.vision.bind.measure import bind as make_binding  # SciPy is slow to import
    from charface.vision.binding import cache_path, fingerprint, save_binding

    if picture and picture.suffix.lower() != ".png":
        raise CharfaceError("-o names the picture to check, and must end in .png")
    rig, progress = Rig.load(file), [0.0]
    head, path = HeadMesh(rig), cache_path(file)
    output = Destination(picture or path.with_suffix(".png"), [file], force or not picture).check()
    if pictures < 1200:
        warn("so few pictures only try it out, and give false motion.")
    fitted, model = fit_mapping(Settings().recipe().mapping, rig).mapping, fetch_model()
    print(f"Showing MediaPipe {pictures} pictures of {printable(file.name)}. This takes minutes.")
    with progress_bar("Measuring", lambda: progress[-1]):
        binding, check = make_binding(
            head, fitted, load_settings().webcam.tracker, model, pictures, progress.append
        )
    save_binding(binding, path)
    axes = np.unique(np.nonzero(rig.gui_ranges)[0][binding.responses.any(axis=1)])
    print(f"Measured {len(axes)} of {len(rig.gui_names)} controls. The rest stay with the mapping.")
    print(f"The binding is kept as {printable(str(path))}")
    if binding.dna == fingerprint(DEMO_HEAD):
        print("This is the demo head, for which the solver keeps to the binding that ships.")
    with output.writing() as partial:
        check.save(partial, "PNG")
    print(f"Check that the green points sit in their rings: {printable(str(output.path))}")


@mapping.command()
def build(
    dna: Annotated[Path, typer.Option(metavar="FILE", help="The head's DNA.")],
    poses: Annotated[Path, typer.Option(metavar="FILE", help="ARKit poses, from ARKitRemap.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.json", help="Or it is printed.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Turn poses of raw controls into a mapping of this rig's face board."""
    if output and output.suffix.lower() != ".json":
        raise CharfaceError("-o must end in .json")
    built, dropped = build_mapping(poses, Rig.load(dna), Settings().recipe().mapping)
    for line in dropped:
        typer.echo(printable(f"Dropped. {line}"), err=output is None)
    if output is None:
        print(mapping_text(built), end="")
        return
    with Destination(output, [dna, poses], force).writing() as partial:
        partial.write_text(mapping_text(built), "utf-8")
    print(printable(f"Wrote {output}: {len(built.channels)} channels on {len(built.axes)} axes"))


@app.command()
def render(
    source: InputArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.mp4|.gif|.png")],
    dna: DnaOption = None,
    fps: Annotated[str, typer.Option(metavar="N")] = "25",
    size: Annotated[int, typer.Option(metavar="PIXELS", min=32, max=2048)] = 400,
    start: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="For a .png, the moment.")
    ] = None,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", min=0)] = None,
    smoothing: SmoothingOption = None,
    performer: PerformerOption = None,
    config: Config = None,
    profile: ProfileOption = None,
    solve: SolveOption = None,
    face: FaceOption = None,
    input_fps: InputFpsOption = None,
    lip_sync: LipSyncOption = None,
    sound_only: SoundOnlyOption = False,
    jaw_strength: JawStrengthOption = None,
    lip_strength: LipStrengthOption = None,
    liveliness: LivelinessOption = None,
    seed: SeedOption = None,
    force: ForceOption = False,
) -> None:
    """Show a recording on a head, with its sound. A .png shows its liveliest moment."""
    from charface.offline import movie

    kind, rate = output.suffix.lower(), parse_fps(fps)
    if kind not in (".mp4", ".gif", ".png"):
        raise CharfaceError("-o must end in .mp4, .gif or .png")
    head, progress = HeadMesh(Rig.load(dna)), [0.0]
    arguments: Document = {"rig": head.rig, "fps": rate, "input_fps": rate_of(input_fps)}
    arguments |= lip_sync_arguments(
        lip_sync, sound_only, jaw_strength, lip_strength, liveliness, seed, performer
    )
    options = ProcessOptions.from_files(
        config, profile, chosen_face(face, solve), smoothing, **arguments
    )
    destination = Destination(output, [source, *options.files], force).check()
    with reading(source, options) as recording:
        performance = movie.Performance.of(process(recording, options, performer), head.rig, rate)
        frames, sound = performance.frames(start, end, kind), None
        if kind == ".mp4":
            sound = audio_of(recording, performance.track, frames[0] / rate, len(frames) / rate)
    with progress_bar("Rendering", lambda: progress[-1]):
        movie.save(
            performance.pictures(head, frames, size, progress.append), destination, rate, sound
        )
    print(f"Wrote {printable(str(output))}")
