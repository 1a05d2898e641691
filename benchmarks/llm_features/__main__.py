"""python -m benchmarks.llm_features [replayed|nonsense|prompts] [--tasks A,B] [--keep FOLDER]

No hosted model is called. The files under replies/ were written by a language model, which was given nothing but the
requests that the part ``prompts`` writes to the folder of ``--keep``.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.databases.tasks import load, write_recipe
from benchmarks.judging import AUTOFS, measure
from benchmarks.parts import print_parts
from tests.model_server import ModelServer

_REPLIES = Path(__file__).with_name("replies")
TASKS = {
    "f1_driver_dnf": "Whether a Formula 1 driver fails to finish a race in the next 30 days.",
    "online_retail_churn": "Whether a customer of an online gift shop buys nothing in the next 60 days.",
    "stack_accepted": "Whether an answer on a question-and-answer site will be accepted.",
}
_NONSENSE = {"features": [{"name": "x", "formula": text} for text in ("import os", "sum(", "moon / cheese")]}


def rows_of(part: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for name in options.tasks or ([*TASKS][:1] if part == "nonsense" else TASKS):
        reply = (
            json.loads((_REPLIES / f"{name}.json").read_text())["reply"] if part == "replayed" else _NONSENSE
        )
        with tempfile.TemporaryDirectory() as place, ModelServer(reply) as server:
            folder = Path(place)
            out, path = (
                (options.keep or folder) / f"{part}-{name}",
                write_recipe(load(name, options.shared), folder),
            )
            model = {
                "model": "openai/replayed",
                "api_base": server.url,
                "cache": place,
                "rounds": 1,
                "proposals": 30,
            }
            recipe = json.loads(path.read_text()) | {"selectors": {}, "compare": {"splits": 3}}
            recipe["data"]["description"] = TASKS[name]

            def command(word: str, plugins: list[str], out: Path, **search: Any) -> None:
                chosen = {plugin: model if plugin == "llm_features" else {} for plugin in plugins}  # noqa: B023
                path.write_text(json.dumps(recipe | {"representations": chosen, "search": search}))  # noqa: B023
                measure([*AUTOFS, word, path, "--out", out])  # noqa: B023

            if part == "prompts":
                command("compare", ["llm_features"], out)
                (out / "request.json").write_text(json.dumps(server.bodies[0]["messages"], indent=1))
            elif part == "nonsense":
                command("run", ["related"], out / "without", trials=2)
                command("run", ["related", "llm_features"], out / "with", trials=3)
                scores = {
                    one: json.loads((out / one / "summary.json").read_text()) for one in ("without", "with")
                }
                yield {
                    "task": name,
                    **{f"score {key}": one["holdout"]["best"] for key, one in scores.items()},
                }
            else:
                command("compare", ["related", "llm_features"], out, jobs=2, rows=12_000)
                yield _compared(name, json.loads((out / "comparison.json").read_text()))


def _compared(name: str, summary: dict[str, Any]) -> dict[str, Any]:
    found = {one["name"]: one for one in summary["generators"]}
    usage = found["llm_features"]["usage"]
    row = {"task": name, "valid": f"{1 - usage['llm_refused_proposals'] / usage['llm_proposals']:.0%}"}
    for label in sorted(found, key=len):
        gain, one = found[label]["gain"], found[label]
        row[label] = (
            f"{gain['mean']:.1%} ± {gain['high'] - gain['mean']:.1%}, {one['new_columns']:.0f} columns"
        )
        row[label] += f", {one['seconds']:.1f} s"
    return row


print_parts(argparse.ArgumentParser(usage=__doc__), ("replayed", "nonsense", "prompts"), rows_of)
