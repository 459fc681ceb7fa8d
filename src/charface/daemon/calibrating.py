"""The requests that calibration makes."""

from pathlib import Path
from typing import TYPE_CHECKING

from charface.calibration.learn import learn
from charface.daemon.answering import Arguments, Later
from charface.daemon.sampler import Sampler
from charface.daemon.take_folder import in_background
from charface.documents import Document, validate
from charface.engine.events import SECOND, Retune
from charface.engine.performer import Performer
from charface.errors import CharfaceError
from charface.face.channels import RAW, Floats
from charface.face.profile import Profile
from charface.profiles import place_for, save_profile

if TYPE_CHECKING:
    from charface.daemon.loop import Daemon


def find_performer(daemon: "Daemon", name: str | None) -> Performer:
    """With no name, the only one who is sending."""
    everyone = list(daemon.stage.performers.values())
    found = [one for one in everyone if (one.name == name if name else not one.eased)]
    if len(found) == 1:
        return found[0]
    cause = "Several performers are sending: name one" if found else "No performer is sending"
    cause = f"No performer is called {name!r:.60}" if name else cause
    there = ", ".join(one.name for one in everyone if not one.eased)
    hint = f"There is: {there}" if there else "'charface status' may say why"
    raise CharfaceError(f"{cause}. {hint}")


def sample(daemon: "Daemon", request: Arguments, now: int) -> Later:
    def reply(sampled: tuple[Floats, str | None]) -> Document:
        rows, shape = sampled
        return {"width": len(RAW), "channels": rows.astype("<f4").tobytes(), "shape": shape}

    return Later(in_background(_start_sampling(daemon, request, now).wait), reply)


def profile(daemon: "Daemon", request: Arguments, now: int) -> Document | Later:
    if request.profile is None:
        return {"profile": _in_force(daemon, request).model_dump()}
    given = validate(Profile, request.profile, "Profile")
    return Later(in_background(lambda: _store(given)), lambda kept: _apply(daemon, *kept))


def set_rest(daemon: "Daemon", request: Arguments, now: int) -> Later:
    base = _in_force(daemon, request)
    sampler = _start_sampling(daemon, request, now + round(request.countdown * SECOND))

    def learn_rest() -> tuple[Profile, Path]:
        rows, shape = sampler.wait()
        return _store(learn(base, rows, {}, shape).profile)

    return Later(in_background(learn_rest), lambda kept: _apply(daemon, *kept))


def _start_sampling(daemon: "Daemon", request: Arguments, start: int) -> Sampler:
    name = find_performer(daemon, request.performer).name
    daemon.samplers.append(Sampler(name, start, start + round(request.seconds * SECOND)))
    return daemon.samplers[-1]


def _in_force(daemon: "Daemon", request: Arguments) -> Profile:
    if daemon.stage.recipe.profile:
        raise CharfaceError("The daemon's --profile always applies. Start it without, first.")
    one = find_performer(daemon, request.performer)
    blank = Profile(version=1, performer=one.name, source=one.source)
    return daemon.stage.recipe.profile_for(one.name, one.source) or blank


def _store(profile: Profile) -> tuple[Profile, Path]:
    path = place_for(profile.performer, profile.source)
    save_profile(profile, path)
    return profile, path


def _apply(daemon: "Daemon", profile: Profile, path: Path) -> Document:
    daemon.handle(Retune(daemon.now(), daemon.stage.recipe.including(profile)))
    return {"path": str(path), "applied": daemon.stage.recipe.profile is None}
