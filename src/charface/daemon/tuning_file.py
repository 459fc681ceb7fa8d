"""Saves live changes into a settings file, and leaves all else in it as it is."""

import contextlib
import json
import re
import threading
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from charface import paths
from charface.documents import Document, merge, read_text
from charface.errors import CharfaceError
from charface.face.tuning import Tuning
from charface.settings import Settings, load_settings, saved_settings


class TuningFile:
    def __init__(self, path: Path | None, tuning: Tuning, others: Settings | None = None) -> None:
        """Both are as at the start. With no `path`, it is the saved settings."""
        self._path, self._saved = path or saved_settings(), _together(tuning, others)
        self._lock = threading.Lock()

    def save(self, tuning: Tuning, others: Settings | None = None) -> Path:
        """Write what has changed since the last save. Edits by hand to other keys stay."""
        with self._lock:
            text = "version = 1\n"
            if self._path.exists():
                try:
                    load_settings(self._path)
                except CharfaceError as error:
                    raise CharfaceError(f"Nothing was saved. {error}") from None
                text = read_text(self._path)
            newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
            for keys, value in _changes(self._saved, now := _together(tuning, others)):
                text = with_value(text, keys, value)
            with paths.replacing(self._path) as partial:
                partial.write_text(text, "utf-8", newline=newline)
                load_settings(partial)  # never replace a good file with one that does not load
            self._saved = now
        return self._path.absolute()


def _together(tuning: Tuning, others: Settings | None) -> Document:
    return (others.model_dump() if others else {}) | tuning.model_dump()


def _changes(before: Document, after: Document) -> Iterator[tuple[list[str], object]]:
    for key, value in after.items():
        if isinstance(value, dict):
            inner = _changes(before.get(key, {}), value)
            yield from (([key, *keys], changed) for keys, changed in inner)
        elif value != before.get(key):
            yield [key], list(value) if isinstance(value, tuple) else value


def with_value(text: str, keys: list[str], value: object) -> str:
    """TOML `text` with one value set. Where a key may go depends on how its tables are spelt."""
    change: Any = value
    for key in reversed(keys):
        change = {key: change}
    wanted = table = merge(tomllib.loads(text), change)
    spelt = []
    for key in keys:
        spelt.append(
            key if key in table else next(k for k in table if k.casefold() == key.casefold())
        )
        table = table[spelt[-1]]
    for candidate in _candidates(text, spelt, value):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(candidate) == wanted:
                return candidate
    raise CharfaceError(f"Cannot save {'.'.join(keys)} without rewriting the file. Set it by hand.")


def _candidates(text: str, keys: list[str], value: object) -> Iterator[str]:
    """Ways to write the value in, the neatest first. Most are wrong for any one file."""
    import tomlkit  # slow to import

    with contextlib.suppress(ValueError, KeyError, tomlkit.exceptions.TOMLKitError):
        table: Any = (document := tomlkit.parse(text))
        for key in keys[:-1]:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table.setdefault(key, tomlkit.inline_table() if inline else tomlkit.table(True))
            table = table[key]
        table[keys[-1]] = value
        yield tomlkit.dumps(document)
    # tomlkit misplaces a new key among dotted ones. Try it at the start of each table.
    text += "\n" * (not text.endswith("\n"))
    starts = [(0, "\n"), *((m.end(), "\n") for m in re.finditer(r"(?m)^\s*\[.*\n", text))]
    starts += [(match.end(), end) for match in re.finditer(r"\{", text) for end in (", ", "")]
    for place, end in reversed(starts):
        for depth in range(len(keys)):
            dotted = ".".join(tomlkit.key(key).as_string() for key in keys[depth:])
            yield f"{text[:place]}{dotted} = {json.dumps(value)}{end}{text[place:]}"
