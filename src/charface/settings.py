"""The settings file: the pipeline's tuning, and what the daemon reads once, at its start."""

import ipaddress
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from charface import paths
from charface.documents import (
    PATH_HINT,
    Document,
    Model,
    merge,
    read_json,
    read_toml,
    require_version,
    validate,
)
from charface.engine.recipe import Recipe
from charface.face.profile import Profile
from charface.face.tuning import AnyCase, Tuning
from charface.rig import Rig
from charface.targets.mapping import MAPPING_VERSION, Mapping
from charface.targets.metahuman import fit_mapping
from charface.webcam.job import Job, is_file
from charface.wire.messages import DEFAULT_PORT

SETTINGS_VERSION = 1


def split_endpoint(text: str) -> tuple[str, int] | None:
    """Read [HOST:]PORT, or "off" as None."""
    if text.strip().lower() == "off":
        return None
    match = re.fullmatch(r"(?:([\w.-]*):)?([0-9]{1,5})", text.strip(), re.ASCII)
    if not match or int(match[2]) > 65535:
        raise ValueError(f"{text!r} is not PORT, HOST:PORT or off")
    return match[1] or "0.0.0.0", int(match[2])


def _checked_endpoint(text: str) -> str:
    split_endpoint(text)
    return text


def _subnet(text: str) -> str:
    try:
        return str(ipaddress.IPv4Network(text.strip(), strict=False))
    except ValueError:
        raise ValueError(f"{text!r} is not like 192.168.1.20 or 192.168.1.0/24") from None


def _path(text: str) -> str:
    if re.search("[\x00-\x1f]", text):  # in double quotes, D:\takes has a tab in it
        raise ValueError(PATH_HINT)
    return text


Subnet = Annotated[str, AfterValidator(_subnet)]
PathText = Annotated[str, AfterValidator(_path)]


class Network(Model):
    livelink: Annotated[str, BeforeValidator(str), AfterValidator(_checked_endpoint)] = "11111"
    allowed_senders: list[Subnet] = Field(default_factory=list)
    port: Annotated[int, Field(ge=1, le=65534)] = DEFAULT_PORT
    lan: bool = False


class Takes(Model):
    folder: PathText = ""
    phones: bool = False
    phone_port: Annotated[int, Field(ge=1, le=65535)] = 8000

    def path(self) -> Path:
        return Path(self.folder or "takes").absolute()


class Webcam(Model):
    source: Annotated[PathText, BeforeValidator(str)] = ""
    name: str = "Webcam"
    width: Annotated[int, Field(ge=64, le=8192)] = 1280
    height: Annotated[int, Field(ge=64, le=8192)] = 720
    fps: Annotated[float, Field(ge=1, le=1000)] = 30
    backend: Annotated[Literal["auto", "msmf", "dshow", "v4l2", "avfoundation"], AnyCase] = "auto"
    save_video: bool = False

    def job(self, model: Path, live: bool) -> Job:
        request = self.width, self.height, self.fps, self.backend
        return Job(self.source, str(model), self.name, live, *request)


class Settings(Tuning):
    version: Literal[1] = 1
    mapping: PathText = ""
    dna: PathText = ""
    network: Network = Network()
    takes: Takes = Takes()
    webcam: Webcam = Webcam()

    def recipe(self, profiles: Iterable[Profile] = ()) -> Recipe:
        path = Path(self.mapping) if self.mapping else paths.shipped("mapping/arkit_to_mh.json")
        document = read_json(path)
        require_version(document, MAPPING_VERSION, path)
        tuning = Tuning(**{name: getattr(self, name) for name in Tuning.model_fields})
        mapping = validate(Mapping, document, path)
        if self.dna:
            mapping = fit_mapping(mapping, Rig.load(self.dna)).mapping
        return Recipe(tuning, mapping, profiles)


def load_settings(path: Path | None = None, flags: Document | None = None) -> Settings:
    """The defaults, then the file or else the saved settings, then the command line."""
    document = Settings().model_dump()
    if path is None and saved_settings().is_file():
        path = saved_settings()
    if path is not None:
        written = read_toml(path)
        require_version(written, SETTINGS_VERSION, path)
        document = validate(Settings, merge(document, written), path).model_dump()
        # A path in the file starts from the file's folder, wherever the daemon was started.
        places = [(document, "mapping"), (document, "dna")]
        places += [(document["takes"], "folder"), (document["webcam"], "source")]
        for table, key in places:
            if table[key] and (key != "source" or is_file(table[key])):
                table[key] = str(path.absolute().parent / Path(table[key]).expanduser())
    return validate(Settings, merge(document, flags or {}), "Command line")


def saved_settings() -> Path:
    """Where tuning is saved when no settings file was given."""
    return paths.home() / "settings.toml"


def save_tuning(tuning: Tuning, path: Path) -> Path:
    """Change only the lines that differ, so that the user's comments stay."""
    import tomlkit  # slow to import

    def update(table: Any, before: Document, after: Document) -> None:
        for name, value in after.items():
            if value != before.get(name):
                key = next((key for key in table if key.casefold() == name.casefold()), name)
                if isinstance(value, dict):
                    inline = isinstance(table, tomlkit.items.InlineTable)
                    table.setdefault(key, tomlkit.inline_table() if inline else tomlkit.table())
                    update(table[key], before.get(name, {}), value)
                else:
                    table[key] = value

    exists = path.exists()
    before = load_settings(path) if exists else Settings()
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if exists else "version = 1\n")
    update(document, before.model_dump(), tuning.model_dump())
    with paths.replacing(path) as partial:
        partial.write_bytes(tomlkit.dumps(document).encode())
        load_settings(partial)  # never replace a good file with one that does not load
    return path
