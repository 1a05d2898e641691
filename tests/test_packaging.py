import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from installing import pip_install
from running import QUICK, autofs_apart, houses, saved

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_from_outside_the_checkout(tmp_path, way):
    source = tmp_path / "source"
    for name in ("autofs", "plugins/autofs_plugins"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if way == "wheel":
        build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
        package = next((source / "dist").glob("*.whl"))
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "copy"]):
            subprocess.run(["git", *words], cwd=source, check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    site = pip_install(package, tmp_path / "site")
    # Without site's hooks the editable install is not found, so only the copy can serve.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    saved(houses(300), tmp_path / "t.csv")
    command = ["fit", "t.csv", "--target", "y", "--trials", "2", "--use", "arithmetic", *QUICK]
    done = subprocess.run(
        [sys.executable, "-S", site / "bin/autofs", *command],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "runs/t/summary.json").read_text())["verdict"] == "better"
    assert "rooms_per_people" in (tmp_path / "runs/t/report.html").read_text()


def test_the_oldest_typer_and_litellm_that_are_allowed_work(tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = [line.replace(">=", "==") for line in needs if line.startswith(("typer", "litellm"))]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", tmp_path, *oldest], check=True, capture_output=True)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    ran = autofs_apart("export", "run", env=environment)
    assert ran.code == 2 and "Missing option '--to'" in ran.err
    code = "from autofs_plugins._llm import transport as t\n"
    code += "print(t.price('deepseek/deepseek-flash')[0], t._litellm().__file__)"
    price, file = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()
    assert float(price) > 0 and file.startswith(str(tmp_path))
