"""`charface face rig`. It imports its work when it runs, since SciPy is slow to load."""

from pathlib import Path
from typing import Annotated

import typer

from charface.cli.characters import (
    BlenderOption,
    CharacterArgument,
    FrontOption,
    KeepEyesOption,
    KeepMouthOption,
    MarkersOption,
    UpOption,
    parsed_axis,
    picture_destination,
    report,
)
from charface.cli.common import ForceOption, new_app
from charface.cli.progress import print_step, step_bar
from charface.errors import CharfaceError, printable
from charface.util.overwriting import Destination

app = new_app("Give a head the shapes that let it speak, blink and smile.")


@app.command()
def rig(
    mesh: CharacterArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A glb, vrm or fbx.")
    ],
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Also draw the landmarks and test expressions."),
    ] = None,
    markers: MarkersOption = None,
    save_markers: Annotated[
        Path | None,
        typer.Option(metavar="FILE.json", help="Also write the points that it used, to correct."),
    ] = None,
    keep_mouth: KeepMouthOption = False,
    keep_eyes: KeepEyesOption = False,
    up: UpOption = None,
    front: FrontOption = None,
    blender: BlenderOption = None,
    force: ForceOption = False,
    print_steps: Annotated[bool, typer.Option("--print-steps", hidden=True)] = False,
) -> None:
    """Add those of ARKit's 52 shapes that a character lacks. All else in it stays."""
    from charface.autorig.face.job import FaceFiles, rig_face_file
    from charface.autorig.face.options import FaceOptions
    from charface.autorig.options import JobOptions

    face = FaceOptions(open_mouth=not keep_mouth, add_lids=not keep_eyes)
    options = JobOptions(up=parsed_axis(up), front=parsed_axis(front), blender=blender, face=face)
    inputs = [mesh, markers] if markers else [mesh]
    sheet = picture_destination(picture, inputs, force)
    if save_markers and save_markers.suffix.lower() != ".json":
        raise CharfaceError("--save-markers must end in .json")
    saved = Destination(save_markers, inputs, force).check() if save_markers else None
    files = FaceFiles(mesh, Destination(output, inputs, force).check(), markers, sheet, saved)
    with step_bar() as show_step:
        rigged = rig_face_file(files, options, _print_step if print_steps else show_step)
    report(rigged)
    written = [str(path) for path in (output, picture, save_markers) if path]
    print(printable(f"Wrote {', '.join(written)}."))


def _print_step(step: str, done: float) -> None:
    print_step(f"{step}, {done:.0%}")
