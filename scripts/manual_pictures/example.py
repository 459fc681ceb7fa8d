"""The example's files, and what the commands make of them. Each is made once in a folder."""

import subprocess
from pathlib import Path

from charface.shot.example import write_example
from tests.support import PROGRAMS

MESH, LINE, MARKERS = "example/hero.glb", "example/line.wav", "example/markers.json"


def made(folder: Path, command: str, output: str) -> str:
    """Run a command of charface in `folder`, unless its `output` is there. Return that name."""
    if not (folder / MESH).exists():
        write_example(folder / "example", force=False)
    if not (folder / output).exists():
        arguments = [*command.split(), "-o", output]
        subprocess.run([PROGRAMS / "charface", *arguments], cwd=folder, check=True)
    return output


def hero(folder: Path) -> str:
    """Return the name of the example's character with a face and a skeleton."""
    talking = made(folder, f"face rig {MESH} --markers {MARKERS}", "talking.glb")
    return made(folder, f"body rig {talking}", "hero.glb")
