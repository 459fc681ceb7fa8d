"""The commands for seeing what goes on: monitor and doctor."""

import os
import sys
import textwrap
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from charface.cli.common import new_app, run, warn
from charface.cli.reading import DnaOption
from charface.cli.remote import Connect, address
from charface.errors import CharfaceError, printable
from charface.render.head import HeadMesh
from charface.rig import Rig
from charface.settings import load_settings
from charface.util import processes
from charface.wire.connection import Connection
from charface.wire.messages import DEFAULT_PORT

app = new_app()

_TIMEOUT, _PATIENCE = 1.5, 30  # seconds: a stopped daemon shows soon, and a busy one is awaited
_VERDICT_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@app.command()
def monitor(
    port: Annotated[int, typer.Option(metavar="N", help="The daemon's port.")] = DEFAULT_PORT,
    http: Annotated[
        int | None, typer.Option(metavar="PORT", min=1, max=65535, help="The page's port: N+2.")
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    dna: DnaOption = None,
    connect: Connect = None,
    with_daemon: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Serve a web page to see, tune and shoot from."""
    from charface.monitor.server import open_server  # Flask is slow to import

    if with_daemon:  # it holds our standard input open for as long as it lives
        lifeline = processes.take_stdin()
        threading.Thread(target=lambda: (lifeline.read(), os._exit(0)), daemon=True).start()
    daemon = Connection(address(port, connect), _TIMEOUT, _PATIENCE)
    http = http or daemon.address.port + 2
    try:
        head = HeadMesh(Rig.load(dna))
    except CharfaceError as error:
        if not with_daemon:
            raise
        warn(f"{error} The monitor shows the demo head.")
        head = HeadMesh(Rig.load())  # the daemon needs no mesh, and is running
    serve = open_server(daemon, head, http)
    print(f"The monitor is at http://127.0.0.1:{http}/")
    if not no_open:
        threading.Thread(
            target=webbrowser.open, args=[f"http://127.0.0.1:{http}/"], daemon=True
        ).start()
    serve()


@app.command()
def doctor(
    port: Annotated[int | None, typer.Option(metavar="N", help="The daemon's port.")] = None,
    livelink: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Where phones send to.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="KIND://HOST:PORT", help="As the daemon would have it."),
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings.")] = None,
    connect: Connect = None,
    listen: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, max=60, help="How long to wait for a phone."),
    ] = 3,
) -> None:
    """Find out why nothing moves."""
    from charface.doctor import examine

    given = {"port": port, "livelink": livelink, "inputs": inputs}
    flags = {key: value for key, value in given.items() if value}
    say, failed = Console(highlight=False, markup=False, soft_wrap=True).print, False
    for finding in examine(load_settings(config, {"network": flags}), connect, listen):
        say(f"{finding.verdict:<6}", style=_VERDICT_COLOURS[finding.verdict], end="")
        say(printable(finding.text))
        if finding.next_step:
            say(textwrap.indent("\n".join(map(printable, finding.next_step.split("\n"))), " " * 6))
        failed |= finding.verdict == "FAIL"
    raise typer.Exit(int(failed))


if __name__ == "__main__":
    sys.argv[0] = "charface"
    run(app)
