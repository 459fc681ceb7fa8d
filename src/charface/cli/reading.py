"""What the commands that read recordings share."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.progress import progress_bar
from charface.errors import printable
from charface.offline.options import Overrides
from charface.profiles import load_profile, stored_profiles
from charface.settings import Settings
from charface.takes.recordings import Recording, open_recording
from charface.webcam.model import download_model, model_at_hand
from charface.webcam.video import Video

INPUT_HELP = "A take, a Live Link Face CSV or take folder, a pcap or a video."
Performer = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")]
ProfileOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A calibration, to apply to every performer.")
]
SolveOption = Annotated[
    bool | None,
    typer.Option(help="Find the controls from a webcam's landmarks. The default is as recorded."),
]
DnaOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own head, instead of the demo's.")
]


def overrides_for(settings: Settings, from_file: bool, profile: Path | None) -> Overrides:
    """A take keeps its own settings and profiles, unless a settings file was given."""
    present = settings.recipe(stored_profiles().values())
    chosen = load_profile(profile) if profile else None
    return Overrides(present, from_file, profile=chosen, dna=settings.dna)


@contextlib.contextmanager
def reading(path: Path, warn: bool = True, settings: Settings | None = None) -> Iterator[Recording]:
    recording = open_recording(path)
    if isinstance(recording, Video):
        fetch_model()
        recording.settings = (settings or Settings()).webcam
    with progress_bar(printable(path.name, 40), lambda: recording.progress):
        yield recording
    for warning in recording.warnings if warn else ():
        print(printable(f"Warning: {path}: {warning}"), file=sys.stderr)


def fetch_model() -> Path:
    if path := model_at_hand():
        return path
    print("Downloading the face model (3.8 MB). This happens once.", file=sys.stderr)
    fractions = [0.0]
    with progress_bar("face_landmarker.task", lambda: fractions[-1]):
        return download_model(fractions.append)
