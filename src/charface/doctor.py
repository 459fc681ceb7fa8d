"""The checks of `charface doctor`. Each says what it found and, if that is bad, what to do."""

import contextlib
import shutil
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from charface.daemon.loop import Loop
from charface.engine.engine import Engine
from charface.errors import CharfaceError
from charface.face.observation import BadPacket
from charface.inputs import udp
from charface.inputs.endpoints import Endpoint, split_endpoint
from charface.inputs.livelink import decode
from charface.inputs.table import SOURCES
from charface.settings import Settings
from charface.util import firewall
from charface.util.paths import nearest_existing, why_unwritable
from charface.vision.model import URL, cached_model, find_model
from charface.vision.probe import probe_cameras
from charface.wire import ops
from charface.wire.connection import Connection, NoDaemon, Refused
from charface.wire.messages import InputStatus, Status
from charface.wire.pairing import parse_address

_WRONG_PACKETS = "Set the app to ARKit mode and face it; send anything else to another port."
_LOW_DISK = 2 * 10**9  # bytes


class Finding(NamedTuple):
    """The result of one check, and the next step if it is bad."""

    verdict: Literal["ok", "note", "FAIL"]
    text: str
    next_step: str = ""


def examine(settings: Settings, line: str | None, listen: float) -> Iterator[Finding]:
    """Run every check. `line` names the daemon, and `listen` is seconds to wait for a phone."""
    network, status, folder = settings.network, None, settings.takes.path()
    address = line or f"127.0.0.1:{network.port}"
    refused = False
    with contextlib.closing(Connection(address, timeout=1)) as daemon:
        try:
            status = daemon.call(ops.STATUS)
            folder = Path(daemon.call(ops.TAKES)["folder"])
            paired = (
                " and this client is paired" if daemon.address.key else ", for this machine only"
            )
            yield Finding("ok", f"The daemon answers at {daemon.host_port}{paired}")
        except CharfaceError as error:
            refused = isinstance(error, Refused)  # then the ports are the daemon's own
            parts = (error.cause, error.advice) if isinstance(error, NoDaemon) else (str(error),)
            yield Finding("FAIL", *parts)
    if status:
        yield from _check_status(status)
    if line and parse_address(line).host not in ("localhost", "127.0.0.1"):
        yield Finding("note", "The rest concerns the capture PC", "Run 'charface doctor' there.")
        return
    yield Finding("ok", f"This machine's addresses: {', '.join(udp.local_addresses())}")
    endpoint = split_endpoint(network.livelink)
    if status is None and not refused:
        yield from map(_check_tcp_port, (network.port, network.port + 1))
        if endpoint:
            found = list(_listen_for_phones(*endpoint, listen))
            yield from (_as_a_note(each) if network.inputs else each for each in found)
        other_apps = network.places()[1:] if endpoint else network.places()
        for app_endpoint in other_apps:
            yield from _listen_for_app(app_endpoint, listen)
    page = network.port + 2
    if _check_tcp_port(page).verdict == "FAIL":
        advice = "If that is not a monitor, start one with 'charface monitor --http PORT'."
        yield Finding("note", f"The monitor's port, TCP {page}, is held", advice)
    yield from _check_webcam(needed=bool(settings.webcam.source))
    yield _check_body_models(needed=bool(status.get("body")) if status else settings.body != "off")
    if settings.lip_sync.enabled and status is None:  # a daemon reports this itself
        yield _check_lip_sync()
    yield _check_take_folder(folder)
    if status:
        phones = {int(target.rpartition(":")[2]) for target in status["livelink"] if endpoint}
        others = (row for row in status["inputs"] if row["source"] != "livelink")
        phones |= {int(at.rpartition(":")[2]) for row in others for at in row["addresses"]}
    else:
        phones = {app_endpoint.port for app_endpoint in network.places()}
    yield firewall_finding(firewall.stored_rules(), sorted(phones), network.port)


def _no_packets(targets: list[str]) -> Finding:
    advice = (
        f"In Live Link Face, add the target {' or '.join(targets)} and keep the app in front.\n"
    )
    advice += "Put the phone on this network, with no VPN, and see the firewall below."
    if targets and all(target.startswith("127.") for target in targets):
        advice = f"No phone can reach {targets[0]}. Join a network, and give --livelink no host."
    return Finding("FAIL", "No phone is sending", advice if targets else "Start a source.")


def _check_status(status: Status) -> Iterator[Finding]:
    advice = {
        "no face": "Face the camera, in good light.",
        "silent": "Check the app and the Wi-Fi.",
    }
    for one in status["performers"]:
        text = f"'{one['name']:.60}' ({one['source']}, {one['sender']}): {one['state']}"
        next_step = advice.get(one["state"], "")
        yield Finding("FAIL" if next_step else "ok", f"{text}, {one['rate']:.0f} Hz", next_step)
        if absent := one["absent"]:
            yield Finding("note", f"Its app does not send {', '.join(absent)}")
    waiting = [row for row in status["inputs"] if row["source"] != "livelink"]
    # One with no address is not open, which is among the problems.
    yield from (_silent_input(row) for row in waiting if row["advice"] and row["addresses"])
    for problem, code in zip(status["problems"], status["problem_codes"], strict=True):
        advises_already = "--input" in problem
        next_step = _WRONG_PACKETS if code == "packet" and not advises_already else ""
        yield Finding("FAIL", problem, next_step)
    if not (status["performers"] or status["problems"] or waiting):
        yield _no_packets(status["livelink"])
    body = status.get("body")
    if body and body["state"] == "on" and not any(one["body"] for one in status["performers"]):
        step = "Move back until the head and both shoulders are in the picture."
        yield Finding("note", "The body is on, but none is in view", step)
    sound = status["sound"]
    if sound and sound.get("speech") is None and not status["performers"]:
        step = "To move a mouth by it, give --lip-sync, or switch it on in the monitor."
        yield Finding("note", "The microphone is only recorded: lip sync is off", step)
    elif sound and sound["state"] == "on" and sound.get("speech") is False:
        text = f"Lip sync hears no speech from '{sound['name']}', at {sound['level']:.0f} dB"
        yield Finding("note", text, "If someone is talking, choose another microphone.")


def _check_lip_sync() -> Finding:
    from charface.lipsync.network import shipped_network

    try:
        return Finding("ok", f"Lip sync's weights load ({shipped_network().sha256[:12]})")
    except CharfaceError as error:
        return Finding("FAIL", f"Lip sync cannot start: {error}")


def _as_a_note(finding: Finding) -> Finding:
    """Someone who names another app need not have Live Link Face too."""
    return finding._replace(verdict="note") if finding.text == _no_packets([]).text else finding


def _silent_input(row: InputStatus) -> Finding:
    advice = f"{row['advice']}.\nPut the phone on this network, and see the firewall below."
    return Finding("FAIL", f"Nothing comes from {row['label']}", advice)


def _listen_for_app(app_endpoint: Endpoint, seconds: float) -> Iterator[Finding]:
    """Do for a while what the daemon would."""
    engine = Engine(Settings().recipe(), SOURCES)
    loop = Loop(engine)
    try:
        port = udp.UdpInput(app_endpoint, [], engine)
    except CharfaceError as error:
        yield Finding("FAIL", str(error))
        return
    yield Finding("ok", f"UDP port {port.port} is free; listening for {seconds:g} s")
    with contextlib.closing(port):
        loop.inputs.append(port)
        threading.Timer(seconds, loop.stop).start()
        loop.run()
    for one in engine.roster:
        face = "a face" if one.tracked else "no face in view just now"
        yield Finding(
            "ok", f"Heard {one.packets} times from {one.sender}: {one.source.label}, with {face}"
        )
    yield from (
        Finding("FAIL", why, "Send anything else to another port.")
        for _, why in engine.complaints.values()
    )
    if not (list(engine.roster) or engine.complaints):
        yield from map(_silent_input, port.status())


def _check_tcp_port(port: int) -> Finding:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return Finding("FAIL", f"TCP port {port} is held", "Close that program, or use --port.")
    return Finding("ok", f"TCP port {port} is free")


def _listen_for_phones(host: str, port: int, seconds: float) -> Iterator[Finding]:
    try:
        phones = udp.listen(host, port)
    except CharfaceError as error:
        yield Finding("FAIL", str(error))
        return
    yield Finding("ok", f"UDP port {port} is free; listening for {seconds:g} s")
    heard: Counter[tuple[str, str, bool]] = Counter()
    with phones, contextlib.suppress(TimeoutError):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            phones.settimeout(left)
            data, (sender, _) = phones.recvfrom(udp.MAX_DATAGRAM)
            try:
                packet = decode(data)
                face = "no face in view: face the phone" if packet.channels is None else "a face"
                heard[
                    sender, f"'{packet.subject:.60}', with {face}", packet.channels is not None
                ] += 1
            except BadPacket as fault:
                heard[sender, str(fault), False] += 1
    for (sender, what, good), count in heard.most_common(10):
        yield Finding(
            "ok" if good else "FAIL",
            f"Heard {count} times from {sender}: {what}",
            "" if good else _WRONG_PACKETS,
        )
    if not heard:
        yield _no_packets(udp.reachable_at(host, port))


def _check_webcam(needed: bool) -> Iterator[Finding]:
    """Check the webcam's libraries, cameras and model. Unless it is `needed`, nothing fails."""
    bad: Literal["FAIL", "note"] = "FAIL" if needed else "note"
    try:
        cameras = "; ".join(probe_cameras())
    except CharfaceError as error:
        yield Finding(bad, "The webcam's libraries do not load", str(error))
    else:
        yield Finding("ok", "MediaPipe, OpenCV and their system libraries load")
        advice = "For a webcam, check its cable and the system's camera permission."
        if cameras:
            yield Finding("ok", f"Cameras: {cameras}")
        else:
            yield Finding(bad, "No camera", advice)
    try:
        model = find_model()
    except CharfaceError as error:
        yield Finding("FAIL", str(error), "Correct that variable, or unset it.")
        return
    advice = f"It downloads on first use. Offline, save {URL}\nas {cached_model()}"
    yield (
        Finding("ok", f"Face model: {model}") if model else Finding("note", "No face model", advice)
    )


def _check_body_models(needed: bool) -> Finding:
    """Unless they are `needed`, a wrong variable fails nothing."""
    from charface.vision.body.models import FOLDER_VARIABLE, cached_models, find_models

    try:
        folder = find_models()
    except CharfaceError as error:
        advice = "Correct that variable, or unset it."
        return Finding("FAIL" if needed else "note", str(error), advice)
    if folder:
        return Finding("ok", f"Body models: {folder}")
    advice = (
        "They download when the body is first switched on. Offline, copy another computer's\n"
        f"to {cached_models()}, or name their folder in {FOLDER_VARIABLE}."
    )
    return Finding("note", "No body models", advice)


def _check_take_folder(folder: Path) -> Finding:
    if cause := why_unwritable(folder):
        text = f"Takes cannot be written to {folder}: {cause}"
        return Finding("FAIL", text, "Choose another folder, with --record or takes.folder.")
    free = shutil.disk_usage(nearest_existing(folder)).free
    text = f"Takes go to {folder}, with {free / 1e9:.1f} GB free"
    return Finding("ok", text) if free > _LOW_DISK else Finding("FAIL", text, "Free some space.")


def firewall_finding(rules: list[str], phones: list[int], port: int) -> Finding:
    """Check the firewall's `rules` for the phones' UDP ports and the daemon's TCP `port`."""
    program, netsh = firewall.program(), "netsh advfirewall firewall"
    needs = [*(("UDP", each) for each in phones), ("TCP", port), ("TCP", port + 1)]
    verdicts = {need: firewall.verdict(rules, program, *need) for need in needs}
    steps = ["On Windows, in a terminal run as administrator:"]
    allow = f"{netsh} add rule name=charface dir=in action=allow remoteip=localsubnet"
    adding = [f"{allow} protocol=UDP localport={each}" for each in phones]
    adding += [f"{allow} protocol=TCP localport={port}-{port + 1}"]
    if blocked := [f"{kind} {at}" for (kind, at), does in verdicts.items() if does == "block"]:
        steps += [f'{netsh} delete rule name=all dir=in program="{program}"', *adding]
        steps += ["If the block stays, look under Inbound Rules in wf.msc."]
        return Finding(
            "FAIL" if any(each.startswith("UDP") for each in blocked) else "note",
            f"A rule of Windows' firewall blocks {', '.join(blocked)}, and beats any that allows. "
            "Cancelling its prompt makes one",
            "\n".join(steps),
        )
    if all(verdicts.values()):
        return Finding("ok", "Windows' firewall has rules that let charface in, and none against")
    udp_ports = f" UDP {', '.join(map(str, phones))} and" if phones else ""
    text = f"A firewall must let in{udp_ports}, for --lan, TCP {port} and {port + 1}"
    return Finding("note", text, "\n".join(steps + adding))
