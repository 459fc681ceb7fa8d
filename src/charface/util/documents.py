"""Reads and checks documents: settings, mappings, profiles, requests and a take's notes."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from charface.errors import CharfaceError, nearest
from charface.util.text import decode_text

MAX_BYTES = 1_000_000

_PATH_HINT = "Write a Windows path in single quotes: 'D:\\takes'."
_NO_BREAK_HINT = "It has a no-break space: type the line's spaces again."
_JSON_HINTS = [  # by the text from the fault on
    ("\xa0", _NO_BREAK_HINT),
    ("['\u2018\u2019\u201c\u201d]", "Use straight double quotes."),
    (r",?\s*[]}]", "Put a value after each colon, and no comma after the last item."),
    ("/[/*]|#", "JSON has no comments."),
    (r"\\", "Write a Windows path with forward slashes."),
]
_TOML_HINTS = [
    ("\xa0", _NO_BREAK_HINT),
    (r"\\", _PATH_HINT),
    ("[\u2018\u2019\u201c\u201d]", "Use straight quotes."),
    (r"^\[", "Each [section] may appear once."),
    (r"(?i)=\s*(true|false|yes|no)\b", "Write true or false, in lower case."),
    (r"=\s*-?[0-9]*[.,][0-9]+$", "Write numbers like 0.5."),
    (r"=\s*[A-Za-z]", "Put text in quotes."),
]

Document = dict[str, Any]


class Model(BaseModel):
    """The base of validated documents: immutable, with no unknown keys, NaN or infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    nested_names: ClassVar[tuple[str, ...]] = ()  # keys of its open tables, to suggest for a typo

    @model_validator(mode="before")
    @classmethod
    def _drop_unknown_keys(cls, given: object, info: ValidationInfo) -> object:
        if info.context and cls.model_config["extra"] == "forbid" and isinstance(given, dict):
            return {key: value for key, value in given.items() if key in cls.model_fields}
        return given


def _checked_path(text: str) -> str:
    if re.search("[\x00-\x1f]", text):  # in double quotes, D:\takes has a tab in it
        raise ValueError(_PATH_HINT)
    return text


M = TypeVar("M", bound=Model)
Row = TypeVar("Row")
PathText = Annotated[str, AfterValidator(_checked_path)]
AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


def read_toml(path: Path) -> Document:
    """Read a user's TOML file. A syntax error comes with its line and a hint."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        location = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(location[1]) - 1 if location else -1].strip(" \t\r")
        hint = next((hint for sign, hint in _TOML_HINTS if re.search(sign, line)), "")
        raise CharfaceError(f"{path} is not valid TOML: {error}: {line:.80}  {hint}") from None


def read_json(path: Path) -> Document:
    """Read a user's file that holds one JSON object."""
    return parse_json(read_text(path), path)


def parse_json(text: str, path: object) -> Document:
    """Parse one JSON object with no repeated keys. `path` names it in errors."""
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        hints = (f"  {hint}" for sign, hint in _JSON_HINTS if re.match(sign, text[error.pos :]))
        raise CharfaceError(f"{path} is not valid JSON: {error}{next(hints, '')}") from None
    except RecursionError as error:
        raise CharfaceError(f"{path} is not valid JSON: {error}") from None
    except ValueError as error:
        raise CharfaceError(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise CharfaceError(f"{path} must hold one JSON object, in braces")
    return document


def read_text(path: Path) -> str:
    """Read and decode a user's text file of up to `MAX_BYTES`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise CharfaceError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB")
        return decode_text(data)
    except OSError as error:
        raise CharfaceError(f"Cannot read {path}: {error.strerror}") from None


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
    """Deep-merge `changes` into a copy of `base`. Keys match in any letter case."""
    merged = dict(base)
    spelling = {key.casefold(): key for key in base}
    for given_key, value in changes.items():
        key = given_key if given_key in base else spelling.get(str(given_key).casefold(), given_key)
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def changed_values(before: Document, after: Document) -> Iterator[tuple[list[str], object]]:
    """Yield each value of `after` that `before` does not have there, with its path of keys."""
    for key, value in after.items():
        if isinstance(value, dict):
            inner = changed_values(before.get(key, {}), value)
            yield from (([key, *keys], changed) for keys, changed in inner)
        elif value != before.get(key):
            yield [key], value


def validate(model: type[M], document: Document, origin: object, ignore_unknown: bool = False) -> M:
    """Validate `document` as a `model`. The error names each bad key and the nearest valid one.

    In what a person typed, an unknown key is a mistake. In a take, it is a later version's.
    """
    try:
        return model.model_validate(document, context=ignore_unknown)
    except ValidationError as failure:
        faults = "; ".join(_explain(model, error) for error in failure.errors()[:5])
        raise CharfaceError(f"{origin}: {faults}") from None


def _explain(model: type[Model], error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    context = error.get("ctx", {})
    if error["type"] == "extra_forbidden":
        best = _nearest_key(model, key, error["loc"])
        above = ", above the first [section]" if "." in key and "." not in best else ""
        return f"unknown key '{key}' (the nearest is '{best}'{above})"
    if error["type"] == "missing":
        return f"'{key}' is missing"
    if error["type"] == "value_error":
        return f"{key}: {context['error']}" if key else str(context["error"])
    if error["type"] == "model_type":
        inner = next((name for name in _keys(model) if name.startswith(f"{key}.")), key)
        return f"'{key}' is a table of settings, not one value (the nearest is '{inner}')"
    if error["type"] == "too_long":
        return f"'{key}' has over {context['max_length']:,} entries, the limit"
    if error["type"] == "list_type":
        return f"'{key}' is a list: put it in [brackets]"
    fault = f"{key} = {error['input']!r:.60}: {error['msg'].replace('Input', 'it')}"
    if error["type"] == "literal_error" and (words := re.findall("'(.*?)'", context["expected"])):
        return f"{fault} (the nearest is '{nearest(str(error['input']), words)}')"
    return fault


def _nearest_key(model: type[Model], key: str, location: tuple[int | str, ...]) -> str:
    """Suggest a key: a near match in its table, the same word in another, or the closest."""
    table, _, word = key.rpartition(".")
    word = word.casefold()
    valid = list(_keys(model, location))
    siblings = [name for name in valid if name.rpartition(".")[0] == table]
    if typos := get_close_matches(
        word[:100], [name.rpartition(".")[2] for name in siblings], 1, 0.8
    ):
        return f"{table}.{typos[0]}".lstrip(".")
    misplaced = [
        n for n in (*valid, *model.nested_names) if n.rpartition(".")[2].casefold() == word
    ]
    return nearest(key, misplaced or siblings or valid)


def _keys(model: type[Model], location: tuple[int | str, ...] = ()) -> Iterator[str]:
    """Every valid key. A table of named tables lists only the one that `location` leads through."""
    for name, field in model.model_fields.items():
        yield name
        named = get_origin(field.annotation) is dict
        prefix = ".".join(map(str, location[:2])) if named else name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, Model) and prefix.startswith(name):
                yield from (f"{prefix}.{key}" for key in _keys(inner))


def look_up(table: dict[str, Row], given_name: str, kind: str) -> Row:
    """Return the row of `table` that a user named, in any letter case."""
    if given_name.strip().lower() not in table:
        raise CharfaceError(
            f"There is no {kind} {given_name!r:.60}. Choose from: {', '.join(table)}"
        )
    return table[given_name.strip().lower()]


def known_name(given_name: str, names: Collection[str], kind: str) -> str:
    """Return the proper spelling of a name given in any letter case, for validators."""
    best = given_name if given_name in names else nearest(given_name, names)
    if best.casefold() != given_name.casefold():
        raise ValueError(f"unknown {kind} {given_name!r:.60} (the nearest is '{best}')")
    return best
