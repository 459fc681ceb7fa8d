"""Short forms of the load, fault and fuzzing benchmarks. They count, and time nothing finely."""

import json
import subprocess
import sys

import pytest

if sys.platform != "linux":
    pytest.skip("needs Linux's namespaces and limits", allow_module_level=True)

from charface.client import Client
from tests.support import ROOT, RunningDaemon, Subscriber, bad_network, packet, tool, wait_until
from tests.support import studio_day as day
from tests.support.full_performance import (
    killed_mid_performance,
    long_performance,
    write_performance,
)
from tests.support.full_studio import killed_with_everything
from tests.support.fuzz_targets import COUNTS


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "takes"


@pytest.fixture
def mount_point(folder):
    folder.mkdir()
    if subprocess.run([*day.on_its_own_disk(folder, "ro"), "true"]).returncode:
        pytest.skip("needs root, to mount a small disk")
    return folder


def test_32_performers_reach_4_subscribers_and_the_take(folder):
    load = day.under_load(folder, 32, seconds=1)
    assert [*load.received, load.recorded] == [load.sent] * 5


def test_hours_of_takes_and_guests_leave_nothing_behind(folder):
    with RunningDaemon("--record", folder) as daemon:
        first, *_ = day.long_day(daemon, 3, frames_an_hour=600)
        program = daemon.program()  # it may still be closing the last clients' sockets
        wait_until(lambda: program.num_fds() <= first.handles + 2)
        wait_until(lambda: program.num_threads() <= first.threads + 1)


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_take_opens_after_a_kill(folder, seed):
    day.killed_at_random(folder, seed)


def test_a_kill_of_a_full_studio_leaves_every_face_and_the_sound(folder):
    assert max(killed_with_everything(folder, 0)) < 2  # the benchmark holds it to 0.25 s


def test_a_kill_leaves_the_phone_face_body_sound_and_lip_sync_with_no_hole(folder, tmp_path):
    killed_mid_performance(folder, write_performance(tmp_path / "all.mcap", 3), 0)


def test_takes_of_every_feed_run_one_after_another(folder):
    assert len(list(long_performance(folder, 2, seconds=1))) == 2


def test_a_full_disk(mount_point):
    performance, recorded = day.with_a_full_disk(mount_point, 2)
    assert performance.whole()
    assert "No space left" in str(performance.problems)
    assert recorded == performance.sent


def test_a_read_only_folder(mount_point):
    performance, reason = day.with_a_read_only_folder(mount_point, 1)
    assert performance.whole()
    assert "Read-only" in reason


def test_clocks_that_step(folder):
    performance = day.with_stepping_clocks(folder, 3)
    assert performance.whole()
    assert day.holds(folder, performance)
    shown = tool("info", folder / "take_001.mcap").stdout
    assert 2.5 < float(shown.split("Length: ")[1].split()[0]) < 10


def test_a_subscriber_that_never_reads(folder):
    performance = day.with_a_deaf_subscriber(folder, 1)
    assert performance.whole()
    assert day.holds(folder, performance)


def test_a_flood_of_junk_neither_stops_a_phone_nor_fills_the_disk(folder):
    performance = day.with_a_flood(folder, 2, rate=500)
    assert performance.whole()
    assert day.holds(folder, performance)
    assert sum(map(len, day.datagrams_in(folder / "take_001.mcap"))) < 1e6  # of 3.5 MB


def test_huge_packets_cannot_swell_the_pre_roll_or_the_stream(folder):
    with RunningDaemon("--record", folder) as daemon, Subscriber(daemon.address).ready() as stream:
        stream.socket.rcvtimeo = 20_000
        for frame in range(1500):
            day.round_trip(daemon, stream, packet(frame, subject="x" * 60_000))
        with Client(daemon.address, 20) as client:
            assert len(client.status()["performers"][0]["name"]) == 256
            client.record_stop()
            client.record_start()
    assert sum(map(len, day.datagrams_in(folder / "take_002.mcap"))) < 45e6  # of 90 MB


def test_the_bridge_is_back_within_two_seconds_over_a_bad_link_that_was_cut():
    bad = {"loss": 0.03, "delay": 0.005, "jitter": 0.025}
    # After a cut of this length, TCP's own next retry is about three seconds away.
    outage = [{"cut": True, "seconds": 4.5}, bad | {"seconds": 20, "until_back": True}]
    before, *outages = bad_network.run([bad | {"seconds": 2}, *outage * 3])
    assert len(before) > 20
    assert len(outages[0]) < len(before) / 2
    returns = sorted(map(bad_network.back_after, outages[1::2]))
    assert returns[1] < 2  # the median, since a handshake may lose several packets by chance
    assert returns[2] < 8


def test_a_narrow_link_drops_frames_instead_of_queueing_them():
    _, narrow = bad_network.run([{"seconds": 1}, {"bytes_a_second": 20_000, "seconds": 12}])
    assert min(age for at, age in narrow if at > 6) < 1.5  # a queue would be 4 s long by then


@pytest.mark.parametrize("subject", COUNTS)
def test_fuzzing(subject):
    command = [sys.executable, "-m", "tests.support.fuzzing", subject, "0.02"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    reports = list(map(json.loads, result.stdout.splitlines()))
    assert [each["target"] for each in reports] == list(COUNTS[subject])
    for counts in reports:
        assert counts["faults"] == 0, result.stderr
        # A target that refused everything would have tried nothing but its first check.
        assert counts["refused"] < 0.99 * counts["inputs"], counts
