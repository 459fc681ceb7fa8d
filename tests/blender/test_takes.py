"""Recording and baking, with the real daemon."""

import json
import math
import zipfile
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from mathutils import Quaternion

from tests.blender import harness
from tests.blender.baking import bake, curves, notice
from tests.blender.figures import local_angle
from tests.blender.harness import tick_until
from tests.blender.layouts import CheckedLayout
from tests.blender.stand_ins import CONTROLS, HANDLER, NATIVE, face_board, mesh_value, neck_rig
from tests.support import (
    APP_HEADER,
    BLINK_LEFT,
    JAW,
    JAW_OPEN,
    KILL,
    YAW,
    RunningDaemon,
    data,
    packet,
    read_app_csv,
    read_pcap,
    tool,
    wait_until,
    write_app_csv,
)

both_generations = pytest.mark.parametrize("host", [HANDLER, NATIVE], indirect=True)


def played(name, frames, shape="jaw"):
    values = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        values.append(mesh_value(name, shape))
    return values


@pytest.fixture
def daemon(tmp_path):
    """Its folder holds 2 s from 10:00:00, in which the jaw opens steadily and the head turns."""
    ramp = [{JAW_OPEN: n / 120, YAW: 0.6 * (n > 60)} for n in range(121)]
    write_app_csv(tmp_path / "ramp.csv", ramp, start=36000 * 60)
    (tmp_path / "my.toml").write_text("takes.folder = '.'")
    with RunningDaemon("--config", tmp_path / "my.toml") as running:
        harness.connect(running.address)
        harness.wait_for_daemon()
        yield running


@both_generations
def test_a_take_of_a_killed_daemon_bakes_at_24_fps_with_every_blink(host, tmp_path):
    packets = read_pcap(data("livelink/iphone_2022.pcap"))
    host.add("ada", body=True)
    with RunningDaemon("--record", tmp_path) as first:
        first.play(packets)
        wait_until(lambda: "567 frames" in tool("info", tmp_path / "take_001.mcap").stdout)
        first.stop(KILL)
    with RunningDaemon("--record", tmp_path) as second:
        harness.connect(second.address)
        tick_until(lambda: "take_001.mcap" in harness.session().takes.names)
        bake("take_001.mcap")
        assert "did not end cleanly" in notice()

    first_frame, last_frame = bpy.data.actions[0].curve_frame_range
    assert (first_frame, (last_frame - 1) / 24) == (1, pytest.approx(packets[-1][0], abs=0.3))
    lids = played("ada", range(1, int(last_frame) + 1), "blink")
    faces = [(at, np.frombuffer(each[75:], ">f4")) for at, each in packets if len(each) > 75]
    for start, end in ((2.5, 3.3), (7.2, 7.6), (8.8, 9.0)):  # its two blinks and its long closure
        peak, at = max((face[BLINK_LEFT], at) for at, face in faces if start < at < end)
        assert max(lids[round(at * 24) - 1 :][:3]) == pytest.approx(peak, abs=0.03)


@both_generations
def test_a_bake_becomes_one_action_that_the_host_can_read(host, daemon):
    instance = host.add("ada", body=True)
    board, body = instance.face_board, instance.body_rig
    board.pose.bones["CTRL_C_jaw"].keyframe_insert("location")
    body.keyframe_insert("location", frame=1)
    body.location.x = 5
    body.keyframe_insert("location", frame=49)
    earlier = board.animation_data.action
    bpy.context.view_layer.update()
    host.solves.clear()

    assert bake("ramp.csv", start_frame=11) == "Baked ramp to frames 11 to 59"
    bpy.context.view_layer.update()
    assert len(host.solves) == 1
    assert ("Render Animation may leave" in notice()) != host.native
    bpy.ops.charface.single_action()
    action = board.animation_data.action
    assert (action.name, board.animation_data.action_slot) == (
        "ada_face_board_scene",
        action.slots[0],
    )
    assert {(curve.data_path, curve.array_index) for curve in curves(board)} == {
        (f'pose.bones["{name[:-3]}"].location', "xyz".index(name[-1])) for name in CONTROLS
    } | {('pose.bones["CTRL_C_jaw"].location', 2)}
    assert {key.interpolation for key in curves(board)[0].keyframe_points} == {"LINEAR"}
    assert earlier.users
    board.animation_data.use_nla = False  # as the host's bake sees it
    assert played("ada", [23, 35, 49]) == pytest.approx([0.25, 0.5, 38 / 48], abs=0.01)
    assert body.location.x == pytest.approx(5)  # its own motion still plays
    posed = instance.head_rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
    turn = posed.pose.bones["head"].matrix @ posed.data.bones["head"].matrix_local.inverted()
    assert turn.to_quaternion()[:] == pytest.approx(Quaternion((0, 0, 1), 0.6)[:], abs=0.01)


def test_one_undo_takes_a_bake_back(host, daemon):
    host.add("ada")
    bake("ramp.csv")
    assert len(bpy.data.actions) == 1
    bpy.ops.ed.undo()
    assert len(bpy.data.actions) == 0
    assert "ada_board" in bpy.data.objects


def test_a_real_take_is_baked_from_each_kind_of_file(host, daemon, tmp_path):
    """Through Bake File, from a folder that the daemon does not know."""
    times, rows = read_app_csv(data("livelink/takes/speech.csv"))
    rows, names = [row[:52] for row in rows[:301]], APP_HEADER.split(",")[:52]
    lines = [",".join(map(str, row)) + "\n" for row in rows]
    (folder := tmp_path / "elsewhere").mkdir()
    texts = {
        "named.csv": ",".join(names).lower() + "\n" + "".join(lines),
        "frames.csv": ",timeCode,blendShapes." + ",blendShapes.".join(names) + "\n",
        "cap.txt": "bs," + ",".join(names) + "\n",
        "a2f.json": json.dumps({"exportFps": 60, "facsNames": names, "weightMat": rows}),
    }
    for n, line in enumerate(lines):
        texts["frames.csv"] += f"{n},{times[n]},{line}"
        texts["cap.txt"] += f"k,{round(times[n] * 1000)},{'0,' * 10}{line}"
    for name, text in texts.items():
        (folder / name).write_text(text)
    with zipfile.ZipFile(folder / "app.zip", "w") as archive:  # too large for one request
        archive.write(data("livelink/takes/speech.csv"), "a/a_1_iPhone.csv")

    host.add("ada")
    bpy.context.scene.render.fps, bpy.context.scene.charface.smoothing = 60, "off"
    for name in ("named.csv", *texts, "app.zip"):
        bpy.ops.charface.bake_csv(filepath=str(folder / name))
        tick_until(lambda: "Processing" not in notice(), 60)
        if not bpy.context.scene.charface.input_fps:
            assert "named.csv has frames but no times" in notice()
            bpy.context.scene.charface.input_fps = 60
            continue
        assert notice().startswith(f"Baked {name.split('.')[0]} to frames 1 to"), notice()
        jaw = played("ada", range(1, 302, 10))
        assert np.corrcoef(jaw, [row[JAW_OPEN] for row in rows[::10]])[0, 1] > 0.98


def test_placing_by_timecode_at_an_ntsc_rate(host, daemon):
    host.add("ada")
    bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = 30, 1.001
    assert "too far from the start frame" in bake("ramp.csv", by_timecode=True)
    assert bake(timecode="09:59:50:15") == "Baked ramp to frames 286 to 346"
    assert "HH:MM:SS:FF" in bake(timecode="ten")
    assert "has no '../ramp.csv'" in bake("../ramp.csv")


def test_record_stop_and_bake_two_performers_without_the_pre_roll(host, daemon):
    for performer, character in (("Ada", "ada"), ("Bo", "bo")):
        host.add(character)
        bpy.ops.charface.row()
        row = bpy.context.scene.charface.rows[-1]
        row.performer, row.character = performer, character

    def perform(frames, jaw):
        daemon.play(
            ((n - frames[0]) / 60, packet(n, {JAW_OPEN: jaw / share}, name, name.encode()))
            for n in frames
            for name, share in (("Ada", 1), ("Bo", 2))
        )

    perform(range(60), 0.2)
    bpy.context.scene.charface.slate = "scene 1"
    bpy.ops.charface.record()
    tick_until(lambda: harness.session().link.status["recording"])
    perform(range(60, 120), 0.8)
    link = harness.session().link  # a request could overtake the packets
    tick_until(lambda: [one["packets"] for one in link.status["performers"]] == [120, 120])
    bpy.ops.charface.record()
    tick_until(lambda: "Saved scene 1_001.mcap. Press Bake" in notice())
    assert bake() == "Baked scene 1_001 to frames 1 to 25"
    assert played("ada", [12]) + played("bo", [12]) == pytest.approx([0.8, 0.4], abs=0.01)
    bake(pre_roll=True)
    assert played("ada", [12]) == pytest.approx([0.2], abs=0.01)


def test_an_empty_take_is_not_offered_for_baking_and_the_panel_still_says_why(daemon):
    face_board()
    bpy.ops.charface.record()
    tick_until(lambda: harness.session().link.status["recording"])
    bpy.ops.charface.record()
    tick_until(lambda: "Saved" in notice())
    assert "Nothing was sending" in notice()
    assert "Press Bake" not in notice()
    assert "No performer" in harness.reasons()


@both_generations
def test_take_two_is_performed_over_the_playback_of_take_one(host, daemon, tmp_path):
    host.add("ada", body=True)
    bake("ramp.csv")

    def go_live():
        tick_until(lambda: daemon.send(packet(0, {JAW_OPEN: 0.9}, rate=(0, 0))) or is_live())

    def is_live():
        return played("ada", [13, 25]) == pytest.approx([0.9, 0.9])

    def is_baked():
        return played("ada", [13, 25]) == pytest.approx([0.25, 0.5], abs=0.01)

    assert is_baked()
    bpy.context.scene.charface.live = True
    go_live()
    assert all(curve.mute for curve in curves(bpy.data.objects["ada_body"]))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "live.blend"))
    go_live()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo_push()
    bpy.context.scene.charface.live = False
    assert is_baked()
    bpy.ops.ed.undo()  # to a step in which the curves were muted
    assert is_baked()
    bpy.context.scene.charface.live = True
    go_live()
    bpy.ops.charface.disconnect()
    assert is_baked()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "live.blend"), use_scripts=True)
    assert is_baked()


def test_a_curve_that_the_user_muted_stays_muted(scripted):
    board = face_board()
    board.pose.bones["CTRL_C_jaw"].keyframe_insert("location")
    board.pose.bones["CTRL_lookAtSwitch"].keyframe_insert("location", index=1)
    curves(board)[0].mute = True
    scripted.one_tick({JAW: 0.5})
    assert [curve.mute for curve in curves(board)] == [True, True, True, False]
    bpy.ops.charface.disconnect()
    assert [curve.mute for curve in curves(board)] == [True, False, False, False]


@pytest.mark.parametrize("through_a_spreadsheet", [False, True])
@pytest.mark.parametrize("fps", [[], ["--fps", 24]])
def test_a_converted_csv_bakes_with_no_daemon(host, tmp_path, fps, through_a_spreadsheet):
    host.add("ada")
    write_app_csv(tmp_path / "in.csv", [{JAW_OPEN: n / 120} for n in range(121)])
    converted = tmp_path / "out.csv"
    tool("convert", tmp_path / "in.csv", "-o", converted, "--smoothing", "off", *fps)
    if through_a_spreadsheet:
        header, rows = converted.read_text().replace(",", ";").split("\n", 1)
        text = f"Shot 1\n\n{header.upper()}\n{rows.replace('.', ',')};;\n"
        converted.write_text(text, "utf-8-sig", newline="\r\n")
    assert bpy.ops.charface.bake_csv(filepath=str(converted)) == {"FINISHED"}
    assert played("ada", [13, 49]) == pytest.approx([0.25, 1], abs=1e-4)


def test_one_armature_can_be_both_face_board_and_head(daemon):
    rig, board = neck_rig("neck"), face_board()
    rig.select_set(True)
    board.select_set(True)
    bpy.ops.object.join()
    bake("ramp.csv")
    bpy.ops.charface.single_action()
    bpy.context.scene.frame_set(49)
    bones = board.pose.bones
    assert bones["CTRL_C_jaw"].location.y > 0.95
    assert math.isclose(local_angle(bones["head"]), 0.2, abs_tol=0.01)
    assert all("location" in curve.data_path for curve in curves(board))


def test_the_panels_draw(host, daemon, tmp_path):
    host.add("ada")
    bpy.ops.charface.row()
    bpy.context.scene.charface.rows[0].head_rig = bpy.data.objects["ada_head"]
    bpy.context.scene.charface.by_timecode = True
    bpy.context.scene.charface.take, bpy.context.scene.charface.patch = "ramp.csv", {"EYES"}
    tick_until(lambda: harness.session().takes.names)
    bpy.context.scene.charface.good, bpy.context.scene.charface.note = True, "keep"
    bpy.ops.charface.record()
    tick_until(lambda: harness.session().link.status["recording"])
    tick_until(lambda: "[good: keep]" in tool("takes", tmp_path).stdout)
    harness.session().link.status["sound"] = {"level": -12.0, "state": "on", "speech": None}
    texts = []
    for panel in (bpy.types.CHARFACE_PT_live, bpy.types.CHARFACE_PT_takes):
        panel.draw(SimpleNamespace(layout=CheckedLayout(texts)), bpy.context)
    assert "No performer" in " ".join(texts)
    assert "Stop (" in " ".join(texts)
    assert {"ramp.csv  keep", "Microphone: -12 dB"} <= set(texts)
