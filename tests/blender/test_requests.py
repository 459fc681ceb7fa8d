"""Which take a bake is of, what the panel then says, and what may happen while the daemon works."""

import time
from types import SimpleNamespace

import bpy
import pytest

from tests.blender import harness
from tests.blender.baking import bake, notice, played, stack
from tests.blender.harness import tick, tick_until
from tests.blender.layouts import CheckedLayout
from tests.blender.regions import HeaderText
from tests.blender.stand_ins import face_board
from tests.support import JAW_OPEN, RunningDaemon, packet, wait_until, write_app_csv


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "a.toml").write_text("takes.folder = '.'")
    with RunningDaemon("--config", folder / "a.toml") as daemon:
        daemon.folder = folder
        yield daemon


def session():
    return harness.session()


def perform_until(daemon, condition, jaw=0.2):
    def one_frame():
        daemon.send(packet(0, {JAW_OPEN: jaw}, rate=(0, 0)))
        time.sleep(0.005)
        tick()

    wait_until(condition, 30, between=one_frame)


def pick_once_listed(take):
    session().takes.names = []
    tick_until(lambda: take in session().takes.names)
    bpy.ops.charface.pick_take(take=take)


def panel_text():
    texts = []
    for panel in (bpy.types.CHARFACE_PT_live, bpy.types.CHARFACE_PT_takes):
        panel.draw(SimpleNamespace(layout=CheckedLayout(texts)), bpy.context)
    return " ".join(texts)


@pytest.mark.parametrize("baked_before", [False, True])
def test_a_new_take_under_the_picked_name_does_not_get_the_old_trim(daemon, baked_before):
    face_board()
    settings, path = bpy.context.scene.charface, daemon.folder / "reused.csv"
    write_app_csv(path, [{JAW_OPEN: 0.3}] * 121)
    pick_once_listed(path.name)
    settings.trim_out = 0.5
    if baked_before:
        assert "frames 1 to 13" in bake()
    tick_until(lambda: settings.trimmed_id)
    write_app_csv(path, [{JAW_OPEN: 0.6}] * 181)
    assert "frames 1 to 73" in bake()
    assert "frames 1 to 25" in bake(trim_out=1)


def test_a_take_is_known_by_what_it_is_and_not_by_its_name(daemon):
    board, settings, path = face_board(), bpy.context.scene.charface, daemon.folder / "take_001.csv"
    write_app_csv(path, [{JAW_OPEN: 0.3}] * 121)
    bake(path.name, start_frame=1, trim_out=1.5)
    path.rename(daemon.folder / "monday.csv")
    write_app_csv(path, [{JAW_OPEN: 0.6}] * 121)

    settings.start_frame = 200
    pick_once_listed(path.name)
    assert (settings.start_frame, settings.trim_out) == (200, 0)
    bake()
    assert played([20, 240]) == [0.3, 0.6]
    bpy.ops.charface.pick_take(take="monday.csv")
    assert (settings.start_frame, settings.trim_out) == (1, 1.5)
    bake(start_frame=101)
    assert stack(board) == ["monday", "take_001.001"]
    assert played([20, 120, 240]) == [0, 0.3, 0.6]


@pytest.mark.parametrize("while_disconnected", [False, True])
def test_the_picked_take_is_followed_to_its_new_name(daemon, while_disconnected):
    face_board()
    settings, path = bpy.context.scene.charface, daemon.folder / f"a{while_disconnected}.csv"
    write_app_csv(path, [{JAW_OPEN: 0.7}] * (100 + while_disconnected))
    pick_once_listed(path.name)
    settings.start_frame, settings.trim_out = 10, 0.5
    tick_until(lambda: settings.trimmed_id)
    settings.live = True
    if while_disconnected:
        bpy.ops.charface.disconnect()
    renamed = path.rename(daemon.folder / f"b{while_disconnected}.csv")
    if while_disconnected:
        harness.connect(daemon.address)
    tick_until(lambda: renamed.name in session().takes.ids)

    assert settings.take == settings.trimmed_take == renamed.name
    assert not session().is_only_baking  # so the panel still says why nothing moves
    assert bake() == f"Baked {renamed.stem} to frames 10 to 22"


def test_a_bake_lands_as_it_was_asked_for_whatever_is_picked_meanwhile(daemon):
    face_board("other"), face_board()
    settings = bpy.context.scene.charface
    write_app_csv(daemon.folder / "slow.csv", [{JAW_OPEN: 0.3}] * 121)
    settings.take, settings.start_frame, settings.patch = "slow.csv", 100, {"MOUTH"}
    bpy.ops.charface.bake()
    settings.start_frame, settings.patch = 1, set()
    bpy.context.view_layer.objects.active = bpy.data.objects["other"]
    tick_until(lambda: "Processing" not in notice(), 60)
    assert notice() == "Baked mouth of slow to frames 100 to 148"
    assert played([120]) == [0.3]

    bpy.ops.charface.bake()
    bpy.ops.wm.read_homefile(use_empty=True)
    face_board("other")
    tick_until(lambda: "Processing" not in notice(), 60)
    assert "nothing was baked" in notice()
    assert not bpy.data.actions


def test_the_panel_shows_every_warning_of_a_bake_in_full(daemon, monkeypatch):
    face_board()
    write_app_csv(daemon.folder / "warned.csv", [{JAW_OPEN: 0.3}] * 31)
    warnings = [f"warning {n} {'goes on ' * 30}to its end {n}" for n in range(3)]
    request = session().link.request

    def with_warnings(op, then, wait, **more):
        extra = {"warnings": warnings} if op == "bake" else {}
        request(op, lambda reply: then(reply | extra), wait, **more)

    monkeypatch.setattr(session().link, "request", with_warnings)
    assert bake("warned.csv").startswith("Baked warned")
    assert all(warning in panel_text() for warning in warnings)


def test_a_bake_outlasts_a_stalled_daemon_but_not_one_that_has_gone(tmp_path):
    face_board()
    (tmp_path / "a.toml").write_text("takes.folder = '.'")
    write_app_csv(tmp_path / "line.csv", [{JAW_OPEN: 0.3}] * 31)
    bpy.context.scene.charface.take = "line.csv"
    with RunningDaemon("--config", tmp_path / "a.toml") as daemon:
        harness.connect(daemon.address)
        harness.wait_for_daemon()
        link, request = session().link, session().link.request
        link.request = lambda op, then, _, **more: request(op, then, 600, **more)
        bpy.ops.charface.bake()
        link.read = lambda *_: None  # no status comes
        link._reconnect()
        tick_until(lambda: "Processing" not in notice())
        assert notice().startswith("Baked line")
        del link.read
        harness.wait_for_daemon()
    bpy.ops.charface.bake()
    tick_until(lambda: notice() == "The daemon did not answer")


def start_shot(daemon):
    face_board()
    scene, header = bpy.context.scene, HeaderText()
    scene.charface.patch, scene.charface.countdown, scene.charface.end_frame = {"EYES"}, 0, 250
    perform_until(daemon, lambda: session().cast(scene)[0].performer)
    bpy.ops.charface.shoot_patch()
    perform_until(daemon, lambda: header.read() and session().link.status["recording"])
    assert header.read() == "Perform. Esc gives up"
    return header


@pytest.mark.parametrize("interruption", ["stop", "disconnect", "load", "preview range"])
def test_an_interrupted_shot_gives_the_header_back_and_stops_the_take(daemon, interruption):
    header, scene = start_shot(daemon), bpy.context.scene
    if interruption == "stop":
        bpy.ops.charface.record()
    elif interruption == "disconnect":
        bpy.ops.charface.disconnect()
        harness.connect(daemon.address)
    elif interruption == "load":
        bpy.ops.wm.read_homefile(use_empty=True, load_ui=False)
    else:
        scene.use_preview_range, scene.frame_preview_start = True, 100
        tick()
    assert header.read() is None
    tick_until(lambda: session().link.status and not session().link.status["recording"])
    assert not bpy.data.actions


def test_a_patch_outside_the_preview_range_is_refused(daemon):
    face_board()
    scene = bpy.context.scene
    scene.charface.patch, scene.charface.start_frame, scene.charface.end_frame = {"EYES"}, 10, 60
    scene.use_preview_range, scene.frame_preview_end, scene.frame_preview_start = True, 200, 100
    perform_until(daemon, lambda: session().cast(scene)[0].performer)
    with pytest.raises(RuntimeError, match="outside the preview range"):
        bpy.ops.charface.shoot_patch()


def test_set_rest_pose_can_be_undone(daemon):
    jaw = face_board().pose.bones["CTRL_C_jaw"]
    perform_until(daemon, lambda: jaw.location.y > 0.19)
    bpy.ops.charface.recentre(face=True)
    perform_until(daemon, lambda: jaw.location.y < 0.01 and notice() == "The rest pose is set")
    bpy.ops.charface.undo_profile()
    perform_until(daemon, lambda: jaw.location.y > 0.19 and "no profile now" in notice())
