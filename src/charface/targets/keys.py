"""Recognises a character's shape keys by their names, and says which channels drive each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from charface.character.names import side_of, words
from charface.face.channels import CHANNEL_INDEX, opposite, region
from charface.targets import schemes
from charface.targets.schemes import Role, Scheme

Key = tuple[str, str]  # its mesh's name, and its own
Presets = dict[str, dict[Key, float]]  # a VRM's expressions, preset or custom
KeyCoefficients = dict[Key, dict[str, float]]  # by channel

# What tools add to a name. Daz marks a morph that has subdivided detail with _HD or _div2.
_ENDINGS = re.compile(r"( (mesh|00\d|hd|div \d))+$")
# Daz's facs_cbs_EyeBlinkLeft and Character Creator's C_PressUL_JawOpen only mend other keys.
_CORRECTIVE = re.compile(r"_cbs_|\bC_[A-Z][A-Za-z]*[LR](_|$)")
_LEAST_VOWELS = 3  # fewer keys called A or O are something else
_RICH_MOUTH = 5  # channels; with fewer, visemes talk better
_MANY_KEYS = 20  # with fewer, a character goes by the keys that make it talk
_VOWEL_GAP = 1.6  # an open vowel's weight for a gap of 1 between the lips
_TOPICS = {
    **dict.fromkeys(("JawOpen", "LipGap", "Viseme"), "speech"),
    "EyeBlink": "blink",
    "MouthSmile": "smile",
}


class KeyMatch(NamedTuple):
    """The shape keys that were recognised, with each channel's coefficient on each."""

    scheme: str
    coefficients: KeyCoefficients
    own_channels: Set[str] = frozenset()  # that the main set has keys for
    empty_channels: Set[str] = frozenset()  # that have an empty key with ARKit's name
    stand_ins: tuple[Key, ...] = ()  # keys of other sets, which supply what the main set lacks

    @property
    def channels(self) -> set[str]:
        """The channels that drive some key."""
        return _channels(self.coefficients)

    @property
    def topics(self) -> set[str]:
        """Which of speech, blink and smile some key does."""
        return set(map(topic, self.channels))


def topic(channel: str) -> str:
    """Return what a channel does for a face: speech, blink, smile or an empty string."""
    return next((name for start, name in _TOPICS.items() if channel.startswith(start)), "")


def match_keys(
    names: dict[Key, str], presets: Presets, empty: Set[Key] = frozenset(), jaw_bone: bool = False
) -> KeyMatch:
    """Drive the fullest set of keys, and let the other sets supply what it lacks.

    `names` are those to go by: a key's own, or the one that its file gave it. Keys that are `empty`
    count as absent. `jaw_bone` says whether a bone can open the mouth if no key does.
    """
    every = {key: _spelling(name) for key, name in names.items() if not _CORRECTIVE.search(name)}
    spelt = {key: name for key, name in every.items() if key not in empty}
    # The face is the mesh with the most keys. Teeth that open cannot make up for lips that do not.
    face = max((counts := Counter(mesh for mesh, _ in spelt)), key=counts.__getitem__, default="")
    authored = _perfect_sync(presets)
    unused = {key: coefficients for key, coefficients in authored.items() if key in empty}
    unused |= _recognised(
        schemes.ARKIT, {key: every[key] for key in every.keys() & empty}
    ).coefficients
    choice = _Choice(face, authored, empty)

    whole = [_recognised(scheme, spelt) for scheme in schemes.WHOLE]
    # A set that opens the jaw by LipGap adds nothing to an expression that does so by JawOpen.
    authored_jobs = _jobs(dict.fromkeys(_channels(choice.coefficients), 1.0))
    whole.sort(key=lambda match: -len(_jobs(dict.fromkeys(match.channels, 1.0)) | authored_jobs))
    choice.supply(whole[0].coefficients)
    own_channels = _channels(choice.coefficients)
    name = whole[0].scheme if own_channels else ""
    rich = (
        sum(c in CHANNEL_INDEX and region(c) in ("mouth", "jaw") for c in own_channels)
        >= _RICH_MOUTH
    )

    visemes = _recognised(schemes.VISEMES, spelt)
    if len(visemes.channels) < _LEAST_VOWELS:
        visemes.coefficients.clear()
    if visemes.coefficients and not rich:
        choice.drop({"JawOpen", "LipGap", "MouthFunnel", "MouthPucker"})
    others = [*whole[1:], *(_recognised(scheme, spelt) for scheme in schemes.PARTIAL)]
    others = [*others, visemes] if rich else [visemes, *others]
    others += [_by_presets(scheme, presets, empty) for scheme in schemes.PRESETS]
    others.append(_recognised(schemes.LAST_RESORT, spelt))

    stand_ins: KeyCoefficients = {}
    for other in others:
        offered = _without(other.coefficients, {"MouthClose"})
        if rich:
            offered = _vowels_as_parts(offered)
        elif "VisemeOU" in _channels(choice.coefficients):
            offered = _without(offered, {"MouthFunnel", "MouthPucker"})
        stand_ins |= (added := choice.supply(offered))
        if added and (not name or (_speaks(added) and len(choice.coefficients) < _MANY_KEYS)):
            name = other.scheme
    # That key undoes its own set's open jaw. Without it, it would push the lips through each other.
    if _speaks(stand_ins) or not (jaw_bone or _speaks(choice.coefficients)):
        choice.drop({"MouthClose"})
    kept = tuple(key for key in stand_ins if key in choice.coefficients)
    return KeyMatch(name, choice.coefficients, own_channels, _channels(unused), kept)


def arkit_keys(keys: Iterable[Key], dialects: bool = True) -> dict[Key, str]:
    """Return the channel of each key that a plan would drive as one of ARKit's shapes.

    With `dialects`, the names that Character Creator and Daz give those shapes count too.
    """
    spelt = {key: _spelling(key[1]) for key in keys if not _CORRECTIVE.search(key[1])}
    known = schemes.ARKIT_DIALECTS if dialects else (schemes.ARKIT,)
    matches = [_recognised(each, spelt) for each in known]
    best = max(matches, key=lambda match: (len(match.channels), len(match.coefficients)))
    return {key: next(iter(own)) for key, own in best.coefficients.items() if len(own) == 1}


class _Choice:
    """The keys chosen so far. It starts from a VRM's perfect-sync mixes, which others leave be."""

    def __init__(self, face: str, authored: KeyCoefficients, empty: Set[Key]) -> None:
        self.coefficients = {
            key: dict(coefficients) for key, coefficients in authored.items() if key not in empty
        }
        self._face = face
        self._named: set[Key] = set()
        dead = {
            key: coefficients
            for key, coefficients in authored.items()
            if key in empty and key[0] == face
        }
        self._authored = _channels(self.coefficients) - _channels(dead)

    def supply(self, offered: KeyCoefficients) -> KeyCoefficients:
        """Take those keys whose work is done neither on their own mesh nor on the face."""
        offered = offered | self._for_missing_sides(offered)
        done: defaultdict[str, set[str]] = defaultdict(set)
        for (mesh, _), coefficients in self.coefficients.items():
            done[mesh] |= _jobs(coefficients)
        everywhere = done[self._face] | _jobs(dict.fromkeys(self._authored, 1.0))
        added = {
            key: coefficients
            for key, coefficients in offered.items()
            if key not in self._named and _jobs(coefficients).isdisjoint(done[key[0]] | everywhere)
        }
        for key, coefficients in added.items():
            self.coefficients.setdefault(key, {}).update(coefficients)
        self._named.update(added)
        return added

    def drop(self, channels: set[str]) -> None:
        self.coefficients = _without(self.coefficients, channels)
        self._authored -= channels

    def _for_missing_sides(self, offered: KeyCoefficients) -> KeyCoefficients:
        """A key for both lids shuts a lid that has none. The other lid's key gives way to it."""
        have = _channels(self.coefficients)
        found: KeyCoefficients = {}
        for key, coefficients in offered.items():
            lacking = coefficients.keys() - have
            if key in self._named or len(coefficients) != 2 or len(lacking) != 1:
                continue
            (channel,) = lacking
            if opposite(channel) in coefficients.keys() - lacking:
                found[key] = {channel: sum(coefficients.values())}
                for (mesh, _), other in self.coefficients.items():
                    if mesh == key[0] and opposite(channel) in other:
                        other[channel] = -other[opposite(channel)]
        return found


def _channels(weights: KeyCoefficients) -> set[str]:
    return {
        c for coefficients in weights.values() for c, weight in coefficients.items() if weight > 0
    }


def _jobs(coefficients: dict[str, float]) -> set[str]:
    """What a key does, which no key of another set may do too. All of speech is one job."""
    return {
        "speech" if topic(c) == "speech" else c for c, weight in coefficients.items() if weight > 0
    }


def _speaks(weights: KeyCoefficients) -> bool:
    return "speech" in map(topic, _channels(weights))


def _without(weights: KeyCoefficients, channels: Set[str]) -> KeyCoefficients:
    left = (
        (
            key,
            {
                channel: weight
                for channel, weight in coefficients.items()
                if channel not in channels
            },
        )
        for key, coefficients in weights.items()
    )
    return {key: coefficients for key, coefficients in left if coefficients}


def _vowels_as_parts(weights: KeyCoefficients) -> KeyCoefficients:
    """Beside a full set of mouth keys, a vowel can only stand in for the jaw or for the pucker."""
    have = _channels(weights)
    widest = next((c for c in ("VisemeAA", "VisemeOH", "VisemeEE") if c in have), "")
    result = _without(weights, {channel for channel in have if channel.startswith("Viseme")})
    for key, coefficients in weights.items():
        if widest in coefficients:
            result[key] = {"LipGap": _VOWEL_GAP * coefficients[widest]}
        elif "VisemeOU" in coefficients:
            result[key] = {"MouthPucker": coefficients["VisemeOU"]}
    return result


def _spelling(name: str) -> list[str]:
    return _ENDINGS.sub("", " ".join(words(name))).split()


def _role_of(scheme: Scheme, name: list[str]) -> tuple[str, Role] | None:
    """The prefix and role of a name that ends in one of the scheme's."""
    for start in range(max(len(name) - 6, 0), len(name)):
        if role := scheme.roles.get(ending := "".join(name[start:])):
            prefix = " ".join(word for word in name[:start] if not word.isdigit())
            if side_of(name[max(start - 2, 0) : start]):  # Left_Eye_Blink is not "blink"
                return None
            if ending[0] in "上下" and not prefix.isascii():  # 瞳_上 raises pupils, not brows
                return None
            return prefix, role
    return None


def _candidates(scheme: Scheme, spelt: dict[Key, list[str]]) -> Iterator[tuple[Key, str, Role]]:
    for key, name in spelt.items():
        if found := _role_of(scheme, name):
            yield key, *found


def _recognised(scheme: Scheme, spelt: dict[Key, list[str]]) -> KeyMatch:
    """On each mesh, one key for each role: that of the largest set, going by prefixes."""
    found = list(_candidates(scheme, spelt))
    sizes = Counter(prefix for prefix, _ in {(prefix, role.name) for _, prefix, role in found})
    found.sort(key=lambda each: (each[2].tier, -sizes[each[1]], each[1], each[2].rank))
    roles: set[tuple[str, str]] = set()  # by mesh
    tiers: dict[tuple[str, str], int] = {}  # that drives each channel of each mesh
    coefficients: KeyCoefficients = {}
    for key, _, role in found:
        driven = [(key[0], channel) for channel in role.coefficients]
        is_free = all(tiers.get(each, role.tier) == role.tier for each in driven)
        if is_free and (key[0], role.name) not in roles:
            roles.add((key[0], role.name))
            tiers |= dict.fromkeys(driven, role.tier)
            coefficients[key] = dict(role.coefficients)
    return KeyMatch(scheme.name, coefficients)


def _perfect_sync(presets: Presets) -> KeyCoefficients:
    """A VRM's expressions that have ARKit's names, each as its author mixed it."""
    spelt = {("", name): _spelling(name) for name, binds in presets.items() if binds}
    weights: KeyCoefficients = {}
    for (_, name), coefficients in _recognised(schemes.ARKIT, spelt).coefficients.items():
        for key, weight in presets[name].items():
            for channel in coefficients:
                mix = weights.setdefault(key, {})
                mix[channel] = mix.get(channel, 0) + weight
    return weights


def _by_presets(scheme: Scheme, presets: Presets, empty: Set[Key]) -> KeyMatch:
    """A preset that only mixes other presets' keys, as moods often do, adds nothing."""
    named: Presets = {}
    for name, binds in presets.items():
        if moving := {key: weight for key, weight in binds.items() if key not in empty}:
            named.setdefault("".join(words(name)), moving)
    coefficients: KeyCoefficients = {}
    roles: set[str] = set()
    for spelling, role in scheme.roles.items():
        binds = named.get(spelling, {})
        may_share = topic(next(iter(role.coefficients))) in ("speech", "blink")
        if (
            binds
            and role.name not in roles
            and (may_share or coefficients.keys().isdisjoint(binds))
        ):
            roles.add(role.name)
            for key, weight in binds.items():
                coefficients.setdefault(key, {}).update(
                    {c: w * weight for c, w in role.coefficients.items()}
                )
    return KeyMatch(scheme.name, coefficients)
