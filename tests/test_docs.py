"""The manual's examples run. Each page's blocks run in order, in a folder that has a thinned copy of recipes/.

An ``sh`` block's ``autofs`` lines and a ``python`` block are run, and a ``yaml`` recipe is checked. A block
that starts with ``# NAME.yaml`` or ``# NAME.py`` is saved under that name. One that needs what a test cannot
have, such as a hosted model, is fenced as ``text``.
"""

import re
import shlex
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from running import autofs, copy_thinned_recipes

from autofs.problem import setup as problem_setup
from autofs.recipe.loading import make_recipe
from autofs.run import searching

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def _sandbox(tmp_path, monkeypatch):
    copy_thinned_recipes(tmp_path)
    monkeypatch.chdir(tmp_path)

    def offline(*_):
        raise AssertionError("an example tried to reach the network")

    monkeypatch.setattr(socket, "getaddrinfo", offline)
    monkeypatch.setattr(socket.socket, "connect", offline)
    drive = searching.drive

    def briefly(setup, folder, clock, watcher):
        recipe = setup.recipe
        limits = {"budget": None, "trials": min(recipe.search.trials or 2, 2), "jobs": 0}
        recipe = recipe.model_copy(update={"search": recipe.search.model_copy(update=limits)})
        setup = replace(setup, recipe=recipe, course=replace(setup.course, recipe=recipe))
        return drive(setup, folder, replace(clock, budget=None), watcher)

    monkeypatch.setattr(searching, "drive", briefly)
    monkeypatch.setattr(problem_setup, "_TESTED_ROWS", 1)


@pytest.mark.usefixtures("_sandbox")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.(?:yaml|py))\n", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            fields = YAML(typ="safe").load(code)
            make_recipe({**fields, "data": {"target": "y", **fields.get("data", {})}})
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            command, saved, *_ = *re.split(r" > (?=[a-z])", re.sub(r"^\.venv/bin/", "", line)), ""
            if command.startswith("autofs "):
                ran = autofs(*shlex.split(command, comments=True)[1:])
                assert ran.code == 0, f"{line}\n{ran.err}"
                if saved:
                    Path(saved.split()[0]).write_text(ran.out, encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", text):
        assert (page.parent / link).exists(), link
