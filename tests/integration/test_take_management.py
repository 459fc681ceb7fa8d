"""Takes are listed, found, renamed, deleted and restored, and nothing is lost on the way."""

import os
import shutil
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from charface.engine.events import SECOND
from charface.errors import CharfaceError
from charface.offline import take_details
from charface.recording.encoder import ENDING, HEADER, UNFINISHED, TakeEncoder
from charface.recording.file import TakeFile
from charface.recording.format import Opening
from charface.wire.connection import Connection
from tests.support import (
    JAW_OPEN,
    PATIENCE,
    RunningDaemon,
    packet,
    skip_under_wine,
    tool,
    wait_until,
    write_app_csv,
)
from tests.support.performing import DEFAULT, NOBODY, arrivals, write_take


@pytest.fixture
def folder(tmp_path):
    """A marked take of one second with a marked video, and a table of two seconds."""
    (folder := tmp_path / "takes").mkdir()
    write_take(folder / "take_001.mcap", arrivals([packet(n) for n in range(61)]))
    (folder / "take_001.mkv").write_bytes(b"its video")
    write_app_csv(folder / "other.csv", [{JAW_OPEN: 0.5}] * 121)
    tool("mark", folder / "take_001.mcap", "--good", "--note", "door slams")
    tool("mark", folder / "take_001.mkv", "--note", "dark")
    return folder


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def listed(folder, *flags):
    return [line.split("  ")[0] for line in tool("takes", folder, *flags).stdout.splitlines()]


def refused(*arguments):
    result = tool(*arguments)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.quick
def test_the_list_is_searched_and_filtered(folder):
    result = tool("takes", folder, "--search", "ADA door")
    assert result.stdout.split()[3:] == ["0:01.0", "Ada", "[good:", "door", "slams]"]
    assert str(folder) in result.stderr
    assert listed(folder, "--good") == ["take_001.mcap"]
    os.utime(folder / "other.csv", (0, datetime(2001, 2, 3, 4, 5).timestamp()))
    assert listed(folder, "--search", "2001-02-03") == ["other.csv"]
    assert "No such" in listed(folder, "--good", "--search", "other")[0]


def test_a_search_ignores_accents_however_they_are_stored(folder):
    tool("mark", folder / "other.csv", "--note", "Zoe\u0308 at the café, naive")
    assert listed(folder, "--search", "ZO\u00cb cafe naïve") == ["other.csv"]


def test_stop_says_when_nothing_was_sending(tmp_path):
    with RunningDaemon(cwd=tmp_path) as daemon, closing(Connection(daemon.address)) as link:

        def take():
            link.request("record_start")
            return link.request("record_stop", wait=PATIENCE)

        daemon.send(b"no packet of any phone")
        reply = take()
        assert reply["empty"]
        assert reply["warning"] == "Nothing was sending, so take_001.mcap is empty"

        link.request("record_start")
        wait_until(
            lambda: link.request("status")["performers"], between=lambda: daemon.send(packet(0))
        )
        reply = link.request("record_stop", wait=PATIENCE)
        assert (reply["empty"], reply["warning"]) == (False, None)


@pytest.mark.quick
def test_a_known_take_is_read_again_only_when_it_changes(folder, tmp_path, monkeypatch):
    read, read_details = [], take_details.read_details
    (folder / "take_001.mkv").unlink()
    first = tool("takes", folder).stdout

    def counted(path, rate):
        read.append(path.name)
        return read_details(path, rate)

    monkeypatch.setattr(take_details, "read_details", counted)
    assert (tool("takes", folder).stdout, read) == (first, [])
    (cache,) = (tmp_path / "home" / "cache" / "takes").iterdir()
    for damage in (b"", b"[1, 2]", cache.read_bytes().replace(b'["1,', b'["2,')):
        cache.write_bytes(damage)
        assert tool("takes", folder).stdout == first
    assert len(read) == 6
    write_app_csv(folder / "other.csv", [{}] * 181)
    assert "0:03.0" in tool("takes", folder).stdout
    assert read[6:] == ["other.csv"]


@pytest.mark.quick
def test_undo_brings_back_a_take_with_its_mark_and_video(folder):
    before = files(folder)
    deleted = tool("takes", folder, "--delete", "take_001", "--delete", folder / "other.csv")
    (kept,) = folder.resolve().glob("*/*/other.csv")
    assert f"stays in {kept.parents[1]} until" in deleted.stdout
    assert f"In {kept.parents[1]}, until" in tool("takes", folder.resolve(), "--deleted").stderr
    assert "No recordings" in listed(folder)[0]
    assert listed(folder, "--deleted") == ["take_001.mcap", "other.csv"]
    tool("takes", folder, "--undo")
    assert listed(folder) == ["other.csv"]
    tool("takes", folder, "--restore", "take_001.mcap")
    assert files(folder) == before
    assert "no deleted take" in refused("takes", folder, "--undo")


@pytest.mark.quick
def test_a_deleted_take_keeps_its_number_and_never_replaces_a_namesake(folder):
    before = files(folder)
    tool("takes", folder, "--delete", "take_001.mcap")
    (new := TakeFile(folder, "take")).close()
    assert new.path.name == "take_002.mcap"
    (folder / "TAKE_001.mcap").write_bytes(b"another")
    assert "take_001 (2).mcap" in tool("takes", folder, "--undo").stdout
    after = {name.replace(" (2)", ""): content for name, content in files(folder).items()}
    assert after == before | {"TAKE_001.mcap": b"another", "take_002.mcap": b""}


@pytest.mark.quick
def test_a_rename_carries_everything_along(folder):
    skip_under_wine("it ignores a change of only a name's case")
    before = files(folder)
    for old, new in (("take_001", "Café v1.2"), ("Café v1.2", "CAFÉ v1.2.mcap")):
        assert tool("takes", folder, "--rename", old, "--to", new).returncode == 0
    assert files(folder) == {n.replace("take_001", "CAFÉ v1.2"): c for n, c in before.items()}


@pytest.mark.quick
def test_a_rename_that_is_refused_or_fails_changes_nothing(folder, monkeypatch):
    (folder / "Best.mcap").write_bytes(b"another")
    (folder / "film.MKV").write_bytes(b"another's video")
    before, rename = files(folder), ["takes", folder, "--rename", "take_001.mcap", "--to"]
    for name in ("best", "film", "", " .mcap", "../a", "a\\b", "a:b", "a\n b", "nul", "x" * 300):
        assert "name" in refused(*rename, name)
    assert "has no recording" in refused("takes", folder, "--delete", "take_001.mcap.mark")
    move = Path.rename

    def video_is_open(path, target):
        if path.suffix == ".mkv":
            raise PermissionError(13, "Access is denied")
        return move(path, target)

    monkeypatch.setattr(Path, "rename", video_is_open)
    assert "another program" in refused(*rename, "free")
    assert "another program" in refused("takes", folder, "--delete", "take_001")
    assert files(folder) == before


@pytest.mark.quick
def test_a_command_leaves_an_open_take_alone_but_not_a_killed_one(folder, monkeypatch):
    take = folder / "take_001.mcap"
    take.write_bytes(take.read_bytes().removesuffix(ENDING) + UNFINISHED)
    written = take.stat().st_mtime
    monkeypatch.setattr(time, "time", lambda: written + 1)
    for name in ("take_001.mcap", "take_001.mkv"):
        assert "being recorded" in refused("takes", folder, "--delete", name)
    monkeypatch.setattr(time, "time", lambda: written + 60)
    assert tool("takes", folder, "--delete", take).returncode == 0

    silent = TakeFile(folder, "silent")
    os.utime(silent.path, (1e9, 1e9))
    silent.sync()
    silent.close()
    assert silent.path.stat().st_mtime > 1e9


@pytest.mark.quick
def test_the_command_refuses_a_trim_past_the_end_which_counts_from_record(tmp_path):
    events = arrivals([packet(n) for n in range(181)])
    opening = Opening(DEFAULT, NOBODY._replace(time=events[0].time), "intro", 1, pre_roll=SECOND)
    encoder, take = TakeEncoder(0), tmp_path / "intro_001.mcap"
    take.write_bytes(HEADER + encoder.start(opening) + encoder.chunk(enumerate(events, 1)) + ENDING)
    assert tool("takes", tmp_path).stdout.split()[3:] == ["0:02.0", "intro", "Ada"]
    assert "Out is past the take's end, at 2.00 s" in refused("mark", take, "--out", 2.5)
    assert "In is past" in refused("mark", take, "--in", 2.1)
    assert tool("mark", take, "--in", 0.5, "--out", 2).stdout.endswith(": 0.5 s to 2 s\n")
    (table := tmp_path / "no_rate.csv").write_text("jawOpen,eyeBlinkLeft\n0,0\n1,1\n")
    assert tool("mark", table, "--in", 0.5).stdout.endswith(": 0.5 s to the end\n")


def test_the_daemon_manages_takes_and_undoes_after_a_restart(folder, tmp_path):
    os.utime(folder / "other.csv", (1e9, 1e9))  # older than the take, whose date is fixed
    with RunningDaemon(cwd=tmp_path) as daemon, closing(Connection(daemon.address, 60)) as link:
        ask, take = link.request, "take_001.mcap"
        for trim in ({"trim": [0, 1.5]}, {"trim_out": 1.5}, {"trim_in": 1.5}):
            with pytest.raises(CharfaceError, match=r"past the take's end, at 1\.00 s"):
                ask("mark", take=take, **trim)
        before = ask("takes")
        assert before["details"][take]["performers"] == ["Ada"]
        assert before["details"]["other.csv"]["seconds"] == pytest.approx(2, abs=0.01)  # read ahead
        assert ask("rename_take", take=take, name="best")["take"] == "best.mcap"
        assert ask("takes")["ids"]["best.mcap"] == before["ids"][take]  # which Blender goes by
        recording = ask("record_start", slate="new")["take"]
        for op, more in (("rename_take", {"name": "a"}), ("delete_take", {})):
            with pytest.raises(CharfaceError, match="being recorded"):
                ask(op, take=recording, **more)
        ask("record_stop")
        key = ask("delete_take", take="best.mcap")["key"]
        ask("delete_take", take=recording)
    shutil.rmtree(tmp_path / "home" / "cache")
    with RunningDaemon(cwd=tmp_path) as daemon, closing(Connection(daemon.address, 60)) as link:
        ask = link.request
        assert [each["take"] for each in ask("takes")["deleted"]] == [recording, "best.mcap"]
        assert ask("restore_take", key=key)["take"] == "best.mcap"
        assert ask("takes")["marks"]["best.mcap"] == before["marks"][take]
        with pytest.raises(CharfaceError, match="no longer in the bin"):
            ask("restore_take", key=key)
        assert ask("record_start", slate="new")["take"] == "new_002.mcap"
