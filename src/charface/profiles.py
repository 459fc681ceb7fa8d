"""Loads and saves profiles, and finds those that apply by name."""

import contextlib
import tomllib
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from charface.errors import CharfaceError
from charface.face.profile import PROFILE_VERSION, Profile, Response
from charface.inputs.table import SOURCES
from charface.recording.names import safe_slate
from charface.util import backups, paths
from charface.util.documents import (
    AnyCase,
    Document,
    known_name,
    merge,
    read_text,
    read_toml,
    require_version,
    validate,
)
from charface.vision.config import WebcamSettings
from charface.wire.ops import UndoProfileReply

_HEADING = """\
# A charface profile. For each channel, `rest` becomes 0 and `peak` becomes 1. Then:
#   dead_zone  ignores the first part of that range (0 to 0.9)
#   curve      is an exponent: above 1 is gentler at first, below 1 is quicker
#   gain       multiplies the result, which stops at 1
# Calibrating again keeps those three. The learned estimator goes by `rest_shape` and
# `learned_peaks` in place of `rest` and `peak`.

"""


def profile_folder() -> Path:
    """Return the folder of the profiles that apply by name."""
    return paths.home() / "profiles"


def load_profile(path: Path) -> Profile:
    """Read and validate a profile's TOML file."""
    # Merging into a skeleton lets keys be in any letter case.
    document = merge(dict.fromkeys(Profile.model_fields), read_toml(path))
    require_version(document, PROFILE_VERSION, path)
    if isinstance(channels := document["channels"], dict):
        for name, response in channels.items():
            if isinstance(response, dict):
                channels[name] = merge(Response().model_dump(), response)
    return checked_profile({key: item for key, item in document.items() if item is not None}, path)


class _ForAKnownSource(Profile):
    source: Annotated[
        str, AfterValidator(lambda name: known_name(name, SOURCES, "source")), AnyCase
    ]


def checked_profile(document: Document, origin: object) -> Profile:
    """Validate a profile that a user gave, whose source must be a known one."""
    return Profile(**dict(validate(_ForAKnownSource, document, origin)))


def save_profile(profile: Profile, path: Path) -> None:
    """Write the profile, and keep the one that it replaces for `undo_profile`."""
    import tomlkit  # slow to import

    document = {key: item for key, item in profile.model_dump().items() if item not in (None, {})}
    fresh = _HEADING + tomlkit.dumps(document)
    backups.replace_text(path, _updated_text(path, document) or fresh)


def _updated_text(path: Path, document: Document) -> str | None:
    """The text of the profile at `path` with these values, so that its comments stay.

    None if there is no profile, or if tomlkit cannot edit it as it is spelt.
    """
    import tomlkit  # slow to import

    def update(table: Any, values: Document) -> None:
        for key in [key for key in table if key not in values]:
            del table[key]
        for key, value in values.items():
            if isinstance(value, dict) and isinstance(table.get(key), dict):
                update(table[key], value)
            elif key not in table or table[key] != value:
                table[key] = value

    with contextlib.suppress(CharfaceError, ValueError, tomlkit.exceptions.TOMLKitError):
        load_profile(path)
        edited = tomlkit.parse(read_text(path).replace("\r\n", "\n"))
        update(edited, document)
        if tomllib.loads(text := tomlkit.dumps(edited)) == document:
            return text
    return None


class UndoneProfile(NamedTuple):
    """What `undo_profile` did."""

    path: Path  # the profile's file
    kept: Path  # a copy of the profile that was undone
    removed: Profile
    restored: Profile | None  # the one that now applies in its place

    def as_reply(self) -> UndoProfileReply:
        """Describe it as the request `undo_profile` does."""
        return {"path": str(self.path), "restored": bool(self.restored), "kept": str(self.kept)}


def undo_profile(performer: str | None, source: str | None = None) -> UndoneProfile:
    """Undo a performer's latest calibration. With no name, there must be only one performer."""
    stored = stored_profiles()
    matching = [
        path
        for path, profile in stored.items()
        if performer in (None, profile.performer) and source in (None, profile.source)
    ]
    if not matching:
        whose = f" of {performer!r:.60}" if performer else ""
        raise CharfaceError(f"No profile{whose} is stored, so there is nothing to undo")
    names = sorted({stored[path].performer for path in matching})
    if len(names) > 1:
        raise CharfaceError(f"Several performers have profiles: name one of {', '.join(names)}")
    path = max(matching, key=lambda each: each.stat().st_mtime)
    removed, kept = stored[path], backups.undo(path)
    remaining = {(each.performer, each.source): each for each in stored_profiles().values()}
    return UndoneProfile(path, kept, removed, remaining.get((removed.performer, removed.source)))


def stored_profiles() -> dict[Path, Profile]:
    """Load the user's profiles. Of two for one performer and source, the newer counts."""
    files = [path for path in profile_folder().glob("*.toml") if not paths.is_partial(path)]
    files.sort(key=lambda path: path.stat().st_mtime)
    loaded = ((path, load_profile(path)) for path in files)
    newest = {(profile.performer, profile.source): (path, profile) for path, profile in loaded}
    return dict(newest.values())


def profile_path(performer: str, source: str) -> Path:
    """Return the path at which this performer's profile is stored, or else a free one."""
    for path, profile in stored_profiles().items():
        if (profile.performer, profile.source) == (performer, source):
            return path
    stem = f"{safe_slate(performer)}-{source}"
    path, number = profile_folder() / f"{stem}.toml", 1
    while path.exists():
        number += 1
        path = profile_folder() / f"{stem}{number}.toml"
    return path


def existing_profile(path: Path, force: bool) -> Profile | None:
    """The profile in a file that is to be written. Without `force`, any other file is refused."""
    if not (path.exists() and path.stat().st_size):
        return None
    try:
        return load_profile(path)
    except CharfaceError as error:
        if force:
            return None
        advice = "It was left as it is: choose another -o, or give --force."
        raise CharfaceError(f"{error}. {advice}") from None


def profile_to_build_on(path: Path, performer: str | None, source: str, force: bool) -> Profile:
    """The profile in `path`, or a blank one. Without `force`, one of another source is refused."""
    profile = existing_profile(path, force)
    if profile and (profile.source == source or profile.taught):
        return profile.model_copy(update={"performer": performer}) if performer else profile
    if profile and not force:
        kind = f"a profile for {profile.source}, not {source}"
        raise CharfaceError(f"{path} is {kind}. Choose another -o, or give --force.")
    return Profile(version=1, performer=performer or WebcamSettings().name, source=source)
