"""Answers requests. One that needs the disk is answered later, so the stream never waits."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import msgpack

from charface.daemon import calibrating, take_folder
from charface.daemon.answering import Arguments, Later
from charface.documents import Document, validate
from charface.engine.events import Retune
from charface.errors import CharfaceError, nearest
from charface.face.tuning import Tuning
from charface.settings import save_tuning, saved_settings
from charface.webcam.input import SOLVING_HINT
from charface.wire.messages import VERSION, refusal, success, version_fault

if TYPE_CHECKING:
    from charface.daemon.loop import Daemon

log = logging.getLogger("charface")

_SLOW, _MOST_PENDING = ("takes", "bake", "sample", "set_rest", "profile", "save_settings"), 80


def answer(daemon: "Daemon", body: bytes, now: int) -> Document | Later:
    try:
        request = msgpack.unpackb(body)
    except (ValueError, TypeError):
        request = None
    try:
        if not isinstance(request, dict):
            raise CharfaceError("A request is one msgpack map, with the keys v and op")
        if fault := version_fault(VERSION, request.get("v")):
            raise CharfaceError(fault)
        arguments = validate(Arguments, request, "Request")
        if arguments.op not in _HANDLERS:
            raise CharfaceError(
                f"This daemon has no request {arguments.op!r:.40} (the nearest is "
                f"'{nearest(arguments.op, _HANDLERS)}'). If it is a new one, update charface."
            )
        if arguments.op in _SLOW and len(daemon.pending) >= _MOST_PENDING:
            raise CharfaceError("The daemon is busy with earlier requests. Try again shortly.")
        result = _HANDLERS[arguments.op](daemon, arguments, now)
    except CharfaceError as error:
        return refusal(str(error))
    except Exception as error:  # a fault of ours in one request must not end a take
        log.exception("A request failed")
        return refusal(f"The daemon could not do that: {error!r:.200}")
    return result if isinstance(result, Later) else success(result)


def complete(later: Later) -> Document | bytes:
    """The reply, once the future is done."""
    if error := later.future.exception():
        return refusal(str(error))
    result = later.future.result()
    return success(later.finish(result)) if later.finish else bytes(result)


def _status(daemon: "Daemon", request: Arguments, now: int) -> Document:
    return dict(daemon.status(now))


def _recentre(daemon: "Daemon", request: Arguments, now: int) -> Document:
    if request.performer is not None:
        calibrating.find_performer(daemon, request.performer)
    daemon.recentre(now, request.performer)
    return {}


def _settings(daemon: "Daemon", request: Arguments, now: int) -> Document:
    fixed = daemon.settings.model_dump(exclude=set(Tuning.model_fields))
    changes = dict(request.changes or {})
    for key in fixed.keys() & changes.keys():
        if changes.pop(key) != fixed[key]:
            raise CharfaceError(f"'{key}' is read only at the start: restart the daemon")
    if changes:
        recipe = daemon.stage.recipe.changed(changes)
        if recipe.tuning.solve.enabled > daemon.stage.recipe.tuning.solve.enabled:
            log.info("%s", SOLVING_HINT)
        daemon.handle(Retune(now, recipe))
    return {"settings": fixed | daemon.stage.recipe.tuning.model_dump()}


def _record_start(daemon: "Daemon", request: Arguments, now: int) -> Later:
    writer = daemon.recorder.start(request.slate, now, request.phones)

    def started(opened: tuple[Path, int]) -> Document:
        daemon.recorder.cue_phones()
        return {"take": opened[0].name}

    return Later(writer.opened, started)


def _record_stop(daemon: "Daemon", request: Arguments, now: int) -> Later:
    writer = daemon.recorder.stop()
    return Later(
        take_folder.in_background(writer.wait),
        lambda path: {"take": path.name, "path": str(path), "dropped": writer.dropped},
    )


def _takes(daemon: "Daemon", request: Arguments, now: int) -> Later:
    return Later(
        take_folder.in_background(lambda: take_folder.describe(daemon.recorder.folder)), dict
    )


def _watch(daemon: "Daemon", request: Arguments, now: int) -> Document:
    daemon.watching.renew(now, request.pictures)
    return {}


def _save_settings(daemon: "Daemon", request: Arguments, now: int) -> Later:
    tuning, path = daemon.stage.recipe.tuning, daemon.settings_file or saved_settings()
    saving = take_folder.in_background(lambda: save_tuning(tuning, path))
    return Later(saving, lambda saved: {"path": str(saved.absolute())})


def _bake(daemon: "Daemon", request: Arguments, now: int) -> Later:
    job = request.model_dump(include={"fps", "smoothing", "pre_roll", "retune"})
    job |= {"recipe": daemon.stage.recipe.to_document(), "dna": daemon.settings.dna}
    folder = daemon.recorder.folder
    return Later(
        take_folder.in_background(lambda: take_folder.bake(folder, request.take, job)), None
    )


_HANDLERS: dict[str, Callable[["Daemon", Arguments, int], Document | Later]] = {
    "status": _status,
    "recentre": _recentre,
    "settings": _settings,
    "record_start": _record_start,
    "record_stop": _record_stop,
    "takes": _takes,
    "bake": _bake,
    "watch": _watch,
    "save_settings": _save_settings,
    "sample": calibrating.sample,
    "profile": calibrating.profile,
    "set_rest": calibrating.set_rest,
}
