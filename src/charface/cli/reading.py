"""What the commands that read recordings share."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.progress import progress_bar
from charface.errors import CharfaceError, printable
from charface.face.estimator_table import ESTIMATORS
from charface.face.tuning import SCORES, SOLVER, BodyMode, LipSync
from charface.offline.options import ProcessOptions, SmoothingMode
from charface.offline.resample import parse_fps
from charface.offline.saved_settings import saved_settings_notice
from charface.recording.base import Recording
from charface.recording.recordings import open_recording
from charface.util.documents import Document, look_up, validate
from charface.vision.diagnose import require_vision
from charface.vision.model import download_model, find_model

INPUT_HELP = "A take, a Live Link Face CSV, folder or zip, another table, a pcap, video or sound."
InputArgument = Annotated[Path, typer.Argument(metavar="INPUT", help=INPUT_HELP)]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings to use instead of the take's own.")
]
SmoothingOption = Annotated[
    SmoothingMode | None,
    typer.Option(
        case_sensitive=False,
        help="offline looks ahead. The default is as recorded; offline for a sound, --solve, "
        "--body or a BVH.",
    ),
]
InputFpsOption = Annotated[
    str | None, typer.Option(metavar="N", help="The frame rate of a file that states none.")
]
PerformerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed if there are several.")
]
ProfileOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A calibration, to apply to every performer.")
]
SolveOption = Annotated[
    bool | None,
    typer.Option(help="Find the controls from a webcam's landmarks. The default is as recorded."),
]
FaceOption = Annotated[
    str | None,
    typer.Option(
        metavar=f"[{'|'.join(ESTIMATORS)}]",
        help="How a webcam's landmarks become channels. --solve means solver.",
    ),
]
DnaOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own head, instead of the demo's.")
]
BodyOption = Annotated[
    BodyMode | None,
    typer.Option(
        case_sensitive=False,
        help="Solve the body and hands too: upper is for a desk. The default is as recorded.",
    ),
]
_LIP_SYNC = "Lip sync"  # the heading of these in --help
LipSyncOption = Annotated[
    bool | None,
    typer.Option(
        help="Fuse the recording's sound with its face. The default is as recorded.",
        rich_help_panel=_LIP_SYNC,
    ),
]
SoundOnlyOption = Annotated[
    bool,
    typer.Option("--sound-only", help="Ignore a video's pictures.", rich_help_panel=_LIP_SYNC),
]


def _strength_option(meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="0..2", help=f"{meaning} The default is 1.", rich_help_panel=_LIP_SYNC
    )
    return option


JawStrengthOption = Annotated[float | None, _strength_option("How far speech opens the jaw.")]
LipStrengthOption = Annotated[float | None, _strength_option("How far speech shapes the lips.")]
LivelinessOption = Annotated[
    float | None, _strength_option("Blinks, gaze, brows and head, for a voice alone. 0 is off.")
]
SeedOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="For other blinks and glances.", rich_help_panel=_LIP_SYNC),
]


def lip_sync_arguments(
    enabled: bool | None,
    sound_only: bool,
    jaw_strength: float | None,
    lip_strength: float | None,
    liveliness: float | None,
    seed: int | None,
    performer: str | None,
) -> Document:
    """Return the flags as `ProcessOptions` takes them. --lip-sync is for the chosen performer."""
    flags = {
        "enabled": enabled,
        "jaw_strength": jaw_strength,
        "lip_strength": lip_strength,
        "liveliness": liveliness,
        "seed": seed,
        "performer": performer if enabled else None,
    }
    changes = {name: value for name, value in flags.items() if value is not None}
    validate(LipSync, changes, "Lip sync")
    return {"lip_sync": changes, "sound_only": sound_only}


def rate_of(typed: str | None) -> float | None:
    """Parse a frame rate from the command line, if one was given."""
    return None if typed is None else parse_fps(typed)


def chosen_face(face: str | None, solve: bool | None) -> str | None:
    """Return the estimator that --face, --solve or --no-solve names, if any does."""
    if face is not None:
        look_up(ESTIMATORS, face, "estimator")
        face = face.strip().lower()
        if solve is not None and solve != (face == SOLVER):
            raise CharfaceError(f"--face {face} contradicts --{'' if solve else 'no-'}solve")
        return face
    if solve is None:
        return None
    return SOLVER if solve else SCORES


@contextlib.contextmanager
def reading(
    path: Path, options: ProcessOptions | None = None, warn: bool = True
) -> Iterator[Recording]:
    """Open a recording, show a progress bar while it is read, and print its warnings after."""
    recording = options.open(path) if options else open_recording(path)
    if recording.needs_tracking:
        fetch_model()
        if options and options.tracks_body:
            _fetch_body_models()
    with progress_bar(printable(path.name, 40), lambda: recording.progress):
        yield recording
    if not warn:
        return
    if options and (notice := saved_settings_notice(recording, options)):
        print(printable(f"Note: {path}: {notice}"), file=sys.stderr)
    for warning in recording.warnings:
        print(printable(f"Warning: {path}: {warning}"), file=sys.stderr)


def fetch_model() -> Path:
    """Return the face model's path, and download it with a progress bar if need be."""
    require_vision()
    if path := find_model():
        return path
    print("Downloading the face model (3.8 MB). This happens once.", file=sys.stderr)
    return _with_progress("face_landmarker.task", download_model)


def _fetch_body_models() -> None:
    from charface.vision.body.models import download_models, find_models

    if not find_models():
        print("Downloading the body's models (36 MB). This happens once.", file=sys.stderr)
        _with_progress("The body's models", download_models)


def _with_progress(label: str, download: Callable[[Callable[[float], None]], Path]) -> Path:
    fractions = [0.0]
    with progress_bar(label, lambda: fractions[-1]):
        return download(fractions.append)
