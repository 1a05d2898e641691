"""The recipe that a few options stand for, as ``autofs fit`` and ``AutoFS`` take them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from autofs.errors import UserError
from autofs.recipe.loading import Place, make_recipe
from autofs.recipe.options import SECTIONS, default_evaluator, default_plugins
from autofs.recipe.schema import Recipe
from autofs.registry import installed


def recipe_from_flags(
    data: Mapping[str, Any],
    search: Mapping[str, Any],
    use: Iterable[str] = (),
    metric: str | None = None,
    changes: Iterable[tuple[Place, Any]] = (),
) -> Recipe:
    """``use`` limits the search to the plugins named. An option that is None keeps its default."""
    plugins = [installed().find(name) for name in use]
    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS.values()}
    for plugin in plugins:
        sections[SECTIONS[plugin.role]][plugin.spec.name] = {}
    changes = list(changes)
    if not sections["representations"] and not sections["selectors"]:
        sections.update(default_plugins(dict(changes).get(("data", "horizon"), data.get("horizon"))))
    named = [place[1] for place, _ in changes if place[0] == "evaluator" and len(place) > 2]
    task = str(data.get("task")).lower()
    evaluators = list(sections["evaluator"]) or named[:1] or [default_evaluator(data.get("target"), task)]
    if len(evaluators) > 1:
        raise UserError(f"A run has one evaluator, but {' and '.join(evaluators)} are named. Keep one.")
    sections["evaluator"] = {evaluators[0]: {"metric": metric} if metric else {}}
    given = {
        name: {key: value for key, value in section.items() if value is not None}
        for name, section in (("data", data), ("search", search))
    }
    return make_recipe({**given, **sections}, changes)
