"""The commands that make profiles: calibrate and teach."""

import contextlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from charface.calibration.guide import Cue, guide, profile_in_force, put_in_force
from charface.calibration.learn import CalibrationResult
from charface.calibration.samples import CalibrationClip, read_samples
from charface.cli.common import ForceOption, new_app
from charface.cli.reading import (
    INPUT_HELP,
    FaceOption,
    InputFpsOption,
    PerformerOption,
    chosen_face,
    rate_of,
    reading,
)
from charface.cli.remote import Connect, Port, address
from charface.errors import CharfaceError, printable
from charface.face.profile import Profile
from charface.face.tuning import SCORES
from charface.offline.options import ProcessOptions
from charface.profiles import (
    existing_profile,
    profile_folder,
    profile_path,
    profile_to_build_on,
    save_profile,
    undo_profile,
)
from charface.settings import Settings
from charface.util import backups, paths
from charface.util.overwriting import Destination
from charface.vision.config import WebcamSettings
from charface.wire import ops
from charface.wire.connection import Connection, NoDaemon, Refused
from charface.wire.messages import DEFAULT_PORT

app = new_app()

OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="PROFILE", help="If left out, it applies by name."),
]


@app.command()
def calibrate(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help=f"{INPUT_HELP} Its first second is rest."),
    ] = None,
    output: OutputOption = None,
    neutral_only: Annotated[
        bool, typer.Option("--neutral-only", help="Learn the rest pose, and keep the peaks.")
    ] = False,
    performer: PerformerOption = None,
    name: Annotated[
        str | None, typer.Option(metavar="PERFORMER", help="With INPUT: whom the profile is for.")
    ] = None,
    pace: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.5, max=10, help="Live: the time for a pose.")
    ] = 4.0,
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
    face: FaceOption = None,
    input_fps: InputFpsOption = None,
    force: ForceOption = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Put back the profile from before the last calibration.")
    ] = False,
) -> None:
    """Learn how a face rests and how far it moves. Without INPUT, it is live and guided."""
    if undo:
        if source:
            raise CharfaceError("--undo takes no INPUT. Give --performer NAME, or -o PROFILE.")
        _undo(output, performer or name, address(port, connect))
        return
    if source:
        with reading(source, ProcessOptions(input_fps=rate_of(input_fps))) as recording:
            _check_output(output, [source, recording.path], force)
            samples = read_samples(recording, performer, face=chosen_face(face, None))
        path = output or profile_path(name or samples.performer, samples.source)
        base = profile_to_build_on(path, name or samples.performer, samples.source, force)
        result = samples.calibrate(base, neutral_only)
        if not samples.opens_at_rest:
            print("It opens in mid-expression, so its calmest frames are taken as the rest.")
        _report_another_face(result)
        _save(result.profile, path, result.weak)
        return
    if face:
        raise CharfaceError("Live, the daemon's own estimator is calibrated: give --face to that.")
    with contextlib.closing(Connection(address(port, connect))) as daemon:
        base = profile_in_force(daemon, performer)
        if output and output.exists():
            _check_output(output, [], force)
            base = profile_to_build_on(output, base.performer, base.source, force)
        result = _prompt(guide(daemon, base, neutral_only, pace), base.performer)
        if output:
            _save(result.profile, output, [], advise=False)
        saved_path = put_in_force(daemon, result.profile)
    _report_another_face(result)
    _report_weak(result.weak)
    print(f"It is in use now, and the daemon keeps it as {printable(saved_path)}")
    print(f"To undo: charface calibrate --undo --performer {_quoted(base.performer)}")


def _undo(output: Path | None, performer: str | None, daemon_address: str) -> None:
    """Undo in the file `output`, or else in the daemon, or with none running in its folder."""
    reply: ops.UndoProfileReply | None = None
    if output:
        existing_profile(output, force=backups.has_backup(output))
        saved_path = backups.undo(output)
        reply = {"path": str(output), "restored": output.exists(), "kept": str(saved_path)}
        print("A daemon that uses this file reads it at its next start.")
    else:
        with contextlib.closing(Connection(daemon_address)) as daemon:
            try:
                reply = daemon.call(ops.UNDO_PROFILE, wait=5, performer=performer)
            except NoDaemon as error:
                if isinstance(error, Refused) or not daemon.is_local:
                    raise
                print(f"{error.cause}, so only the stored file changes.")
    if reply is None:
        reply = undo_profile(performer).as_reply()
    if reply["restored"]:
        print(printable(f"The previous profile is back in {reply['path']}"))
    else:
        print(printable(f"There was no profile before, so {reply['path']} is removed."))
    print(printable(f"The one that was undone is kept as {reply['kept']}"))


def _quoted(argument: object) -> str:
    return f'"{printable(str(argument))}"'


def _check_output(output: Path | None, inputs: list[Path], force: bool) -> None:
    """Apply the rule for outputs. Any profile counts as ours, since its own settings are kept."""
    if output:
        Destination(output, inputs, force=True).check()
        paths.require_writable(output)
        existing_profile(output, force)


def _prompt(cues: Iterator[Cue | CalibrationResult], performer: str) -> CalibrationResult:
    say, step = Console(highlight=False, markup=False).print, None
    say(f"Calibrating {printable(performer, 60)}.")
    while isinstance(cue := next(cues), Cue):
        if cue.step != step:
            say(f"{cue.step}/{cue.steps}  {cue.prompt}" if cue.step else cue.prompt, style="bold")
        if cue.note:
            say(f"  {cue.note}", style="green" if cue.good else "yellow")
        step = cue.step
    return cue


@app.command()
def teach(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="WEBCAM IPHONE ...", help="Recordings of one performance, in pairs."
        ),
    ],
    output: OutputOption = None,
    name: Annotated[
        str | None, typer.Option(metavar="PERFORMER", help="The webcam's performer name.")
    ] = None,
    input_fps: InputFpsOption = None,
    force: ForceOption = False,
) -> None:
    """Make a webcam read this face as an iPhone does."""
    from charface.calibration import teach as teaching  # SciPy is slow to import

    if len(inputs) % 2:
        raise CharfaceError("Give recordings in pairs: the webcam's, then the iPhone's")
    _check_output(output, inputs, force)
    pairs, made_by, options = [], None, ProcessOptions(input_fps=rate_of(input_fps))
    shape = None
    for webcam_path, phone_path in zip(inputs[::2], inputs[1::2], strict=True):
        with teaching.webcam_half(webcam_path) as webcam_file:
            webcam = _samples(webcam_file, "webcam", options)
        phone = _samples(phone_path, "livelink", options)
        pair = teaching.checked_pair(webcam, phone, webcam_path, phone_path)
        pairs.append(pair)
        made_by, shape = made_by or webcam.rest.made_by, shape or webcam.rest.shape
        name = name or (webcam.performer if webcam.source == "webcam" else None)
        sides = {
            True: "They are mirrored; the webcam keeps its own sides",
            False: "They have the same sides",
            None: "Nothing one-sided was performed, so they are taken as not mirrored",
        }
        print(printable(f"{webcam_path} and {phone_path}"))
        print(f"  {pair.seconds:.1f} s shared, offset {pair.offset:+.2f} s, ", end="")
        print(f"likeness {pair.correlation:.2f}. {sides[pair.mirrored]}.")
    before, after = teaching.held_out_errors(pairs, Settings().recipe())
    print(
        f"Control error (RMSE) on data that was not fitted: {before:.3f} before, {after:.3f} after"
    )
    if after >= before:
        raise CharfaceError("Teaching did not help, so nothing was saved. Record a longer pair.")
    path = output or profile_path(name or WebcamSettings().name, "webcam")
    base = profile_to_build_on(path, name, "webcam", force)
    if base.channels:
        print("The old rest values and peaks no longer fit, and were reset. Calibrate again.")
    _save(teaching.taught_profile(base, pairs, made_by, shape), path, [])


def _samples(path: Path, source: str, options: ProcessOptions) -> CalibrationClip:
    with reading(path, options) as recording:
        return read_samples(recording, prefer=source, face=SCORES)


def _save(profile: Profile, path: Path, weak: list[str], advise: bool = True) -> None:
    save_profile(profile, path)
    _report_weak(weak)
    print(f"Wrote {printable(str(path))}")
    if advise and path.absolute().parent == profile_folder().absolute():
        print(f"It applies to '{printable(profile.performer, 60)}' from the daemon's next start.")
        print(f"To undo: charface calibrate --undo --performer {_quoted(profile.performer)}")
        return
    if advise:
        print(f"Give it with --profile, or put it in {printable(str(profile_folder()))}")
    print(f"To undo that file: charface calibrate --undo -o {_quoted(path)}")


def _report_another_face(result: CalibrationResult) -> None:
    if result.another_face:
        print("The former profile was of another face, so its peaks and teaching were not kept.")


def _report_weak(weak: list[str]) -> None:
    if weak:
        print(textwrap.fill(f"Weak or not performed, so not rescaled: {', '.join(weak)}", 80))
