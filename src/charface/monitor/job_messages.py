"""What the page's server and its worker process, `job_worker.py`, send each other."""

from typing import NamedTuple

from charface.util.documents import Document
from charface.util.workers import WorkerSpec


class Scratch(NamedTuple):
    """The first command. The paths in the task that follows count from this folder."""

    folder: str


class ReadMesh(NamedTuple):
    """Write a character of any format as a glb, unchanged."""

    character: str
    output: str


class FaceEdits(NamedTuple):
    """What the face rigger may do to a mesh."""

    open_mouth: bool = True
    add_lids: bool = True


class Rig(NamedTuple):
    """Give a character face shapes, and first a skeleton if it `is_bare`."""

    character: str
    output: str
    is_bare: bool
    edits: FaceEdits


class Export(NamedTuple):
    """Write a recording as a shot or as a BVH, by the suffix of `output`. Times are in seconds."""

    recording: str
    output: str
    character: str | None  # None is the demo head
    edits: FaceEdits  # a shot rigs what its character lacks
    performer: str | None
    fps: float
    start: float
    end: float | None
    settings: Document  # for a recording that stores none


class Bake(NamedTuple):
    """Write a recording's controls: as a CSV or, by any other suffix, as a packed `BakeReply`."""

    recording: str
    output: str
    mapping: str | None  # its text; None is the recording's own
    fps: float
    settings: Document  # for a recording that stores none


Task = ReadMesh | Rig | Export | Bake


class Step(NamedTuple):
    """What the worker is doing now."""

    text: str
    fraction: float  # of the whole task that is done


class Report(NamedTuple):
    """The files that were written, and what the user is told of them."""

    files: list[str]
    notes: list[str]
    warnings: list[str]


WORKER = WorkerSpec(
    "monitor.job_worker", "The worker", (Scratch, ReadMesh, Rig, Export, Bake), (Step, Report)
)
