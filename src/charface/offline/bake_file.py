"""Bakes a file for Blender's Bake File, with this machine's saved settings and no daemon."""

from collections.abc import Callable
from pathlib import Path

import msgpack

from charface.errors import CharfaceError
from charface.offline.bake import bake, descriptions
from charface.offline.bake_job import BakeChoices, BakeJob
from charface.offline.options import ProcessOptions
from charface.recording.base import Recording
from charface.targets.plan import make_plan
from charface.util.documents import validate


class _Request(BakeChoices):
    characters: bytes | None = None  # a msgpack list of descriptions


def bake_file(path: Path, request: bytes, opened: Callable[[Recording], None]) -> bytes:
    """Answer a request in msgpack: the arguments of `bake`, with the `characters` themselves.

    The reply is that of `bake`, unless a plan has questions that its description does not answer.
    Then it is only `questions`, a list for each character, and the file has not been read.
    """
    try:
        given = validate(_Request, msgpack.unpackb(request), "The bake's request")
    except (ValueError, TypeError):
        raise CharfaceError("The bake's request is damaged: it must be one msgpack map") from None
    questions = []
    for character in descriptions(given.characters):
        answered = {motion[:2] for motion in character.motions}
        asked = make_plan(character).plan["questions"]
        questions.append([each for each in asked if tuple(each) not in answered])
    if any(questions):
        return bytes(msgpack.packb({"questions": questions}))
    saved = ProcessOptions.from_files(None)
    job = BakeJob.of(given, saved.present, saved.webcam, saved.dna, given.characters)
    return bytes(msgpack.packb(bake(path, job, opened), unicode_errors="replace"))
