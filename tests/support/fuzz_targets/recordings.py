"""Targets for takes, other recordings, and what is kept beside them."""

import contextlib
import io
import json
import zipfile

import dpkt
import msgpack
import numpy as np
from mcap.records import Channel, Message

from charface.audio.blocks import Block
from charface.daemon import take_folder
from charface.engine.events import Packet, Recentre, Retune
from charface.errors import CharfaceError
from charface.face.profile import Profile
from charface.offline.options import ProcessOptions
from charface.offline.process import process
from charface.offline.soundtrack import audio_of
from charface.offline.summary import summarise
from charface.offline.take_details import details_of
from charface.profiles import load_profile
from charface.recording import take_index, take_moves
from charface.recording.encoder import HEADER, TakeEncoder
from charface.recording.format import Opening, pack_note
from charface.recording.identity import identify
from charface.recording.marks import MarkChange, mark_of, set_mark
from charface.recording.recipes import RecipeWriter
from charface.recording.recordings import open_recording
from charface.settings import load_settings
from tests.support import (
    JAW_OPEN,
    bridge_parts,
    packet,
    tool,
    write_app_csv,
)
from tests.support.fuzz_targets.streams import FIXTURES, PROFILE
from tests.support.fuzzing import as_json, mangle_bytes, mangle_document, mangled, written
from tests.support.performing import (
    DEFAULT,
    arrivals,
    at,
    feed,
    from_a_phone,
    new_engine,
    write_take,
)
from tests.support.sound_files import bursts, write_media


def convert(path, rate=None):
    """As `info` and `convert` would."""
    summarise(recording := open_recording(path, rate=rate))
    for track, curves in process(
        recording, ProcessOptions(DEFAULT, smoothing="offline"), everyone=True
    ):
        assert np.isfinite(curves.controls(track.controls)).all()
        assert np.isfinite(curves.head()).all()


def take_bytes(folder):
    seed = (FIXTURES / "take_v1.mcap").read_bytes()
    return lambda rng: summarise(
        open_recording(written(folder / "a.mcap", mangle_bytes(seed, rng)))
    )


def take_content(folder):
    """Behind checksums that hold."""
    engine = new_engine()
    feed(engine, [packet(n) for n in range(5)], -5)
    small = load_settings(FIXTURES / "settings_v1.toml").recipe(
        [load_profile(FIXTURES / "profile_v1.toml")]
    )
    other = small.changed({"gains": {"jaw": 2}}, Profile(**PROFILE | {"performer": "Bo"}))
    recipes = RecipeWriter()
    notes = Opening(small, engine.snapshot(0)), Retune(0, other), Recentre(0, "Ada")
    notes = [msgpack.unpackb(pack_note(note, recipes)) for note in notes]
    heard = [(256, event.data) for event in arrivals([packet(n) for n in range(5, 8)])]
    heard.append((3, msgpack.packb(from_a_phone(0, packet(8))._asdict())))

    def attempt(rng):
        which = rng.choices(range(4), (6, 1, 1, 1))[0]
        bodies = [mangled(n, rng) if k == which else msgpack.packb(n) for k, n in enumerate(notes)]
        messages = [(1, bodies[0]), *heard[:2], (1, bodies[1]), (1, bodies[2]), *heard[2:]]
        times = [at(n) if which < 3 else rng.getrandbits(rng.choice((8, 40, 64))) for n in range(7)]
        records = [Channel(256, "livelink", "livelink", {"sender": "x"}, 0)]
        records += [Message(c, times[n], data, 0, n) for n, (c, data) in enumerate(messages)]
        convert(written(folder / "a.mcap", HEADER + TakeEncoder(0)._pack_chunk(records)))

    return attempt


def app_csv(folder):
    seed = write_app_csv(folder / "a.csv", [{JAW_OPEN: 0.5}] * 4, 58).read_bytes()
    seed = seed.replace(b"000000000", b"")
    return lambda rng: convert(written(folder / "a.csv", mangle_bytes(seed, rng)))


def other_tables(folder):
    rows = [f"{n * 17},{n / 20},0.5\n" for n in range(12)]
    seeds = [
        "time,jawOpen,eyeBlink_L\n" + "".join(rows),
        "frame,jawOpen,HeadYaw\n" + "".join(rows),
        "info,a\nbs,jawOpen\n" + "".join(f"k,{n * 17},{'1,' * 10}0.5\n" for n in range(12)),
        "Timecode,jawOpen\n" + "".join(f"0:0:{n // 8}:{n % 8}.{n:03},0.5\n" for n in range(12)),
        "Timecode,jawOpen\n" + "".join(f"0:0:0:{n}.{n * 16:03},0.5\n" for n in range(12)),
    ]
    return lambda rng: convert(
        written(folder / "a.csv", mangle_bytes(rng.choice(seeds).encode(), rng)), rate=30
    )


def audio2face(folder):
    seed = {"exportFps": 30, "facsNames": ["jawOpen", "mouthClose"], "weightMat": [[0.5, 0]] * 3}
    return lambda rng: convert(written(folder / "a.json", mangled(seed, rng, as_json)))


def zips(folder):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/take.json", '{"slate": "a", "take": 1, "subject": "Ada"}')
        archive.write(write_app_csv(folder / "a.csv", [{JAW_OPEN: 0.5}] * 4), "a/a_1_Ada.csv")
    return lambda rng: convert(written(folder / "a.zip", mangle_bytes(packed.getvalue(), rng)))


def captures(folder):
    seeds = []
    for writer in (dpkt.pcap.Writer, dpkt.pcapng.Writer):
        capture = writer(file := io.BytesIO())
        for frame in range(3):
            udp = dpkt.udp.UDP(dport=11111, data=packet(frame), ulen=8 + len(packet()))
            ethernet = dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=17, data=udp))
            capture.writepkt(bytes(ethernet), frame / 60)
        seeds.append(file.getvalue())
    return lambda rng: convert(written(folder / "a.pcap", mangle_bytes(rng.choice(seeds), rng)))


def sounds(folder):
    seed = Block(1, 0, 0, bytes(1920))._asdict()

    def attempt(rng):
        blocks = [seed | {"first": 960 * n} for n in range(4)]
        blocks[rng.randrange(4)] = mangle_document(seed, rng)
        try:
            heard = [Packet(at(n), "sound", "", msgpack.packb(b)) for n, b in enumerate(blocks)]
        except (OverflowError, TypeError, ValueError):
            raise CharfaceError("not msgpack") from None
        take = open_recording(write_take(folder / "a.mcap", arrivals([packet()]) + heard))
        ((track, _),) = process(take, ProcessOptions())
        if (pieces := audio_of(take, track)) is None:
            raise CharfaceError("no sound")
        assert len(np.concatenate(list(pieces))) == 800

    return attempt


def sound_files(folder):
    """FFmpeg decodes them, but a WAV's header and each one's length are read by us."""
    codecs = {"a.wav": "pcm_s16le", "b.wav": "pcm_f32le", "a.flac": "flac"}
    seeds = {
        name: write_media(folder / name, bursts(0.02, [0]), codec).read_bytes()
        for name, codec in codecs.items()
    }

    def attempt(rng):
        name = rng.choice(list(seeds))
        path = written(folder / name, mangle_bytes(seeds[name], rng))
        with contextlib.suppress(ValueError):
            bridge_parts.tables.cut_wav(path, 0.005, np.array([0.01]))
        list(open_recording(path).audio())

    return attempt


def marks(folder):
    """A recording's own mark, another's that lies in its place, and one that lies apart."""
    own, other = (written(folder / name, name.encode()) for name in "ab")
    seed = {"version": 1, "good": True, "note": "x", "trim": [1, 2]}
    seeds = [seed, *(seed | {"id": identify(each).id} for each in (own, other))]

    def attempt(rng):
        for left in folder.glob("*.mark"):
            left.unlink()
        written(folder / rng.choice(("a.mark", "c.mark")), mangled(rng.choice(seeds), rng, as_json))
        str(mark_of(own))
        assert set_mark(own, MarkChange(note="y", trim_in=0.5)).note == "y"

    return attempt


def take_lists(folder):
    """The cache of a folder's takes, and the note of a deleted one."""
    (takes := folder / "takes").mkdir()
    kept, gone = (write_take(takes / name, arrivals([packet()])) for name in ("a.mcap", "b.mcap"))
    note = take_moves.delete_take(gone).path.parent.with_suffix(".json")
    details_of(kept)
    seeds = {path: json.loads(path.read_text()) for path in (note, take_index._cache_path(takes))}

    def attempt(rng):
        for path, seed in seeds.items():
            written(path, mangled(seed, rng, as_json))
        assert tool("takes", takes, *rng.choice(([], ["--deleted"]))).returncode == 0

    return attempt


def take_indexes(folder):
    """The same cache, as the daemon lists it for its clients, with a mark to be found by its id."""
    (takes := folder / "takes").mkdir()
    take = write_take(takes / "a.mcap", arrivals([packet()]))
    set_mark(take, MarkChange(good=True))
    details_of(take)
    seed = json.loads((cache := take_index._cache_path(takes)).read_text())

    def attempt(rng):
        written(cache, mangled(seed, rng, as_json))
        listed = take_folder.describe(takes, "Webcam")
        assert listed["takes"] == ["a.mcap"]
        msgpack.packb(listed)

    return attempt
