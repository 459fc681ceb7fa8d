"""Reads the MTL files of an OBJ, and finds their textures."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from charface.errors import CharfaceError
from charface.util.paths import names_a_file
from charface.util.text import decode_text

Material = dict[str, str]  # the rest of each line, by its keyword in lower case
_LARGEST = 10_000_000  # bytes
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?"
_OPTION = re.compile(
    rf"-(s|o|t|mm)((?:\s+{_NUMBER}(?=\s)){{1,3}})\s+"
    r"|-(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+)\s+",
    re.IGNORECASE,
)


class Texture(NamedTuple):
    """An image file that a material names, with its options."""

    file: Path
    options: dict[str, str]  # such as "s": "2 2 1"


def is_texture(keyword: str) -> bool:
    """Return whether an MTL keyword, in lower case, names an image."""
    return keyword.startswith("map_") or keyword in ("bump", "norm", "disp", "decal", "refl")


class Library:
    """The materials of the MTL files that an OBJ names, or those that a PLY has `stated` itself."""

    def __init__(
        self, obj: Path, names: Sequence[str] = (), stated: dict[str, Material] | None = None
    ) -> None:
        self.warnings: list[str] = []
        self._obj, self._whole = obj, True
        self._materials: dict[str, tuple[Material, Path]] = {}  # each with its file's folder
        if stated is not None:
            self._materials = {name: (lines, obj.parent) for name, lines in stated.items()}
            return
        for name in dict.fromkeys(names):
            # A line is one name with spaces in it, or several names. Or the pair was renamed.
            files = [_find(name, [obj.parent])]
            if not files[0]:
                files = [_find(word, [obj.parent]) for word in name.partition(" #")[0].split()]
            if not any(files):
                files = [_find(f"{obj.stem}.mtl", [obj.parent])]
            if not all(files):
                self._whole = False
                self.warn(f"The material file {name[:200]!r} was not found.")
            for file in filter(None, files):
                self._read(file)
        if not names and (beside := _find(f"{obj.stem}.mtl", [obj.parent])):
            self._read(beside)

    def warn(self, warning: str) -> None:
        """Add a warning, once."""
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _read(self, path: Path) -> None:
        if path.stat().st_size > _LARGEST:
            raise CharfaceError(f"{path} is too large: the limit is {_LARGEST // 10**6} MB.")
        material: Material = {}
        for line in re.split(r"[\r\n]", decode_text(path.read_bytes())):
            keyword, *rest = line.strip().split(maxsplit=1) or ["#"]
            if keyword.lower() == "newmtl":
                material = {}
                self._materials[" ".join(line.split()[1:])] = material, path.parent
            elif not keyword.startswith("#"):
                material[keyword.lower()] = "".join(rest)

    def _entry(self, name: str) -> tuple[Material, Path]:
        if name in self._materials:
            return self._materials[name]
        for known, entry in self._materials.items():  # one of the two may end in a comment
            if name == known.partition(" #")[0] or known == name.partition(" #")[0]:
                return entry
        if self._whole and name.lower() not in ("", "none", "(null)", "default"):
            self.warn(f"The material {name[:200]!r} is in no material file, so it is plain grey.")
        return {}, self._obj.parent

    def material(self, name: str) -> Material:
        """Return a material's lines. An unknown one has none, and is warned of."""
        return self._entry(name)[0]

    def texture(self, name: str, keyword: str) -> Texture | None:
        """The texture that a material names by `keyword`. One that is missing is warned of."""
        material, folder = self._entry(name)
        if keyword not in material:
            return None
        rest, options = material[keyword], {}
        while option := _OPTION.match(rest):
            options[(option[1] or option[3]).lower()] = (
                (option[2] or option[4]).strip().replace(",", ".")
            )
            rest = rest[option.end() :]
        # Besides a comment, some programs put the options after the name.
        for written in (rest, re.split(r"\s+(?:#|-[a-z]+\s)", rest)[0]):
            if file := _find(written, [folder, self._obj.parent]):
                return Texture(file, options)
        self.warn(f"The texture {rest[:200]!r} was not found, and is left out.")
        return None

    def plain_text(self, name: str) -> str:
        """A material as the text of an MTL file, with a full path for each texture."""
        lines = [f"newmtl {name}"]
        for keyword, rest in self.material(name).items():
            # Blender reads only the usual spelling: Kd, map_Kd, map_Bump, but d and map_d.
            spelled = re.sub(r"(^|_)([knpt][a-z]$|(?<=_)bump)", lambda m: m[0].title(), keyword)
            if not is_texture(keyword):
                lines.append(f"{spelled} {rest.replace(',', '.')}")
            elif texture := self.texture(name, keyword):
                options = "".join(f"-{key} {value} " for key, value in texture.options.items())
                lines.append(f"{spelled} {options}{texture.file.absolute().as_posix()}")
        return "\n".join(lines) + "\n"


def _find(written: str, folders: list[Path]) -> Path | None:
    """A file by the path that was `written` on any system, or else by its name in `folders`."""
    path = PureWindowsPath(written.strip().strip('"'))
    if not path.name:
        return None
    if path.anchor:
        # To look on another machine's share would give that machine the user's login.
        is_foreign = path.drive.startswith("\\\\") and path.drive != folders[0].absolute().drive
        if not is_foreign and names_a_file(path.as_posix()):
            return Path(path.as_posix())
    places = [] if path.anchor else [path.parts]
    places += [(path.name,), (path.parent.name or ".", path.name), ("textures", path.name)]
    found = (_descend(folder, parts) for parts in places for folder in folders)
    return next(filter(None, found), None)


def _descend(folder: Path, parts: tuple[str, ...]) -> Path | None:
    """The file at `parts` below `folder`, in any letter case, as Windows would find it."""
    if names_a_file(exact := folder.joinpath(*parts)):
        return exact
    with contextlib.suppress(OSError, ValueError):
        for part in parts:
            alike = (
                each for each in sorted(folder.iterdir()) if _folded(each.name) == _folded(part)
            )
            folder = next(alike, folder / part)
        if names_a_file(folder):
            return folder
    return None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
