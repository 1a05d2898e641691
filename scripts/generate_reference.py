"""Write the pages that come from definitions: those of the plugins, the functions and the recipe's fields."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from autofs.language.function import DIALECT_NAMES, Function
from autofs.language.functions import BUNDLED
from autofs.plugin import Choice, Spec
from autofs.plugin.spaces import Space
from autofs.recipe.options import SECTIONS
from autofs.recipe.schema import Recipe
from autofs.registry import installed
from autofs.scoring.metrics import names_for
from autofs.terms import FEATURE_KINDS, TASKS, Role

DOCS = Path(__file__).parent.parent / "docs"
_FILLED = ("cv", "context", "random_state", "n_jobs")
_K = "How many columns to keep. By default the search chooses."
_FUNCTION_ROLES = {
    "row": "Of one row",
    "lookup": "Lookups",
    "aggregate": "Aggregates",
    "event": "Inside an aggregate",
    "series": "Series",
    "scale": "The target's scale",
}
_RANGE = {
    "type": "object",
    "description": "A range for the search to choose from.",
    "properties": {"low": {"type": "number"}, "high": {"type": "number"}, "log": {"type": "boolean"}},
    "required": ["low", "high"],
    "additionalProperties": False,
}
_INTRODUCTION = """# Plugin reference

The bundled plugins and their parameters. `python scripts/generate_reference.py` writes this page from their specs.

A [recipe](recipes.md) can fix any parameter, or give it a list or a range. Left alone, a parameter is searched over
the values shown, starting from its default. Cost is the rough time of one fit, where LightGBM's is 1.
"""


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    space: Space | None
    meaning: str
    named_values: list[str]


def bundled(role: Role) -> list[Spec]:
    plugins = installed().plugins.values()
    return [plugin.spec for plugin in plugins if plugin.role == role and plugin.package == "autofs"]


def parameters(spec: Spec) -> Iterator[Parameter]:
    estimator, documented = spec.load(), {}
    for parent in reversed(estimator.__mro__):
        if parent.__module__.startswith("autofs"):
            documented.update(_documented(inspect.cleandoc(parent.__doc__ or "")))
    lent = _told_in_prose(estimator.__doc__ or "")
    for name, parameter in inspect.signature(estimator).parameters.items():
        if name not in _FILLED:
            kind, meaning = ("", _K) if name == "k" else documented.get(name, ("", ""))
            meaning = meaning or lent.get(name, "")
            space = spec.space.get(name)
            default = (
                space.first if space else None if name == "k" else spec.params.get(name, parameter.default)
            )
            default = None if default is parameter.empty else default
            yield Parameter(name, default, space, meaning, re.findall(r'"([^"]+)"', kind))


def _told_in_prose(docstring: str) -> dict[str, str]:
    """A docstring may give a parameter a sentence, and say that the rest are "those of" another class."""
    prose, meanings = " ".join(re.split(r"\w+\n +-{3,}\n", docstring)[0].split()), {}
    others = re.findall(r"``(\w+)``", prose.partition("those of")[2].partition(".")[0])
    for spec in (plugin.spec for plugin in installed().plugins.values()):
        if spec.estimator.partition(":")[2] in others:
            meanings.update({one.name: f"As in [`{spec.name}`](#{spec.name})." for one in parameters(spec)})
    for sentence in re.split(r"(?<=\.) ", prose):
        meanings.update(dict.fromkeys(re.findall(r"``(\w+)", sentence), sentence.replace("``", "`")))
    return meanings


def _documented(docstring: str) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each name in a numpydoc section of parameters, with its type and its meaning."""
    section = docstring.partition("Parameters\n----------\n")[2]
    section = re.split(r"\n\n\w+\n-+\n", section)[0]
    for names, kind, text in re.findall(r"^(\w[\w, ]*?)(?: : (.*))?\n((?: +.*\n|\n)*)", section + "\n", re.M):
        for name in names.split(", "):
            yield name, (kind, " ".join(text.split()).replace("``", "`"))


def reference() -> str:
    lines = [_INTRODUCTION]
    for role in SECTIONS:
        lines += [f"## {role.title()}s\n", "| plugin | what it does | cost |", "| --- | --- | --- |"]
        lines += [f"| [`{s.name}`](#{s.name}) | {s.description} | {s.cost:g} |" for s in bundled(role)]
        lines += ["", *(line for spec in bundled(role) for line in _section(spec))]
    return "\n".join(lines)


def _section(spec: Spec) -> Iterator[str]:
    needs = {
        "a target": spec.needs_target,
        "`data.time`": spec.needs_time,
        "`data.horizon`": spec.needs_horizon,
        "`data.related`": spec.needs_related,
        "the network, so a recipe must name it": spec.needs_network,
    }
    facts = [f"{spec.description}."]
    if any(needs.values()):
        facts.append(f"Needs {' and '.join(need for need, has in needs.items() if has)}.")
    if spec.only_where_named:
        facts.append("It runs only where it is named.")
    if spec.kinds and set(spec.kinds) != set(FEATURE_KINDS):
        facts.append(f"Columns: {', '.join(spec.kinds)}.")
    if set(spec.tasks) | ({"clustering"} if spec.needs_target else set()) != set(TASKS):
        facts.append(f"Tasks: {', '.join(spec.tasks)}.")
    yield from (f"### {spec.name}\n", " ".join(facts) + "\n")
    if found := list(parameters(spec)):
        yield from ("| parameter | default | searched over | meaning |", "| --- | --- | --- | --- |")
        for one in found:
            meaning = (
                f"{one.meaning} Values: {_codes(one.named_values)}." if one.named_values[1:] else one.meaning
            )
            default = "" if one.default in (None, "") else _codes([one.default])
            cells = (f"`{one.name}`", default, _searched(one.space), meaning.strip())
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield ""


def _codes(values: Any) -> str:
    return ", ".join(f"`{value if isinstance(value, str) else json.dumps(value)}`" for value in values)


def _searched(space: Space | None) -> str:
    if space is None:
        return ""
    if isinstance(space, Choice):
        return _codes(space.values)
    return f"{space.low:g} to {space.high:g}{', log' * space.log}"


def function_reference() -> str:
    lines = [
        "# Functions\n",
        "Every function of the [expression language](expressions.md).",
        "`python scripts/generate_reference.py` writes this page from their definitions.",
        "*a*, *b* and so on are the arguments, in order.",
    ]
    for role, title in _FUNCTION_ROLES.items():
        lines += [f"\n## {title}\n", "| function | example | gives |", "| --- | --- | --- |"]
        lines += [_function_row(one) for one in BUNDLED.values() if one.role == role]
    return "\n".join(lines) + "\n"


def _function_row(function: Function) -> str:
    words = function.sentence.format(*(f"*{one}*" for one in "abcd"), all="its arguments", keys="keys")
    if function.empty is not None:
        words += f"; {function.empty:g} with no rows"
    if function.sql and (lacking := [one for one in DIALECT_NAMES if not function.sql_in(one)]):
        words += f"; not in {' or '.join(lacking)}"
    return f"| `{function.name}` | `{function.example}` | {words} |"


class _AsTyped(GenerateJsonSchema):
    """Admits the short forms that a recipe's validators take, so that an editor flags none of them."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().function_before_schema(schema)
        shorter = {
            "_listed": [inner.get("items"), {"type": "null"}],
            "mapped": [{"type": "null"}],
            "_key_pairs": [{"type": ["string", "array"]}],
        }.get(schema["function"]["function"].__name__)
        return {"anyOf": [inner, *shorter]} if shorter else inner

    def str_schema(self, schema: Any) -> dict[str, Any]:
        # A column may be named 2024.
        return {**super().str_schema(schema), "type": ["string", "number"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def recipe_schema() -> dict[str, Any]:
    schema = Recipe.model_json_schema(schema_generator=_AsTyped)
    schema["$defs"]["Range"] = _RANGE
    for role, section in SECTIONS.items():
        specs = bundled(role)
        # Other packages add plugins, so an unknown name is no mistake here.
        name = {"anyOf": [{"enum": [spec.name for spec in specs]}, {"type": "string"}]}
        listed = {
            "type": "object",
            "properties": {spec.name: _plugin_schema(spec, role) for spec in specs},
            "additionalProperties": {"type": ["object", "null"], "properties": {"plugin": name}},
            **({"maxProperties": 1} if role == "evaluator" else {}),
        }
        schema["properties"][section] = {
            "description": schema["properties"][section]["description"],
            "anyOf": [listed, {"type": "array", "items": name}, name, {"type": "null"}],
        }
    return {"$schema": _AsTyped.schema_dialect, **schema, "title": "autofs recipe"}


def _plugin_schema(spec: Spec, role: Role) -> dict[str, Any]:
    properties: dict[str, Any] = {"plugin": {"type": "string"}, "random_state": {}, "n_jobs": {}}
    if role == "evaluator":
        metrics = dict.fromkeys(metric for task in spec.tasks for metric in names_for(task))
        properties["metric"] = {"description": "What ranks the trials.", "examples": list(metrics)}
    for one in parameters(spec):
        searched = f" Searched over {_searched(one.space)}." if one.space else ""
        values = [*one.named_values, *(one.space.values if isinstance(one.space, Choice) else ())]
        properties[one.name] = {
            "description": (one.meaning + searched).strip(),
            **({} if one.default is None else {"default": one.default}),
            **({"examples": list(dict.fromkeys(values))} if values else {}),
        }
        if type(one.default) in (int, float) or one.name == "k":
            properties[one.name]["anyOf"] = [{"$ref": "#/$defs/Range"}, {"not": {"type": "object"}}]
    return {
        "description": spec.description,
        "type": ["object", "null"],
        "properties": properties,
        "additionalProperties": False,
    }


def generated() -> dict[Path, str]:
    return {
        DOCS / "plugin-reference.md": reference(),
        DOCS / "functions.md": function_reference(),
        DOCS / "recipe.schema.json": json.dumps(recipe_schema(), indent=1, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    if errors := installed().errors:
        raise SystemExit(f"Some plugins did not load, and would be left out: {errors}")
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
