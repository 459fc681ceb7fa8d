"""The commands that talk to a running daemon."""

import contextlib
import json
import re
import tomllib
from typing import Annotated

import typer
from rich.console import Console

from charface.cli.common import new_app, show_status, warn
from charface.client import Client
from charface.errors import CharfaceError, printable
from charface.util.documents import Document, merge
from charface.wire import ops
from charface.wire.connection import Connection
from charface.wire.messages import DEFAULT_PORT
from charface.wire.pairing import parse_address

app = new_app()
record = new_app("Start and stop takes.")

Port = Annotated[int, typer.Option(metavar="N", help="The port of a daemon on this machine.")]
Connect = Annotated[
    str | None,
    typer.Option(metavar="LINE", envvar="CHARFACE_CONNECT", help="A pairing line, or HOST:PORT."),
]


def address(port: int, line: str | None) -> str:
    """Return the daemon's address from --port and --connect, which must agree."""
    if line and port not in (DEFAULT_PORT, parse_address(line).port):
        raise CharfaceError("--port names one daemon, and --connect or CHARFACE_CONNECT another")
    return line or f"127.0.0.1:{port}"


@app.command()
def status(
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole reply.")] = False,
) -> None:
    """Show who is performing, and anything that is wrong."""
    with Client(address(port, connect)) as daemon:
        reply = daemon.status()
    if as_json:
        print(json.dumps(reply, indent=2))
        return
    phones = printable(" or ".join(reply["livelink"])) or "off"
    print(f"charface {printable(reply['charface'])}. Live Link Face target: {phones}")
    Console(highlight=False).print(show_status(reply))
    if dropped := ", ".join(f"{count} {cause}" for cause, count in reply["dropped"].items()):
        print(f"Dropped packets: {printable(dropped)}")


@app.command()
def recentre(
    performer: Annotated[str | None, typer.Argument(help="Everyone, if left out.")] = None,
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
) -> None:
    """Make the way the head points now its rest pose; for the solver, the face too."""
    with Client(address(port, connect)) as daemon:
        daemon.recentre(performer)
    print("Re-centring. Hold still for half a second.")


@app.command()
def settings(
    changes: Annotated[
        list[str] | None, typer.Argument(metavar="KEY=VALUE", help="Such as gains.jaw=1.2")
    ] = None,
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
) -> None:
    """Change settings at once, or print those in force as a settings file."""
    document: Document = {}
    for change in changes or []:
        document = merge(document, _parse_change(change))
    with Client(address(port, connect)) as daemon:
        in_force = daemon.settings(document)
        present = {performer["name"] for performer in daemon.status()["performers"]}
    if "mirror" in document:
        for name in in_force["mirror"]["performers"].keys() - present:
            warn(f"no performer is called {name!r} just now.")
    if changes:
        print("Changed, until the daemon stops.")
    else:
        import tomlkit  # slow to import

        # In ASCII alone, it survives any shell's redirection and code page.
        print(re.sub(r"[^\n -~]", _toml_escape, tomlkit.dumps(in_force)), end="")


def _toml_escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\u{code:04X}" if code < 2**16 else f"\\U{code:08X}"


@record.command()
def start(
    slate: Annotated[
        str | None, typer.Option(metavar="NAME", help="The last one, if left out.")
    ] = None,
    phones: Annotated[
        bool | None, typer.Option(help="Have the phones record video too, by OSC.")
    ] = None,
    port: Port = DEFAULT_PORT,
    connect: Connect = None,
) -> None:
    """Start a take. It begins 2 s ago."""
    with Client(address(port, connect)) as daemon:
        print(f"Recording {printable(daemon.record_start(slate, phones))}")
        if not daemon.status()["performers"]:
            warn("no performer is sending yet.")


@record.command()
def stop(port: Port = DEFAULT_PORT, connect: Connect = None) -> None:
    """Stop the take."""
    with contextlib.closing(Connection(address(port, connect))) as daemon:
        reply = daemon.call(ops.RECORD_STOP, wait=5)
    print(f"Saved {printable(reply['path'])}")
    if warning := reply["warning"]:
        warn(f"{warning}.")


def _parse_change(change: str) -> Document:
    key, equals, value = change.partition("=")
    # A shell eats quotes, so a name with spaces and a value that is a word do without them.
    if '"' not in key:
        key = ".".join(json.dumps(part.strip(), ensure_ascii=False) for part in key.split("."))
    for spelling in (value.lower(), json.dumps(value, ensure_ascii=False)) if equals else ():
        try:
            return tomllib.loads(f"{key} = {spelling}")
        except (ValueError, RecursionError):
            continue
    raise CharfaceError(f"{change!r} is not KEY=VALUE, such as gains.jaw=1.2")
