"""Recognises a character's shape keys by their names, and says which channels drive each."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from charface.face.channels import SLOT, region
from charface.targets import schemes
from charface.targets.names import side_of, words
from charface.targets.schemes import Role, Scheme

Key = tuple[str, str]  # its mesh's name, and its own
Presets = dict[str, dict[Key, float]]

_ENDINGS = ("mesh", "001", "002", "003")  # that tools add to a name
_LEAST_VOWELS = 3  # fewer keys called A or O are something else
_RICH_MOUTH = 5  # channels; with fewer, visemes talk better
_MANY_KEYS = 20  # with fewer, a character goes by the keys that make it talk
_TOPICS = {
    **dict.fromkeys(("JawOpen", "LipGap", "Viseme", "MouthClose"), "speech"),
    "EyeLook": "gaze",
    "EyeBlink": "blink",
    "EyeWide": "wide eyes",
    "MouthSmile": "smile",
    "MouthFrown": "frown",
    "BrowDown": "brows down",
    "Brow": "brows up",
}


class Match(NamedTuple):
    scheme: str
    pushes: dict[Key, dict[str, float]]  # by channel

    @property
    def channels(self) -> set[str]:
        return {channel for pushes in self.pushes.values() for channel in pushes}

    @property
    def topics(self) -> set[str]:
        return set(map(topic, self.channels))


def topic(channel: str) -> str:
    """What a channel does for a face. Only one set of keys may do each thing."""
    return next((name for start, name in _TOPICS.items() if channel.startswith(start)), "")


def match_keys(names: dict[Key, str], presets: Presets) -> Match:
    """`names` are those to go by: a key's own, or the one that its file gave it."""
    spelt = {key: _trimmed(words(name)) for key, name in names.items()}
    whole = [_recognised(scheme, spelt) for scheme in schemes.WHOLE]
    main = max(whole, key=lambda match: len(match.channels))
    others = [_recognised(scheme, spelt) for scheme in schemes.PARTIAL]
    if len(others[0].channels) < _LEAST_VOWELS:
        others[0].pushes.clear()
    elif sum(c in SLOT and region(c) in ("mouth", "jaw") for c in main.channels) < _RICH_MOUTH:
        main = _without(main, {"speech"}, set())
    others += [_by_presets(scheme, presets) for scheme in schemes.PRESETS]
    name = main.scheme if main.pushes else ""
    for other in others:
        added = _without(other, main.topics, set(main.pushes))
        main.pushes.update(added.pushes)
        if "speech" in added.topics or (added.pushes and not name):
            name = other.scheme if len(main.pushes) < _MANY_KEYS or not name else name
    return Match(name, main.pushes)


def _trimmed(name: list[str]) -> list[str]:
    return _trimmed(name[:-1]) if len(name) > 1 and name[-1] in _ENDINGS else name


def _candidates(scheme: Scheme, spelt: dict[Key, list[str]]) -> Iterator[tuple[Key, str, Role]]:
    """Each key whose name ends in one of the scheme's, with its prefix."""
    for key, name in spelt.items():
        for start in range(max(len(name) - 6, 0), len(name)):
            if role := scheme.roles.get("".join(name[start:])):
                if not side_of(name[max(start - 2, 0) : start]):  # Left_Eye_Blink is not "blink"
                    yield key, " ".join(w for w in name[:start] if not w.isdigit()), role
                break


def _recognised(scheme: Scheme, spelt: dict[Key, list[str]]) -> Match:
    """On each mesh, one key for each role: that of the largest set, going by prefixes."""
    found = list(_candidates(scheme, spelt))
    sizes = Counter(prefix for prefix, _ in {(prefix, role.name) for _, prefix, role in found})
    chosen: dict[tuple[str, str], tuple[Key, Role]] = {}
    for key, _, role in sorted(found, key=lambda each: (-sizes[each[1]], each[1])):
        chosen.setdefault((key[0], role.name), (key, role))
    return Match(scheme.name, {key: dict(role.pushes) for key, role in chosen.values()})


def _by_presets(scheme: Scheme, presets: Presets) -> Match:
    """A preset that only mixes other presets' keys, as moods often do, adds nothing."""
    pushes: dict[Key, dict[str, float]] = {}
    named = {"".join(words(name)): binds for name, binds in presets.items()}
    for spelling, role in scheme.roles.items():
        binds = named.get(spelling, {})
        if topic(next(iter(role.pushes))) in ("speech", "blink") or pushes.keys().isdisjoint(binds):
            for key, share in binds.items():
                pushes.setdefault(key, {}).update({c: w * share for c, w in role.pushes.items()})
    return Match(scheme.name, pushes)


def _without(match: Match, topics: set[str], keys: set[Key]) -> Match:
    kept = {
        key: pushes
        for key, pushes in match.pushes.items()
        if key not in keys and topics.isdisjoint(map(topic, pushes))
    }
    return Match(match.scheme, kept)
