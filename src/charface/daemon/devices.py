"""The daemon's ports, outputs, webcam and microphone, which may be changed while it runs."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from charface.audio.blocks import Block
from charface.audio.microphone import AudioTap, Microphone
from charface.daemon.body import BodyInput, CameraState
from charface.daemon.connections import Connections, Hosts, Link, links_of, look_up_hosts
from charface.daemon.device_list import plugged_in
from charface.daemon.lip_sync import LipSyncInput
from charface.daemon.loop import Loop
from charface.daemon.recorder import Recorder
from charface.daemon.retrying import Retry
from charface.daemon.rpc import Arguments, DeferredReply, in_background
from charface.engine.events import SECOND
from charface.errors import CharfaceError
from charface.ports import Input, Output, Problem
from charface.settings import Settings
from charface.util.documents import Document
from charface.util.paths import names_a_file
from charface.vision.body_input import BodyTracking
from charface.vision.config import VideoRequest, WorkerConfig, is_file, without_password
from charface.vision.diagnose import require_vision
from charface.vision.input import WebcamInput
from charface.vision.model import download_model, find_model
from charface.wire.messages import PictureMessage, SoundStatus
from charface.wire.ops import DevicesReply

Text = Annotated[str, Field(max_length=500)]


class DevicesArguments(Arguments):
    """The arguments of `devices`. A key that is left out stays as it is."""

    inputs: Annotated[list[Text], Field(max_length=64)] | None = None
    outputs: Annotated[list[Text], Field(max_length=64)] | None = None
    webcam: Text | None = None
    microphone: Text | None = None
    play_again: bool = False  # start the video file that stands for the webcam from its beginning


class Devices:
    """Opens, replaces and closes the daemon's devices."""

    wants_previews: Callable[[int], bool]  # these two need the server, which is opened later
    show_preview: Callable[[PictureMessage], None]

    def __init__(self, settings: Settings, loop: Loop, recorder: Recorder) -> None:
        self.settings = settings  # as they are now, but for the tuning
        self.connections = Connections(loop)
        self._loop, self._recorder = loop, recorder
        self._microphone: Microphone | None = None
        self._webcam: WebcamInput | None = None
        self._retries: dict[str, Output] = {}  # the `Retry` of the webcam or the microphone
        self.replaying = False  # then lip sync opens no microphone by itself
        self._lip_sync = LipSyncInput(loop.engine.recipe.tuning.lip_sync, self._follow_lip_sync)
        self.body = BodyInput(BodyTracking(loop.engine.recipe.tuning.body), self._camera_state)
        loop.add(self.connections)
        loop.add(self.body)
        loop.add(self._lip_sync)
        loop.add(AudioTap(self._hear))

    def start_webcam(self, config: WorkerConfig | None) -> None:
        """Replace the webcam with this one, or with none."""
        self._close_input(self._webcam)
        self._set_retry("webcam", None)
        recipe, previews = self._loop.engine.recipe, (self.wants_previews, self.show_preview)
        body = self.body.tracking
        body.restarted()
        self._webcam = (
            WebcamInput(config, recipe, body, self._video_request, *previews) if config else None
        )
        if self._webcam:
            self._loop.add(self._webcam)

    def retry_webcam(self, cause: str) -> None:
        """Keep trying the settings' webcam, as while its file or the face model is missing."""
        problem = Problem("webcam", f"Webcam: {cause}. Trying again")
        attempt = functools.partial(webcam_config, self.settings, _face_model)
        self._set_retry("webcam", Retry(problem, attempt, self.start_webcam))

    def start_microphone(self, source: str, with_video: bool = False) -> None:
        """Replace the microphone. `with_video`, an audio file starts with the webcam's file.

        Where none is named, lip sync takes the sound of the webcam's file, or else the default.
        """
        self._lip_sync.lacks_sound = False
        if not source and self._lip_sync.enabled and not self.replaying:
            webcam = self.settings.webcam
            with_video = bool(self._webcam and webcam.is_file)
            source = webcam.source if with_video else "default"
        self._close_input(self._microphone)
        self._set_retry("microphone", None)
        if Path(source).is_absolute() and not names_a_file(source):
            self._microphone = None
            problem = Problem("microphone", f"Microphone: there is no file {source}. Trying again")
            retry = Retry(
                problem, lambda: _require_file(source), lambda _: self.start_microphone(source)
            )
            self._set_retry("microphone", retry)
            return
        cue = self._video_start if with_video else None
        self._microphone = Microphone(source, cue) if source else None
        if self._microphone:
            self._microphone.drives_a_mouth = self._lip_sync.enabled
            self._loop.add(self._microphone)

    def change(self, given: DevicesArguments, now: int) -> DeferredReply[DevicesReply]:
        """Handle `devices`. Name lookups and downloads run off the loop's thread."""
        return DeferredReply(in_background(lambda: self._prepare(given)), lambda apply: apply())

    def video_outcome(self, take_start: int) -> str | None:
        """Say what was moved or lost of a stopped take's video. It blocks: not for the loop."""
        webcam = self._webcam
        return webcam.videos.outcome(take_start) if webcam else None

    def microphone_status(self) -> SoundStatus | None:
        """Return the microphone's level and state, or None if there is none."""
        microphone = self._microphone
        if microphone is None:
            return None
        return {
            "name": microphone.name,
            "level": microphone.level(),
            "state": microphone.state(),
            "speech": self._lip_sync.hears_speech(),
        }

    def close(self) -> None:
        """Close the sockets, the webcam and the microphone, even if one of them fails."""
        with contextlib.ExitStack() as closing:
            for port in filter(None, (self.connections, self._webcam, self._microphone)):
                closing.callback(port.close)

    def _prepare(self, given: DevicesArguments) -> Callable[[], DevicesReply]:
        changes: Document = {"network": given.model_dump(include={"inputs", "outputs"})}
        changes["network"] = {k: urls for k, urls in changes["network"].items() if urls is not None}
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
        if given.play_again and not (wanted.webcam.source and wanted.webcam.is_file):
            raise CharfaceError("There is no video to play again")
        config = webcam_config(wanted, _face_model) if given.webcam or given.play_again else None
        hosts = look_up_hosts(wanted.network, _new_links(wanted, self.settings))
        return functools.partial(self._apply, given, changes, config, hosts)

    def _apply(
        self, given: DevicesArguments, changes: Document, config: WorkerConfig | None, hosts: Hosts
    ) -> DevicesReply:
        wanted = self.settings.changed(changes, "Devices")
        if wanted.network != self.settings.network:
            required = _new_links(wanted, self.settings) | self.connections.working()
            self.connections.connect(wanted.network, hosts, required)
        was_file, self.settings = self.settings.webcam.is_file, wanted
        if given.webcam is not None or given.play_again:
            self.start_webcam(config)
        if given.microphone is not None:
            self.start_microphone(given.microphone)
        elif given.play_again and (not wanted.microphone or names_a_file(wanted.microphone)):
            self.start_microphone(wanted.microphone, with_video=True)
        elif given.webcam is not None and was_file:
            self._follow_lip_sync()
        return {
            "inputs": wanted.network.inputs,
            "outputs": wanted.network.outputs,
            "webcam": without_password(wanted.webcam.source),
            "microphone": wanted.microphone,
        }

    def _camera_state(self) -> CameraState:
        if self._webcam and self._webcam.is_working:
            return "working"
        if self.settings.webcam.source:
            return "failed"
        return "replay" if self.replaying else "none"

    def _follow_lip_sync(self) -> None:
        """Open or close the microphone that only lip sync wants."""
        if not self.settings.microphone:
            self.start_microphone("")
            self._lip_sync.lacks_sound = self.replaying
        elif self._microphone:
            self._microphone.drives_a_mouth = self._lip_sync.enabled

    def _set_retry(self, device: str, retry: Output | None) -> None:
        """Put `retry` in the place of any earlier one for this device."""
        if earlier := self._retries.pop(device, None):
            earlier.close()
            self._loop.remove(earlier)
        if retry:
            self._retries[device] = retry
            self._loop.add(retry)

    def _close_input(self, port: Input | None) -> None:
        if port:
            self._loop.remove(port)
            in_background(port.close)  # its worker may take seconds to end

    def _video_start(self) -> int | None:
        return self._webcam.file_began if self._webcam else None

    def _video_request(self) -> VideoRequest | None:
        take = self._recorder.path()
        if not take:
            return None
        delay = self._loop.engine.recipe.tuning.sound_offset.of("webcam")
        audio_offset = round(delay * SECOND) if self._microphone else None
        return VideoRequest(str(take.with_suffix(".mkv")), self._recorder.began, audio_offset)

    def _hear(self, block: Block) -> None:
        self._lip_sync.hear(block)
        if self._webcam:
            self._webcam.hear(block)


def webcam_config(settings: Settings, model: Callable[[], Path]) -> WorkerConfig | None:
    """Configure the live webcam, if the settings name one. Raises if it could not start."""
    webcam = settings.webcam
    if not webcam.source:
        return None
    if webcam.is_file and not names_a_file(webcam.source):
        raise CharfaceError(
            f"There is no video file {webcam.source!r}. A camera is a number or URL"
        )
    return WorkerConfig(**dict(webcam), model=str(model()), live=True, dna=settings.dna)


def _new_links(wanted: Settings, present: Settings) -> set[Link]:
    return links_of(wanted.network) - links_of(present.network)


def _face_model() -> Path:
    require_vision()
    return find_model() or download_model(lambda _: None)


def _require_file(path: str) -> None:
    if not names_a_file(path):
        raise CharfaceError(f"There is no file {path}")


def _is_camera(source: str) -> bool:
    return source.isdecimal() or source.lower().startswith(("http://", "https://", "rtsp://"))


def _require_microphone(name: str) -> None:
    if name not in plugged_in()["microphones"]:
        raise CharfaceError(f"No microphone called {name!r:.100} is plugged in")
