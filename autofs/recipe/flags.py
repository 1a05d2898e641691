"""The recipe that a few options stand for, as ``autofs fit`` and ``AutoFS`` take them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from autofs.errors import UserError
from autofs.own_code import OwnCode
from autofs.plugin.spec import Input
from autofs.recipe.loading import Place, make_recipe, plugin_paths
from autofs.recipe.options import SECTIONS, default_evaluator, default_plugins
from autofs.recipe.plugin_files import from_modules
from autofs.recipe.plugin_objects import as_plugin
from autofs.recipe.schema import Recipe
from autofs.terms import Role

_NO_PLUGINS: dict[str, Any] = {"representations": {}, "selectors": {}}


# In ``use``, this stands for every plugin of the default recipe.
DEFAULTS = "defaults"


def recipe_from_flags(
    data: Mapping[str, Any],
    search: Mapping[str, Any],
    use: Iterable[Any] = (),
    metric: Any = None,
    changes: Iterable[tuple[Place, Any]] = (),
    model: Any = None,
    table: Input = "pandas",
) -> Recipe:
    """``use`` limits the search to those plugins. An option that is None keeps its default.

    The user's own classes get rows in the form ``table``.
    """
    changes, use = list(changes), list(use)
    files = dict(changes).get(("plugins",)) or ()
    own = from_modules(plugin_paths(files if isinstance(files, list | tuple) else [files]))
    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS.values()}
    roles: list[tuple[Any, Role | None]] = [(one, None) for one in use if one != DEFAULTS]
    for one, role in roles + [(model, "evaluator")] * (model is not None):
        if not isinstance(one, str):
            own |= (added := as_plugin(one, own, table, role))
            (one,) = added.plugins
        plugin = own.registry.find(one, role)
        sections[SECTIONS[plugin.role]][plugin.spec.name] = {}
    if not isinstance(metric, str | None):
        own |= (added := _as_metric(metric))
        (metric,) = added.code
    named = [place[1] for place, _ in changes if place[0] == "evaluator" and len(place) > 2]
    task = str(data.get("task")).lower()
    evaluators = list(sections["evaluator"]) or named[:1] or [default_evaluator(data.get("target"), task)]
    if len(evaluators) > 1:
        raise UserError(f"A run has one evaluator, but {' and '.join(evaluators)} are named. Keep one.")
    fields = {
        name: {key: value for key, value in section.items() if value is not None}
        for name, section in (("data", data), ("search", search))
    }
    fields["evaluator"] = {evaluators[0]: {"metric": metric} if metric else {}}
    if DEFAULTS in use or not (sections["representations"] or sections["selectors"]):
        others = [change for change in changes if change[0][0] in ("data", "evaluator")]
        for section, names in default_plugins(make_recipe(fields | _NO_PLUGINS, others, own=own)).items():
            sections[section] = names | sections[section]
    return make_recipe(sections | fields, changes, own=own)


def source_fields(source: str, is_asked: bool) -> dict[str, Any]:
    """The fields of ``data`` that a TABLE stands for. With ``is_asked``, an entity or a table in it is named too."""
    from autofs.table.io.addresses import is_url
    from autofs.table.io.connections import is_database

    path = Path(source).expanduser()
    if not (is_url(source) or is_database(path) or (is_asked and not path.is_file())):
        return {"path": Path(source)}
    if not is_asked:
        raise UserError(
            "TABLE is a database. Ask about one of its tables with --entity, or name the one with the labels with "
            "--set data.table=NAME. autofs inspect lists them."
        )
    return {"database": source, "related": "auto"}


def _as_metric(scorer: Any) -> OwnCode:
    from autofs.scoring.scorers import name_of_scorer

    if not callable(scorer):
        raise UserError(f"The metric is a name, a scikit-learn scorer or a function, not {scorer!r}.")
    return OwnCode(code={name_of_scorer(scorer): scorer})
