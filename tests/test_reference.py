"""The generated reference is current, and the schema agrees with what a recipe may say."""

import json
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from autofs.errors import UserError
from autofs.recipe.loading import make_recipe

ROOT = Path(__file__).parent.parent
SCHEMA = json.loads((ROOT / "docs/recipe.schema.json").read_bytes())


def mistakes(fields):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(fields)]


def with_data(text):
    return {"data": {"target": "y"}, **YAML(typ="safe").load(text)}


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/generate_reference.py")["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run python scripts/generate_reference.py"


def test_the_schema_is_one_and_admits_every_shipped_recipe():
    Draft202012Validator.check_schema(SCHEMA)
    recipes = list((ROOT / "recipes").rglob("*.yaml"))
    assert recipes
    for recipe in recipes:
        assert not mistakes(YAML(typ="safe").load(recipe)), recipe


@pytest.mark.parametrize(
    "text",
    [
        "data: {target: 2024, drop: id, missing: -200, gap: 7d}",
        "data: {target: y, related: {shops: {path: shops.csv, keys: shop}}}",
        "representations: [calendar, groups]",
        "representations: {calendar: , arithmetic: {max_features: {low: 2, high: 8, log: true}}}",
        "selectors: {few: {plugin: lasso, k: [2, 3]}}",
        "evaluator: linear",
        "evaluator: {lightgbm: {metric: auroc, num_leaves: [7, 15]}}",
        "search:",
    ],
)
def test_the_schema_admits_the_short_forms_that_autofs_does(text):
    make_recipe(with_data(text))
    assert not mistakes(with_data(text))


@pytest.mark.parametrize(
    "text",
    [
        "serach: {}",
        "search: {budget: -1}",
        "data: {target: y, task: ranking}",
        "representations: {calendar: {max_feature: 3}}",
        "representations: {calendar: {max_features: {low: 2, hihg: 8}}}",
        "evaluator: {lightgbm: , linear: }",
    ],
)
def test_the_schema_flags_what_autofs_refuses(text):
    with pytest.raises(UserError):
        make_recipe(with_data(text))
    assert mistakes(with_data(text))
