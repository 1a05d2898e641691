"""Data-driven selectors, fusion with a model that answers at random, and a recorded DeepSeek-R1 ranking.

No hosted model is called. Each part is kept in runs/llm4fs, and is not run again.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from autofs.compare.comparing import compare
from autofs.compare.files import SUMMARY, identify, write_comparison
from autofs.recipe.loading import load_recipe, make_recipe
from autofs.recipe.schema import Recipe
from benchmarks.markdown import table
from tests.model_server import ModelServer, names_in, scored

ROOT = Path(__file__).parents[2]
TABLES = ("bank", "credit_g", "pima", "give_me_credit")
PARTS = (*TABLES, "recorded")
RANDOM_MODELS = 3
PARTNER = "tree_importance"


def random_model(seed: int) -> Callable[[dict[str, Any]], dict[str, Any]]:
    return lambda data: scored((name, random.Random(f"{seed} {name}").random()) for name in names_in(data))


def recipe_of(part: str, shared: Path, rows: int | None, stack: ExitStack) -> Recipe:
    cache = stack.enter_context(tempfile.TemporaryDirectory())

    def served(model: Any, **params: Any) -> dict[str, Any]:
        url = stack.enter_context(ModelServer(model)).url
        return {"plugin": "llm4fs", "model": "openai/stand-in", "api_base": url, "cache": cache, **params}

    fields = load_recipe(ROOT / f"recipes/llm4fs/{part if part in TABLES else 'credit_g'}.yaml").model_dump()
    selectors = {label: given for label, given in fields["selectors"].items() if "model" not in given}
    if part in TABLES:
        fields["data"]["path"] = shared / f"data/tables/{part}.parquet"
        for seed in range(RANDOM_MODELS):
            selectors[f"fused_{seed}"] = served(random_model(seed), mode="fused", partner=PARTNER)
        selectors["fused_half"] = served(random_model(0), mode="fused", partner=PARTNER, weight=0.5)
    else:
        fields["data"] = {"path": shared / "data/llm/credit_g_as_prompted.csv", "target": "Class"}
        reply = (shared / "data/llm/credit_g_deepseek_r1_reply.json").read_text(encoding="utf-8")
        selectors["recorded_deepseek_r1"] = served(reply, mode="hybrid")
    return make_recipe(fields | {"selectors": selectors, "search": {"rows": rows}})


def report(results: dict[str, dict[str, Any]]) -> None:
    found = {part: {one["name"]: one for one in result["selectors"]} for part, result in results.items()}
    rows = [
        [name, *(f"{one[name]['score']['mean']:.3f}" if name in one else "" for one in found.values())]
        for name in dict.fromkeys(name for selectors in found.values() for name in selectors)
    ]
    rows.append(["all columns", *(f"{result['all_columns']['mean']:.3f}" for result in results.values())])
    print(table(["mean AUROC over the sizes", *found], rows), end="\n\n")
    for part, selectors in found.items():
        curves = {
            name: np.array([point["mean"] for point in one["curve"]]) for name, one in selectors.items()
        }
        for name in sorted(name for name in curves if name.startswith("fused")):
            gaps = curves[name] - curves[PARTNER]
            furthest = max(gaps, key=abs)
            print(f"{part}, {name} less {PARTNER}: {gaps.mean():+.4f}; {furthest:+.4f} at the furthest size")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("runs/llm4fs"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, help="use a stratified sample of a larger table")
    options = parser.parse_args()
    for part in options.parts:
        if not (options.out / part / SUMMARY).exists():
            with ExitStack() as stack:
                recipe = recipe_of(part, options.shared.resolve(), options.rows, stack)
                write_comparison(compare(recipe), options.out / part, identify(recipe))
    report({part: json.loads((options.out / part / SUMMARY).read_bytes()) for part in options.parts})


if __name__ == "__main__":
    main()
