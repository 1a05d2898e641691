"""The fields of a recipe. Their descriptions become the JSON Schema that editors show."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StrictBool,
    WrapValidator,
)

from autofs.own_code import OwnCode
from autofs.recipe.durations import duration, horizon_length
from autofs.table.io.options import ReadOptions
from autofs.terms import Kind, Task

DEFAULT_BUDGET = 120.0


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list) else [value]


def mapped(value: Any) -> Any:
    return {} if value is None else value


def _by_name(value: Any) -> Any:
    """Plugins without parameters may be given as one name, or as a list of names."""
    names = _listed(value)
    return dict.fromkeys(names) if all(isinstance(name, str) for name in names) else value


def _key_pairs(value: Any) -> Any:
    return value if isinstance(value, dict) else {str(name): name for name in _listed(value)}


def _path_or_frame(value: Any, check: Callable[[Any], Any]) -> Any:
    return value if hasattr(value, "collect_schema") or hasattr(value, "columns") else check(value)


def _tables_or_auto(value: Any, check: Callable[[Any], Any]) -> Any:
    return "auto" if isinstance(value, str) and _lower(value) == "auto" else check(value)


def _check_gap(gap: float | str) -> float | str:
    if (duration(gap) if isinstance(gap, str) else gap) < 0:
        raise ValueError("a gap cannot be negative")
    return gap


def _check_zone(zone: str | None) -> str | None:
    from autofs.table.calendar.zones import is_zone

    if zone is not None and not is_zone(zone):
        raise ValueError("write a time zone as Europe/Berlin, America/New_York or UTC")
    return zone


def _check_horizon(horizon: float | str | None) -> float | str | None:
    if horizon is not None and horizon_length(horizon)[0] <= 0:
        raise ValueError("a horizon is at least one step")
    return horizon


def _check_every(every: str | None) -> str | None:
    with suppress(ValueError):
        if every is None or ((found := horizon_length(every))[0] >= 1 and found[1] != "steps"):
            return every
    raise ValueError("write it as 6h, 1d, 2w, 1mo or 1q")


Names = Annotated[list[str], BeforeValidator(_listed)]
Parameters = Annotated[dict[str, Any], BeforeValidator(mapped)]
Plugins = Annotated[dict[str, Parameters], BeforeValidator(_by_name)]


def _in_order(levels: list[float]) -> list[float]:
    return sorted(set(levels))


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class Source(Section):
    path: Annotated[Path | None, WrapValidator(_path_or_frame)] = None
    """The table's file, relative to the recipe. From Python, a related table's may be a frame."""
    table: str | None = None
    """The table's name in data.database, in place of a path."""
    kinds: dict[str, Annotated[Kind, BeforeValidator(_lower)]] = {}
    """The kind of a column, where it should not be the one that autofs finds."""
    formats: dict[str, str] = {}
    """How a column is spelt: day_first, month_first, decimal_comma, decimal_point or a strftime pattern."""
    missing: Annotated[list[float | str], BeforeValidator(_listed)] = []
    """Further values that mean "missing", such as -200."""
    sheet: int | str | None = None
    """The workbook's sheet."""
    header: bool | None = None
    """Whether the first row names the columns."""
    separator: str | None = None
    """The character between the cells of a text file."""
    skip: Annotated[int, Field(ge=0)] | None = None
    """The lines above the table."""
    drop: Names = []
    """Columns to leave out."""

    def read_options(self) -> ReadOptions:
        return ReadOptions(sheet=self.sheet, header=self.header, separator=self.separator, skip=self.skip)


class RelatedTable(Source):
    to: str | None = None
    """The related table that it joins. By default it joins the main table."""
    keys: Annotated[dict[str, str], BeforeValidator(_key_pairs), Field(min_length=1)]
    """The columns that join it: a list of shared names, or a map from the other table's names to its own."""
    time: str | None = None
    """Its column that says when each row became known. Only strictly earlier rows are used."""


class Data(Source):
    how_to_get: str | None = None
    """A command or an address that the error quotes if the table's file is missing. It is never run."""
    target: str | None = None
    """The column to predict, or with data.entity a formula. Without one, columns are selected for clustering."""
    entity: str | None = None
    """A table of data.database, whose rows are asked about at each cut-off. The target then has a next span."""
    where: str | None = None
    """With data.entity, the condition that a row must meet at a cut-off, such as count(invoices, last 180d) > 0."""
    every: Annotated[str | None, AfterValidator(_check_every)] = None
    """With data.entity, the time between cut-offs, such as 1w or 1mo. By default it follows from the target's span."""
    as_of: str | None = None
    """With data.entity, only the labels that were finished by this time are used."""
    baseline: str | None = None
    """The formula that is used today. The verdict also says whether the pipeline beats it."""
    task: Annotated[Task | None, BeforeValidator(_lower)] = None
    """By default it is found from the target. With clustering, the target's labels only score the result."""
    positive: StrictBool | str | None = None
    """The class that counts as positive in a binary task."""
    time: str | None = None
    """A date or number that orders the rows. Every split then trains on the past and tests on the future."""
    gap: Annotated[float | str, AfterValidator(_check_gap)] = 0.0
    """How long a target takes to become known: a duration such as 7d, or a number if time is a number."""
    zone: Annotated[str | None, AfterValidator(_check_zone)] = None
    """The time zone whose days count, such as Europe/Berlin, where the times name none or are all in UTC."""
    horizon: Annotated[int | str | None, AfterValidator(_check_horizon)] = None
    """How far ahead to forecast: a number of steps, or a length such as 24h, 13w or 6mo."""
    series: Names = []
    """In a forecast, the columns that together name a series. With none, the table is one series."""
    observed: Names = []
    """In a forecast, the columns that are known only for the past. All others are taken to be known ahead."""
    absent: Annotated[Literal["zero", "unknown"] | None, BeforeValidator(_lower)] = None
    """In a forecast, what a step with no row means. By default it is found from the rows, or the run asks."""
    country: str | None = None
    """In a forecast, the country or region whose public holidays count, such as US or DE-BY."""
    quantiles: Annotated[
        list[Annotated[float, Field(gt=0, lt=1)]], BeforeValidator(_listed), AfterValidator(_in_order)
    ] = []
    """For a number to predict, the quantiles to give beside each prediction, such as [0.1, 0.9]."""
    group: str | None = None
    """A column whose values are never on both sides of a split."""
    split: Annotated[Literal["auto", "random"], BeforeValidator(_lower)] = "auto"
    """With no time, group or splits of your own: auto finds a stricter split where the rows need one."""
    allow: Names = []
    """Columns to keep although they look like a leak or a person's key. A related table's is TABLE.COLUMN."""
    validation: Annotated[Path | None, WrapValidator(_path_or_frame)] = None
    """A table with the same columns, whose rows give the verdict in place of the held-out fifth."""
    fold: str | None = None
    """A column that puts each row in a fold. Without validation rows, the last fold gives the verdict."""
    weight: str | None = None
    """A column of sample weights."""
    description: str = ""
    """The task in words, for plugins that ask a language model."""
    descriptions: dict[str, str] = {}
    """What each column means, for the same plugins."""
    database: str | None = None
    """A DuckDB or SQLite file, a folder of tables, or a PostgreSQL URL whose password is in PGPASSWORD."""
    related: Annotated[
        dict[str, RelatedTable], WrapValidator(_tables_or_auto, dict[str, RelatedTable] | Literal["auto"])
    ] = {}
    """Further tables by name, or auto to follow the database's foreign keys."""
    store_related: bool = True
    """Whether the related tables' rows are saved beside the pipeline. If not, they are given with the new rows."""

    @property
    def tables(self) -> dict[str, RelatedTable]:
        """The related tables, of which there are none until auto has been written out."""
        return {} if isinstance(self.related, str) else self.related

    @property
    def joining_keys(self) -> list[str]:
        """The main table's columns that the related tables join by."""
        return list(dict.fromkeys(key for one in self.tables.values() if one.to is None for key in one.keys))


class Search(Section):
    budget: Annotated[float, Field(gt=0)] | None = None
    """Seconds for the whole command. It is 120 if neither this nor trials is given."""
    trials: Annotated[int, Field(ge=1)] | None = None
    """The number of trials, the raw table included. Without a budget, the result is reproducible."""
    folds: Annotated[int, Field(ge=2, le=50)] | None = None
    """The number of folds. By default there are 2 to 8: more for a small table or a long budget."""
    rows: Annotated[int, Field(ge=100)] | None = None
    """The most rows that trials use. By default it follows from the budget. The refit uses all rows."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The seed of every random choice."""
    require: Names = []
    """Plugins and own features that the saved pipeline must use, whatever the verdict."""
    max_features: Annotated[int, Field(ge=1)] | None = None
    """The most columns that may come out, raw ones included."""
    exportable: bool = False
    """Use only representations whose features export to SQL and Python."""
    sampler: Annotated[Literal["tpe", "random"], BeforeValidator(_lower)] = "tpe"
    """tpe tries each plugin in turn and then lets Optuna's TPE choose. random draws every trial blindly."""
    patience: Annotated[int, Field(ge=1)] = 10
    """Under a budget, stop once this many trials in a row, after the opening moves, find nothing better."""
    jobs: Annotated[int, Field(ge=0, le=256)] | None = None
    """Worker processes. 0 runs trials in the calling process, where nothing can stop a plugin that hangs."""
    cluster: str | None = None
    """The address of a Dask scheduler that runs the trials."""
    memory: Annotated[float, Field(gt=0)] | None = None
    """Gigabytes that the local workers may use together. By default, 60% of what is free."""
    timeout: Annotated[float, Field(gt=0)] = 3600.0
    """The most seconds that one fold of one trial, or one final fit, may take."""


class Compare(Section):
    sizes: Annotated[list[Annotated[int | float, Field(gt=0)]], BeforeValidator(_listed)] = []
    """Numbers of columns, or shares of them written with a decimal point. By default 0.1, 0.2 … 1.0."""
    splits: Annotated[int, Field(ge=2, le=100)] = 5
    """The number of splits."""


class Recipe(Section):
    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    """The version of the recipe format."""
    data: Data
    """The table, and what to predict."""
    plugins: Names = []
    """Python files, relative to the recipe, or modules, with hooks and metrics of your own. They are run."""
    features: Annotated[dict[str, str], BeforeValidator(mapped)] = {}
    """Your own formulas, by name. Each is tested as generated ones are, and generators can build on it."""
    representations: Plugins | None = None
    """The search turns each on or off. With neither this nor selectors, every offline plugin takes part."""
    selectors: Plugins | None = None
    """The search picks one, or none."""
    evaluator: Annotated[Plugins, Field(max_length=1)] = {}
    """The model that ranks the trials, with its metric. By default lightgbm, or clustering with no target."""
    search: Annotated[Search, BeforeValidator(mapped)] = Search()
    """The limits of the search."""
    compare: Annotated[Compare, BeforeValidator(mapped)] = Compare()
    """The sizes and splits of autofs compare."""
    _where: Mapping[tuple[str, ...], str] = PrivateAttr({})
    _own: OwnCode = PrivateAttr(default_factory=OwnCode)

    @property
    def own(self) -> OwnCode:
        """What ``plugins`` holds, and what was given from Python."""
        return self._own

    def where(self, *place: str) -> str:
        """The file and line of a field, to start a message with. It is empty if no file gave the field."""
        return self._where.get(place, "")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and vars(self) == vars(other)

    @property
    def budget(self) -> float | None:
        return self.search.budget or (None if self.search.trials else DEFAULT_BUDGET)
