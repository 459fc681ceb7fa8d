"""Exports characters from the user's scene, with its sound."""

import json
import shutil
import subprocess
import sys
import tempfile
import uuid
import wave
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...common.objects import scene_fps
from .facing import turn_to_front
from .floor import buried_depth
from .sampling import Arrays, restoring, sample
from .size import resizing

_HEADLESS = Path(__file__).parents[1] / "headless.py"


def export_shot(
    characters: dict[Any, list[Any]],
    target: Path,
    clip: str,
    engine: str,
    overwrite: bool,
    on_floor: bool,
    height: float,
) -> tuple[list[Path], list[str]]:
    """Write meshes, listed by their rig, to `target`, and any sound beside it.

    `height` is in metres, or 0 to leave a plausible size alone. Returns the files and warnings.
    Raises RuntimeError or OSError, and then no file has changed.
    """
    scene, wav = bpy.context.scene, target.with_suffix(".wav")
    frames = range(scene.frame_start, scene.frame_end + 1)
    if len(frames) < 2:
        raise RuntimeError("The scene's range is one frame. Set its Start and End in the timeline")
    sounds, warnings = _audible_sounds(scene), []
    _check_targets([target, wav] if sounds else [target], overwrite)
    fps = scene_fps(scene)
    unit = 1 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length
    objects = list({*characters, *(mesh for meshes in characters.values() for mesh in meshes)})
    for each in objects:
        each.update_from_editmode()
    with tempfile.TemporaryDirectory(prefix="charface-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        made = {target: folder / target.name}
        if sounds:
            made[wav] = folder / "shot.wav"
            warnings += _missing_sounds(sounds)
            _mix_down(made[wav], (len(frames) - 1) / fps)
        elif wav.exists():
            warnings.append(f"The scene has no sound, so {wav.name} is not from this export.")
        given = sample(objects, frames) | _unsaved_pixels()
        scale, said = resizing(characters, given, unit, height)
        unit *= scale
        warnings += said + turn_to_front(characters, given)
        if on_floor and (depth := buried_depth(characters, given)):
            for each in objects:
                given[f"world.{each.name}"][:, 2, 3] += depth
            lift = f"{depth * unit:.3g} m"
            warnings.append(f"It was under the floor, and is lifted by {lift} to stand on it.")
        source = str(folder / "shot.blend")
        overrides = {
            each.override_library.hierarchy_root for each in objects if each.override_library
        }
        bpy.data.libraries.write(
            source, {*objects, *overrides} - {None}, path_remap="ABSOLUTE", fake_user=True
        )
        job = {
            "job": "export_shot",
            "source": source,
            "target": str(made[target]),
            "characters": {rig.name: [m.name for m in own] for rig, own in characters.items()},
            "clip": clip,
            "engine": engine,
            "fps": fps,
            "unit": unit,
        }
        warnings += _run(job, given, folder)
        _deliver(made)
    return list(made), warnings


def _check_targets(targets: list[Path], overwrite: bool) -> None:
    if not targets[0].parent.is_dir():
        raise RuntimeError(f"There is no folder {targets[0].parent}")
    played = {Path(bpy.path.abspath(each.filepath)).resolve() for each in bpy.data.sounds}
    for path in (each for each in targets if each.exists()):
        if path.is_dir() or path.resolve() in played:
            what = "a folder" if path.is_dir() else "a sound that this scene plays"
            raise RuntimeError(f"{path.name} is {what}. Choose another name")
        if not overwrite:
            raise RuntimeError(f"{path.name} exists. Choose another name, or tick Overwrite")


def _audible_sounds(scene: Any) -> list[Any]:
    return [
        strip
        for strip in getattr(scene.sequence_editor, "strips_all", ())
        if strip.type == "SOUND" and strip.sound and not strip.mute
        if strip.frame_final_start < scene.frame_end and strip.frame_final_end > scene.frame_start
    ]


def _missing_sounds(strips: list[Any]) -> list[str]:
    unpacked = {strip.sound for strip in strips if not strip.sound.packed_file}
    paths = [Path(bpy.path.abspath(each.filepath, library=each.library)) for each in unpacked]
    return [f"The sound {path.name!r} was not found." for path in paths if not path.exists()]


def _mix_down(path: Path, seconds: float) -> None:
    """Mix the scene's sound from its first frame, for as long as the clip's keys last."""
    mixed = path.with_name("mixed.wav")
    with restoring(bpy.context.scene):
        bpy.ops.sound.mixdown(filepath=str(mixed), container="WAV", codec="PCM", format="S16")
    with wave.open(str(mixed)) as source, wave.open(str(path), "wb") as result:
        count = round(seconds * source.getframerate())
        size = count * source.getnchannels() * source.getsampwidth()
        result.setparams(source.getparams())
        result.writeframes(source.readframes(count).ljust(size, b"\0"))


def _unsaved_pixels() -> Arrays:
    """Return the images that were painted and not saved, which a .blend does not hold."""
    arrays = {}
    for image in (each for each in bpy.data.images if each.is_dirty and each.channels == 4):
        pixels = np.empty((image.size[1], image.size[0], image.channels), "f4")
        image.pixels.foreach_get(pixels.ravel())
        arrays[f"pixels.{image.name}"] = pixels
    return arrays


def _run(job: dict[str, Any], given: Arrays, folder: Path) -> list[str]:
    """Have another Blender do a job of headless.py, and return its warnings."""
    (folder / "job.json").write_text(json.dumps(job))
    np.savez(folder / "given.npz", **given)
    flags = ["--background", "--factory-startup", "--disable-autoexec", "--python"]
    # As a Python module, Blender has no program of its own.
    program = [bpy.app.binary_path, *flags] if bpy.app.binary_path else [sys.executable, "-P"]
    result = subprocess.run(
        [*program, str(_HEADLESS), "--", str(folder)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if (folder / "made.npz").exists():
        with np.load(folder / "made.npz") as made:
            return list(made["warnings"].tolist())
    error = folder / "error.txt"
    reason = error.read_text("utf-8") if error.exists() else result.stderr.strip()
    raise RuntimeError(f"Blender could not write it: {(reason or 'it stopped').splitlines()[-1]}")


def _deliver(made: dict[Path, Path]) -> None:
    """Put each file at its target: all of them, or else none."""
    tag = uuid.uuid4().hex[:8]
    new, old = (
        {target: target.with_name(f"{target.name}.{tag}.{kind}") for target in made}
        for kind in ("new", "old")
    )
    placed = []
    try:
        for target, source in made.items():
            shutil.copyfile(source, new[target])
        for target in made:
            if target.exists():
                target.replace(old[target])
            new[target].replace(target)
            placed.append(target)
    except OSError:
        for target in made:
            if old[target].exists():
                old[target].replace(target)
            elif target in placed:
                target.unlink()
            new[target].unlink(missing_ok=True)
        raise
    for path in old.values():
        path.unlink(missing_ok=True)
