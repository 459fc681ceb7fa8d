"""What goes wrong for users of similar tools, by row of ../shared/facts/field-reports.md.

The rows that are not here have these tests:

 3  test_inputs      the_same_motion_from_a_csv_and_from_the_wire_moves_the_same_way
 4  test_stage       no_frame_of_pylivelinkface_is_dropped
 5  test_livelink    names_of_any_length_and_script
 7  blender/test_takes  a_take_of_a_killed_daemon_bakes_at_24_fps_with_every_blink
 8  test_pipeline    each_head_angle_turns_about_its_own_axis
13  test_daemon      a_port_in_use_is_a_one_line_error
15  test_calibration a_real_phone_rests_at_neutral_after_calibration
16  test_pipeline    lips_follow_epics_rule
18  blender/test_live   it_keeps_still_during_a_render_and_goes_on_after
19  blender/test_takes  a_converted_csv_bakes_with_no_daemon, and the other bakes, in each Blender
"""

import logging
import struct
import time

import numpy as np
import pytest

from charface.daemon.status import Reporter
from charface.engine.engine import Stage
from charface.engine.events import SECOND
from charface.face.channels import RAW
from charface.inputs.livelink import decode, encode
from tests import bridge_parts
from tests.performing import DEFAULT, curve, feed, new_stage, perform
from tests.support import (
    JAW,
    JAW_OPEN,
    MOUTH_CLOSE,
    YAW,
    RunningDaemon,
    animator_packet,
    data,
    packet,
    read_pcap,
    wait_until,
    write_app_csv,
)
from tests.webcam_truth import converted

UNSMOOTHED = {"smoothing": {"mode": "off"}}


def real_phone():
    return [payload for _, payload in read_pcap(data("livelink/iphone_2022.pcap"))]


def test_1_animator_mode_moves_nothing_and_is_named():
    stage = new_stage()
    assert feed(stage, [animator_packet()] * 5) == []
    assert "MetaHuman Animator mode" in stage.complaints["animator"][1]


def test_2_after_minutes_of_silence_it_has_given_hints_and_works(caplog):
    caplog.set_level(logging.INFO)
    reporter = Reporter(stage := Stage(DEFAULT), ["192.0.2.7:11111"], 0)
    for second in range(600):
        reporter.note(second * SECOND, [])
    (hint,) = caplog.messages
    assert all(word in hint for word in ("192.0.2.7:11111", "VPN", "firewall"))
    assert curve(feed(stage, [packet(0, {JAW_OPEN: 0.5})], 36_000), JAW) == [0.5]


def test_6_a_30_hz_take_plays_evenly(tmp_path):
    counted_to_29 = write_app_csv(tmp_path / "take.csv", [{}] * 90, base=30)
    for take in (counted_to_29, data("livelink/takes/user_rom_3.csv")):
        steps = np.diff(converted(take, tmp_path)["time"])
        assert np.quantile(steps, [0.01, 0.99]) == pytest.approx(1 / 30, abs=0.002)


@pytest.mark.parametrize("slot", range(61), ids=RAW)
def test_9_each_channel_alone_moves_the_face_or_the_head_but_not_both(slot):
    base = {JAW_OPEN: 0.6} if slot == MOUTH_CLOSE else {}  # it is a share of the jaw
    rest, moved = perform([base] * 31 + [base | {slot: 0.5}], **UNSMOOTHED)[-2:]
    assert (moved.values != rest.values).any() == (slot < 52)  # eye angles repeat EyeLook
    assert (moved.head != rest.head) == RAW[slot].startswith("Head")


def test_10_the_head_works_under_any_name_and_for_two_phones():
    stage, turned = new_stage(**UNSMOOTHED), {YAW: 0.4}
    feed(stage, [packet(n // 2, {}, *[("Ada", b"1"), ("Bo", b"2")][n % 2]) for n in range(70)])
    frames = feed(stage, [packet(35, turned, "Renamed", b"1"), packet(35, turned, "Bo", b"2")], 70)
    assert [frame.performer for frame in frames] == ["Renamed", "Bo"]
    assert [frame.head[3] for frame in frames] == pytest.approx([np.sin(0.2)] * 2)


def test_11_a_slow_reader_that_stalls_is_never_behind():
    with RunningDaemon("--smoothing", "off") as daemon:
        bridge, frame = bridge_parts.link.Link(daemon.host, daemon.port, ""), 0
        wait_until(lambda: bridge.status, 30, bridge.drain)
        jaw = bridge.status["controls"].index(JAW)
        for count in [2, 3] * 5 + [60, 3, 2, 30]:  # frames between two reads, at 24 Hz
            daemon.play(
                (n / 60, packet(frame + n, {JAW_OPEN: (frame + n) / 200})) for n in range(count)
            )
            frame += count
            time.sleep(0.2)
            shown = bridge.drain()["Ada"][-1].values[jaw]
            assert shown * 200 > frame - 4
        bridge.close()


def test_12_a_real_phone_that_loses_the_face_for_long_comes_to_rest():
    packets, stage = real_phone(), new_stage()
    lost = decode(packets[546])
    assert lost.channels is None
    prolonged = [
        lost._replace(time=lost.time._replace(frame=lost.time.frame + n)) for n in range(90)
    ]
    frames = feed(stage, [*packets[:546], *map(encode, prolonged)])
    assert np.abs(frames[545].values - perform([{}])[0].values).max() > 0.1
    assert (frames[-1].values == perform([{}])[0].values).all()


@pytest.mark.parametrize("spelling", ["BlendShapeCount", "BlendshapeCount"])
def test_14_a_changed_app_is_read_or_named_and_breaks_nothing(tmp_path, spelling):
    stage, good = new_stage(), packet(1, {JAW_OPEN: 0.5})
    counted = [packet(values=None) + struct.pack(f">B{n}f", n, *[0] * n) for n in (52, 62)]
    assert curve(feed(stage, [b"\x07" + good[1:], *counted, good + b"more"]), JAW) == [0.5]
    assert stage.dropped == {"version": 1, "count": 2}
    take = write_app_csv(tmp_path / "take.csv", [{JAW_OPEN: 0.5}])
    take.write_text(take.read_text().replace("BlendshapeCount", spelling))
    assert converted(take, tmp_path)[JAW] == [0.5]


def test_17_a_camera_set_low_does_not_tip_the_head_back():
    packets = real_phone()[:546]
    assert min(decode(each).channels[53] for each in packets) > 0.19
    nods = [2 * np.arcsin(frame.head[1]) for frame in feed(new_stage(), packets)]
    assert abs(np.mean(nods[:60])) < 0.03
    assert min(nods) < 0 < max(nods)
