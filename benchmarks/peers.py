"""An environment of its own for packages that need other versions than ours, or that only a benchmark uses."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def interpreter(name: str, packages: Sequence[str]) -> Path:
    folder = Path(f".venv-{name}")
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return folder.absolute() / "bin/python"


def run_in_environment(name: str, packages: Sequence[str], script: Path, *arguments: object) -> None:
    subprocess.run([interpreter(name, packages), script, *map(str, arguments)], check=True)
