"""Really installing a package, into a folder of its own."""

import shutil
import subprocess
import sys


def pip_install(source, target):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", str(target)]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, str(source)], check=True)
    return target


def install(package, folder):
    """Install a copy of a source folder, so that building leaves nothing in it. Returns the folder for sys.path."""
    return pip_install(shutil.copytree(package, folder / "source"), folder / "site")
