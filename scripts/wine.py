"""Runs the tests on Windows' own CPython, under Wine 8 on Linux.

    python run.py python scripts/wine.py [PYTEST ARGUMENTS]

It needs wine, binutils and micromamba. The first run puts about 2.5 GB in .cache/wine.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".cache" / "wine"
BASE, VENV, PREFIX = HOME / "python", HOME / "venv", HOME / "prefix"
PACKAGES = VENV / "Lib" / "site-packages"
DEAD_END = "127.0.0.1:9"

_UNWANTED = "mscoree,mshtml,winebrowser.exe,winedbg.exe,winemenubuilder.exe"
# CI=true would turn every skip into a failure.
_NOT_PASSED_ON = ("PYTHON", "VIRTUAL_ENV", "CI")
WINE = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_PASSED_ON)} | {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # NumPy needs functions that only Microsoft's C runtime has. conda-forge's Python brings it.
    "WINEDLLOVERRIDES": f"ucrtbase=n,b;{_UNWANTED}=d",
    "LC_ALL": "C.UTF-8",
    "https_proxy": f"http://{DEAD_END}",
    "no_proxy": "",
    "CHARFACE_UNDER_WINE": "1",
}

# Wine cannot send Ctrl-Break, so the tests make a file instead, and this waits for it.
_BREAK_BY_FILE = """\
import os, signal, threading, time

def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.02)
    signal.raise_signal(signal.SIGBREAK)

if path := os.environ.pop("CHARFACE_BREAK_FILE", None):
    threading.Thread(target=wait_for, args=[path], daemon=True).start()
"""


def host(*command: object) -> None:
    """Run a command on the host, and raise if it fails."""
    subprocess.run(list(map(str, command)), check=True)


def silently(*command: object, check: bool = True) -> None:
    """Run one of Wine's tools. Its services would hold any pipe of ours open for good."""
    nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(list(map(str, command)), env=WINE, check=check, **nowhere)


def python(program: Path, *arguments: object) -> int:
    """Run a Windows Python. It cannot use a Unix terminal or file for its output, only a pipe."""
    command = ["wine", str(program), *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=WINE, cwd=ROOT, **pipes) as process:
        while text := process.stdout.read1():
            sys.stdout.buffer.write(text)
            sys.stdout.flush()
    return process.returncode


def make_prefix() -> None:
    """Create and configure the Wine prefix."""
    silently("wineboot", "--init")
    silently("wine", "winecfg", "-v", "win10")
    # Wine ignores charface's block of MediaPipe's usage reports, but obeys the user's proxy.
    internet = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings"
    for name, kind, value in (("ProxyServer", "REG_SZ", DEAD_END), ("ProxyEnable", "REG_DWORD", 1)):
        silently("wine", "reg", "add", internet, "/f", "/v", name, "/t", kind, "/d", value)
    # Rust's wheels want ProcessPrng, which Wine 8 has only under its older name.
    exports, library = HOME / "random.def", "bcryptprimitives.dll"
    exports.write_text(f"LIBRARY {library}\nEXPORTS ProcessPrng=advapi32.SystemFunction036\n")
    system = PREFIX / "drive_c" / "windows" / "system32"
    host("ld", "-mi386pep", "--shared", "--entry=0", exports, "-o", system / library)


def set_up() -> None:
    """Install Windows' Python and the project's packages."""
    ready, uv, project = HOME / "ready", find_uv_bin(), ROOT / "pyproject.toml"
    if not ready.exists():
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir(parents=True)
        windows = ["--platform=win-64", "--override-channels", "--channel=conda-forge"]
        host(
            "micromamba", "create", "-qy", "-r", HOME / "mamba", "-p", BASE, *windows, "python=3.11"
        )
        make_prefix()
    silently("wineserver", "--persistent=30", check=False)  # it fails if one runs already
    silently("wineboot")
    if not ready.exists():
        python(BASE / "python.exe", "-m", "venv", "--without-pip", f"Z:{VENV}")
    windows = ["--python-platform=windows", "--python-version=3.11", f"--target={PACKAGES}"]
    host(uv, "pip", "install", "-q", *windows, "-r", project, "--group", f"{project}:dev")
    (PACKAGES / "break_by_file.py").write_text(_BREAK_BY_FILE)
    (PACKAGES / "break_by_file.pth").write_text("import break_by_file\n")
    host(uv, "build", "-q", "--wheel", "--clear", "-o", HOME / "dist", ROOT)
    # Only a pip that runs on Windows makes the programs' .exe launchers.
    install = ["-m", "pip", "install", "-q", "--no-index", "--no-deps", "--force-reinstall"]
    if python(
        VENV / "Scripts" / "python.exe", *install, f"Z:{next((HOME / 'dist').glob('*.whl'))}"
    ):
        sys.exit("charface did not install under Wine")
    ready.touch()


def main() -> int:
    """Run pytest under Wine, and return its exit status."""
    if missing := [name for name in ("wine", "ld", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)} first")
    set_up()
    pytest = ["-m", "pytest", "-p", "no:cacheprovider", *sys.argv[1:]]
    return python(VENV / "Scripts" / "python.exe", *pytest)


if __name__ == "__main__":
    sys.exit(main())
