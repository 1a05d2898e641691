"""The time of ``autofs --help`` against that of importing pandas: python -m benchmarks.startup"""

import subprocess
import sys
import time

from benchmarks.judging import AUTOFS


def seconds(command: list[str]) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


if __name__ == "__main__":
    commands = ([*AUTOFS, "--help"], [sys.executable, "-c", "import pandas"])
    ours, theirs = map(min, zip(*([seconds(command) for command in commands] for _ in range(5)), strict=True))
    print(f"autofs --help takes {ours / theirs:.2f} of the time of importing pandas")
