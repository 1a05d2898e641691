"""A comparison's files: every score, the summary, and the picture."""

from __future__ import annotations

import io
import json
import math
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.compare.generators import names_generators
from autofs.compare.results import Comparison, Entry, Generated
from autofs.errors import UserError
from autofs.fitting.plans import RAW
from autofs.recipe.schema import Recipe
from autofs.run.folder import difference, with_digests
from autofs.storage.files import replacing
from autofs.table.io.spreadsheets import as_text_cells

SUMMARY = "comparison.json"
_SCORES = {"selector": pl.String, "k": pl.Int64, "split": pl.Int64, "score": pl.Float64}
_PICTURES = ("png", "svg")
_NAMES = ("comparison.csv", SUMMARY, "comparison.html", *(f"comparison.{kind}" for kind in _PICTURES))


def identify(recipe: Recipe) -> dict[str, Any]:
    """What a comparison's results depend on."""
    parts = {"data": True, "selectors": True, "evaluator": True, "compare": True, "search": {"seed", "rows"}}
    is_generated = names_generators(recipe)
    parts |= {"representations": True} if is_generated else {}
    # The tables that ``auto`` finds are in the database, which has a digest of its own.
    is_listed = is_generated and not isinstance(recipe.data.related, str)
    left_out = {"data": {"store_related"} if is_listed else {"related", "store_related"}}
    fields = recipe.model_dump(mode="json", include=parts, exclude=left_out)  # type: ignore[arg-type]
    with_digests(fields["data"])
    return fields


def check_folder(out: Path, identity: dict[str, Any]) -> None:
    """Refuse, before any work, a folder that cannot be used or that holds another comparison."""
    if not (nearest := next(path for path in (out, *out.absolute().parents) if path.exists())).is_dir():
        raise UserError(f"{nearest} is a file, not a folder. Choose another --out.")
    if not any((out / name).exists() for name in _NAMES):
        return
    try:
        change = difference(dict(json.loads((out / SUMMARY).read_bytes())["recipe"]), identity, ())
    except (OSError, ValueError, KeyError, TypeError):
        change = f"no readable {SUMMARY}"
    if change:
        raise UserError(
            f"{out} holds a comparison with {change}. Nothing was overwritten. "
            "Choose another --out, or delete that folder first."
        )


def write_comparison(comparison: Comparison, out: Path, identity: dict[str, Any], recipe: str = "") -> None:
    """``recipe`` is the YAML that the page shows, for a reader to repeat the comparison with."""
    from autofs.compare.picture import draw
    from autofs.report import comparison_page

    found = _summary(comparison)
    described = json.dumps({**found, "recipe": identity}, indent=1, ensure_ascii=False)
    contents = [as_text_cells(score_table(comparison)).write_csv().encode(), described.encode()]
    contents.append(comparison_page(found, recipe).encode())
    # A label in a script that the font lacks is no reason for a warning.
    with warnings.catch_warnings(action="ignore"):
        figure = draw(comparison)
        for kind in _PICTURES:
            figure.savefig(buffer := io.BytesIO(), format=kind)
            contents.append(buffer.getvalue())
    with replacing(*(out / name for name in _NAMES)) as drafts:
        for draft, content in zip(drafts, contents, strict=True):
            draft.write_bytes(content)


def score_table(comparison: Comparison) -> pl.DataFrame:
    rows = [
        (entry.label, size, split, float(score))
        for entry in comparison.entries
        for size, by_split in zip(comparison.sizes, entry.scores.T, strict=True)
        for split, score in enumerate(by_split)
    ]
    table = pl.DataFrame(rows, schema=_SCORES, orient="row")
    if not comparison.generated:
        return table
    every = {RAW: comparison.raw} | {one.label: one.scores for one in comparison.generated}
    lines = [
        (split, float(one), label) for label, scores in every.items() for split, one in enumerate(scores)
    ]
    return pl.concat(
        [table, pl.DataFrame(lines, ["split", "score", "generator"], orient="row")], how="diagonal"
    )


def _summary(comparison: Comparison) -> dict[str, Any]:
    def described(entry: Entry) -> dict[str, Any]:
        order = np.argsort(-entry.merits.mean(axis=0), kind="stable")
        curve = zip(comparison.sizes, comparison.curve(entry), strict=True)
        return {
            "name": entry.label,
            "score": asdict(comparison.overall(entry)),
            "against_best": asdict(comparison.against_best(entry)),
            "curve": [{"k": size, **asdict(point)} for size, point in curve],
            "stability": entry.stability,
            "agreement": {
                other.label: comparison.agreement(entry, other)
                for other in comparison.ranked
                if other is not entry
            },
            "seconds": round(entry.seconds, 3),
            "usage": dict(entry.usage),
            "ranking": [comparison.columns[place] for place in order],
            "reasons": dict(entry.reasons),
        }

    def generated(one: Generated) -> dict[str, Any]:
        return {
            "name": one.label,
            "score": asdict(comparison.estimate(one.scores)),
            "gain": asdict(comparison.gain(one.scores, comparison.raw)),
            "against_best": asdict(comparison.gain(one.scores, comparison.ranked_generated[0].scores)),
            "new_columns": one.columns,
            "seconds": round(one.seconds, 3),
            "usage": dict(one.usage),
            "features": [{"name": name, "formula": formula} for name, formula in one.first],
        }

    return _nulled(
        {
            "metric": comparison.metric.name,
            "higher_is_better": comparison.higher_is_better,
            "evaluator": comparison.evaluator,
            "splits": len(comparison.everything),
            "all_columns": asdict(comparison.estimate(comparison.everything)),
            "raw_columns": asdict(comparison.estimate(comparison.raw)),
            "generators": [generated(one) for one in comparison.ranked_generated],
            "selectors": [described(entry) for entry in comparison.ranked],
            "failures": dict(comparison.failures),
            "usage": dict(comparison.usage),
            "warnings": [asdict(notice) for notice in comparison.warnings],
        }
    )


def _nulled(value: Any) -> Any:
    """JSON has no NaN, so an unknown figure is null."""
    if isinstance(value, dict):
        return {key: _nulled(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_nulled(part) for part in value]
    return None if isinstance(value, float) and math.isnan(value) else value
