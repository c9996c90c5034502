"""Installs pinned Python programs under the repository's .tools directory.

Usage: python3 localstack/install.py localstack|lint|sam|schemathesis|bench...
"""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = (ROOT / ".tools").resolve()  # checkouts may share one through a link
REQUIREMENTS = {
    "localstack": ROOT / "localstack/requirements.txt",
    "lint": ROOT / "localstack/requirements-lint.txt",
    "sam": ROOT / "tests/sam/requirements.txt",
    "schemathesis": ROOT / "tests/openapi/requirements.txt",
    "bench": ROOT / "tests/bench/requirements.txt",
}
UV = "uv==0.13.15"
PYTHON = "3.13"  # LocalStack needs it


def say(message: str) -> None:
    print(f"{sys.argv[0]}: {message}", file=sys.stderr, flush=True)


def call(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def once(name: str, pins: str, build: Callable[[Path], None]) -> Path:
    """Build .tools/NAME unless it has these pins, and return its bin directory.

    Launchers that run at once take turns, and a build that was cut short starts over.
    """
    TOOLS.mkdir(exist_ok=True)
    home = TOOLS / name
    stamp = home / "pins.txt"
    pins = f"# {home}\n{pins}"  # a virtual environment cannot be moved
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != pins:
            say(f"installing .tools/{name}")
            shutil.rmtree(home, ignore_errors=True)
            build(home)
            stamp.write_text(pins)
    return home / "bin"


def uv() -> Path:
    def build(home: Path) -> None:
        call(sys.executable, "-m", "venv", home)
        call(home / "bin/python", "-m", "pip", "install", "--quiet", UV)

    return once("uv", UV, build) / "uv"


def python() -> str | Path:
    """Return Python 3.13 as uv takes it: a path, or a version for uv to download."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for found in (shutil.which(f"python{PYTHON}"), *pyenv.glob(f"versions/{PYTHON}.*/bin/python")):
        # A pyenv shim is on PATH even when it will not run.
        if found and subprocess.run([found, "-V"], capture_output=True, check=False).returncode == 0:
            return found
    if not shutil.which("micromamba"):
        return PYTHON

    def build(home: Path) -> None:
        call("micromamba", "create", "-qy", "-p", home, "--override-channels", "-c", "conda-forge", f"python={PYTHON}")

    return once("python", PYTHON, build) / "python"


def environment(name: str) -> Path:
    """Return the bin directory of the virtual environment .tools/NAME."""
    requirements = REQUIREMENTS[name]

    def build(home: Path) -> None:
        os.environ["UV_PYTHON_INSTALL_DIR"] = str(TOOLS / "uv-python")
        call(uv(), "venv", "--quiet", "--python", python(), home)
        call(uv(), "pip", "install", "--quiet", "--python", home, "-r", requirements)

    return once(name, requirements.read_text(), build)


if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[1:]) - set(REQUIREMENTS):
        sys.exit(__doc__)
    try:
        for wanted in sys.argv[1:]:
            environment(wanted)
    except (OSError, subprocess.CalledProcessError) as error:
        say(f"failed: {error}")
        sys.exit(1)
