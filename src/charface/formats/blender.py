"""Finds the user's Blender, and has it read and write FBX by blender_bridge/rigging/headless.py."""

import contextlib
import importlib.util
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charface.errors import CharfaceError
from charface.formats.npz import read_arrays
from charface.util import paths

_FLATPAK = "org.blender.Blender"
_IN_A_FOLDER = ("", "blender.exe", "blender", "Contents/MacOS/Blender")
_IN_STEAM = ("blender.exe", "blender", "Blender.app/Contents/MacOS/Blender")


def _steam_libraries(home: Path) -> Iterator[Path]:
    """Yield Steam's usual folders, and the libraries on other drives that they list."""
    for steam in (
        Path(os.environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"), "Steam"),
        home / "Library/Application Support/Steam",
        home / ".local/share/Steam",
    ):
        yield steam
        with contextlib.suppress(OSError):
            listed = (steam / "steamapps/libraryfolders.vdf").read_text("utf-8", "replace")
            for path in re.findall(r'"path"\s+"(.+)"', listed):
                yield Path(path.replace("\\\\", "\\"))


def _installed() -> list[str]:
    """Return the programs in the usual places. Self-updating ones lead, then the newest."""
    home, program_files = Path.home(), os.environ.get("PROGRAMFILES", "C:/Program Files")
    places: list[tuple[Path | str, str]] = [
        (program_files, "Blender Foundation/Blender*/blender.exe"),
        ("/Applications", "Blender*.app/Contents/MacOS/Blender"),
        (home, "Applications/Blender*.app/Contents/MacOS/Blender"),
        ("/snap/bin", "blender"),
    ]

    def version(program: Path) -> tuple[float, ...]:
        found = re.search(r"Blender ?(\d+)\.(\d+)", str(program))
        return tuple(map(int, found.groups())) if found else (math.inf,)

    programs = [each for folder, pattern in places for each in Path(folder).glob(pattern)]
    for library in _steam_libraries(home):  # its drive may be locked, or gone
        in_steam = (library / "steamapps/common/Blender" / name for name in _IN_STEAM)
        programs += filter(paths.names_a_file, in_steam)
    programs.sort(key=version, reverse=True)
    for flatpaks in (home / ".local/share/flatpak", Path("/var/lib/flatpak")):
        programs += flatpaks.glob(f"exports/bin/{_FLATPAK}")  # last, as they are sandboxed
    return list(map(str, programs))


def find_blenders(named: str | None) -> list[str]:
    """Return the Blender that is named, or else all that can be found, the likeliest first."""
    if named := named or os.environ.get("CHARFACE_BLENDER"):
        inside = (str(Path(named, each)) for each in _IN_A_FOLDER)
        if not (found := next(filter(None, map(shutil.which, inside)), None)):
            raise CharfaceError(f"There is no Blender at {named}.")
        return [found]
    programs = [shutil.which("blender"), *_installed()]
    if importlib.util.find_spec("bpy"):
        programs.append(sys.executable)
    return list(dict.fromkeys(filter(None, programs)))


def find_blender(named: str | None) -> str:
    """Blender's program, or a Python that has the bpy package."""
    if not (programs := find_blenders(named)):
        raise CharfaceError(
            "FBX needs Blender 5.0 or later, and none was found. Install it, or say where it is "
            "with --blender, or use a .glb file, which needs none."
        )
    return sys.executable if sys.executable in programs else programs[0]


def is_flatpak(program: str) -> bool:
    """Whether this Blender runs in Flatpak's sandbox."""
    return Path(program).name == _FLATPAK


def scratch_folder(program: str) -> "tempfile.TemporaryDirectory[str]":
    """Make a folder that Blender can see. A Flatpak has a /tmp of its own."""
    parent = paths.home() / "cache" if is_flatpak(program) else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="charface-", dir=parent, ignore_cleanup_errors=True)


def script_command(program: str, script: Path, folder: Path, factory_settings: bool) -> list[str]:
    """Return the command that runs `script` with no window. Its last argument is `folder`."""
    if Path(program).name.lower().startswith("python"):
        flags = ["-P"]
    elif factory_settings:
        flags = ["--background", "--factory-startup", "--disable-autoexec", "--python"]
    else:
        flags = ["--background", "--python"]
    return [program, *flags, str(script), "--", str(folder)]


def run_job(
    blender: str | None, job: str, given: dict[str, Any], **arguments: Any
) -> dict[str, NDArray[Any]]:
    """Run a function of headless.py with the `given` arrays, and return those that it makes."""
    program = find_blender(blender)
    script = paths.shipped("blender_bridge") / "rigging" / "headless.py"
    with scratch_folder(program) as scratch:
        folder = Path(scratch)
        np.savez(folder / "given.npz", **given)
        (folder / "job.json").write_text(
            json.dumps({"job": job, **arguments}, default=os.path.abspath)
        )
        command = script_command(program, script, folder, factory_settings=True)
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if (folder / "made.npz").exists():
            return read_arrays(folder / "made.npz")
        if (folder / "error.txt").exists():
            reason = (folder / "error.txt").read_text("utf-8")
        else:
            reason = (result.stderr.strip().splitlines() or ["it stopped without a word"])[-1]
        raise CharfaceError(f"Blender could not do it: {reason}")
