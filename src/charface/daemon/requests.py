"""Answers requests. One that needs the disk is answered later, so the stream never waits."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple

import msgpack

from charface.documents import Document, Model, validate
from charface.errors import CharfaceError, nearest
from charface.pipeline.tuning import Tuning
from charface.settings import Settings
from charface.stage.events import Recentre, Retune
from charface.wire.messages import VERSION, version_fault

if TYPE_CHECKING:
    from charface.daemon.loop import Daemon

log = logging.getLogger("charface")


class Later(NamedTuple):
    """A reply that `finish` makes of the future's result."""

    future: Future[Any]
    finish: Callable[[Any], Document]


class _Arguments(Model, extra="ignore"):
    op: str
    performer: str | None = None
    changes: Document | None = None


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
        arguments = validate(_Arguments, request, "Request")
        if arguments.op not in _HANDLERS:
            raise CharfaceError(
                f"This daemon has no request {arguments.op!r:.40} (the nearest is "
                f"'{nearest(arguments.op, _HANDLERS)}'). If it is a new one, update charface."
            )
        result = _HANDLERS[arguments.op](daemon, arguments, now)
    except CharfaceError as error:
        return _refusal(str(error))
    return result if isinstance(result, Later) else _success(result)


def complete(later: Later) -> Document:
    """The reply, once the future is done."""
    if error := later.future.exception():
        return _refusal(str(error))
    return _success(later.finish(later.future.result()))


def _success(result: Document) -> Document:
    return {"v": VERSION, "ok": True, **result}


def _refusal(reason: str) -> Document:
    return {"v": VERSION, "ok": False, "error": reason}


def _status(daemon: "Daemon", request: _Arguments, now: int) -> Document:
    return dict(daemon.status(now))


def _recentre(daemon: "Daemon", request: _Arguments, now: int) -> Document:
    names = [performer.name for performer in daemon.stage.performers.values()]
    if request.performer is not None and request.performer not in names:
        raise CharfaceError(
            f"No performer is called {request.performer!r:.60}. There is: "
            + (", ".join(names) or "nobody")
        )
    daemon.handle(Recentre(now, request.performer))
    return {}


def _settings(daemon: "Daemon", request: _Arguments, now: int) -> Document:
    if request.changes:
        for key in request.changes.keys() & Settings.model_fields.keys() - Tuning.model_fields:
            raise CharfaceError(f"'{key}' is read only at the start: restart the daemon")
        daemon.handle(Retune(now, daemon.stage.recipe.changed(request.changes)))
    return {"settings": daemon.stage.recipe.tuning.model_dump()}


_HANDLERS: dict[str, Callable[["Daemon", _Arguments, int], Document | Later]] = {
    "status": _status,
    "recentre": _recentre,
    "settings": _settings,
}
