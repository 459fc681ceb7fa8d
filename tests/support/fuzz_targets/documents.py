"""Targets for settings and other text that a user types or saves."""

import contextlib
import json
import os
import tomllib
from unittest import mock

import msgpack

from charface.autorig import assets
from charface.cli.remote import _parse_change
from charface.daemon.toml_edits import with_value
from charface.engine.engine import Engine
from charface.errors import CharfaceError
from charface.formats.blender import find_blenders
from charface.inputs.endpoints import listening_endpoints
from charface.inputs.table import SOURCES
from charface.offline.resample import parse_fps
from charface.profiles import load_profile
from charface.rig import Rig
from charface.settings import Settings, load_settings
from charface.targets.metahuman import build_mapping
from charface.vision.config import without_password
from charface.wire import pairing
from tests.support import (
    JAW,
    bridge_parts,
    packet,
)
from tests.support.fuzz_targets.streams import FIXTURES, PROFILE, check
from tests.support.fuzzing import (
    as_json,
    as_toml,
    mangle_bytes,
    mangled,
    written,
)
from tests.support.performing import (
    feed,
)


def usable(recipe):
    engine = Engine(recipe, SOURCES)
    msgpack.packb(recipe.to_document())
    check(feed(engine, [packet(n, dict.fromkeys(range(61), n / 2)) for n in range(3)]))


def settings(folder):
    seed = Settings(mapping=str(FIXTURES / "mapping_v1.json")).model_dump()
    return lambda rng: usable(
        load_settings(written(folder / "a.toml", mangled(seed, rng, as_toml))).recipe()
    )


def profiles(folder):
    def attempt(rng):
        profile = load_profile(written(folder / "a.toml", mangled(PROFILE, rng, as_toml)))
        usable(small.changed({}, profile))

    small = load_settings(FIXTURES / "settings_v1.toml").recipe()
    return attempt


def mappings(folder):
    seed = json.loads((FIXTURES / "mapping_v1.json").read_text())
    seed |= {"derived": {"LipsTogether": {JAW: -0.5}}, "constants": {JAW: 0.1}}
    user = Settings(mapping=str(folder / "a.json"))

    def attempt(rng):
        written(folder / "a.json", mangled(seed, rng, as_json))
        usable(user.recipe())

    return attempt


def poses(folder):
    curve, rig = "CTRL_expressions_jawOpen", Rig.load()
    record = {"arkitPoseName": "JawOpen", "sourceMhaCurveName": curve, "weight": 1.0}
    seeds = {"records": [record]}, {"adjusted": {"JawOpen": {curve: 1.0}}}
    small = load_settings(FIXTURES / "settings_v1.toml").recipe().mapping
    return lambda rng: build_mapping(
        written(folder / "a.json", mangled(rng.choice(seeds), rng, as_json)), rig, small
    )


def keys(_):
    pairing.renew_keys()
    seed = json.loads(pairing.keys_file().read_text())

    def attempt(rng):
        written(pairing.keys_file(), mangled(seed, rng, as_json))
        pairing.load_keys().for_client()

    return attempt


def settings_edits(_):
    """Saving one value into a file that a user wrote, and a change as it is typed."""
    seed = b"""gains.jaw = 1 # mine\n[network]\ninputs = [\n "a", # one\n 'b',\n]\n"""
    seed += b"[smoothing]\nx = {mode = 'live'}\n"
    changes = (["gains", "jaw"], 2.0), (["network", "inputs"], ["b", "c"]), (["body"], "off")

    def attempt(rng):
        _parse_change(mangle_bytes(b"gains.jaw=1.2", rng).decode(errors="surrogateescape"))
        text = mangle_bytes(seed, rng).decode(errors="replace")
        try:
            tomllib.loads(text)  # the file has been loaded before any save
        except (ValueError, RecursionError):
            raise CharfaceError("no TOML") from None
        with_value(text, *rng.choice(changes))

    return attempt


def typed_text(_):
    key = pairing.load_keys().for_client()
    seeds = [pairing.pairing_line("pc.local", 5570, key), "127.0.0.1:5570", "30000/1001", "29,97"]

    def attempt(rng):
        text = mangle_bytes(rng.choice(seeds).encode(), rng).decode(errors="surrogateescape")
        with contextlib.suppress(ValueError):
            bridge_parts.address.parse_address(text)
        with contextlib.suppress(CharfaceError):
            assert 1 <= parse_fps(text) <= 1000
        pairing.parse_address(text)

    return attempt


def urls(_):
    """They are only read: nothing is opened or sent."""
    seeds = [
        b"rtsp://me:secret@camera.local/a?b=c",
        b"facecap://127.0.0.1:9000",
        b"meowface://phone.local:21412?listen=12345",
        b"vmc://:1",
    ]

    def attempt(rng):
        text = mangle_bytes(rng.choice(seeds), rng).decode(errors="replace")
        without_password(text)
        listening_endpoints("off", ["meowface://10.0.0.2", text])

    return attempt


def file_lists(folder):
    """The lists of files, one a line, that `body rig`, `body score` and `body train` take."""
    (folder / "data").mkdir()
    written(folder / "data" / "a b.npz", b"")
    seed = b'# dolls\r\ndata/a b.npz\r\n\r\n"data\\a b.npz"\n'
    return lambda rng: assets.listed(written(folder / "a.txt", mangle_bytes(seed, rng)))


@contextlib.contextmanager
def steam_libraries(folder):
    """Steam's list of the drives that hold its programs, of which Blender may be one."""
    (listing := folder / ".local/share/Steam/steamapps/libraryfolders.vdf").parent.mkdir(
        parents=True
    )
    (program := folder / "games/steamapps/common/Blender/blender").parent.mkdir(parents=True)
    program.touch()
    seed = b'"libraryfolders"\n{\n\t"0"\n\t{\n\t\t"path"\t\t"games"\n\t\t"label"\t\t""\n\t}\n'
    seed += b'\t"1"\n\t{\n\t\t"path"\t\t"D:\\\\Steam Library"\n\t}\n}\n'

    def attempt(rng):
        written(listing, mangle_bytes(seed, rng))
        if str(program.relative_to(folder)) not in find_blenders(None):
            raise CharfaceError("not found")

    with mock.patch.dict(os.environ, HOME=str(folder), CHARFACE_BLENDER=""):
        yield attempt
