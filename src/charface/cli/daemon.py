"""The program charface-daemon: its flags, and starting what they ask for."""

import contextlib
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from charface.cli.common import new_app, print_version, run
from charface.cli.daemon_console import greet, live_status, print_setup, printed_log
from charface.cli.reading import (
    FaceOption,
    InputFpsOption,
    ProfileOption,
    chosen_face,
    fetch_model,
    rate_of,
)
from charface.daemon.assembly import Daemon
from charface.daemon.connections import links_of
from charface.daemon.devices import webcam_config
from charface.daemon.replay import replay_events
from charface.errors import CharfaceError, printable
from charface.face.estimator_table import estimator_spec
from charface.face.tuning import BodyMode
from charface.inputs.table import SOURCES
from charface.offline.options import ProcessOptions
from charface.outputs.table import FORMATS
from charface.ports import clock
from charface.recording.base import Recording
from charface.recording.recordings import open_recording
from charface.recording.sound import SoundRecording
from charface.rig import Rig
from charface.settings import NetworkSettings, Settings, load_settings
from charface.util import processes, windows
from charface.util.documents import Document
from charface.vision.binding import binding_for

app = new_app()

_LISTENED = ", ".join(name for name, each in SOURCES.items() if each.port and not each.asking)
_ASKED = ", ".join(name for name, each in SOURCES.items() if each.asking)
_OUTPUTS = " or ".join(name for name, row in FORMATS.items() if row.encode)


@app.command()
def serve(
    livelink: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT|off", help="Where to listen for phones (UDP 11111)."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="KIND://[HOST]:PORT",
            help=f"Listen there too, for {_LISTENED}. Or ask the phone at HOST to send, for "
            f"{_ASKED}. It may be repeated.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            metavar="KIND://HOST:PORT",
            help=f"Send the finished face there. KIND is {_OUTPUTS}. It may be repeated.",
        ),
    ] = None,
    webcam: Annotated[
        str | None,
        typer.Option(metavar="INDEX|FILE|URL", help="Track a camera; a file plays in real time."),
    ] = None,
    microphone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|INDEX|FILE",
            help="Record sound with each take; a file plays in real time.",
        ),
    ] = None,
    lip_sync: Annotated[
        bool | None,
        typer.Option(
            "--lip-sync/--no-lip-sync",
            help="Move the mouth by the microphone, alone or with a face. "
            "It takes the default microphone if none is named.",
        ),
    ] = None,
    body: Annotated[
        BodyMode | None,
        typer.Option(
            help="Track the body and hands in the webcam's picture too: upper is for someone at "
            "a desk, and full adds legs and travel."
        ),
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Play a recording in real time.")
    ] = None,
    input_fps: InputFpsOption = None,
    demo: Annotated[bool, typer.Option("--demo", help="Play the built-in performance.")] = False,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", help="The stream is on TCP N and requests on N+1 (5570)."),
    ] = None,
    lan: Annotated[
        bool, typer.Option("--lan", help="Serve other machines too: encrypted, paired only.")
    ] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Record from the start, into DIR.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings, in TOML. Flags win over them.")
    ] = None,
    profile: ProfileOption = None,
    dna: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take control names and ranges from this.")
    ] = None,
    smoothing: Annotated[
        Literal["live", "off"] | None, typer.Option(help="Filter the input, or do not.")
    ] = None,
    solve: Annotated[
        bool, typer.Option("--solve", help="Find the controls from the webcam's landmarks.")
    ] = False,
    face: FaceOption = None,
    monitor: Annotated[bool, typer.Option("--monitor", help="Open the monitor too.")] = False,
    with_parent: Annotated[bool, typer.Option("--with-parent", hidden=True)] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn face capture into a character's controls, and stream them to Blender."""
    recording = open_recording(replay, rate=rate_of(input_fps)) if replay else None
    if recording and recording.needs_tracking and lip_sync and body in (None, "off"):
        recording = _or_its_sound(recording)
    if recording and recording.needs_tracking:
        if webcam:
            raise CharfaceError("Only one video or camera can be tracked at a time")
        webcam, recording = str(replay), None
    if isinstance(recording, SoundRecording):
        if lip_sync is False:
            raise CharfaceError(f"{replay} has only sound, which moves nothing without lip sync")
        lip_sync = True
    face = chosen_face(face, solve or None)
    network = {"livelink": livelink, "inputs": inputs or None, "outputs": outputs or None}
    flags = {
        "network": network | {"port": port, "lan": lan or None},
        "takes": {"folder": str(record) if record else None},
        "webcam": {"source": webcam},
        "smoothing": {"mode": smoothing},
        "dna": str(dna.absolute()) if dna else None,
        "face": face,
        "body": body,
        "microphone": microphone,
        "lip_sync": {"enabled": lip_sync},
    }
    settings = load_settings(config, _without_unset(flags))
    options = ProcessOptions.from_files(config, profile, settings=settings)
    options = replace(options, face=face, smoothing=smoothing, rig=Rig.load(dna) if dna else None)
    if lip_sync is not None:
        options = replace(options, lip_sync={"enabled": lip_sync})
    if isinstance(recording, SoundRecording):  # it keeps its name, whomever the settings name
        options = replace(options, lip_sync=options.lip_sync | {"performer": ""})
    if face and estimator_spec(face).needs_landmarks:
        _check_estimator(settings, "--solve" if solve else f"--face {face}")
    # What a flag asks for must open. What was saved must not keep the page from removing it.
    camera, webcam_fault = None, None
    try:
        camera = webcam_config(settings, fetch_model)
    except CharfaceError as error:
        if webcam:
            raise
        webcam_fault = str(error)
    flagged = NetworkSettings(
        livelink=livelink or "off", inputs=inputs or [], outputs=outputs or []
    )

    daemon = Daemon(settings, options.over(options.present), config, links_of(flagged))
    _stop_on_signals(daemon)
    if with_parent:
        _stop_with_parent(daemon)
    windows.run_at_full_speed()
    with windows.on_console_close(daemon.loop.stop), printed_log(), contextlib.closing(daemon):
        take = daemon.recorder.start(None, clock()).opened.result()[0] if record else None
        if recording:
            daemon.replay(replay_events(recording, options, with_body=body != "off"))
        if camera:
            daemon.devices.body.tracking.wait_for_models()
        daemon.devices.start_webcam(camera)
        if webcam_fault:
            daemon.devices.retry_webcam(webcam_fault)
        if not take:
            daemon.check_take_folder()
        daemon.devices.start_microphone(
            settings.microphone, with_video=bool(camera and camera.is_file)
        )
        if demo:
            daemon.play_demo()
        greet(daemon, settings.network, take)
        print_setup(settings, camera, config, profile)
        if (sound := daemon.devices.microphone_status()) and sound["speech"] is not None:
            print(f"Lip sync listens to the microphone '{sound['name']}'.")
        if recording:
            print(f"Replaying {printable(str(replay))}, once.")
            if body not in (None, "off") and not camera:
                print("A replay has only the body that was recorded: --body tracks a webcam.")
        with contextlib.ExitStack() as running:
            if monitor or with_parent:  # Blender has a button that opens the page
                running.enter_context(_start_monitor(settings, open_browser=monitor))
            running.enter_context(live_status(daemon))
            daemon.loop.run()


def _or_its_sound(video: Recording) -> Recording:
    """Return the video, or its sound alone if it has some and shows no face."""
    if video.shows_a_face():
        return video
    try:
        sound = SoundRecording(video.path)
    except CharfaceError:
        return video
    print(printable(f"{video.path.name} shows no face, so its sound is lip-synced."))
    return sound


def _stop_on_signals(daemon: Daemon) -> None:
    """Stop between frames: KeyboardInterrupt could fall between publishing and recording one."""
    for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):  # nohup
            signal.signal(number, lambda *_: daemon.loop.stop())


def _stop_with_parent(daemon: Daemon) -> None:
    """Stop once standard input closes. Blender holds it open until it disconnects, or ends."""
    lifeline = processes.take_stdin()

    def wait() -> None:
        with contextlib.suppress(OSError):
            lifeline.read()
        daemon.loop.stop()

    threading.Thread(target=wait, daemon=True).start()


def _start_monitor(settings: Settings, open_browser: bool) -> subprocess.Popen[bytes]:
    """Start a monitor. It ends when its standard input closes, so it never outlives the daemon."""
    arguments = ["monitor", "--with-daemon", "--connect", f"127.0.0.1:{settings.network.port}"]
    if not open_browser:
        arguments.append("--no-open")
    if settings.dna:
        arguments += ["--dna", settings.dna]
    return processes.start("cli.monitor", *arguments, stdin=subprocess.PIPE)


def _without_unset(flags: Document) -> Document:
    """Those of the `flags` that were used."""
    used = {key: value for key, value in flags.items() if value is not None}
    return {
        key: _without_unset(value) if isinstance(value, dict) else value
        for key, value in used.items()
    }


def _check_estimator(settings: Settings, flag: str) -> None:
    if not settings.webcam.source:
        raise CharfaceError(
            f"{flag} needs --webcam: a phone sends no landmarks. For a take, use 'charface convert "
            f"{flag}'; one that was solved live replays that way."
        )
    if estimator_spec(settings.face).uses_rig:
        binding_for(Rig.load(settings.dna))


def main() -> None:
    """Run charface-daemon."""
    run(app)
