"""The arguments and the printing that the commands on characters share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from charface.cli.common import warn
from charface.errors import CharfaceError, printable
from charface.util.overwriting import Destination

if TYPE_CHECKING:
    from charface.character.model import Character
    from charface.geometry.arrays import Float64Array


def _known_engine(text: str | None) -> str | None:
    if text is None:
        return None
    from charface.formats.fbx import ENGINES

    if (engine := text.strip().lower()) not in ENGINES:
        raise CharfaceError(f"--engine must be one of {', '.join(ENGINES)}.")
    return engine


CharacterArgument = Annotated[
    Path, typer.Argument(metavar="CHARACTER", help="A glb, gltf, vrm, fbx, obj, stl, ply or npz.")
]
BlenderOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="Blender, for FBX, if it is not found.")
]
EngineOption = Annotated[
    str | None,
    typer.Option(
        metavar="unity|unreal|godot", help="Where an FBX will go.", callback=_known_engine
    ),
]
HeightOption = Annotated[
    float | None, typer.Option(metavar="METRES", help="Scale the character to this height.")
]
ArmSpacingOption = Annotated[
    float, typer.Option(metavar="DEGREES", help="Hold the arms this much further from the trunk.")
]
UpOption = Annotated[
    str | None, typer.Option(metavar="AXIS", help="Such as Y or -Z. Found, if left out.")
]
FrontOption = Annotated[str | None, typer.Option(metavar="AXIS", help="The way it faces.")]
MarkersOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Twelve points, for a face that is not found.")
]
KeepMouthOption = Annotated[
    bool, typer.Option("--keep-mouth", help="Do not cut a sealed mouth open.")
]
KeepEyesOption = Annotated[
    bool, typer.Option("--keep-eyes", help="Do not add lids to painted eyes.")
]


def parsed_axis(text: str | None) -> "Float64Array | None":
    """Return the direction, (3,), that `--up` or `--front` names, if it was given."""
    from charface.character.axes import parse_axis

    return None if text is None else parse_axis(text)


def picture_destination(path: Path | None, inputs: list[Path], force: bool) -> Destination | None:
    """Check the file that `--picture` names, if it was given."""
    if path is None:
        return None
    if path.suffix.lower() != ".png":
        raise CharfaceError("--picture must end in .png")
    return Destination(path, inputs, force).check()


def report(character: "Character") -> None:
    """Print what the passes have to say."""
    for note in character.notes:
        print(printable(note))
    warn(*character.warnings)
