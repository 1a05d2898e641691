"""Print the dependencies that the demo needs: all but those of the networks and the language models."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))[
    "project"
]
print(*(line for line in project["dependencies"] if not line.startswith(("torch", "litellm"))), sep="\n")
