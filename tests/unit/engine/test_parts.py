"""Performers own feeds, and each of their parts is tracked or lost on its own."""

import dataclasses
import math

import msgpack
import numpy as np
import pytest

from charface.character import humanoid
from charface.engine.events import SECOND, Restore
from tests.support import JAW_OPEN
from tests.support.parts import audio_at, elbow_at, elbow_degrees, face_at, toy_engine
from tests.support.performing import at, fingerprint, new_engine, run
from tests.toys import elbow

pytestmark = pytest.mark.quick


def sources_by_name(engine):
    return {one.name: [feed.source.name for feed in one.feeds] for one in engine.roster}


def in_order(*streams):
    return sorted((event for stream in streams for event in stream), key=lambda event: event.time)


@pytest.mark.parametrize("body_first", [False, True])
def test_a_body_joins_the_face_of_its_name_and_the_face_paces_the_poses(body_first):
    engine = toy_engine()
    faces = [face_at(n) for n in range(1, 11)]
    bodies = [elbow_at(n + (0.5 if body_first else 1.5), 60) for n in range(10)]
    poses = run(engine, in_order(faces, bodies, [elbow_at(5, 10, "Bo")]))
    assert sources_by_name(engine) == {"Ada": ["livelink", "elbow"], "Bo": ["elbow"]}
    hers = [pose for pose in poses if pose.performer == "Ada"]
    assert [pose.source.name for pose in hers] == ["elbow"] * body_first + ["livelink"] * 10
    assert (hers[-1].channels[JAW_OPEN], hers[-1].has_body) == (0.25, True)
    assert elbow_degrees(hers[-1].skeleton) == pytest.approx(60)


def test_two_phones_of_one_name_stay_two_performers_and_a_body_joins_one():
    engine = toy_engine()
    run(engine, [face_at(0), face_at(1, device=b"phone-2"), elbow_at(2, 10)])
    assert sources_by_name(engine) == {"Ada": ["livelink", "elbow"], "Ada 2": ["livelink"]}


@pytest.mark.parametrize("silent", [False, True])
def test_the_body_goes_on_while_the_face_is_lost(silent):
    faces = [face_at(n, 0.25 if n < 30 else None) for n in range(30 if silent else 120)]
    poses = run(toy_engine(), in_order(faces, [elbow_at(n + 0.5, n) for n in range(119)]))
    last = poses[-1]
    assert (last.tracked, last.channels.any()) == (False, False)
    assert elbow_degrees(last.skeleton) == pytest.approx(118)
    assert np.diff([pose.time for pose in poses]).min() > at(0.4)  # only one feed paces them


@pytest.mark.parametrize("silent", [False, True])
def test_a_lost_body_eases_to_rest_and_glides_back_while_the_face_goes_on(silent):
    away = [] if silent else [elbow_at(n + 0.5, None) for n in range(30, 120)]
    there = [elbow_at(n + 0.5, 90) for n in (*range(30), *range(120, 150))]
    poses = run(toy_engine(), in_order(map(face_at, range(150)), away, there))[1:]
    bends = [elbow_degrees(pose.skeleton) for pose in poses]
    assert len(poses) == 149
    assert all(pose.tracked for pose in poses)
    assert [bends[35], bends[110], bends[-1]] == pytest.approx([90, 15, 90])  # 15 is relaxed
    assert np.abs(np.diff(bends)).max() < 12


def test_the_head_rotates_once_when_the_chest_does_and_follows_it_once_the_face_is_lost():
    yaw_40 = np.array([math.cos(math.radians(20)), 0, 0, math.sin(math.radians(20))])

    def decode(data, memory):
        (seen,) = elbow.decode(data, memory)
        seen.skeleton.rotations_wxyz[humanoid.CHEST] = yaw_40
        return [seen]

    engine = toy_engine(elbow=dataclasses.replace(elbow.SOURCE, decode=decode))
    faces = [face_at(n, 0.25 if n < 10 else None) for n in range(90)]
    poses = run(engine, in_order(faces, [elbow_at(n + 0.5, 0) for n in range(90)]))
    assert poses[9].head == pytest.approx(yaw_40 * [1, 1, 1, -1])  # it still faces the camera
    assert poses[-1].head == pytest.approx((1, 0, 0, 0))


def test_audio_leaves_no_trace_if_no_row_reads_it():
    engine, faces = new_engine(), [face_at(n, n / 50) for n in range(20, 40)]
    poses = run(engine, in_order(faces, [audio_at(n + 0.5, 0.5) for n in range(99)]))
    assert fingerprint(poses) == fingerprint(run(new_engine(), faces))
    assert (sources_by_name(engine), engine.dropped) == ({"Ada": ["livelink"]}, {})


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([audio_at(0, 0.5)], {"Microphone": ["sound"]}),
        ([face_at(0), audio_at(1, 0.5)], {"Ada": ["livelink", "sound"]}),
        ([audio_at(0, 0.5), face_at(1)], {"Ada": ["livelink", "sound"]}),
        (
            [face_at(0), face_at(1, 0, "Bo", b"phone-2"), audio_at(2, 0.5)],
            {"Ada": ["livelink", "sound"], "Bo": ["livelink"]},
        ),
    ],
)
def test_a_microphone_joins_the_first_face_or_stands_alone(events, expected):
    engine = toy_engine()
    run(engine, events)
    assert sources_by_name(engine) == expected


def test_a_microphone_keeps_the_mouth_moving_when_the_phone_has_gone():
    engine = toy_engine()
    audio = [audio_at(n + 0.5, 0.125 if n < 60 else 0.5) for n in range(0, 2000, 3)]
    poses = run(engine, in_order(map(face_at, range(30)), audio))
    assert [poses[n].channels[JAW_OPEN] for n in (20, -1)] == [0.25, 0.5]
    assert sources_by_name(engine) == {"Ada": ["sound"]}  # the phone is long idle
    engine.advance(at(2000) + 31 * SECOND)
    assert sources_by_name(engine) == {}


def three_feeds():
    faces = [face_at(n, n / 200) for n in (*range(40), *range(100, 120))]
    bodies = [elbow_at(n + 0.3, n) for n in (*range(50), *range(110, 120))]
    return in_order(faces, bodies, [audio_at(n + 0.6, n / 100) for n in range(45)])


def whole(poses):
    return fingerprint(poses), [pose.skeleton.rotations_wxyz.tobytes() for pose in poses]


@pytest.mark.parametrize("cut", [2, 50, 134, 140, 150])
def test_a_snapshot_of_several_feeds_carries_on_exactly(cut):
    events, first, second = three_feeds(), toy_engine({}), toy_engine({})
    run(first, events[:cut])
    stored = msgpack.unpackb(msgpack.packb(first.snapshot(events[cut].time), default=list))
    second.apply(Restore(*stored))
    assert whole(run(second, events[cut:])) == whole(run(first, events[cut:]))
    assert not second.complaints


def test_the_poses_of_several_feeds_do_not_depend_on_when_the_clock_is_read():
    events, engine, poses, now = three_feeds(), toy_engine({}), [], 0
    for event in events:
        while (now := now + SECOND // 137) < event.time:
            poses += engine.advance(now)
        poses += engine.apply(event)
        now = event.time
    assert whole(poses) == whole(run(toy_engine({}), events))
