"""From YAML and ``--set`` to a checked recipe, with the line of each mistake, and back to YAML."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from datetime import date
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from autofs.errors import UserError, nearest
from autofs.own_code import OwnCode
from autofs.recipe.options import RecipeError, resolve
from autofs.recipe.plugin_files import from_modules, is_file
from autofs.recipe.schema import Data, Recipe, Source
from autofs.table.io.addresses import check_address, is_url
from autofs.table.io.sources import read_text

_MAX_BYTES = 2_000_000
_MAX_DEPTH = 16
_MAX_VALUES = 200_000
# YAML would read a lone | or - as structure, and cut "Order #" at the comment.
_NOT_YAML = re.compile(r"""\W|(?!\s*[\[{"']).*#.*""")

NO_OWN_SPLITS = (
    "A forecast is judged on its last horizons, so it takes no validation rows or folds of your own."
)

Place = tuple[str, ...]
Model = TypeVar("Model", bound=BaseModel)


def load_recipe(path: Path, settings: Iterable[str] = ()) -> Recipe:
    """Read a recipe, apply ``KEY=VALUE`` settings, and check it against the installed plugins."""
    lines: dict[Place, int] = {}
    fields = parse_yaml(read_yaml_text(path, "recipe", "For a table, use autofs fit."), str(path), lines)
    if not isinstance(fields, dict):
        raise UserError(
            f"{path} is not a recipe, which starts with a section 'data:'. For a table, use autofs fit."
        )
    changes = [read_setting(setting) for setting in settings]
    recipe = make_recipe(fields, changes, line_prefixes(str(path), lines, changes), path.parent)
    if not (recipe.data.path or recipe.data.table or recipe.data.entity):
        raise UserError(f"{path} names no table. Add 'path:' under 'data:'.")
    resolve_paths(recipe.data, path.parent, {place for place, _ in changes})
    return recipe


def read_yaml_text(path: Path, what: str, advice: str) -> str:
    if not path.is_file():
        raise UserError(f"There is no {what} at {path}. Check the path. {advice}")
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is over {_MAX_BYTES // 10**6} MB, too large for a {what}. {advice}")
    try:
        return read_text(path)
    except UnicodeError:
        raise UserError(f"{path} is not text, so it is no {what}. {advice}") from None


def line_prefixes(
    source: str, lines: Mapping[Place, int], changes: Iterable[tuple[Place, Any]]
) -> dict[Place, str]:
    """How the message of a mistake starts, at each place that still has the file's value."""
    changed = {place for place, _ in changes}
    return {place: f"{source}, line {line}: " for place, line in lines.items() if place not in changed}


def resolve_paths(data: Data, folder: Path, typed: Collection[Place] = ()) -> None:
    """Make the files absolute. One that was ``typed`` on the command line is relative to where it was typed."""

    def resolved(path: Path, *place: str) -> Path:
        return ((Path.cwd() if place in typed else folder) / path.expanduser()).resolve()

    for place, table in _sources(data).items():
        table.path = table.path and resolved(table.path, *place, "path")
    if isinstance(data.validation, Path):
        data.validation = resolved(data.validation, "data", "validation")
    if data.database and not is_url(data.database):
        data.database = str(resolved(Path(data.database), "data", "database"))


def _sources(data: Data) -> dict[Place, Source]:
    return {("data",): data, **{("data", "related", name): table for name, table in data.tables.items()}}


def _check_question(data: Data) -> None:
    if data.entity is None:
        for name in (name for name in ("where", "every", "as_of") if getattr(data, name) is not None):
            raise RecipeError(
                ("data", name), f"data.{name} belongs to a question. Name its table with --entity."
            )
        return
    for name in (
        name for name in ("path", "table", "horizon", "validation", "fold") if getattr(data, name) is not None
    ):
        message = f"With data.entity, autofs makes the rows from data.database, so it takes no data.{name}."
        raise RecipeError(("data", name), message)
    if data.database is None or data.target is None:
        message = "data.entity needs data.database, and a target such as count(invoices, next 60d) = 0."
        raise RecipeError(("data", "entity"), message)
    data.related = data.related or "auto"  # type: ignore[assignment]


def _check_sources(data: Data) -> None:
    _check_question(data)
    for place, table in _sources(data).items():
        if table.path is not None and table.table is not None:
            raise RecipeError(place, f"{'.'.join(place)} has both a path and a table. Keep one.")
        if table is not data and table.path is None and table.table is None:
            if data.database is None:
                raise RecipeError(place, f"The recipe needs {'.'.join(place) + '.path'!r}. Add it.")
            table.table = place[-1]
        if table.table is not None and data.database is None:
            raise RecipeError(place, f"{'.'.join(place)}.table needs data.database. Add it, or give a path.")
    if data.horizon is not None and (data.validation is not None or data.fold):
        raise RecipeError(("data", "horizon"), NO_OWN_SPLITS)
    if isinstance(data.related, str) and data.database is None:
        raise RecipeError(
            ("data", "related"), "related: auto needs data.database. Add it, or list the tables."
        )


def make_recipe(
    fields: Mapping[str, Any],
    changes: Iterable[tuple[Place, Any]] = (),
    where: Mapping[Place, str] = {},
    folder: Path = Path(),
    own: OwnCode | None = None,
) -> Recipe:
    """Check a recipe's fields, after ``changes``. ``where`` starts the message of a mistake at each place.

    Plugin files are in ``folder``. With ``own``, they have been read already.
    """
    changes = list(changes)
    try:
        recipe = _checked(apply_changes(fields, changes))
        recipe.plugins = plugin_paths(recipe.plugins, Path() if ("plugins",) in dict(changes) else folder)
        recipe._own = from_modules(recipe.plugins) if own is None else own
        recipe = resolve(recipe)
    except RecipeError as error:
        raise UserError(where.get(error.place, "") + str(error)) from None
    recipe._where = where
    return recipe


def plugin_paths(names: Iterable[Any], folder: Path = Path()) -> list[str]:
    return [
        str((folder / Path(one).expanduser()).resolve()) if is_file(str(one)) else str(one) for one in names
    ]


def read_data(fields: Mapping[str, Any], settings: Iterable[str]) -> Data:
    """The section ``data`` after ``KEY=VALUE`` settings, for a command that uses no plugin."""
    return _checked(apply_changes({"data": fields}, map(read_setting, settings))).data


def recorded_data(path: Path) -> Data:
    """The section ``data`` of a run's recipe. None of its plugins is loaded."""
    fields = parse_yaml(read_yaml_text(path, "recipe", "Name a run's folder."), str(path), {})
    data = read_data(fields.get("data") if isinstance(fields, dict) else None, ())  # type: ignore[arg-type]
    resolve_paths(data, path.parent)
    return data


def read_place(key: str) -> Place:
    place = tuple(key.strip().split("."))
    # Below these fields stands one column's name, which may hold dots.
    for depth in (2, 4):
        if place[0] == "data" and place[depth - 1 : depth] in (("kinds",), ("formats",), ("descriptions",)):
            place = (*place[:depth], ".".join(place[depth:])) if place[depth:] else place
    if place[0] == "features" and place[1:]:
        return (place[0], ".".join(place[1:]))
    return place


def read_setting(setting: str) -> tuple[Place, Any]:
    """The place and value of ``a.b.c=VALUE``. The value is YAML."""
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise UserError(f"--set takes KEY=VALUE, such as search.budget=30, not {setting!r}.")
    place = read_place(key)
    # A formula may begin with a quoted name.
    if _NOT_YAML.fullmatch(text) or (place[0] == "features" and place[1:]):
        return place, text
    try:
        return place, parse_yaml(text, f"--set {key}", {})
    except UserError:
        if text.lstrip().startswith(("[", "{")):
            raise
        # Plain text that YAML reserves, such as a strftime pattern.
        return place, text


def apply_changes(fields: Mapping[str, Any], changes: Iterable[tuple[Place, Any]]) -> dict[str, Any]:
    changed = deepcopy(dict(fields))
    for place, value in changes:
        section = changed
        for key in place[:-1]:
            inner = section.get(key)
            if not isinstance(inner, dict):
                names = [] if inner is None else inner if isinstance(inner, list) else [inner]
                section[key] = dict.fromkeys(map(str, names))
            section = section[key]
        section[place[-1]] = value
        # Elsewhere null is a value: a plugin with no parameters, or a parameter that is None.
        if value is None and place[0] in ("data", "search", "compare") and place[1:]:
            del section[place[-1]]
    return changed


def dumped(recipe: Recipe) -> dict[str, Any]:
    """The fields that are not at their defaults, as JSON values. A table that is a frame has no path."""
    frames = {name: {"path"} for name, one in recipe.data.tables.items() if not isinstance(one.path, Path)}
    exclude: Any = {"data": {"related": frames}}
    exclude["data"] |= {} if isinstance(recipe.data.validation, Path) else {"validation": True}
    return recipe.model_dump(mode="json", exclude_defaults=True, exclude=exclude)


def to_yaml(recipe: Recipe) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.dump({"version": recipe.version, **dumped(recipe)}, text)
    return text.getvalue()


def _checked(fields: Mapping[str, Any]) -> Recipe:
    recipe = validate(Recipe, fields)
    _check_sources(recipe.data)
    return recipe


def validate(model: type[Model], fields: Mapping[str, Any]) -> Model:
    """Raises ``RecipeError`` for the first mistake."""
    # First, since the message of any other mistake may quote the address.
    if isinstance(data := fields.get("data"), Mapping):
        check_address(str(data.get("database")))
    try:
        return model.model_validate(fields)
    except ValidationError as failure:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        error = min(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
    place = _known_part(fields, error["loc"])
    if error["type"] == "extra_forbidden":
        valid = _section_at(model, place[:-1]).model_fields
        raise RecipeError(place, f"Unknown key {'.'.join(place)!r}. {nearest(place[-1], valid)}")
    if error["type"] == "missing":
        raise RecipeError(place, f"The recipe needs {'.'.join(map(str, error['loc']))!r}. Add it.")
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise RecipeError(place, f"{'.'.join(place)} cannot be {str(error['input'])[:60]!r}: {problem}.")


def _known_part(fields: Any, location: tuple[int | str, ...]) -> Place:
    """pydantic's location, in the keys that the user wrote."""
    place: list[str] = []
    for key in location:
        # The name of a union's member may stand between two keys.
        if isinstance(fields, Mapping) and key in fields:
            place.append(str(key))
            fields = fields[key]
    return tuple(place)


def _section_at(model: Any, place: Place) -> type[BaseModel]:
    for key in place:
        model = model.model_fields[key].annotation if hasattr(model, "model_fields") else get_args(model)[1]
        model = get_args(model)[0] if isinstance(model, UnionType) else model
    return model


def parse_yaml(text: str, source: str, lines: dict[Place, int]) -> Any:
    """Plain values. ``lines`` is filled with the line of each key."""
    too_deep = UserError(f"{source} nests more than {_MAX_DEPTH} levels deep. Flatten it.")
    yaml = YAML()
    yaml.max_depth = 2 * _MAX_DEPTH
    try:
        tree = yaml.load(text)
    except RecursionError:
        raise too_deep from None
    except MarkedYAMLError as error:
        if "depth" in (error.problem or ""):
            raise too_deep from None
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in (error.problem or "") else ""
        hint += " It holds a no-break space: use a plain one." * ("\xa0" in text)
        raise UserError(f"{source}{line}: this is not valid YAML: {error.problem}.{hint}") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{source} is not valid YAML: {error}") from None
    count = 0

    def plain(node: Any, place: Place) -> Any:
        nonlocal count
        count += 1
        if len(place) > _MAX_DEPTH:
            raise too_deep
        if count > _MAX_VALUES:
            raise UserError(f"{source} holds more than {_MAX_VALUES:,} values once its aliases are expanded.")
        if isinstance(node, Mapping):
            for key, position in (node.lc.data or {}).items():  # type: ignore[attr-defined]
                lines[(*place, str(key))] = position[0] + 1
            return {str(key): plain(value, (*place, str(key))) for key, value in node.items()}
        if isinstance(node, list):
            return [plain(value, (*place, str(i))) for i, value in enumerate(node)]
        if node is None or isinstance(node, bool | ScalarBoolean):
            return None if node is None else bool(node)
        for kind in (int, float, str):
            if isinstance(node, kind):
                return kind(node)
        if isinstance(node, date):
            return str(node)
        raise UserError(f"{source}: {'.'.join(place)} has a YAML tag. A recipe holds plain values only.")

    return plain(tree, ())
