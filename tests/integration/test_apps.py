"""Other apps as inputs, and the face sent on to other programs."""

import contextlib
import json
import math
import time

import dpkt
import numpy as np
import pytest
from oscpy.parser import read_packet
from pylivelinkface import FaceBlendShape, PyLiveLinkFace
from scipy.spatial.transform import Rotation

from charface.engine.events import Packet
from charface.face.channels import CHANNEL_INDEX, RAW
from charface.inputs.livelink import decode
from charface.outputs.table import FORMATS
from tests.support import (
    JAW,
    JAW_OPEN,
    PATIENCE,
    RunningDaemon,
    Subscriber,
    apps,
    data,
    free_port,
    packet,
    read_columns,
    read_pcap,
    replayed,
    spawn,
    tool,
    wait_until,
)
from tests.support.performing import at, new_engine
from tests.support.senders import bound, sending

FACE = {name: round(0.1 + number / 100, 2) for number, name in enumerate(apps.NAMES)}
SENDERS = {
    "ifacialmocap": apps.ifacialmocap,
    "facemotion3d": apps.facemotion3d,
    "vtubestudio": apps.vtubestudio,
    "facecap": apps.facecap,
}


def poses_of(source, datagrams, engine=None):
    engine = engine or new_engine(smoothing={"mode": "off"})
    packets = (
        Packet(at(number) // 100, source, "10.0.0.2", each) for number, each in enumerate(datagrams)
    )
    return [pose for each in packets for pose in engine.apply(each)]


def raw(source, datagrams):
    return dict(zip(RAW, poses_of(source, datagrams)[-1].observation.channels, strict=True))


def other_side(name):
    return name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")


@pytest.mark.quick
@pytest.mark.parametrize("source", SENDERS)
def test_every_weight_and_angle_arrives_on_the_performers_own_side(source):
    seen = raw(source, SENDERS[source](FACE, 10, 20, -5))
    assert {name: seen[other_side(name)] for name in FACE} == pytest.approx(FACE)
    assert np.degrees([seen["HeadPitch"], seen["HeadYaw"], seen["HeadRoll"]]) == pytest.approx(
        [-10, -20, 5]
    )


@pytest.mark.quick
def test_real_messages_are_read_and_their_eyes_agree_with_live_links():
    samples = {path.name: path.read_bytes() for path in data("other-apps").iterdir()}
    assert raw("ifacialmocap", [samples["ifacialmocap_v1_maker.txt"]])["JawOpen"] == pytest.approx(
        0.12
    )
    assert raw("ifacialmocap", [samples["ifacialmocap_v1_leftovers.txt"]])[
        "JawRight"
    ] == pytest.approx(0.04)
    # Each app's own angle for this eye: 19.07 and 12.89 degrees.
    assert math.degrees(
        raw("ifacialmocap", [samples["ifacialmocap_v1_gaze.txt"]])["RightEyeYaw"]
    ) == pytest.approx(19, abs=1.5)
    assert math.degrees(
        raw("vtubestudio", [samples["vtube_studio_ios.json"]])["RightEyeYaw"]
    ) == pytest.approx(12.9, abs=1)
    phone = decode(read_pcap(data("livelink/iphone_2022.pcap"))[300][1]).channels
    ours = raw("vmc", apps.vmc(dict(zip(RAW, phone, strict=True))))
    for name in ("LeftEyeYaw", "RightEyeYaw", "LeftEyePitch"):
        assert ours[name] == pytest.approx(phone[CHANNEL_INDEX[name]], abs=0.01)


@pytest.mark.quick
def test_the_switch_swaps_the_face_and_leaves_the_head():
    turned = apps.ifacialmocap({"EyeBlinkLeft": 1}, 0, 20)
    engines = [
        new_engine(smoothing={"mode": "off"}, swap_sides={"ifacialmocap": on})
        for on in (False, True)
    ]
    plain, swapped = (
        poses_of("ifacialmocap", apps.ifacialmocap({}) * 40 + turned, each)[-1] for each in engines
    )
    assert (
        plain.channels[CHANNEL_INDEX["EyeBlinkRight"]],
        swapped.channels[CHANNEL_INDEX["EyeBlinkLeft"]],
    ) == (1, 1)
    assert plain.head == swapped.head != (1, 0, 0, 0)


@pytest.mark.quick
@pytest.mark.parametrize("bundled", [0, 7, 100])
def test_face_cap_gives_one_face_a_frame_through_losses(bundled):
    frames = [
        apps.facecap({"JawOpen": n / 8, "TongueOut": n / 8}, bundled=bundled) for n in range(6)
    ]
    assert len(poses_of("facecap", frames[0])) == 1  # with no wait for the next
    if bundled < 100:
        del frames[0][: len(frames[0]) // 2], frames[2][-1]
    seen = [
        pose.observation.channels for pose in poses_of("facecap", [d for f in frames for d in f])
    ]
    assert [each[JAW_OPEN] for each in seen[1:]] == [n / 8 for n in range(1, 6)]


@pytest.mark.quick
def test_face_caps_quaternion_and_angles_say_the_same():
    turn = Rotation.from_euler("YXZ", [20, 10, -5], degrees=True).as_quat().tolist()
    seen = raw("facecap", apps.osc([("/HRQ", *turn)], 0) + apps.facecap({})[2:])
    assert seen == pytest.approx(raw("facecap", apps.facecap({}, 10, 20, -5)), abs=1e-6)


@pytest.mark.quick
@pytest.mark.parametrize("bundled", [0, 25])
def test_vmc_composes_neck_and_head_and_keeps_the_avatars_sides(bundled):
    # In Unity, +Y turns the avatar to its right, and +X tips it down.
    bones = {
        "Neck": (0, math.sin(0.15), 0, math.cos(0.15)),
        "Head": (math.sin(0.1), 0, 0, math.cos(0.1)),
    }
    seen = raw("vmc", apps.vmc(FACE | {"Blink": 1}, bones, bundled, [*apps.NAMES, "Blink", "笑い"]))
    assert {name: seen[name] for name in FACE} == pytest.approx(FACE)
    assert [seen["HeadYaw"], seen["HeadPitch"], seen["HeadRoll"]] == pytest.approx(
        [-0.3, -0.2, 0], abs=1e-6
    )


@pytest.mark.quick
def test_vmcs_presets_and_eye_bones_stand_in_for_missing_weights():
    eyes = dict.fromkeys(("LeftEye", "RightEye"), (0, -math.sin(0.1), 0, math.cos(0.1)))
    for names in (["A", "Blink_L"], ["aa", "blinkLeft"]):
        (pose,) = poses_of("vmc", apps.vmc(dict.fromkeys(names, 1), eyes, names=names))
        moved = {name for name in apps.NAMES if pose.channels[CHANNEL_INDEX[name]] > 0.3}
        assert moved == {"JawOpen", "EyeBlinkLeft", "EyeLookOutLeft", "EyeLookInRight"}
        assert "CheekPuff" in pose.observation.absent


@pytest.mark.quick
def test_meowface_is_named_and_says_what_it_lacks():
    names = [apps.camel(n) for n in apps.NAMES if n not in ("MouthClose", "BrowInnerUp")]
    halves = {"browInnerUpLeft": 0.2, "browInnerUpRight": 0.6}
    (pose,) = poses_of(
        "vtubestudio", apps.vtubestudio(halves, names=[*names, *halves], VNyanPos={})
    )
    assert (pose.performer, pose.observation.absent) == ("MeowFace", ("MouthClose",))
    assert pose.channels[CHANNEL_INDEX["BrowInnerUp"]] == pytest.approx(0.4)


@pytest.mark.quick
def test_a_lost_face_is_not_tracked():
    lost = {
        "ifacialmocap": [b"trackingStatus-0|" + apps.ifacialmocap(FACE)[0]],
        "vtubestudio": apps.vtubestudio(FACE, FaceFound=False),
        "vmc": apps.osc([("/VMC/Ext/OK", 1, 3, 0, 0), ("/VMC/Ext/Blend/Apply",)], 0),
    }
    assert [pose.tracked for source, sent in lost.items() for pose in poses_of(source, sent)] == [
        False
    ] * 3


@pytest.mark.quick
@pytest.mark.parametrize(
    ("source", "junk", "cause"),
    [
        ("ifacialmocap", b"FMV3" + bytes(40), "version"),
        ("ifacialmocap", apps.ifacialmocap(FACE)[0][:500], "short"),
        ("ifacialmocap", b"jawOpen-nan|=head#0,0,0|", "not_finite"),
        ("facemotion3d", b"x" * 9000, "size"),
        ("vtubestudio", b"[" * 9000, "junk"),
        ("vtubestudio", b'{"BlendShapes": [{"k": "JawOpen", "v": NaN}]}', "not_finite"),
        ("facecap", packet(), "junk"),
        ("facecap", apps.vmc(FACE)[0], "junk"),
        ("facecap", apps.osc([("/W", 3, math.inf)], 0)[0], "not_finite"),
        ("vmc", b"#bundle\0" + bytes(8) + b"\xff\xff\xff\xfc", "junk"),
        ("vmc", apps.vmc(FACE)[0][:-3], "junk"),
    ],
    ids=range(11),
)
def test_junk_is_counted_and_makes_no_performer(source, junk, cause):
    engine = new_engine()
    assert not poses_of(source, [junk] * 3, engine)
    assert (engine.dropped, list(engine.roster)) == ({cause: 3}, [])


def test_every_app_at_once_is_greeted_recorded_replayed_and_converted(tmp_path):
    text, vts, cap, vmc = (free_port() for _ in range(4))
    with bound() as first, bound() as second, bound() as third:
        flags = [f"--input=facecap://127.0.0.1:{cap}", f"--input=vmc://127.0.0.1:{vmc}"]
        phones = {
            "ifacialmocap": (first, text),
            "facemotion3d": (second, text),
            "vtubestudio": (third, vts),
        }
        for kind, (phone, port) in phones.items():
            flags.append(
                f"--input={kind}://127.0.0.1:{phone.getsockname()[1]}?listen=127.0.0.1:{port}"
            )
        with (
            RunningDaemon(*flags, "--record", tmp_path) as daemon,
            Subscriber(daemon.address) as live,
        ):
            for _ in range(2):  # the phones were late for the first greeting
                assert first.recv(999) == b"iFacialMocap_sahuasouryya9218sauhuiayeta91555dy3719"
                assert second.recv(999) == b"FACEMOTION3D_OtherStreaming"
                assert json.loads(third.recv(999))["ports"] == [vts]
            assert (
                "iFacialMocap at 127.0.0.1 does not answer"
                in tool("status", "--port", daemon.port).stdout
            )
            live.ready()
            routes = [(SENDERS[kind], *place) for kind, place in phones.items()]
            routes += [(apps.facecap, first, cap), (apps.vmc, first, vmc)]
            for frame in range(20):
                for encode, phone, port in routes:
                    for datagram in encode({"JawOpen": frame / 20}):
                        phone.sendto(datagram, ("127.0.0.1", port))
                time.sleep(1 / 60)
            live.until(
                lambda _: sum(frame["tracked"] for frame in live.frames) == 100
            ).until_at_rest()
            labels = {one["name"]: one["source"] for one in live.statuses[-1]["performers"]}
            first.setblocking(False)
            with contextlib.suppress(OSError):
                while first.recv(999):
                    pass
            first.settimeout(PATIENCE)
            assert first.recv(999).startswith(b"iFacialMocap_")  # it has fallen silent
            daemon.stop()
    assert sorted(labels.values()) == sorted([*SENDERS, "vmc"])
    (take,), jaws = tmp_path.glob("*.mcap"), live.control(JAW)
    for name in labels:
        assert tool("convert", take, "-o", tmp_path / "a.csv", "--performer", name).returncode == 0
        streamed = [
            jaw
            for jaw, f in zip(jaws, live.frames, strict=True)
            if f["performer"] == name and f["tracked"]
        ]
        assert read_columns(tmp_path / "a.csv")[JAW] == pytest.approx(streamed, abs=1e-7)
    replayed(take, lambda again: {frame["performer"] for frame in again.frames} == set(labels))


@pytest.mark.quick
def test_phones_with_no_ids_are_told_apart_by_their_addresses():
    engine, (datagram,) = new_engine(), apps.ifacialmocap(FACE)
    poses = [engine.apply(Packet(0, "ifacialmocap", f"10.0.0.{n}", datagram))[0] for n in (2, 3)]
    assert [pose.performer for pose in poses] == ["iFacialMocap", "iFacialMocap 2"]


@pytest.mark.quick
def test_a_pcap_of_fragmented_datagrams_converts(tmp_path):
    with (tmp_path / "a.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for frame in range(5):
            (body,) = apps.vtubestudio(FACE)
            whole = bytes(dpkt.udp.UDP(dport=5000, data=body, ulen=8 + len(body)))
            for start, piece in ((0, whole[:1480]), (1480, whole[1480:])):
                ip = dpkt.ip.IP(p=17, id=frame, data=piece, mf=not start, offset=start // 8)
                writer.writepkt(bytes(dpkt.ethernet.Ethernet(data=ip)), frame / 60)
    assert (
        tool("convert", "a.pcap", "-o", "a.csv", "--target", "arkit", cwd=tmp_path).returncode == 0
    )
    assert read_columns(tmp_path / "a.csv")["jawOpen"] == pytest.approx([FACE["JawOpen"]] * 5)


@pytest.mark.parametrize(
    ("blink", "right", "said", "swapped"),
    [
        ("Right", -20, "sides are right", False),
        ("Left", -20, "came back mirrored", True),
        ("Left", 20, "head too", False),
    ],
)
def test_guided_calibration_settles_the_sides(blink, right, said, swapped):
    from charface.calibration.guide import guide, profile_in_force
    from charface.wire.connection import Connection

    port, pose = free_port(), [{}]
    with (
        RunningDaemon(f"--input=facecap://127.0.0.1:{port}") as daemon,
        sending(port, lambda: apps.facecap(*pose, bundled=60)),
        contextlib.closing(Connection(daemon.address, PATIENCE)) as link,
    ):
        wait_until(lambda: link.request("status")["performers"])
        for cue in guide(link, profile_in_force(link, None), False, 1):
            if cue.step == 1 and cue.note:
                break
            pose[:] = [{f"EyeBlink{blink}": 0.9}, 0, right] if cue.step else [{}]
        assert said in cue.note
        assert link.request("settings")["settings"]["swap_sides"].get("facecap", False) == swapped


def test_the_doctor_listens_for_each_app_and_names_it():
    port, silent = free_port(), free_port()
    flags = [
        f"--input=vmc://127.0.0.1:{port}",
        f"--input=vtubestudio://127.0.0.1:9?listen=127.0.0.1:{silent}",
    ]
    with sending(port, lambda: apps.vmc(FACE)):
        said = tool(
            "doctor", "--port", free_port(), "--livelink", "off", "--listen", 0.5, *flags
        ).stdout
    assert "VMC, with a face" in said
    assert "3rd Party PC Clients" in said


def test_the_doctor_names_a_running_daemons_input_that_is_not_open(tmp_path, monkeypatch):
    monkeypatch.setattr("charface.doctor.probe_cameras", list)
    with bound() as other_program:
        port, settings = other_program.getsockname()[1], tmp_path / "a.toml"
        settings.write_text(f'network.inputs = ["vmc://127.0.0.1:{port}"]')
        with RunningDaemon("--config", settings, cwd=tmp_path) as daemon:
            said = tool("doctor", "--port", daemon.port).stdout
    assert f"UDP port {port} is in use" in said
    assert "irewall" in said.rpartition("Takes go to")[2]  # the last check


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--input ifacialmocap://", "needs the phone's address"),
        ("--input vmc://:{0}?listen=1", "has no option 'listen'"),
        ("--input vtubestudio://127.0.0.1?listen=x", "listen= takes"),
        ("--input ifacialmocap://127.0.0.1:{0}?listen=127.0.0.1:{0}", "this machine"),
        (
            "--input vmc://127.0.0.1:{0} --output vmc://localhost:{0}",
            "where the daemon itself listens",
        ),
        ("--output vmc://127.0.0.1:9?shapes=all", "both, arkit, presets"),
    ],
)
def test_bad_inputs_and_outputs_are_refused(flags, reason):
    flags = ["--livelink", "off", "--port", free_port(), *flags.format(free_port()).split()]
    assert reason in spawn(*flags, program="charface-daemon").stderr


def sent_as_vmc(datagrams):
    assert max(map(len, datagrams)) <= 1500
    messages = [message for each in datagrams for message in read_packet(each, encoding="utf8")]
    assert messages[-1][0] == b"/VMC/Ext/Blend/Apply"
    return {
        values[0]: values[1:]
        for address, _, values, _ in messages
        if values and isinstance(values[0], str)
    }


@pytest.mark.quick
def test_vmc_goes_out_in_unitys_axes_with_the_names_that_were_asked_for():
    frames = apps.ifacialmocap({}) * 40 + apps.ifacialmocap(
        {"JawOpen": 0.55, "EyeBlinkRight": 1}, 10, 20, -5
    )
    pose, encode = poses_of("ifacialmocap", frames)[-1], FORMATS["vmc"].encode
    sent = sent_as_vmc(list(encode(pose)))
    assert [
        sent[name][0] for name in ("JawOpen", "EyeBlinkLeft", "A", "Blink_L", "O")
    ] == pytest.approx([0.55, 1, 1, 1, 0])
    turn = Rotation.from_quat(sent["Neck"][3:]) * Rotation.from_quat(sent["Head"][3:])
    # Unity's angles: to the right, down, and to the left shoulder.
    assert turn.as_euler("YXZ", degrees=True) == pytest.approx([20, 10, -5], abs=1e-3)
    sent = sent_as_vmc(list(encode(pose, shapes="arkit", case="lower")))
    assert sent.keys() == {"Neck", "Head", *map(apps.camel, apps.NAMES)}
    sent = sent_as_vmc(list(encode(pose, shapes="presets", vrm="1")))
    assert {"aa", "blinkLeft"} < sent.keys()
    assert "JawOpen" not in sent


@pytest.mark.quick
def test_vmc_turns_the_eye_bones_unless_weights_do_that_work():
    gaze = {"EyeLookOutLeft": 1, "EyeLookUpLeft": 0.5, "EyeLookInRight": 0.5, "EyeLookDownRight": 1}
    pose, encode = poses_of("vmc", apps.vmc(gaze))[-1], FORMATS["vmc"].encode
    for options in ({}, {"shapes": "presets"}, {"shapes": "arkit", "gaze": "bones"}):
        sent = sent_as_vmc(list(encode(pose, **options)))
        left, right = (
            Rotation.from_quat(sent[bone][3:]).apply([0, 0, 1]) for bone in ("LeftEye", "RightEye")
        )
        # In Unity an avatar faces +Z, with its left at -X and Y up.
        assert left[:2] == pytest.approx([-0.2, 0.1], abs=0.01)
        assert right[:2] == pytest.approx([-0.1, -0.2], abs=0.01)
        assert sent["LeftEye"][0] < 0 < sent["RightEye"][0]
    sent = sent_as_vmc(list(encode(pose, gaze="bones")))
    assert not any(values[0] for name, values in sent.items() if "Look" in name)
    for options in ({"shapes": "arkit"}, {"gaze": "shapes"}):
        sent = sent_as_vmc(list(encode(pose, **options)))
        assert ("LeftEye" in sent, sent["EyeLookOutLeft"]) == (False, [1])
    relayed = poses_of("vmc", list(encode(pose)))[-1]
    assert relayed.channels[:52] == pytest.approx(pose.channels[:52])


def test_an_android_phone_stands_in_for_an_iphone_and_an_absent_receiver_delays_nothing():
    port = free_port()
    with bound() as unreal, bound() as viewer:
        flags = [
            f"--input=meowface://?listen=127.0.0.1:{port}",
            f"--output=vmc://127.0.0.1:{free_port()}",
        ]
        flags += [
            f"--output={kind}://127.0.0.1:{to.getsockname()[1]}"
            for kind, to in (("livelink", unreal), ("vmc", viewer))
        ]
        with RunningDaemon(*flags) as daemon, sending(port, lambda: apps.vtubestudio(FACE)):
            found, face = PyLiveLinkFace.decode(unreal.recv(999))
            assert (found, face.name) == (True, "MeowFace")
            assert face.get_blendshape(FaceBlendShape.JawOpen) == pytest.approx(FACE["JawOpen"])
            for frame in range(20):  # a second performer must not share the viewer's one avatar
                daemon.send(packet(frame, {JAW_OPEN: 1}))
            jaws = []
            while len(jaws) < 30:
                messages = read_packet(viewer.recv(1500), encoding="utf8")
                jaws += [values[1] for _, _, values, _ in messages if values[:1] == ["JawOpen"]]
    assert jaws == pytest.approx([FACE["JawOpen"]] * 30)


@pytest.mark.quick
def test_an_app_on_anothers_port_is_named():
    engine = new_engine()
    poses_of("facecap", apps.ifacialmocap(FACE), engine)
    assert "looks like iFacialMocap's" in engine.complaints["junk"][1]


def test_an_output_finds_its_performer_in_any_case_or_says_that_it_does_not():
    with bound() as viewer:
        url = f"--output=vmc://127.0.0.1:{viewer.getsockname()[1]}?performer="
        with (
            RunningDaemon("--demo", url + "demo", url + "Ada") as daemon,
            Subscriber(daemon.address) as live,
        ):
            assert viewer.recv(1500).startswith(b"#bundle")
            live.until(lambda _: live.statuses and live.statuses[-1]["problems"])
    (problem,) = live.statuses[-1]["problems"]
    assert "wants the performer 'Ada', and hears 'Demo'" in problem
