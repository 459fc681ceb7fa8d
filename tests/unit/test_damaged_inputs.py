"""One case of each kind of fault that the fuzzer found, with what the user is now told."""

import io
import json
import struct
import tracemalloc
import zipfile
from collections import UserDict
from pathlib import Path

import msgpack
import numpy as np
import pytest

from charface.autorig import layers
from charface.cli.remote import _parse_change
from charface.cli.take_list import _date
from charface.errors import CharfaceError
from charface.formats.blender import find_blenders
from charface.formats.obj import plain_copy, read_obj
from charface.lipsync import network as lip_sync
from charface.monitor.job_messages import WORKER
from charface.offline.bake_file import bake_file
from charface.offline.resample import parse_fps
from charface.recording.recordings import open_recording
from charface.util import workers
from charface.util.documents import parse_json, read_toml
from charface.vision.estimators.learned import network as learned
from charface.vision.trackers.networks import model_part
from charface.wire.connection import Connection
from tests.support import bridge_parts


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return bytearray(packed.getvalue())


@pytest.mark.parametrize(("module", "key"), [(learned, "reader1"), (lip_sync, "patch.weight")])
@pytest.mark.parametrize("spoil", [lambda array: array[:-1], lambda array: array * np.nan])
def test_weights_that_could_not_run_are_refused_as_they_load(tmp_path, module, key, spoil):
    arrays = dict(np.load(module.SHIPPED))
    np.savez(tmp_path / "a.npz", **arrays | {key: spoil(arrays[key])})
    with pytest.raises(CharfaceError, match=r"a\.npz is missing.* damaged"):
        module.load_network(tmp_path / "a.npz")


def test_rigging_weights_that_diverged_or_are_another_networks_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", version=1, mix=np.full((2, 3), np.nan, "f2"))
    with pytest.raises(CharfaceError, match="not finite"):
        layers.load_layers(tmp_path / "a.npz")
    net = layers.Layers({"mix": np.ones((2, 3)), "mix_bias": np.ones(2)})
    assert net.linear("mix", np.ones((1, 3)), 2).tolist() == [[4, 4]]
    for name, width in ("mix", 5), ("other", 2):
        with pytest.raises(CharfaceError, match=f"another network's: they have no '{name}'"):
            net.linear(name, np.ones((1, 3)), width)


def test_a_tracker_model_that_does_not_unpack_is_named(tmp_path):
    content = zipped("a", bytes(99))
    content[31] = 0xFF  # a kind of block that deflate does not have
    (tmp_path / "a.task").write_bytes(content)
    with pytest.raises(CharfaceError, match=r"a\.task .* damaged"):
        model_part(str(tmp_path / "a.task"), "a")


def test_a_steam_library_that_cannot_be_looked_at_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.delenv("CHARFACE_BLENDER", raising=False)
    listing = tmp_path / ".local/share/Steam/steamapps/libraryfolders.vdf"
    program = tmp_path / "games/steamapps/common/Blender/blender"
    for file in listing, program:
        file.parent.mkdir(parents=True)
        file.touch()
    listing.write_text(f'"path" "{"x" * 999}"\n"path" "{tmp_path.as_posix()}/games"', "utf-8")
    assert str(program) in find_blenders(None)


@pytest.mark.parametrize(
    ("sent", "said"), [(b"\x81", "damaged"), (msgpack.packb({"fps": 0}), "fps = 0")]
)
def test_a_bake_without_a_daemon_checks_its_request(tmp_path, sent, said):
    with pytest.raises(CharfaceError, match=said):
        bake_file(tmp_path / "a.csv", sent, print)


@pytest.mark.parametrize("sent", [b"Hello from sitecustomize\n", msgpack.packb(["Newer", []])])
def test_what_a_worker_should_not_have_sent_is_an_error_that_its_parent_reports(sent):
    with pytest.raises(CharfaceError, match="cannot be read"):
        list(workers._read_messages(io.BytesIO(sent), WORKER.replies))


@pytest.mark.parametrize("value", [10**30, "\ud800"], ids=["number", "text"])
def test_a_request_that_msgpack_cannot_hold_is_refused_unsent(monkeypatch, value):
    monkeypatch.delattr(Connection, "_exchange")
    with pytest.raises(CharfaceError, match="That request"):
        Connection("127.0.0.1").request("settings", changes=value)


def test_typed_values_and_dates_at_their_limits():
    assert [parse_fps(text) for text in ("999", "1000")] == [999, 1000]
    assert _parse_change("a=" + "[" * 3000) == {"a": "[" * 3000}
    assert _date(1e300) == "an unknown date"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('{"a": [1, 2],\n}', "no comma after the last"),
        ('// mine\n{"a": 1}', "no comments"),
        ("{“a”: 1}", "straight double quotes"),
        ('{"a":\xa01}', "no-break space"),
    ],
)
def test_json_that_was_typed_or_pasted_gets_a_hint(text, hint):
    with pytest.raises(CharfaceError, match=hint):
        parse_json(text, "a.json")


@pytest.mark.parametrize("line", ["jaw =\xa01.25", "\xa0\xa0jaw = 1.25"])
def test_a_no_break_space_in_toml_is_named(tmp_path, line):
    (tmp_path / "a.toml").write_text(line, "utf-8")
    with pytest.raises(CharfaceError, match="no-break space"):
        read_toml(tmp_path / "a.toml")


def test_decimal_commas_reach_neither_a_textures_name_nor_blender(tmp_path):
    obj = "mtllib a.mtl\nv 0 0 0\nv 1,5 0 0\nv 0 1 0\nvt 0,25 1\nusemtl a,b\nf 1/1 2/1 3/1\n"
    (tmp_path / "a.obj").write_text(obj)
    (tmp_path / "a.mtl").write_text("newmtl a,b\nKd 0,5 1 1\nmap_Kd -s 2,5 2 1 a,1.png\n")
    (tmp_path / "a,1.png").touch()
    (copies := tmp_path / "copies").mkdir()
    copy, warnings = plain_copy(read_obj(tmp_path / "a.obj"), copies)
    assert not warnings
    assert {"v 1.5 0 0", "vt 0.25 1", "usemtl a,b"} <= set(copy.read_text().splitlines())
    assert (copies / "materials.mtl").read_text().splitlines()[1:] == [
        "Kd 0.5 1 1",
        f"map_Kd -s 2.5 2 1 {tmp_path.as_posix()}/a,1.png",
    ]


def test_the_bridge_unpacks_no_more_of_a_zip_than_it_states(tmp_path):
    content = zipped("a.csv", bytes(20_000_000))
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 10)
    (tmp_path / "a.zip").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="That zip is damaged"):
            bridge_parts.tables._without_video(tmp_path / "a.zip")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_the_bridge_lists_clips_and_none_of_a_damaged_file(tmp_path):
    (path := tmp_path / "a.gltf").write_text(json.dumps({"animations": [{"name": "Walk"}, {}]}))
    assert bridge_parts.gltf_json.clip_names(path) == ["Walk", "clip 2"]
    path.write_text("[" * 100_000)
    assert bridge_parts.gltf_json.clip_names(path) == []


def test_the_bridge_names_a_custom_property_that_was_edited():
    action = UserDict(good='{"OBRig": [["location", 1, 0.5]]}', bad='{"OBRig": [["location"]]}')
    action.name = "Take 1"
    assert bridge_parts.stored_json.stills(action, "good") == {"OBRig": {("location", 1): 0.5}}
    with pytest.raises(ValueError, match="property bad of Take 1 is damaged"):
        bridge_parts.stored_json.stills(action, "bad")


def wav(rate=8000, tag_size=0):
    chunks = b"fmt " + struct.pack("<IHHIIHH", 16, 1, 1, rate, 16000, 2, 16)
    chunks += b"LIST" + struct.pack("<I", 12 + tag_size) + b"INFO"
    chunks += b"ISFT" + struct.pack("<I", tag_size)
    chunks += b"data" + struct.pack("<I", 1600) + b"\0\0\0\x08" * 400
    return b"RIFF" + struct.pack("<I", 4 + len(chunks)) + b"WAVE" + chunks


def test_a_wav_whose_tags_are_longer_than_itself_is_refused_unread(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav())
    assert list(open_recording(tmp_path / "a.wav").audio())
    (tmp_path / "a.wav").write_bytes(wav(tag_size=10**8))
    tracemalloc.start()
    try:
        with pytest.raises(CharfaceError, match="damaged"):
            open_recording(tmp_path / "a.wav")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("rate", [768_001, 20_000_000])
def test_a_sound_with_an_impossible_rate_is_not_resampled(tmp_path, rate):
    (tmp_path / "a.wav").write_bytes(wav(rate))
    with pytest.raises(CharfaceError, match=f"{rate:,} Hz, over the limit of 768,000"):
        list(open_recording(tmp_path / "a.wav").audio())


def test_the_bridge_refuses_a_wav_with_an_impossible_rate(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(rate=0xFB00_BB80))
    with pytest.raises(ValueError, match="no plain WAV"):
        bridge_parts.tables.cut_wav(tmp_path / "a.wav", 0, np.array([]))
