"""The commands behind Add Motion and Add IK Controls. Only the extension calls them."""

from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import new_app, warn
from charface.cli.progress import print_step
from charface.errors import printable
from charface.util.overwriting import Destination

app = new_app("Retarget a motion for the Blender extension.")


@app.command(hidden=True)
def strip(
    rig: Path,
    output: Annotated[Path, typer.Option("--output", "-o")],
    motion: Annotated[Path, typer.Option()],
    fps: Annotated[float, typer.Option()],
    clip: str | None = None,
    start: float | None = None,
    end: float | None = None,
    loop: int = 1,
    seconds: float | None = None,
    in_place: bool = False,
    arm_spacing: float = 0.0,
    blender: str | None = None,
) -> None:
    """Write the poses of a motion on an armature that Blender has described."""
    from charface.autorig.options import JobOptions
    from charface.autorig.strip_job import make_strip
    from charface.character.motion_editing import MotionOptions

    playback = MotionOptions(
        start=start, end=end, loop=loop, in_place=in_place, seconds=seconds, fps=fps
    )
    options = JobOptions(blender=blender, clip=clip, playback=playback, arm_spacing=arm_spacing)
    target = Destination(output, [rig, motion], False).check()
    notes, warnings = make_strip(rig, motion, target, options, print_step)
    for note in notes:
        print(printable(note))
    warn(*warnings)


@app.command(hidden=True)
def limbs(rig: Path, output: Annotated[Path, typer.Option("--output", "-o")]) -> None:
    """Write the arms and legs of an armature that Blender has described."""
    from charface.autorig.limb_job import find_limbs

    find_limbs(rig, Destination(output, [rig], False).check())
