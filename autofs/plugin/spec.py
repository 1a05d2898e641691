"""What a plugin tells the core about one method."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, get_args

from autofs.plugin.spaces import Space
from autofs.terms import FEATURE_KINDS, KINDS, TASKS, Kind, Task

API_VERSION = 1
Input = Literal["matrix", "unscaled", "codes", "frame", "one_hot", "pandas"]
Stage = Literal["extract", "member", "combine"]


@dataclass(frozen=True)
class Spec:
    """A method's name, class and needs. It is light: the class is imported on first use.

    Parameters
    ----------
    name : str
        The name in recipes and on the command line.
    estimator : str, class or estimator
        The class, as ``"package.module:Class"``. Without a package, the class itself, or an estimator to copy.
    space : dict
        The constructor parameters that the search chooses, each an ``Int``, ``Float`` or ``Choice``.
    params : dict
        Constructor parameters with a fixed value.
    description : str
        One line for ``autofs plugins``.
    input : {"matrix", "unscaled", "codes", "frame", "one_hot", "pandas"}
        ``matrix`` is a complete, standardised float array with one column for each input column.
        ``unscaled`` is the same in the columns' own units, with categories as codes from 0 and times as
        seconds. ``codes`` is that with missing values left as NaN. ``frame`` is the typed polars frame, and
        ``pandas`` the same in pandas. ``one_hot`` is ``matrix`` with flags for a category's 50 commonest values.
    kinds : sequence of str
        The kinds of column that it is given. It is skipped on a table that has none of them.
    tasks : sequence of str
        The tasks that it serves.
    cost : float
        Rough time of one fit, where LightGBM's on the same rows is 1. Cheap methods are tried first.
    needs_target : bool
        It cannot run without a target.
    needs_time : bool
        It needs ``data.time``, and may look at strictly earlier rows. It is called as ``transform(X, y)``,
        with the new rows' targets where they are known and NaN elsewhere.
    needs_related : bool
        It needs the recipe's related tables.
    needs_horizon : bool
        It serves forecasts alone, and its formulas may use the functions of series.
    reads_sources : bool
        Its formulas may read any related table, past or series that the run has, so it is also given the keys and the
        time that place a row.
    needs_network : bool
        It calls another machine, so it runs only where a recipe names it.
    only_where_named : bool
        It is left out of the default search for another reason, such as being a paper's baseline.
    is_floor : bool
        It is there for comparison, as random columns are, so the search tries it last.
    is_linear : bool
        An evaluator that is linear in its columns, for which candidates are screened against a linear model. A
        representation that says so serves such evaluators alone.
    learns_nothing : bool
        A representation whose columns follow from each raw row alone. It is computed once for all folds, with no
        target. Its input is ``frame`` or ``pandas``.
    stage : {"combine", "extract", "member"}
        A representation that brings in what the typed table does not show, such as related tables or history, says
        ``extract``. Those that ``combine`` are given the extracted columns beside the raw ones. A ``member`` makes
        no column: it forecasts the target from ``Windows``, and is averaged with the evaluator.
    environment : dict
        For a parameter, the environment variable that its class lets overrule it. A comparison records that value.
    api : int
        The version of the plugin interface that it was written for.

    Examples
    --------
    >>> from autofs.plugin import Int
    >>> Spec("pca", "sklearn.decomposition:PCA", space={"n_components": Int(2, 4)}).load().__name__
    'PCA'
    """

    name: str
    estimator: Any
    space: Mapping[str, Space] = field(default_factory=dict)
    _: KW_ONLY
    params: Mapping[str, Any] = field(default_factory=dict)
    description: str = ""
    input: Input = "matrix"
    kinds: Sequence[Kind] = FEATURE_KINDS
    tasks: Sequence[Task] = TASKS
    cost: float = 1.0
    needs_target: bool = False
    needs_time: bool = False
    needs_related: bool = False
    needs_horizon: bool = False
    reads_sources: bool = False
    needs_network: bool = False
    only_where_named: bool = False
    is_floor: bool = False
    is_linear: bool = False
    learns_nothing: bool = False
    stage: Stage = "combine"
    environment: Mapping[str, str] = field(default_factory=dict)
    api: int = API_VERSION

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]*", self.name):
            raise ValueError(f"{self.name!r} is no plugin name: use letters, digits, '_' and '-'")
        if not (":" in self.estimator if isinstance(self.estimator, str) else hasattr(self.estimator, "fit")):
            raise ValueError(f"{self.name}: give a class that has fit, or its name as 'package.module:Class'")
        if self.learns_nothing and self.input not in ("frame", "pandas"):
            raise ValueError(
                f"{self.name}: learns_nothing needs the input frame or pandas, since others are fitted"
            )
        if self.input not in get_args(Input):
            raise ValueError(f"{self.name}: input is one of {get_args(Input)}, not {self.input!r}")
        if self.stage not in get_args(Stage):
            raise ValueError(f"{self.name}: stage is one of {get_args(Stage)}, not {self.stage!r}")
        if self.stage == "member" and not self.needs_horizon:
            raise ValueError(f"{self.name}: a member serves forecasts, so it says needs_horizon=True")
        if unknown := [*(set(self.kinds) - set(KINDS)), *(set(self.tasks) - set(TASKS))]:
            raise ValueError(f"{self.name}: unknown kinds or tasks {sorted(unknown)}")
        if loose := [key for key, space in self.space.items() if not isinstance(space, Space)]:
            raise ValueError(f"{self.name}: the space of {loose[0]!r} must be an Int, a Float or a Choice")

    def load(self) -> Any:
        """Import the class."""
        if isinstance(self.estimator, str):
            return resolve_name(self.estimator)
        return self.estimator if isinstance(self.estimator, type) else type(self.estimator)
