"""Saves the tuning and the devices into a settings file, and leaves all else in it as it is."""

import copy
import json
import os
import stat
import threading
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from charface.daemon.toml_edits import with_value
from charface.errors import CharfaceError
from charface.face.channels import WEIGHTS
from charface.face.tuning import SOLVER, Tuning
from charface.inputs.endpoints import (
    Endpoint,
    endpoints_conflict,
    input_endpoint,
    listening_endpoints,
    split_url,
)
from charface.inputs.table import SOURCES
from charface.settings import Settings, load_settings, saved_settings
from charface.util import paths
from charface.util.documents import changed_values, merge, read_text
from charface.vision.config import is_file, without_password

_EMPTY = "version = 1\n"
# What the tuning's open tables mean by a key that they lack.
_UNLISTED = {
    "gains": {"channels": dict.fromkeys(WEIGHTS, 1.0)},
    "swap_sides": dict.fromkeys(SOURCES, False),
}


class Saved(NamedTuple):
    """The result of a save."""

    path: Path
    warnings: list[str]  # where the next start differs from this run, and what else Save did


@dataclass
class _Draft:
    """The file's text, while it is changed."""

    text: str
    before: Settings  # what the file gave before this save
    warnings: list[str] = field(default_factory=list)

    def set(self, key: str, value: object) -> None:
        self.text = with_value(self.text, key.split("."), value)

    def note_replaced(self, key: str, value: str, cause: str) -> None:
        """Keep, as a comment, a value of the file's that the user never removed."""
        if self.text and not self.text.endswith("\n"):
            self.text += "\n"
        self.text += f"# Replaced in {key}: {json.dumps(value)}\n"
        shown = without_password(value) if key == "webcam.source" else value
        self.warnings.append(f"The file's own {shown!r} is now a comment in it, as {cause}")


class TuningFile:
    """The settings file that Save writes. It is safe to use from several threads."""

    def __init__(self, path: Path | None, tuning: Tuning, others: Settings) -> None:
        """Both are as at the start, with the flags. With no `path`, it is the saved settings."""
        self._path = path or saved_settings()
        self._existed = self._path.is_file()
        self._lock = threading.Lock()
        # As at the last save. The tuning has the flags', which are not saved.
        self._tuning = tuning.model_dump()
        # The devices that the file gave or was given. Those from flags are yet to be saved.
        self._devices = load_settings(self._path) if self._existed else Settings()
        self._listed = others  # what the page listed

    def save(self, tuning: Tuning, others: Settings, only: Collection[str] | None = None) -> Saved:
        """Write the devices of `others`, and the tuning that has changed since the last save.

        With `only`, write just those keys of the tuning, such as "gains.jaw". Edits by hand stay.
        """
        with self._lock:
            try:
                warnings = self._save(tuning, None if only is not None else others, only)
            except CharfaceError as error:
                raise CharfaceError(f"Nothing was saved. {error}") from None
            except OSError as error:
                cause = f"Cannot write {self._path}: {error.strerror}"
                raise CharfaceError(f"Nothing was saved. {cause}") from None
        return Saved(self._path.absolute(), warnings)

    def has_unsaved(self, tuning: Tuning, others: Settings) -> bool:
        """Whether the tuning or the devices have changed since the start or the last save."""
        changes = changed_values(merge(_UNLISTED, self._tuning), tuning.model_dump())
        retuned = any(keys != ["solve", "enabled"] for keys, _ in changes)
        return retuned or _devices_of(others) != _devices_of(self._listed)

    def _save(
        self, tuning: Tuning, others: Settings | None, only: Collection[str] | None
    ) -> list[str]:
        text, before = _EMPTY, Settings()
        if self._path.exists():
            text, before = read_text(self._path), load_settings(self._path)
        elif self._existed:  # it was deleted, so nothing is saved any more
            self._tuning, self._devices = before.model_dump(), before
        draft = _Draft(text.replace("\r\n", "\n"), before)
        changes = [
            (keys, value)
            for keys, value in changed_values(self._tuning, tuning.model_dump())
            if keys != ["solve", "enabled"] and (only is None or ".".join(keys) in only)
        ]
        if only is not None and not changes:
            return []
        for keys, value in changes:
            draft.text = with_value(draft.text, keys, value)
            if keys == ["face"] and value != SOLVER:
                _switch_solver_off(draft)
        cleared_bits = 0
        if _has_password(before.webcam.source):
            cleared_bits = stat.S_IRWXO  # its owner may have chosen the group
        if others:
            if self._would_leak(others.webcam.source, before):
                others = others.model_copy(update={"webcam": self._devices.webcam})
                draft.warnings.append(
                    "The camera was not saved: its address may hold a password, which others "
                    "could read in this folder. Keep the settings in your own user folder"
                )
            self._add_inputs(draft, others)
            self._add_urls(draft, "outputs", others)
            self._add_microphone(draft, others)
            cleared_bits |= self._add_webcam(draft, others)
        self._write(draft, "\r\n" if "\r\n" in text else "\n", cleared_bits)
        self._existed = True
        saved = copy.deepcopy(self._tuning)  # `has_unsaved` reads it without the lock
        for keys, value in changes:
            table = saved
            for key in keys[:-1]:
                table = table[key]
            table[keys[-1]] = value
        self._tuning = saved
        if others:
            self._listed = self._devices = others
        return draft.warnings

    def _would_leak(self, camera: str, before: Settings) -> bool:
        is_new = camera not in (before.webcam.source, self._devices.webcam.source)
        return is_new and _has_password(camera) and not paths.can_be_private(self._path)

    def _write(self, draft: _Draft, newline: str, cleared_bits: int) -> None:
        if self._path.exists() and self._path.stat().st_mode & cleared_bits and os.name != "nt":
            draft.warnings.append(
                "The camera's address may hold a password, so others can no longer read the file"
            )
        with paths.replacing(self._path) as partial:
            paths.create_like(partial, self._path, cleared_bits)
            partial.write_text(draft.text, "utf-8", newline=newline)
            load_settings(partial)  # never replace a good file with one that does not load

    def _add_urls(
        self, draft: _Draft, key: str, current: Settings, displaced: Collection[str] = ()
    ) -> None:
        """Give the file's inputs or outputs those that are listed, less those that were removed."""
        in_file, listed, listed_before = (
            getattr(each.network, key) for each in (draft.before, current, self._listed)
        )
        removed = [url for url in listed_before if not _is_among(url, listed)]
        urls = [url for url in in_file if not _is_among(url, removed) and url not in displaced]
        for url in urls:
            if not _is_among(url, listed):
                draft.warnings.append(f"The next start also has {url}, from the file")
        for url in listed:
            if _is_among(url, urls):
                continue
            if self._is_deleted_by_hand(url, key, draft):
                draft.warnings.append(f"{url} was taken out of the file by hand, and stays out")
            else:
                urls.append(url)
        if urls != in_file:
            draft.set(f"network.{key}", urls)

    def _is_deleted_by_hand(self, url: str, key: str, draft: _Draft) -> bool:
        was_saved, was_listed, is_in_file = (
            _is_among(url, getattr(each.network, key))
            for each in (self._devices, self._listed, draft.before)
        )
        return was_saved and was_listed and not is_in_file

    def _add_inputs(self, draft: _Draft, current: Settings) -> None:
        """A listed input has the first claim on its port, or the next start would fail."""
        endpoints = [
            input_endpoint(url)
            for url in current.network.inputs
            if not self._is_deleted_by_hand(url, "inputs", draft)
        ]

        def is_taken(endpoint: Endpoint) -> bool:
            return any(endpoints_conflict(endpoint, other) for other in endpoints)

        listed = [*current.network.inputs, *self._listed.network.inputs]
        displaced = [
            url
            for url in draft.before.network.inputs
            if not _is_among(url, listed) and is_taken(input_endpoint(url))
        ]
        self._add_urls(draft, "inputs", current, displaced)
        for url in displaced:
            draft.note_replaced("network.inputs", url, "a listed input has its port")
        in_file, in_force = draft.before.network.livelink, current.network.livelink
        if any(map(is_taken, listening_endpoints(in_file, []))):
            draft.set("network.livelink", in_force)
        elif in_file != in_force:
            draft.warnings.append(
                f"Live Link Face is at {in_file} from the next start, not {in_force}. "
                "Give --livelink again, or set network.livelink"
            )

    def _add_microphone(self, draft: _Draft, current: Settings) -> None:
        source, in_file = current.microphone, draft.before.microphone
        if source in (self._devices.microphone, in_file):
            return
        draft.set("microphone", _absolute(source) if paths.names_a_file(source) else source)
        if in_file and source and source == self._listed.microphone:  # from a flag
            draft.note_replaced("microphone", in_file, "another microphone is listed")

    def _add_webcam(self, draft: _Draft, current: Settings) -> int:
        """Returns the permission bits that the file must then lose."""
        source, in_file = current.webcam.source, draft.before.webcam.source
        if source in (self._devices.webcam.source, in_file):
            return 0
        draft.set("webcam.source", _absolute(source) if source and is_file(source) else source)
        if in_file and source and source == self._listed.webcam.source:  # from a flag
            draft.note_replaced("webcam.source", in_file, "another camera is listed")
        return stat.S_IRWXG | stat.S_IRWXO if _has_password(source) else 0


def _devices_of(settings: Settings) -> tuple[object, ...]:
    network = settings.network
    return set(network.inputs), set(network.outputs), settings.webcam.source, settings.microphone


def _switch_solver_off(draft: _Draft) -> None:
    """A file's `solve.enabled` must not contradict its new `face`."""
    if merge({"solve": {"enabled": False}}, tomllib.loads(draft.text))["solve"]["enabled"]:
        draft.set("solve.enabled", False)


def _absolute(path: str) -> str:
    """A flag's path starts from the working folder, and the file's from its own."""
    return str(Path(path).absolute())


def _has_password(source: str) -> bool:
    return without_password(source) != source


def _is_among(url: str, urls: Collection[str]) -> bool:
    return any(split_url(url, "An address") == split_url(other, "An address") for other in urls)
