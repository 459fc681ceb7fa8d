"""The daemon's keys, and the pairing line that hands a client its share of them."""

import base64
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.utils import z85

from charface import paths
from charface.documents import read_json, require_version
from charface.errors import CharfaceError
from charface.wire.messages import DEFAULT_PORT

_KEYS_VERSION = 1
_ADDRESS = re.compile(r"(?:charface://|tcp://)?([\w.-]+)(?::([0-9]{1,5}))?(?:/([\w-]*))?", re.ASCII)


class ClientKey(NamedTuple):
    """What a paired client needs. Like all keys here, it is Z85 text."""

    server_public: bytes
    secret: bytes


class Keys(NamedTuple):
    server_secret: bytes
    client_secret: bytes

    def for_client(self) -> ClientKey:
        return ClientKey(zmq.curve_public(self.server_secret), self.client_secret)


class Address(NamedTuple):
    host: str
    port: int
    key: ClientKey | None


def keys_file() -> Path:
    return paths.home() / "keys.json"


def load_keys() -> Keys:
    """This user's keys, made on first use."""
    path = keys_file()
    if not path.exists():
        return renew_keys()
    try:
        document = read_json(path)
        require_version(document, _KEYS_VERSION, path)
        keys = Keys(*(str(document.get(name)).encode() for name in Keys._fields))
        for key in keys:
            zmq.curve_public(key)  # refuses what is no key
    except (CharfaceError, ValueError, zmq.ZMQError) as error:
        cause = error if isinstance(error, CharfaceError) else f"{path} is damaged"
        raise CharfaceError(f"{cause}. 'charface pair --renew' makes new keys.") from None
    return keys


def renew_keys() -> Keys:
    keys = Keys(zmq.curve_keypair()[1], zmq.curve_keypair()[1])
    document = {"version": _KEYS_VERSION} | {k: v.decode() for k, v in keys._asdict().items()}
    path = keys_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is private to its user from the start.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        json.dump(document, file, indent=2)
    Path(file.name).replace(path)
    return keys


def pairing_line(host: str, port: int, key: ClientKey) -> str:
    code = base64.urlsafe_b64encode(z85.decode(key.server_public + key.secret)).rstrip(b"=")
    return f"charface://{host}:{port}/{code.decode()}"


def parse_address(text: str) -> Address:
    """Read HOST, HOST:PORT or a pairing line, which a terminal or a chat may have wrapped."""
    match = _ADDRESS.fullmatch("".join(text.split()).strip("\"'"))
    if not match or not 0 < int(match[2] or DEFAULT_PORT) < 65535:
        raise CharfaceError("That is neither HOST, HOST:PORT nor a pairing line (charface://...)")
    host, port, code = match.groups()
    key = None
    if code:
        if len(code) != 86:
            raise CharfaceError("The pairing line is not complete. Copy the whole of it.")
        both = z85.encode(base64.urlsafe_b64decode(code + "=="))
        key = ClientKey(both[:40], both[40:])
    return Address(host, int(port or DEFAULT_PORT), key)
