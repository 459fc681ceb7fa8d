"""The daemon's ports, outputs, webcam and microphone, which may be changed while it runs."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from charface.daemon.answering import Arguments, Later, in_background
from charface.daemon.listing import plugged_in
from charface.daemon.loop import Loop
from charface.daemon.recorder import Recorder
from charface.documents import Document
from charface.edges import Input
from charface.engine.events import SECOND
from charface.errors import CharfaceError
from charface.inputs.places import Place, split_url
from charface.inputs.udp import UdpInput, local_addresses, resolve
from charface.outputs.udp import UdpOutput
from charface.paths import names_a_file
from charface.settings import NetworkSettings, Settings
from charface.sound.blocks import Block
from charface.sound.microphone import Microphone
from charface.webcam.diagnose import require_vision
from charface.webcam.input import WebcamInput
from charface.webcam.job import Filming, Job, is_file, without_password
from charface.webcam.model import download_model, model_at_hand
from charface.wire.messages import InputStatus, SoundStatus

Text = Annotated[str, Field(max_length=500)]


class DevicesArguments(Arguments):
    inputs: Annotated[list[Text], Field(max_length=64)] | None = None
    outputs: Annotated[list[Text], Field(max_length=64)] | None = None
    webcam: Text | None = None
    microphone: Text | None = None


class Devices:
    wants_previews: Callable[[int], bool]  # these two need the server, which is opened later
    show_preview: Callable[[Document], None]

    def __init__(self, settings: Settings, loop: Loop, recorder: Recorder) -> None:
        self.settings = settings  # as they are now, but for the tuning
        self.ports: dict[Place, UdpInput] = {}
        self._loop, self._recorder = loop, recorder
        self._senders: dict[str, UdpOutput] = {}
        self._microphone: Microphone | None = None
        self._webcam: WebcamInput | None = None

    def connect(self, network: NetworkSettings) -> None:
        """Have just these ports and outputs open. Those that stay are not touched."""
        places, loop = network.places(), self._loop
        for place in self.ports.keys() - set(places):
            loop.remove(port := self.ports.pop(place))
            port.close()
        for url in self._senders.keys() - set(network.outputs):
            loop.remove(sender := self._senders.pop(url))
            sender.close()
        for place in (each for each in places if each not in self.ports):
            self.ports[place] = UdpInput(place, network.allowed_senders, loop.engine)
            loop.add(self.ports[place])
        for url in (each for each in network.outputs if each not in self._senders):
            self._senders[url] = UdpOutput(url)
            loop.add(self._senders[url])
        _refuse_feedback([*self._senders.values()], [*self.ports.values()])

    def track(self, job: Job | None) -> None:
        self._retire(self._webcam)
        recipe, previews = self._loop.engine.recipe, (self.wants_previews, self.show_preview)
        self._webcam = WebcamInput(job, recipe, self._filming, *previews) if job else None
        if self._webcam:
            self._loop.add(self._webcam)

    def listen(self, source: str, with_video: bool = False) -> None:
        """`with_video`, a file of sound starts together with the webcam's file."""
        self._retire(self._microphone)
        cue = (lambda: self._webcam.file_began if self._webcam else None) if with_video else None
        self._microphone = Microphone(source, self._hear, cue) if source else None
        if self._microphone:
            self._loop.add(self._microphone)

    def change(self, given: DevicesArguments, now: int) -> Later:
        """The request `devices`. What may wait for a name server or a download is done aside."""
        return Later(in_background(lambda: self._prepare(given)), lambda apply: apply())

    def inputs(self) -> list[InputStatus]:
        return [row for port in self.ports.values() for row in port.status()]

    def sound(self) -> SoundStatus | None:
        if (one := self._microphone) is None:
            return None
        return {"name": one.name, "level": one.level(), "state": one.state()}

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            edges = *self.ports.values(), *self._senders.values(), self._webcam, self._microphone
            for edge in filter(None, edges):
                closing.callback(edge.close)

    def _prepare(self, given: DevicesArguments) -> Callable[[], Document]:
        changes: Document = {"network": given.model_dump(include={"inputs", "outputs"})}
        changes["network"] = {k: urls for k, urls in changes["network"].items() if urls is not None}
        for url in (*(given.inputs or ()), *(given.outputs or ())):
            if host := split_url(url, "An address").host:
                resolve(host, url)
        # A client may be on another machine, so it names devices and never files.
        if given.webcam is not None:
            if given.webcam and (is_file(given.webcam) or not _is_camera(given.webcam)):
                raise CharfaceError("A camera is a number, or an http or rtsp address")
            changes["webcam"] = {"source": given.webcam}
        if given.microphone is not None:
            if given.microphone not in ("", "default"):
                _require_microphone(given.microphone)
            changes["microphone"] = given.microphone
        wanted = self.settings.changed(changes, "Devices")
        job = webcam_job(wanted, _model) if given.webcam else None
        return functools.partial(self._apply, given, changes, job)

    def _apply(self, given: DevicesArguments, changes: Document, job: Job | None) -> Document:
        wanted = self.settings.changed(changes, "Devices")
        try:
            if wanted.network != self.settings.network:
                self.connect(wanted.network)
        except CharfaceError:
            self.connect(self.settings.network)
            raise
        if given.webcam is not None:
            self.track(job)
        if given.microphone is not None:
            self.listen(given.microphone)
        self.settings = wanted
        shown = {"webcam": without_password(wanted.webcam.source), "microphone": wanted.microphone}
        return wanted.network.model_dump(include={"inputs", "outputs"}) | shown

    def _retire(self, edge: Input | None) -> None:
        if edge:
            self._loop.remove(edge)
            in_background(edge.close)  # its worker may take seconds to end

    def _filming(self) -> Filming | None:
        late = dict(self._loop.engine.recipe.tuning.sound_offset).get("webcam", 0)
        offset, take = round(late * SECOND) if self._microphone else None, self._recorder.path()
        began = self._recorder.began
        return Filming(str(take.with_suffix(".mkv")), began, offset) if take else None

    def _hear(self, block: Block, now: int) -> None:
        self._recorder.hear(block, now)
        if self._webcam:
            self._webcam.hear(block)


def webcam_job(settings: Settings, model: Callable[[], Path]) -> Job | None:
    """What the live webcam is to do, if the settings name one. Raises if it could not start."""
    webcam = settings.webcam
    if not webcam.source:
        return None
    if webcam.is_file and not names_a_file(webcam.source):
        raise CharfaceError(
            f"There is no video file {webcam.source!r}. A camera is a number or URL"
        )
    return Job(**dict(webcam), model=str(model()), live=True, dna=settings.dna)


def _model() -> Path:
    require_vision()
    return model_at_hand() or download_model(lambda _: None)


def _is_camera(source: str) -> bool:
    return source.isdecimal() or source.lower().startswith(("http://", "https://", "rtsp://"))


def _require_microphone(name: str) -> None:
    if name not in plugged_in()["microphones"]:
        raise CharfaceError(f"No microphone called {name!r:.100} is plugged in")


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
                f"An output sends to port {number} of this machine, where the daemon itself "
                "listens. Give the receiver another port, or move the daemon's."
            )
    for host, number in (address for port in ports for address in port.phones):
        if is_ours(host, number):
            raise CharfaceError(f"{host} is this machine. Give the phone's address.")
