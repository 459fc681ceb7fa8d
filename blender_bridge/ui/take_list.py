"""The daemon's takes and their marks, as the panel lists them."""

import time
from collections.abc import Callable
from typing import Any

import bpy

from ..live.link import Link, Message

_LIST_EVERY = 3.0  # seconds
UNMARKED: Message = {"good": False, "note": ""}


class TakeList:
    """A copy of the daemon's list, which is asked for again every few seconds."""

    def __init__(self, link: Link, pick: Callable[[str], None]) -> None:
        """`pick` is called with the picked take's new name, once that has changed."""
        self.names: list[str] = []  # newest first
        self.marks: dict[str, Message] = {}  # by name
        self.ids: dict[str, str] = {}  # by name
        self._past_ids: dict[str, str] = {}  # by every name that has been listed
        self._link, self._pick = link, pick
        self._asked = 0.0

    def refresh(self) -> None:
        """Ask for the list, if it is time."""
        if time.monotonic() > self._asked + _LIST_EVERY:
            self._asked = time.monotonic()
            self._link.request("takes", self._listed, _LIST_EVERY)

    def refresh_soon(self) -> None:
        """Have the next `refresh` ask."""
        self._asked = 0.0

    def _listed(self, reply: Message) -> None:
        if "error" in reply:
            return
        self._past_ids |= self.ids
        self.names, self.marks, self.ids = reply["takes"], reply["marks"], reply["ids"]
        settings = bpy.context.scene.charface
        if settings.take not in self.names:
            self._follow_rename(settings)
        if (settings.trim_in or settings.trim_out) and not settings.trimmed_id:
            settings.trimmed_take = settings.take
            settings.trimmed_id = self.ids.get(settings.take, "")

    def _follow_rename(self, settings: Any) -> None:
        """Find the picked take by its id. The scene has that if it was trimmed or baked."""
        is_stored = settings.trimmed_take == settings.take
        take_id = self._past_ids.get(settings.take, settings.trimmed_id if is_stored else "")
        if name := next((name for name, each in self.ids.items() if each == take_id), None):
            self._pick(name)
            if is_stored:
                settings.trimmed_take = name

    def add(self, reply: Message) -> None:
        """Note the take that `record_stop` saved: a deleted one may still be listed by its name."""
        self.ids[reply["take"]] = reply["id"]
        self.marks.pop(reply["take"], None)
        self.refresh_soon()

    def mark(self, take: str, key: str, value: object, failed: Callable[[str], None]) -> None:
        """Change one key of a take's mark. `failed` gets the daemon's error, if there is one."""

        def answered(reply: Message) -> None:
            if "error" in reply:
                failed(reply["error"])
            self.refresh_soon()

        self.marks[take] = self.marks.get(take, UNMARKED) | {key: value}
        change = {"take": take, "id": self.ids.get(take), key: value}
        self._link.request("mark", answered, _LIST_EVERY, **change)
