"""charface calibrate, and charface teach"""

import contextlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console

from charface.calibration.guide import Cue, guide, profile_in_force, put_in_force
from charface.calibration.learn import SCALED, Learnt, learn
from charface.calibration.samples import REST_SECONDS, Samples, read_samples
from charface.cli.common import new_app
from charface.cli.reading import INPUT_HELP, Performer, reading
from charface.cli.remote import Connect, Port, address
from charface.errors import CharfaceError, printable
from charface.face.channels import SIDES, SLOT, Source
from charface.face.profile import Profile, Response
from charface.profiles import load_profile, place_for, profile_folder, save_profile
from charface.settings import Settings, Webcam
from charface.webcam.video import SUFFIXES
from charface.wire.connection import Connection
from charface.wire.messages import DEFAULT_PORT

app = new_app()

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="PROFILE", help="If left out, it applies by name."),
]


@app.command()
def calibrate(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help=f"{INPUT_HELP} Its first second is rest."),
    ] = None,
    output: Output = None,
    neutral_only: Annotated[
        bool, typer.Option("--neutral-only", help="Learn the rest pose, and keep the peaks.")
    ] = False,
    performer: Performer = None,
    name: Annotated[
        str | None, typer.Option(metavar="PERFORMER", help="With INPUT: whom the profile is for.")
    ] = None,
    pace: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.5, max=10, help="Live: the time for a pose.")
    ] = 4.0,
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
) -> None:
    """Learn how a face rests and how far it moves. Without INPUT, it is live and guided."""
    if source:
        with reading(source) as recording:
            samples = read_samples(recording, performer)
        path = output or place_for(name or samples.performer, samples.source)
        base = _existing(path, name or samples.performer, samples.source)
        motions = {} if neutral_only else dict.fromkeys(SCALED, samples.raw)
        learnt = learn(base, samples.raw[samples.time < REST_SECONDS], motions, samples.rest_shape)
        _save(learnt.profile, path, learnt.weak)
        return
    with contextlib.closing(Connection(address(port, connect))) as daemon:
        base = profile_in_force(daemon, performer)
        if output and output.exists():
            base = _existing(output, base.performer, base.source)
        learnt = _prompt(guide(daemon, base, neutral_only, pace), base.performer)
        if output:
            _save(learnt.profile, output, [], advise=False)
        kept = put_in_force(daemon, learnt.profile)
    _report_weak(learnt.weak)
    print(f"It is in use now, and the daemon keeps it as {printable(kept)}")


def _prompt(cues: Iterator[Cue | Learnt], performer: str) -> Learnt:
    say, step = Console(highlight=False, markup=False).print, None
    say(f"Calibrating {printable(performer, 60)}.")
    while isinstance(cue := next(cues), Cue):
        if cue.step != step:
            say(f"{cue.step}/{cue.steps}  {cue.prompt}" if cue.step else cue.prompt, style="bold")
        if cue.note:
            say(f"  {cue.note}", style="green" if cue.note == "Good" else "yellow")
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
    output: Output = None,
    name: Annotated[
        str | None, typer.Option(metavar="PERFORMER", help="The webcam's performer name.")
    ] = None,
) -> None:
    """Make a webcam read this face as an iPhone does."""
    from charface.calibration.sync import pair_up  # SciPy is slow to import
    from charface.calibration.teach import fit, held_out_errors

    if len(inputs) % 2:
        raise CharfaceError("Give recordings in pairs: the webcam's, then the iPhone's")
    pairs = []
    for webcam_path, phone_path in zip(inputs[::2], inputs[1::2], strict=True):
        webcam, phone = _samples(webcam_path, "webcam"), _samples(phone_path, "livelink")
        both = f"{webcam_path} and {phone_path}"
        if phone.source == "webcam" or (_like_mediapipe(phone) and not _like_mediapipe(webcam)):
            raise CharfaceError(
                f"{phone_path} is a webcam's. In each pair, the iPhone's is second."
            )
        if webcam.raw.shape == phone.raw.shape and (webcam.raw == phone.raw).all():
            raise CharfaceError(f"{both} hold the same numbers. The first must be the webcam's.")
        try:
            pairs.append(pair := pair_up(webcam, phone))
        except CharfaceError as error:
            raise CharfaceError(f"Cannot learn from {both}: {error}") from None
        name = name or (webcam.performer if webcam.source == "webcam" else None)
        sides = {
            True: "They are mirrored; the webcam keeps its own sides",
            False: "They have the same sides",
            None: "Nothing one-sided was performed, so they are taken as not mirrored",
        }
        print(printable(both))
        print(f"  {pair.seconds:.1f} s shared, offset {pair.offset:+.2f} s, ", end="")
        print(f"likeness {pair.likeness:.2f}. {sides[pair.mirrored]}.")
    before, after = held_out_errors(pairs, Settings().recipe())
    print(
        f"Control error (RMSE) on data that was not fitted: {before:.3f} before, {after:.3f} after"
    )
    if after >= before:
        raise CharfaceError("Teaching did not help, so nothing was saved. Record a longer pair.")
    taught = fit(*(np.concatenate([pair[side] for pair in pairs]) for side in (0, 1)))
    path = output or place_for(name or Webcam().name, "webcam")
    base = _existing(path, name, "webcam")
    if base.channels:
        print("The old rest values and peaks no longer fit, and were reset. Calibrate again.")
    fresh = Response().model_dump(include={"rest", "peak"})
    channels = {channel: each.model_copy(update=fresh) for channel, each in base.channels.items()}
    _save(base.model_copy(update={"taught": taught, "channels": channels}), path, [])


def _like_mediapipe(samples: Samples) -> bool:
    """A phone always sees some motion in these, and MediaPipe never does."""
    dead = [SLOT[name + side] for name in ("CheekSquint", "NoseSneer") for side in SIDES]
    return bool(samples.raw[:, dead].max() < 0.01)


def _samples(path: Path, source: Source) -> Samples:
    """A take folder holds both halves of a pair."""
    if source == "webcam" and path.is_dir():
        path = next(
            (file for file in sorted(path.iterdir()) if file.suffix.lower() in SUFFIXES), path
        )
    with reading(path) as recording:
        return read_samples(recording, prefer=source)


def _existing(path: Path, performer: str | None, source: Source) -> Profile:
    """What is already in `path` is built on. A file that is no profile is never replaced."""
    if not path.exists():
        return Profile(version=1, performer=performer or Webcam().name, source=source)
    try:
        profile = load_profile(path)
    except CharfaceError as error:
        raise CharfaceError(f"{error}. It was left as it is: choose another -o.") from None
    if profile.source != source and not profile.taught:
        raise CharfaceError(f"{path} is a profile for {profile.source}, not {source}")
    return profile.model_copy(update={"performer": performer}) if performer else profile


def _save(profile: Profile, path: Path, weak: list[str], advise: bool = True) -> None:
    save_profile(profile, path)
    _report_weak(weak)
    print(f"Wrote {printable(str(path))}")
    if advise and path.absolute().parent == profile_folder().absolute():
        print(f"It applies to '{printable(profile.performer, 60)}' from the daemon's next start.")
    elif advise:
        print(f"Give it with --profile, or put it in {printable(str(profile_folder()))}")


def _report_weak(weak: list[str]) -> None:
    if weak:
        print(textwrap.fill(f"Weak or not performed, so not rescaled: {', '.join(weak)}", 80))
