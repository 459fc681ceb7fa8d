"""Every request: its op, its arguments and its handler. docs/protocol.md is the specification."""

from charface.daemon.adjusting import Adjusting, PerformerArguments, SettingsArguments
from charface.daemon.answering import Arguments, Request
from charface.daemon.calibrating import (
    Calibrating,
    ProfileArguments,
    RestArguments,
    SampleArguments,
)
from charface.daemon.casting import Casting, CharacterArguments, MapArguments
from charface.daemon.shooting import BakeArguments, MarkArguments, Shooting, StartArguments
from charface.daemon.status import Reporter
from charface.daemon.uploads import UploadArguments
from charface.outputs.watching import Watching


class _WatchArguments(Arguments):
    pictures: bool = False


def request_table(
    reporter: Reporter,
    adjusting: Adjusting,
    shooting: Shooting,
    calibrating: Calibrating,
    watching: Watching,
    casting: Casting,
) -> dict[str, Request]:
    return {
        "status": Request(Arguments, lambda _, now: dict(reporter.status(now))),
        "watch": Request(_WatchArguments, lambda given, now: watching.renew(now, given.pictures)),
        "recentre": Request(PerformerArguments, adjusting.recentre),
        "settings": Request(SettingsArguments, adjusting.settings),
        "save_settings": Request(Arguments, adjusting.save, slow=True),
        "record_start": Request(StartArguments, shooting.start),
        "record_stop": Request(Arguments, shooting.stop),
        "takes": Request(Arguments, shooting.takes, slow=True),
        "mark": Request(MarkArguments, shooting.mark, slow=True),
        "upload": Request(UploadArguments, shooting.uploads.add),
        "bake": Request(BakeArguments, shooting.bake, slow=True),
        "character": Request(CharacterArguments, casting.character, slow=True),
        "map": Request(MapArguments, casting.map, slow=True),
        "sample": Request(SampleArguments, calibrating.sample, slow=True),
        "set_rest": Request(RestArguments, calibrating.set_rest, slow=True),
        "profile": Request(ProfileArguments, calibrating.profile, slow=True),
    }
