"""Reading and checking the files that users edit: settings and mappings."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from charface.errors import CharfaceError, nearest

MAX_BYTES = 1_000_000

Document = dict[str, Any]


class Model(BaseModel):
    """A checked part of a document."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


M = TypeVar("M", bound=Model)


def read_toml(path: Path) -> Document:
    try:
        return tomllib.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        hint = (
            " Write a Windows path in single quotes: 'C:\\takes'."
            if re.search("Unescaped|hex value", str(error))
            else ""
        )
        raise CharfaceError(f"{path} is not valid TOML: {error}.{hint}") from None


def read_json(path: Path) -> Document:
    try:
        document = json.loads(_read_text(path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise CharfaceError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise CharfaceError(f"{path} must hold one JSON object, in braces")
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise CharfaceError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise CharfaceError(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CharfaceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the key {key!r} appears twice")
        document[key] = value
    return document


def require_version(document: Document, known: int, origin: object) -> None:
    """Refuse a newer format before its keys are taken for typing mistakes."""
    version = document.get("version")
    if isinstance(version, int) and version > known:
        raise CharfaceError(
            f"{origin} has format version {version}, and this charface reads up to {known}. "
            "Update charface."
        )


def merge(base: Document, changes: Document) -> Document:
    """`base` with `changes` laid over it, table by table. Keys match in any letter case."""
    merged = dict(base)
    spelling = {key.casefold(): key for key in base}
    for typed, value in changes.items():
        key = typed if typed in base else spelling.get(str(typed).casefold(), typed)
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def validate(model: type[M], document: Document, origin: object) -> M:
    """`document` as a `model`, or an error that names each bad key and the nearest valid one."""
    try:
        return model.model_validate(document)
    except ValidationError as failure:
        faults = "; ".join(_explain(model, error) for error in failure.errors()[:5])
        raise CharfaceError(f"{origin}: {faults}") from None


def _explain(model: type[Model], error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    context = error.get("ctx", {})
    if error["type"] == "extra_forbidden":
        return f"unknown key '{key}' (the nearest is '{_nearest_key(model, key)}')"
    if error["type"] == "missing":
        return f"'{key}' is missing"
    if error["type"] == "value_error":
        return f"{key}: {context['error']}" if key else str(context["error"])
    if error["type"] == "model_type":
        return f"'{key}' is a table of settings, not one value"
    fault = f"{key} = {error['input']!r:.60}: {error['msg'].replace('Input', 'it')}"
    if error["type"] == "literal_error" and (words := re.findall("'(.*?)'", context["expected"])):
        return f"{fault} (the nearest is '{nearest(str(error['input']), words)}')"
    return fault


def _nearest_key(model: type[Model], key: str) -> str:
    """The same word in another table, or else the likest word in the same table."""
    table, _, word = key.rpartition(".")
    valid = list(_keys(model))
    misplaced = [name for name in valid if name.rpartition(".")[2] == word.casefold()]
    if misplaced:
        return nearest(key, misplaced)
    return nearest(key, [name for name in valid if name.rpartition(".")[0] == table] or valid)


def _keys(model: type[Model]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        if isinstance(field.annotation, type) and issubclass(field.annotation, Model):
            yield from (f"{name}.{inner}" for inner in _keys(field.annotation))


def known_name(typed: str, names: tuple[str, ...], kind: str) -> str:
    """The proper spelling of `typed`, which may be in any letter case. For use in validators."""
    best = typed if typed in names else nearest(typed, names)
    if best.casefold() != typed.casefold():
        raise ValueError(f"unknown {kind} {typed!r:.60} (the nearest is '{best}')")
    return best
