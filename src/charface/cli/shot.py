"""The flags and the printing of `convert --character`.

It imports its work when it runs, since SciPy is slow to load.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from charface.cli.characters import parsed_axis
from charface.cli.common import warn
from charface.cli.progress import progress_bar
from charface.errors import CharfaceError, printable
from charface.offline.options import ProcessOptions
from charface.targets.mapping import Mapping

if TYPE_CHECKING:
    from charface.autorig.options import JobOptions

CharacterOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write a shot on this mesh, which is rigged if need be."),
]
MotionOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE|idle|walk|talk|none", help="For a shot's body. It is looped."),
]


class ShotFlags(NamedTuple):
    """The flags of `convert` that only a shot has, as they were typed."""

    motion: Path | None
    clip: str | None
    in_place: bool
    arm_spacing: float
    height: float | None
    up: str | None
    front: str | None
    markers: Path | None
    keep_mouth: bool
    keep_eyes: bool
    engine: str | None
    blender: str | None

    def check_unused(self) -> None:
        """Refuse any of them, since there is no character."""
        for name, value in self._asdict().items():
            if value:
                raise CharfaceError(f"--{name.replace('_', '-')} is for a shot. Give --character.")

    def job_options(self) -> "JobOptions":
        """Return what they say of the rigs and the motion."""
        from charface.autorig.face.options import FaceOptions
        from charface.autorig.options import JobOptions
        from charface.character.motion_editing import MotionOptions

        return JobOptions(
            up=parsed_axis(self.up),
            front=parsed_axis(self.front),
            height=self.height,
            blender=self.blender,
            motion=self.motion,
            clip=self.clip,
            playback=MotionOptions(in_place=self.in_place),
            arm_spacing=self.arm_spacing,
            face=FaceOptions(open_mouth=not self.keep_mouth, add_lids=not self.keep_eyes),
        )


def check_no_table(inputs: list[Path], kind: str, sound: Path | None, timecode: bool) -> None:
    """Refuse what only a conversion to CSV can do."""
    if len(inputs) > 1:
        raise CharfaceError("A shot is made from one recording. Convert them in turn.")
    if sound:
        raise CharfaceError("A shot's WAV is written beside it, by its name. Leave --sound out.")
    if timecode or kind.strip().lower() != "controls":
        flag = "--timecode" if timecode else "--format"
        raise CharfaceError(f"{flag} is for a CSV. Leave it out, or --character.")


def write_shot(
    recording: Path,
    character: Path,
    output: Path,
    process: ProcessOptions,
    performer: str | None,
    target: Mapping | None,
    flags: ShotFlags,
    force: bool,
) -> None:
    """Make a shot behind one progress bar, and print what there is to say of it."""
    from charface.shot.job import ShotJob, make_shot
    from charface.shot.progress import Progress

    job = ShotJob(
        recording,
        character,
        output,
        process,
        flags.job_options(),
        performer,
        target,
        flags.markers,
        flags.engine,
        force,
    )
    progress = Progress()
    with progress_bar(lambda: progress.step, progress.fraction):
        shot = make_shot(job, progress)
    for note in shot.notes:
        print(printable(note))
    warn(*shot.warnings)
    frames = "frame" if shot.frames == 1 else "frames"
    length = f"{shot.frames:,} {frames} at {shot.fps:.5g} fps"
    print(printable(f"Wrote {job.output}: the clip {shot.clip!r}, {length}."))
    if shot.sound:
        print(printable(f"Wrote {shot.sound}"))
