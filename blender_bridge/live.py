"""The timer that moves characters. It keeps names, never Blender's data."""

import time
from typing import Any, NamedTuple

import bpy
from bpy.app.handlers import persistent

from . import hosts, posing
from .link import Link, Message, is_loopback
from .peaks import PeakKeeper

_TICK = 1 / 120  # seconds; Blender runs timers late, and an empty tick costs next to nothing
_REDRAW = 0.25
_AT_REST = [1.0, 0.0, 0.0, 0.0]


class Part(NamedTuple):
    """Who drives whom."""

    performer: str | None
    character: hosts.Character | None
    row: Any  # of the panel's list; None while that is empty


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.failure = ""  # the last exception in moving a character
        self.notice = ""  # the outcome of the last request
        self.controls: tuple[str, ...] = ()
        self.bones: set[str] = set()
        self._ranges: list[Any] = []
        self._status: Message = {"performers": []}
        self._writers: dict[str, posing.BoardWriter] = {}  # by board name
        self._keepers: dict[str, PeakKeeper] = {}
        self._performer = self._character = ""  # the last automatic choices
        self._turned: set[str] = set()  # characters whose head we have moved

    def cast(self, scene: Any, hosted: list[hosts.Character] | None = None) -> list[Part]:
        hosted = hosted or hosts.hosted(scene)
        performers = {one["name"]: one.get("state") for one in self._status["performers"]}
        if performers.get(self._performer, "silent") == "silent":
            heard = (name for name, state in performers.items() if state != "silent")
            self._performer = next(heard, self._performer)
        parts = []
        for row in scene.charface.rows or [None]:
            performer = (row and row.performer) or self._performer
            wanted = row.character if row else ""
            character = hosts.find(hosted, wanted, self.bones, self._character)
            if character and not wanted:
                self._character = character.name
            parts.append(Part(performer if performer in performers else None, character, row))
        return parts

    def step(self, scene: Any, hands_off: bool) -> None:
        frames = self.link.drain()
        if self.link.status and self.link.status is not self._status:
            self._adopt(self.link.status)
        shown = {
            name: frame
            for name, keeper in self._keepers.items()
            if (frame := keeper.choose(frames.get(name, [])))
        }
        if hands_off:
            return
        self.link.collect_replies()
        if not shown:
            return
        written: dict[Any, bool] = {}
        hosted = hosts.hosted(scene)
        for performer, character, row in self.cast(scene, hosted):
            if character and performer in shown and character.board not in written:
                frame = shown[performer]
                self._writer(character.board).write(character.board, frame.values)
                head = frame.head if scene.charface.head and (not row or row.head) else None
                written[character.board] = self._turn_head(character, row, head)
        hosts.wake(hosted, written)
        self.failure = ""

    def forget_bones(self) -> None:
        self._writers.clear()

    def _writer(self, board: Any) -> posing.BoardWriter:
        writer = self._writers.get(board.name)
        if writer is None or not writer.fits(board):
            writer = posing.BoardWriter(board, self.controls, self._ranges)
            self._writers[board.name] = writer
        return writer

    def _turn_head(self, character: hosts.Character, row: Any, head: list[float] | None) -> bool:
        """Whether a rig other than the head's own was moved."""
        if head is None and character.name not in self._turned:
            return False
        (self._turned.add if head else self._turned.discard)(character.name)
        chains = posing.head_chains(character, row)
        for chain in chains:
            posing.write_head(chain, head or _AT_REST)
        return any(rig != getattr(character.instance, "head_rig", None) for rig, _ in chains)

    def _adopt(self, status: Message) -> None:
        controls = tuple(status["controls"])
        if controls != self.controls:
            self.controls, self._keepers, self._writers = controls, {}, {}
            self.bones = {name.rpartition(".")[0] for name in controls}
        self._ranges = status.get("ranges") or [(-1, 1)] * len(controls)
        names = [performer["name"] for performer in status["performers"]]
        self._keepers = {n: self._keepers.get(n) or PeakKeeper(list(controls)) for n in names}
        self._status = status


session: Session | None = None
_rendering = False
_redrawn = 0.0


def may_reach(host: str) -> bool:
    return is_loopback(host) or bpy.app.online_access


def connect(host: str, port: int, key: str) -> None:
    global session
    disconnect()
    session = Session(Link(host, port, key))
    bpy.app.timers.register(tick, persistent=True)


def disconnect() -> None:
    global session
    if session:
        session.link.close()
        session = None
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)


def tick() -> float | None:
    global _redrawn
    if session and not (session.link.local or bpy.app.online_access):
        disconnect()
    if session is None:
        return None
    try:
        session.step(bpy.context.scene, _rendering or bpy.app.is_job_running("RENDER"))
    except Exception as error:  # Blender would drop the timer, and the face would freeze
        session.failure = f"{type(error).__name__}: {error}"
    if time.monotonic() - _redrawn > _REDRAW:
        _redrawn = time.monotonic()
        _redraw_sidebars()
    return _TICK


def _redraw_sidebars() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions if area.type == "VIEW_3D" else ():
                if region.type == "UI":
                    region.tag_redraw()


@persistent
def _render_began(*_: object) -> None:
    global _rendering
    _rendering = True


@persistent
def _render_ended(*_: object) -> None:
    global _rendering
    _rendering = False


@persistent
def _data_replaced(*_: object) -> None:
    if session:
        session.forget_bones()


HANDLERS = [
    (bpy.app.handlers.load_post, _data_replaced),
    (bpy.app.handlers.undo_post, _data_replaced),
    (bpy.app.handlers.redo_post, _data_replaced),
    (bpy.app.handlers.render_init, _render_began),
    (bpy.app.handlers.render_complete, _render_ended),
    (bpy.app.handlers.render_cancel, _render_ended),
]
