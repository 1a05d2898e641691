"""``features.yaml``: its fields, reading it with the line of each mistake, and writing it."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from autofs.errors import UserError, nearest
from autofs.features.graph import FeatureGraph, PluginOutput
from autofs.own_code import OwnCode
from autofs.recipe.loading import Place, apply_changes, line_prefixes, make_recipe, parse_yaml, validate
from autofs.recipe.options import RecipeError
from autofs.recipe.schema import Names, Parameters, Recipe, Section, mapped
from autofs.sources.related.link import table_stem
from autofs.storage.migrations import FEATURE_LIST_VERSION, upgraded_feature_list

_HEADER = """\
# The columns that this run's pipeline gives. Add, change or delete lines under features, and fit them with
#   autofs refit features.yaml TABLE --out DIR
"""


class PluginColumn(Section):
    """A column that only a plugin can make. ``column`` is its name in that plugin's output, or its position."""

    plugin: str
    column: int | str
    kind: Literal["number", "category"] = "number"


class Representation(Section):
    """``choices`` are the plugin's answers to ``Screen.once``. Without ``inputs`` it gets the raw columns.

    One with a ``weight`` is a member of a forecast's average.
    """

    plugin: str | None = None
    settings: Parameters = {}
    inputs: Names | None = None
    weight: Annotated[float | None, Field(ge=0, le=1)] = None
    choices: Parameters = {}


# A name with no value is that column of the table.
Entries = Annotated[dict[str, PluginColumn | str | None], BeforeValidator(mapped)]


class FeatureList(Section):
    """``helpers`` are read by other features, and are no output. ``columns`` are those of the first table."""

    version: Literal[2] = 2
    plugins: Names = []
    features: Annotated[Entries, Field(min_length=1)]
    helpers: Entries = {}
    data: dict[str, Any]
    evaluator: Any = {}
    search: Any = {}
    inner_folds: Annotated[int, Field(ge=2, le=10)] = 10
    columns: Names | None = None
    representations: Annotated[dict[str, Representation], BeforeValidator(mapped)] = {}
    _where: Mapping[Place, str] = PrivateAttr({})

    @property
    def entries(self) -> dict[str, PluginColumn | str | None]:
        return self.helpers | self.features

    def where(self, *place: str) -> str:
        """The file and line of a place, to start a message with."""
        return self._where.get(place, "")

    def line_of(self, name: str) -> str:
        return f"{self.where('features', name) or self.where('helpers', name)}{name}: "

    def graph(self, without: Collection[str] = ()) -> FeatureGraph:
        for name in without:
            if name not in self.features:
                raise UserError(f"There is no feature {name!r} to leave out. {nearest(name, self.features)}")
        if not (outputs := [name for name in self.features if name not in without]):
            raise UserError("Every feature is left out. Keep at least one.")
        entries = {
            name: self._output(name, one) if isinstance(one, PluginColumn) else one
            for name, one in self.entries.items()
        }
        return FeatureGraph.read(entries, outputs, self.line_of)

    def _output(self, name: str, entry: PluginColumn) -> PluginOutput:
        if (section := self.representations.get(entry.plugin)) is None:
            hint = nearest(entry.plugin, self.representations)
            raise UserError(f"{self.line_of(name)}There is no {entry.plugin!r} under representations. {hint}")
        return PluginOutput(entry.plugin, entry.column, entry.kind, section.inputs or ())

    def recipe(self, folder: Path = Path(), own: OwnCode | None = None) -> Recipe:
        """The table's roles, the evaluator and the seed, with no plugin to search."""
        sections = {
            "data": self.data,
            "evaluator": self.evaluator,
            "search": self.search,
            "plugins": self.plugins,
        }
        return make_recipe({**sections, "representations": {}, "selectors": {}}, (), self._where, folder, own)


def read_feature_list(text: str, source: str, changes: Iterable[tuple[Place, Any]] = ()) -> FeatureList:
    lines: dict[Place, int] = {}
    fields = parse_yaml(text, source, lines)
    if not isinstance(fields, dict) or "features" not in fields:
        raise UserError(f"{source} has no section 'features:'. Name a run's folder, or its features.yaml.")
    changes = [one for change in changes for one in _for_every_entry(change, fields)]
    where = line_prefixes(source, lines, changes)
    try:
        listed = validate(FeatureList, apply_changes(upgraded_feature_list(fields, source), changes))
    except RecipeError as error:
        raise UserError(where.get(error.place, "") + str(error)) from None
    listed._where = where
    for name in listed.helpers.keys() & listed.features.keys():
        raise UserError(f"{listed.line_of(name)}It is under both features and helpers. Keep one.")
    return listed


def _for_every_entry(change: tuple[Place, Any], fields: Mapping[str, Any]) -> list[tuple[Place, Any]]:
    """A related table that is given anew is so for every entry that reads it."""
    match change[0], fields:
        case ("data", "related", name, "path" | "table" as field), {"data": {"related": dict(entries)}}:
            origins = {
                key: one.get("path") or one.get("table", key)
                for key, one in entries.items()
                if isinstance(one, dict)
            }
            named = [key for key, origin in origins.items() if name in (key, table_stem(key))]
            own = origins.get(name) or (named and origins[named[0]])
            if alike := [
                key
                for key, origin in origins.items()
                if origin is own or (isinstance(origin, str) and origin == own)
            ]:
                return [(("data", "related", key, field), change[1]) for key in alike]
    return [change]


def feature_list_text(fields: Mapping[str, Any], remarks: Mapping[str, str]) -> str:
    """``remarks`` become comments at the end of the features' lines. Empty sections are left out."""
    tree: dict[str, Any] = {"version": FEATURE_LIST_VERSION}
    tree |= {key: fields[key] for key in FeatureList.model_fields if fields.get(key)}
    for section in {"features", "helpers"} & tree.keys():
        tree[section] = CommentedMap({name: _on_one_line(entry) for name, entry in fields[section].items()})
    for name, remark in remarks.items():
        tree["features"].yaml_add_eol_comment(remark, name, column=0)
    if "representations" in tree:
        tree["representations"] = {
            label: {key: _on_one_line(value) for key, value in section.items()}
            for label, section in fields["representations"].items()
        }
    if "columns" in tree:
        tree["columns"] = _on_one_line(tree["columns"])
    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(tree, text)
    return _HEADER + text.getvalue()


def _on_one_line(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    styled = CommentedMap(value) if isinstance(value, dict) else YAML().seq(value)
    styled.fa.set_flow_style()
    return styled
