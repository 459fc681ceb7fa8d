"""Builds the daemon: it opens and connects the inputs and outputs that the settings ask for."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from charface.daemon.adjusting import Adjusting
from charface.daemon.answering import Answering
from charface.daemon.calibrating import Calibrating
from charface.daemon.casting import Casting
from charface.daemon.loop import Loop
from charface.daemon.recorder import Recorder
from charface.daemon.requests import request_table
from charface.daemon.shooting import Shooting
from charface.daemon.status import Reporter
from charface.daemon.tuning_file import TuningFile
from charface.edges import clock
from charface.engine.engine import Engine
from charface.engine.events import SECOND, Event
from charface.engine.recipe import Recipe
from charface.errors import CharfaceError
from charface.inputs import demo
from charface.inputs.playback import Playback, read_ahead
from charface.inputs.table import SOURCES
from charface.inputs.udp import UdpInput, local_addresses
from charface.outputs.characters import Characters
from charface.outputs.stream import Layout, Stream
from charface.outputs.udp import UdpOutput
from charface.outputs.watching import Watching
from charface.settings import Settings
from charface.sound.blocks import Block
from charface.sound.microphone import Microphone
from charface.webcam.input import WebcamInput
from charface.webcam.job import Filming, Job
from charface.wire.messages import PICTURE_TOPIC, InputStatus, SoundStatus
from charface.wire.pairing import load_keys
from charface.wire.server import Server

_LEAD_IN = SECOND * 3 // 4  # lets waiting clients connect before a replay's first frame


class Daemon:
    """The loop and its edges. Only the command line holds this."""

    def __init__(self, settings: Settings, recipe: Recipe, settings_file: Path | None) -> None:
        network, engine = settings.network, Engine(recipe, SOURCES)
        self.loop = loop = Loop(engine)
        self.keys = load_keys() if network.lan else None
        with contextlib.ExitStack() as opened:
            self.ports = [
                opened.enter_context(
                    contextlib.closing(UdpInput(place, network.allowed_senders, engine))
                )
                for place in network.places()
            ]
            senders = [
                opened.enter_context(contextlib.closing(UdpOutput(url))) for url in network.outputs
            ]
            _refuse_feedback(senders, self.ports)
            self._server = server = opened.enter_context(
                contextlib.closing(Server(network.port, self.keys))
            )
            self._opened = opened.pop_all()

        layout = Layout(recipe.target)
        self.recorder = Recorder(settings.takes, engine)
        self._microphone: Microphone | None = None
        self._webcam: WebcamInput | None = None
        reports = self._inputs, loop.problems, self.recorder.status, self._sound
        self.reporter = Reporter(engine, layout, *reports, server.announce)
        characters = Characters(server)
        self._watching = Watching(server, layout)
        calibrating = Calibrating(engine, loop.submit)
        table = request_table(
            self.reporter,
            Adjusting(engine, loop.submit, settings, TuningFile(settings_file, recipe.tuning)),
            shooting := Shooting(self.recorder, engine, settings),
            calibrating,
            self._watching,
            Casting(characters, shooting.uploads),
        )
        self.requests = Answering(server, table)
        # Requests come last, so that input which came before Record or Stop falls before it.
        loop.inputs += [server, *self.ports, self.requests]
        # Status comes first, so that clients know a new layout before its first frame.
        loop.outputs += [self.reporter, Stream(server, layout), characters, *senders]
        loop.outputs += [self.recorder, self._watching, calibrating]

    def _inputs(self) -> list[InputStatus]:
        return [row for port in self.ports for row in port.status()]

    def _sound(self) -> SoundStatus | None:
        if (one := self._microphone) is None:
            return None
        return {"name": one.name, "level": one.level(), "state": one.state()}

    def _filming(self) -> Filming | None:
        late = dict(self.loop.engine.recipe.tuning.sound_offset).get("webcam", 0)
        offset, take = round(late * SECOND) if self._microphone else None, self.recorder.path()
        return Filming(str(take.with_suffix(".mkv")), self.recorder.began, offset) if take else None

    def _hear(self, block: Block, now: int) -> None:
        self.recorder.hear(block, now)
        if self._webcam:
            self._webcam.hear(block)

    def listen(self, source: str, with_video: bool) -> None:
        """`with_video`, a file of sound starts together with the webcam's file."""
        cue = (lambda: self._webcam.file_began if self._webcam else None) if with_video else None
        self._microphone = Microphone(source, self._hear, cue)
        self._opened.callback(self._microphone.close)
        self.loop.inputs.insert(-1, self._microphone)

    def play_demo(self) -> None:
        self.loop.inputs.insert(0, Playback(demo.perform(), clock(), "demo"))

    def replay(self, events: Iterable[Event]) -> None:
        self.loop.inputs.insert(0, Playback(read_ahead(events), clock() + _LEAD_IN, "replay"))

    def track(self, job: Job) -> None:
        show = functools.partial(self._server.announce, PICTURE_TOPIC)
        self._webcam = webcam = WebcamInput(
            job, self.loop.engine.recipe, self._filming, self._watching.wants_pictures, show
        )
        self._opened.callback(webcam.close)
        self.loop.inputs.insert(0, webcam)

    def close(self) -> None:
        with self._opened:
            self.recorder.close()


def webcam_job(settings: Settings, model: Callable[[], Path]) -> Job | None:
    """What the live webcam is to do, if the settings name one. Raises if it could not start."""
    webcam = settings.webcam
    if not webcam.source:
        return None
    if webcam.is_file and not Path(webcam.source).is_file():
        raise CharfaceError(f"{webcam.source!r} is not a camera's number, a URL or a video file")
    return Job(**dict(webcam), model=str(model()), live=True, dna=settings.dna)


def _refuse_feedback(senders: list[UdpOutput], ports: list[UdpInput]) -> None:
    def is_ours(host: str, number: int) -> bool:
        local = host.startswith("127.") or host in local_addresses()
        return any(
            number == port.port
            and (host in (port.host, "0.0.0.0") or (local and port.host == "0.0.0.0"))
            for port in ports
        )

    for host, number in (each.address for each in senders):
        if is_ours(host, number):
            raise CharfaceError(
                f"--output sends to port {number} of this machine, where the daemon itself "
                "listens. Give the receiver another port, or move the daemon's."
            )
    for host, number in (address for port in ports for address in port.phones):
        if is_ours(host, number):
            raise CharfaceError(f"--input names {host}, this machine. Give the phone's address.")
