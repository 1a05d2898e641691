"""Writing a new plugin's package, ready to install."""

from __future__ import annotations

import keyword
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autofs.errors import UserError, nearest
from autofs.fitting.plans import RAW
from autofs.plugin.spec import API_VERSION
from autofs.registry import installed
from autofs.storage.files import replacing
from autofs.terms import ROLES

_LONGEST = 40


def write_package(name: str, kind: str, folder: Path | None = None) -> Path:
    """Write a package with one plugin that works, and its test. ``folder`` is ``autofs-NAME`` unless given."""
    if kind not in ROLES:
        raise UserError(f"There is no kind of plugin {kind!r}. {nearest(kind, ROLES)}")
    if len(name) > _LONGEST or not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", name):
        raise UserError(
            f"{name[:60]!r} cannot name a plugin. Use up to {_LONGEST} small letters and digits, "
            "with _ between words, as in my_method."
        )
    name, registry = name.replace("-", "_"), installed()
    # "plugins" would give the package the name of the bundled ones'.
    if name in (RAW, "plugins", *registry.plugins, *registry.errors):
        raise UserError(f"The name {name!r} is taken. Choose one that autofs plugins does not list.")
    project, module = f"autofs-{name.replace('_', '-')}", f"autofs_{name}"
    folder = folder or Path(project)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already, and nothing was overwritten. Choose another --out.")
    title = name.title().replace("_", "")
    values = {
        "name": name,
        "kind": kind,
        "project": project,
        "module": module,
        "title": title + kind.title() * keyword.iskeyword(title),
        "api": API_VERSION,
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": "hook.py",
        f"src/{module}/estimator.py": f"{kind}.py",
        f"tests/test_{name}.py": "test.py",
    }
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    with replacing(*(folder / path for path in templates)) as drafts:
        for draft, template in zip(drafts, templates.values(), strict=True):
            draft.write_text(environment.get_template(f"{template}.jinja").render(values), encoding="utf-8")
    return folder
