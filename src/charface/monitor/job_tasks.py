"""What the worker process does for each task. It calls what the commands call."""

from dataclasses import replace
from pathlib import Path

import msgpack

from charface.autorig.face.options import FaceOptions
from charface.autorig.face.rig_pass import make_face_rig
from charface.autorig.options import JobOptions
from charface.character.model import Character
from charface.errors import CharfaceError
from charface.formats.characters import read_character, write_character
from charface.formats.gltf import reading
from charface.monitor.job_messages import Bake, Export, ReadMesh, Report, Rig, Task
from charface.monitor.takes import one_performer
from charface.offline.bake import bake
from charface.offline.bake_job import BakeChoices, BakeJob
from charface.offline.options import WITHOUT_LIP_SYNC, ProcessOptions
from charface.offline.process import process
from charface.outputs import bvh
from charface.recording.base import Recording
from charface.render.figure import Upload
from charface.settings import Settings
from charface.shot.demo_head import demo_head_glb
from charface.shot.job import ShotJob, make_shot
from charface.shot.progress import Progress
from charface.shot.rigging import rig_what_is_lacking
from charface.targets.mapping import parse_mapping
from charface.util.documents import Document
from charface.util.overwriting import forget_written


def run_task(task: Task, folder: Path, progress: Progress) -> Report:
    """Do a task whose paths count from `folder`."""
    output = folder / task.output
    if isinstance(task, Bake):
        return _write_bake(task, folder, progress)
    if isinstance(task, Export):
        export = _write_bvh if output.suffix == ".bvh" else _write_shot
        return export(task, folder, progress)
    progress.begin("Reading the character", 0.05)
    character = read_character(_without_links(folder / task.character))
    if not isinstance(task, ReadMesh):
        character = _rigged(character, task, progress)
    progress.begin("Writing the result", 0.9)
    warnings = write_character(character, output)
    return Report([str(output)], list(character.notes), [*character.warnings, *warnings])


def _without_links(path: Path) -> Path:
    """Refuse a glTF that names other files, which did not come with it."""
    if path.suffix.lower() in (".glb", ".gltf", ".vrm"):
        with reading(path):
            gltf = Upload(path.read_bytes(), path)
            for image in gltf.json.get("images", ()):
                if "uri" in image:
                    gltf.linked(image["uri"])
    return path


def _job_options(task: Rig | Export) -> JobOptions:
    face = FaceOptions(open_mouth=task.edits.open_mouth, add_lids=task.edits.add_lids)
    return JobOptions(face=face, output=Path(task.output).suffix)


def _rigged(character: Character, task: Rig, progress: Progress) -> Character:
    options = _job_options(task)
    if not task.is_bare:
        return make_face_rig(character, options, progress.begin).character
    rigged = rig_what_is_lacking(character, options, None, progress)
    if rigged.new_rig is None:
        raise CharfaceError(f"Neither a body nor a face was found on {character.name}.")
    return rigged


def _daemon_settings(settings: Document) -> Settings:
    return Settings().changed(settings, "The daemon's settings")


def _write_bake(task: Bake, folder: Path, progress: Progress) -> Report:
    def follow(recording: Recording) -> None:
        step = "Tracking" if recording.needs_tracking else "Reading"
        progress.follow(step, (0, 0.95), lambda: recording.progress)

    path, output = folder / task.recording, folder / task.output
    options = ProcessOptions.from_files(None, settings=_daemon_settings(task.settings))
    to_play = output.suffix != ".csv"
    mappings = [task.mapping] if task.mapping else []
    choices = BakeChoices(
        take=str(path), fps=task.fps, sound=to_play, skeletons=to_play, mappings=mappings
    )
    job = BakeJob.of(choices, options.present, options.webcam, options.dna)
    reply = bake(path, job, follow)
    if to_play:
        output.write_bytes(msgpack.packb(reply, unicode_errors="replace"))
    else:
        mapping = parse_mapping(task.mapping, "The mapping") if task.mapping else None
        output.write_text(one_performer(reply, str(path), None, mapping).csv(), "utf-8", newline="")
    return Report([str(output)], [], [f"{path}: {warning}" for warning in reply["warnings"]])


def _process_options(task: Export) -> ProcessOptions:
    """As the page plays a recording: smoothed with hindsight, and from where Record was pressed."""
    return ProcessOptions.from_files(
        None,
        smoothing="offline",
        settings=_daemon_settings(task.settings),
        fps=task.fps,
        pre_roll=False,
        start=task.start,
        end=task.end,
    )


def _write_shot(task: Export, folder: Path, progress: Progress) -> Report:
    if task.character:
        character = _without_links(folder / task.character)
    else:
        (character := folder / "the demo head.glb").write_bytes(demo_head_glb())
    recording, output = folder / task.recording, folder / task.output
    options = _process_options(task), _job_options(task)
    shot = make_shot(ShotJob(recording, character, output, *options, task.performer), progress)
    files = [output, shot.sound] if shot.sound else [output]
    for file in files:
        forget_written(file)
    return Report([str(file) for file in files], shot.notes, shot.warnings)


def _write_bvh(task: Export, folder: Path, progress: Progress) -> Report:
    options, output = _process_options(task), folder / task.output
    recording = options.open(folder / task.recording)
    if recording.needs_tracking:
        options = replace(options, lip_sync=WITHOUT_LIP_SYNC)
    progress.follow("Reading the body", (0, 0.9), lambda: recording.progress)
    with output.open("w", encoding="utf-8", newline="") as file:
        bvh.write(process(recording, options, task.performer, needs_body=True), file)
    warnings = [f"{recording.path}: {warning}" for warning in recording.warnings]
    return Report([str(output)], [], warnings)
