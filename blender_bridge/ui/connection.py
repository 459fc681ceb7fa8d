"""What Connect starts: the timer, who drives whom, and the handlers for undo, files and renders."""

import threading
import time
import tomllib
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import bpy
from bpy.app.handlers import persistent

from ..live import muting, planner, writer
from ..live.character import SceneCharacter
from ..live.link import Link, Message
from ..live.player import Player
from . import face_boards, following, scene_survey
from .address import is_loopback
from .take_list import UNMARKED, TakeList

_TICK = 1 / 120  # seconds; Blender runs timers late, and an empty tick costs next to nothing
_REDRAW = 0.25  # seconds between redraws of the sidebar
_RENDER_WAIT = 5.0  # seconds that a render's thread waits for a tick


class Pairing(NamedTuple):
    """Who drives whom, for one row of the panel."""

    performer: str | None
    character: SceneCharacter | None
    row: Any  # None while the panel has no rows


class Director(Protocol):
    """Runs a recording while it is the session's `director`."""

    def step(self) -> None:
        """Advance by one tick."""

    def stop(self, then: Callable[[Message], str]) -> None:
        """Stop recording and give Blender back. `then` words the daemon's reply."""

    def give_up(self) -> None:
        """Stop, and only keep the take."""


class Launcher(Protocol):
    """Starts a daemon on this machine if there is none, and ends only that one."""

    port: int  # of its daemon, or 0
    state: str  # why that does not answer, or empty

    def start(self, host: str, port: int) -> None:
        """Start a daemon, unless the address is another machine's or in use."""

    def stop(self) -> None:
        """Have its daemon finish any take, and end."""

    def step(self, has_answered: bool) -> None:
        """Advance by one tick."""


class Session:
    """One connection to a daemon. It keeps names, never Blender's data."""

    def __init__(self, link: Link) -> None:
        self.link, self.player = link, Player(link)
        self.takes = TakeList(link, self._pick_renamed)
        self.failure = self.notice = ""  # the last exception, and the last request's outcome
        self.paused = False  # so that keyframes can play
        self.is_only_baking = False  # so that no performer is missed
        self.director: Director | None = None
        self.bones: set[str] = set()  # of a face board, by the stream's controls
        self._status: Message = {"performers": [], "controls": []}
        self._performer = self.character = ""  # the last automatic choices

    def cast(self, scene: Any, metahumans: list[SceneCharacter] | None = None) -> list[Pairing]:
        """Pair each row. One that names no character gets the active one."""
        metahumans = metahumans or face_boards.metahumans(scene)
        states = {one["name"]: one["state"] for one in self._status["performers"]}
        if states.get(self._performer, "silent") == "silent":
            heard = (name for name, state in states.items() if state != "silent")
            self._performer = next(heard, self._performer)
        pairings = []
        for row in scene.charface.rows or [None]:
            performer = row.performer if row and row.performer else self._performer
            wanted = row.character if row else ""
            character = scene_survey.find_character(metahumans, wanted, self.bones, self.character)
            if character:
                character = scene_survey.with_options(character, row, scene.charface.head)
                if not wanted:
                    self.character = character.name
            pairings.append(Pairing(performer if performer in states else None, character, row))
        return pairings

    def step(self, scene: Any, hands_off: bool) -> None:
        """Run one tick. With `hands_off`, as in a render, only receive."""
        frames, status = self.player.receive(), self.link.status
        is_news = status is not None and status is not self._status
        if status and is_news:
            self._adopt(status)
        if hands_off:
            return
        self.link.collect_replies()
        if self.director:
            self.director.step()
        if not (status and (is_news or (frames and not self.paused))):
            return
        metahumans = face_boards.metahumans(scene)
        cast: dict[str, tuple[str, SceneCharacter]] = {}  # by root, for which the upper row wins
        for performer, character, _ in self.cast(scene, metahumans):
            if character:
                self.player.planner.renew(character, performer)
            if character and performer:
                cast.setdefault(character.root.name, (performer, character))
        if self.paused:
            return
        if self.player.play(cast, frames, metahumans):
            self.failure = ""
            for _, character in cast.values():
                scene_survey.tie_face_to_body(character, planner.plan_of(character))
            redraw("WINDOW")  # a tag has the data evaluated again, but nothing drawn
        if is_news:  # there may be new keyframes
            self.player.mute_keyframes()
            following.untie_idle()

    def _pick_renamed(self, take: str) -> None:
        """Unlike the user's own pick, this is no sign that they have turned to baking."""
        was_only_baking = self.is_only_baking
        bpy.context.scene.charface.take = take
        self.is_only_baking = was_only_baking

    def _adopt(self, status: Message) -> None:
        if status["controls"] != self._status["controls"]:
            self.bones = {name.rpartition(".")[0] for name in status["controls"]}
        self._status = status
        self.takes.refresh()


session: Session | None = None
launcher = typing.cast("Launcher", None)  # set when the extension is registered
after_live: list[Callable[[Any], None]] = []  # called with each object that gets its keys back
_last_bones = {"CTRL_C_jaw", "CTRL_L_eye_blink"}
_rendering = False
_ready_to_render = threading.Event()  # set once the keyframes have been given back
_redrawn = 0.0
_notice = ""  # the last outcome while there was no session


def notice() -> str:
    """Return the last outcome, which the Takes panel shows."""
    return session.notice if session else _notice


def show_notice(text: str) -> None:
    """Have the Takes panel show an outcome, with or without a connection."""
    global _notice
    if session:
        session.notice = text
    else:
        _notice = text
    redraw("UI")


def note_baking() -> None:
    """Note that the user has turned to baking, until Live is next turned on or a take begins."""
    if session:
        session.is_only_baking = True


def daemon_status() -> Message:
    """Return the daemon's latest status, which is empty while there is none."""
    return session.link.status if session and session.link.status else {}


def mark_of(take: str) -> Message:
    """Return a take's mark: `good`, `note` and perhaps `trim`."""
    return session.takes.marks.get(take, UNMARKED) if session else UNMARKED


def board_bones() -> set[str]:
    """Return the bones of which one makes an armature a face board."""
    return session.bones if session and session.bones else _last_bones


def find_character(name: str = "") -> SceneCharacter | None:
    """Return the character called `name`, or else the active one. It needs no connection."""
    metahumans = face_boards.metahumans(bpy.context.scene)
    return scene_survey.find_character(metahumans, name, board_bones())


def extension_version() -> str:
    """Return the version of charface that built this extension."""
    manifest = Path(__file__).parents[1] / "blender_manifest.toml"
    return tomllib.loads(manifest.read_text("utf-8"))["version"]


def connect(host: str, port: int, key: str, start_daemon: bool) -> None:
    """Start a session and its timer, and with `start_daemon` a local daemon if none is running."""
    global session, _notice
    _notice = ""
    if start_daemon:
        launcher.start(host, port)
    session = Session(Link(host, port, key, extension_version(), is_loopback(host)))
    bpy.app.timers.register(tick, persistent=True)


def disconnect() -> None:
    """End the session, if there is one, and give the characters back."""
    global session
    if session:
        _give_up_shot()
        session.link.close()
        launcher.stop()
        _last_bones.update(session.bones)
        put_back()
        session = None
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)


def tick() -> float | None:
    """The timer's callback. Return the seconds until the next call, or None to stop."""
    global _redrawn
    if session and not (session.link.local or bpy.app.online_access):
        disconnect()
    if session is None:
        return None
    try:
        if _rendering and not _ready_to_render.is_set():
            let_go()
            _ready_to_render.set()
        launcher.step(has_answered=session.link.status is not None)
        session.step(bpy.context.scene, _rendering or bpy.app.is_job_running("RENDER"))
    except Exception as error:  # Blender would drop the timer, and the face would freeze
        session.failure = f"{type(error).__name__}: {error}"
    if time.monotonic() - _redrawn > _REDRAW:
        _redrawn = time.monotonic()
        redraw("UI")
    return _TICK


def views_3d() -> list[Any]:
    """Return the 3D views' areas, in every window."""
    windows = bpy.context.window_manager.windows
    return [area for each in windows for area in each.screen.areas if area.type == "VIEW_3D"]


def redraw(region_type: str) -> None:
    """Have each 3D view draw its main region ("WINDOW") or its sidebar ("UI") again."""
    for area in views_3d():
        for region in area.regions:
            if region.type == region_type:
                region.tag_redraw()


@persistent
def let_go(*_: object) -> None:
    """Give the keyframes back and forget the bones. The next live tick takes them again."""
    muting.restore()
    scene_survey.forget()
    if session:
        session.player.forget_scene()
        while session.player.live_objects:
            if owner := bpy.data.objects.get(session.player.live_objects.pop()):
                for callback in after_live:
                    callback(owner)


@persistent
def put_back(*_: object) -> None:
    """As `let_go`, and leave characters with shape keys as they were found."""
    let_go()
    writer.restore_originals()
    following.untie_idle()


def renew_plans() -> None:
    """Have the characters described to the daemon again at the next tick, as they have changed."""
    let_go()
    if session:
        session.player.planner = planner.Planner(session.link)


@persistent
def _give_up_shot(*_: object) -> None:
    if session and session.director:
        session.director.give_up()


@persistent
def _forget(*_: object) -> None:
    global _notice
    _notice = ""
    writer.forget_originals()
    planner.plans.clear()
    if session:
        session.player.planner = planner.Planner(session.link)


@persistent
def _before_render(*_: object) -> None:
    """Have the keyframes given back before the render reads them.

    F12 calls this on the render's thread, which must not write Blender's data: it waits for the
    timer to do so. A render from a script runs on the main thread, where no timer fires meanwhile.
    """
    global _rendering
    _ready_to_render.clear()
    _rendering, connected = True, session
    if threading.get_ident() == threading.main_thread().ident:
        let_go()
        _ready_to_render.set()
    elif connected and not _ready_to_render.wait(_RENDER_WAIT):
        connected.notice = "The render began with live capture's pose. Render again"


@persistent
def _after_render(*_: object) -> None:
    global _rendering
    _rendering = False


_handlers = bpy.app.handlers
HANDLERS = [
    *((getattr(_handlers, name), let_go) for name in ("load_post", "undo_post", "redo_post")),
    (_handlers.save_pre, put_back),
    (_handlers.load_pre, _give_up_shot),
    (_handlers.load_post, _forget),
    (_handlers.render_init, _before_render),
    (_handlers.render_complete, _after_render),
    (_handlers.render_cancel, _after_render),
]
