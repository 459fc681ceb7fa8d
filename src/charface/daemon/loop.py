"""The daemon's one loop: wait, hand events to the stage, publish its frames."""

import contextlib
import functools
import ipaddress
import logging
import socket
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import zmq

from charface.daemon import requests
from charface.daemon.answering import Later
from charface.daemon.recorder import Recorder
from charface.daemon.sampler import Sampler
from charface.daemon.status import Reporter
from charface.engine.engine import Stage
from charface.engine.events import SECOND, Datagram, Event, Recentre, Sighting
from charface.engine.pose import Frame
from charface.engine.recipe import Recipe
from charface.inputs import udp
from charface.inputs.livelink import BadPacket
from charface.inputs.playback import Playback
from charface.outputs.watching import Watching
from charface.settings import Settings, split_endpoint
from charface.webcam.input import Webcam
from charface.webcam.job import Job
from charface.wire.messages import Status
from charface.wire.pairing import load_keys
from charface.wire.server import Server

log = logging.getLogger("charface")

# Monotonic too, and unlike monotonic_ns it is finer than 16 ms on Windows.
clock = time.perf_counter_ns

_STATUS_EVERY = SECOND // 5
_LEAD_IN = SECOND * 3 // 4  # lets waiting clients connect before a replay's first frame
_DATAGRAMS_AT_ONCE = 100
_CROWD, _GATHER_FOR = 8, SECOND // 250  # from so many performers on, packets may wait so long
_PENDING_POLL = SECOND // 100


class Daemon:
    now = staticmethod(clock)

    def __init__(self, settings: Settings, recipe: Recipe, settings_file: Path | None) -> None:
        network = settings.network
        self.settings, self.settings_file = settings, settings_file
        self.watching = Watching()
        self.stage = Stage(recipe)
        self.keys = load_keys() if network.lan else None
        self.livelink: list[str] = []
        self._udp: socket.socket | None = None
        with contextlib.ExitStack() as resources:
            if endpoint := split_endpoint(network.livelink):
                self._udp = resources.enter_context(udp.listen(*endpoint))
                self.livelink = udp.targets(*self._udp.getsockname())
            self._server = Server(network.port, self.keys)
            resources.callback(self._server.close)
            self._resources = resources.pop_all()
        self._subnets = [ipaddress.IPv4Network(text) for text in network.allowed_senders]
        self._allows = functools.lru_cache(1024)(self._is_allowed)
        self._playbacks: list[Playback] = []
        self.pending: list[tuple[list[bytes], Later]] = []
        self.samplers: list[Sampler] = []
        self._webcam: Webcam | None = None
        self._stopping = self._crowded = False
        self._status_due = self._received = now = clock()
        self.recorder = Recorder(settings.takes, self.stage, now)
        self._reporter = Reporter(self.stage, self.livelink, now)
        self.latest_status = self.status(now)

    def play(self, name: str, events: Iterable[Event], wait_for_clients: bool = False) -> None:
        self._playbacks.append(Playback(events, clock() + _LEAD_IN * wait_for_clients, name))

    def track(self, job: Job) -> None:
        self._webcam = Webcam(job, self.settings.dna, self.stage.recipe)
        self._resources.callback(self._webcam.close)

    def stop(self) -> None:
        """Safe from a signal handler or another thread."""
        self._stopping = True

    def run(self) -> None:
        readers: dict[Any, Callable[[], None]] = {self._server.gate: self._server.vet_client}
        if self._udp:
            readers[self._udp.fileno()] = functools.partial(self._receive, self._udp)
        if self._webcam:
            readers[self._webcam.wakeup.fileno()] = functools.partial(self._look, self._webcam)
        # Last, so that input which came before Record or Stop falls before it.
        readers[self._server.requests] = self._answer_requests
        watched = [(each, int(zmq.POLLIN)) for each in readers]
        while not self._stopping:
            ready = zmq.zmq_poll(watched, self._milliseconds_free())
            self._play_until(clock())
            for each, _ in ready:
                readers[each]()
            self._do_chores(clock())

    def close(self) -> None:
        with self._resources:
            for path in self.recorder.close():
                log.info("Saved %s", path)

    def handle(self, event: Event) -> None:
        refusals = self.stage.refusals
        self._publish(self.stage.apply(event))
        if self.stage.refusals == refusals:
            self.recorder.add(event)
        else:
            self.recorder.add_refused(event)

    def recentre(self, now: int, performer: str | None) -> None:
        self.handle(Recentre(now, performer))
        if self._webcam and performer in (None, self._webcam.performer):
            self._webcam.recentrings += 1

    def status(self, now: int) -> Status:
        problems = self.recorder.problems()
        if self._webcam:
            problems += filter(None, (self._webcam.problem, self._webcam.unsolved))
        return self._reporter.status(now, self.recorder.status(now), problems)

    def _publish(self, frames: list[Frame]) -> None:
        for frame in frames:
            self._server.publish(frame)
            if frame.seq == 1:  # clients hear of a newcomer at once
                self._status_due = frame.time
            for sampler in self.samplers:
                sampler.add(frame)
        if self.watching.frames is not None:
            self.watching.frames += frames

    def _milliseconds_free(self) -> int:
        now = clock()
        due = min(self._status_due, self.stage.due, *(p.due or now for p in self._playbacks))
        due = min(due, self.watching.due)
        if self.pending:
            due = min(due, now + _PENDING_POLL)
        return max((due - now + 999_999) // 1_000_000, 0)

    def _play_until(self, now: int) -> None:
        for playback in self._playbacks:
            playback.resume(now)
            while (due := playback.due) is not None and due <= now:
                self.handle(playback.pop())
            if due is None:
                log.info("The replay has ended. Still running; Ctrl-C stops the daemon.")
                self._playbacks = [other for other in self._playbacks if other is not playback]

    def _receive(self, phones: socket.socket) -> None:
        # Waking for each packet costs more than the packet. A crowd's are taken a few at a time.
        if self._crowded and (early := self._received + _GATHER_FOR - clock()) > 0:
            time.sleep(early / SECOND)
        self._received = clock()
        for _ in range(_DATAGRAMS_AT_ONCE):
            try:
                data, (sender, _) = phones.recvfrom(udp.MAX_DATAGRAM)
            except OSError:  # nothing more waits
                return
            datagram = Datagram(clock(), sender, data)
            if self._allows(sender):
                self.handle(datagram)
            else:
                fault = BadPacket("sender", "that address is not in network.allowed_senders")
                self.stage.refuse(datagram, fault)

    def _look(self, webcam: Webcam) -> None:
        for data in webcam.collect():
            self.handle(Sighting(clock(), data))

    def _is_allowed(self, sender: str) -> bool:
        address = ipaddress.IPv4Address(sender)
        return not self._subnets or any(address in subnet for subnet in self._subnets)

    def _answer_requests(self) -> None:
        for envelope, body in self._server.waiting_requests():
            reply = requests.answer(self, body, clock())
            if isinstance(reply, Later):
                self.pending.append((envelope, reply))
            else:
                self._server.reply(envelope, reply)

    def _do_chores(self, now: int) -> None:
        if now >= self.stage.due:
            self._play_until(now)
            self._publish(self.stage.advance(now))
        if now >= self.watching.due:
            for detail in self.watching.flush(now):
                self._server.show(b"detail", detail)
            if self._webcam and (picture := self._webcam.take_preview()):
                self._server.show(b"picture", picture)
        self.samplers = [each for each in self.samplers if not each.finish_if_due(now)]
        for entry in [entry for entry in self.pending if entry[1].future.done()]:
            self.pending.remove(entry)
            self._server.reply(entry[0], requests.complete(entry[1]))
        if now >= self._status_due:
            self._status_due = now + _STATUS_EVERY
            self._crowded = sum(not one.eased for one in self.stage.performers.values()) >= _CROWD
            self.recorder.mark(now)
            if self._webcam:
                take = self.recorder.path() if self.settings.webcam.save_video else None
                film, previews = (
                    take and take.with_suffix(".mkv"),
                    self.watching.wants_pictures(now),
                )
                self._webcam.tend(film, previews, self.stage.recipe)
            self._reporter.note(now, self.recorder.problems())
            self.latest_status = self.status(now)
            self._server.announce(self.latest_status)
