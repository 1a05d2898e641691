"""The definition of one function of the language. It imports nothing heavy, so that listing plugins stays quick."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

Type = Literal["number", "text", "time"]
# Plugins add the first two. An ``event`` function stands inside an aggregate, and a ``scale`` one serves the target.
Role = Literal["row", "aggregate", "event", "lookup", "series", "scale"]
# Parameters that are written into a formula as constants, and not computed.
WRITTEN = ("count", "place", "share", "span", "word", "phrase", "zone", "steps", "seasons")
SqlForm = str | Callable[..., str]
DIALECT_NAMES = ("duckdb", "postgres", "sqlite", "spark")


@dataclass(frozen=True, eq=False)
class Function:
    """All that autofs knows of a function of the expression language.

    Parameters
    ----------
    name : str
        What formulas call it. Saved pipelines hold formulas as text, so it keeps its meaning for good.
    parameters : sequence of str
        The type of each argument: ``number``, ``text``, ``time``, ``any``, or several, as in ``number|time``. Constants
        come last: a ``count`` from 1 to 1,000, a ``share`` from 0 to 1, a ``span`` such as ``30d``, or a ``phrase``.
    sentence : str
        What it gives, in plain words, with ``{0}`` and so on for its arguments.
    example : str
        A formula that uses it.
    role : {"row", "aggregate"}
        An aggregate takes one value of a source's rows, and gives a statistic of those in a window.
    polars : callable
        From a polars expression for each argument, or the constant, to the result's. An aggregate's is given the
        window's values that are not missing.
    sql : str, or dict by dialect
        An SQL expression with ``{0}`` and so on. An aggregate's is quicker with ``{over}`` after each call, which
        makes that a window function. A dialect that the dict lacks is not supported.
    value : callable, optional
        The same for single Python values, which makes one row quick.
    result : {"number", "text", "time", "same"}
        ``same`` is the type of the first argument.
    named : str, optional
        The pattern of a feature's name.
    empty : float, optional
        What an aggregate gives for no rows. By default it is missing.
    timed : bool
        An aggregate that also reads each event's age in days: as the second argument of ``polars``, and as ``{age}``.
    repeats : bool
        The last parameter may come again.
    strict : bool
        A missing argument gives a missing result, so ``value`` is never given one.
    compute, window
        How the bundled functions use the core's own kernels, and an aggregate's fixed window.

    Examples
    --------
    >>> Function("twice", ["number"], "twice {0}", "twice(x)", polars=lambda x: 2 * x, sql="2 * {0}").role
    'row'
    """

    name: str
    parameters: Sequence[str]
    sentence: str
    example: str
    _: KW_ONLY
    role: Role = "row"
    polars: Any = None
    sql: SqlForm | Mapping[str, SqlForm] | None = None
    value: Callable[..., Any] | None = None
    result: Literal["number", "text", "time", "same"] = "number"
    named: str | None = None
    empty: float | None = None
    timed: bool = False
    repeats: bool = False
    strict: bool = True
    compute: Any = None
    window: Any = None

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]*", self.name):
            raise ValueError(f"{self.name!r} is no function's name: use lower-case letters, digits and '_'")
        types = {*get_args(Type), "any", "table", *WRITTEN}
        if isinstance(self.parameters, str) or not all({*one.split("|")} <= types for one in self.parameters):
            raise ValueError(f"{self.name}: parameters is a list of {', '.join(sorted(types))}")
        computed = [one for one in self.parameters if one not in WRITTEN]
        if not computed or list(self.parameters[: len(computed)]) != computed:
            raise ValueError(f"{self.name}: it takes at least one value, and constants come last")
        if self.role not in get_args(Role) or (self.role == "aggregate" and computed[1:]):
            raise ValueError(f"{self.name}: the role is row, or aggregate with one value")
        if self.role in ("row", "aggregate") and not callable(self.polars):
            raise ValueError(f"{self.name}: give its polars form, as a function of expressions")
        if isinstance(self.sql, Mapping) and not {*self.sql} <= {*DIALECT_NAMES}:
            raise ValueError(f"{self.name}: the dialects are {', '.join(DIALECT_NAMES)}")

    @property
    def constants(self) -> int:
        """How many of the last arguments are written into the formula."""
        return sum(one in WRITTEN for one in self.parameters)

    def sql_in(self, dialect: str) -> SqlForm | None:
        return self.sql.get(dialect) if isinstance(self.sql, Mapping) else self.sql
