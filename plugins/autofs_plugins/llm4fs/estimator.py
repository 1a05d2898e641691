"""The LLM4FS selector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from autofs.plugin import Context
from autofs_plugins import supervised
from autofs_plugins._limits import COUNT, SHARE, check_limits, one_of, whole
from autofs_plugins._llm.briefing import describe_columns, describe_task, with_words
from autofs_plugins._llm.client import Client, Settings
from autofs_plugins.llm4fs import evidence, fusion
from autofs_plugins.llm4fs.interview import Interview
from autofs_plugins.llm4fs.prompts import METHODS, Material
from autofs_plugins.supervised.ranker import Ranker, count_classes
from autofs_plugins.supervised.sample import draw

_PARTNERS = {spec.name: spec for spec in supervised.selector()}
_ROWS_FOR_THE_WEIGHT = 6_000
_LIMITS = {
    "mode": one_of("text", "hybrid", "grounded", "fused"),
    "method": one_of(*METHODS),
    "rows": COUNT,
    "partner": one_of(*_PARTNERS),
    "weight": SHARE | one_of("auto"),
    "batch_size": whole(3),
    "context_tokens": COUNT,
}


@dataclass(eq=False, repr=False)
class LLM4FS(Ranker):
    """Keep the columns that a language model scores highest.

    The method is from Li and Xiu, "LLM4FS: Leveraging Large Language Models for Feature Selection and How to
    Improve It" (2025). Departures: the prompts are our own, the columns are shuffled, the sample comes from
    training rows alone, wide tables go in batches, and the modes ``grounded`` and ``fused`` are new.

    Parameters
    ----------
    k : int, optional
        How many columns to keep. The default is half.
    model, api_base : str
        The model as litellm names it, and the address of your own server. Keys come from the environment.
    mode : {"text", "hybrid", "grounded", "fused"}
        ``text`` sends names and descriptions. ``hybrid`` adds ``rows`` rows, and asks the model to apply
        ``method``. ``grounded`` adds statistics. ``fused`` blends the ``text`` ranking with ``partner``'s.
    method : {"random_forest", "forward", "backward", "rfe", "mrmr", "mutual_info"}
        The method that ``hybrid`` asks the model to apply.
    rows : int
        How many training rows ``hybrid`` sends.
    partner : {"tree_importance", "lasso", "mrmr", "mutual_info", "forward", "backward", "rfe"}
        The data-driven selector in ``fused``.
    weight : float or "auto"
        The model's share in ``fused``. ``"auto"`` gives it a share only if that helps on inner folds.
    description, descriptions : str, dict
        Words on the task and on each column. In a run they come from the recipe's ``data``.
    batch_size, context_tokens : int
        The most columns, and the most tokens of prompt and answer, in one request.
    temperature, max_tokens, reasoning_effort
        Passed to the model. ``max_tokens`` counts its thinking too, so by default there is none, or 8,192 under
        ``max_cost``. ``reasoning_effort="none"`` turns thinking off where the model allows it.
    timeout : float
        The most seconds for one whole call.
    reply_format : {"json", "schema", "text"}
        What the server is asked to enforce. ``schema`` keeps a small local model to the form, and ``text``
        serves a server that refuses ``response_format``.
    cache : path, optional
        The folder of replies. The default is ``~/.cache/autofs/llm``.
    max_calls, max_cost : int, float
        Caps on HTTP requests and on dollars, for the whole run. With ``max_calls=0`` only the cache answers.
    dry_run : bool or path
        Write the requests to this folder (``llm-requests`` for True) and stop, with nothing sent.
    cv, random_state, context
        Filled by the core.

    Attributes
    ----------
    scores_ : array
        From 0 to 1, for each column.
    reasons_ : dict
        The model's reason for each column's score.
    weight_ : float
        The model's share in ``scores_``.
    usage_ : dict
        The calls, tokens and dollars of this fit. An unknown cost is NaN.

    Examples
    --------
    >>> import tempfile
    >>> from autofs.plugin import UserError
    >>> X = pl.DataFrame({"age": [30, 60, 45], "shoe_size": [41, 38, 44]})
    >>> with tempfile.TemporaryDirectory() as folder:  # doctest: +ELLIPSIS
    ...     try:
    ...         LLM4FS(1, model="deepseek/deepseek-flash", dry_run=folder).fit(X, ["no", "yes", "no"])
    ...     except UserError as stop:
    ...         print(stop)
    Dry run: nothing was sent. The 1 opening request(s) of this fit are in ...
    """

    k: int | None = None
    _: KW_ONLY
    model: str | None = None
    api_base: str | None = None
    mode: str = "text"
    method: str = "random_forest"
    rows: int = 200
    partner: str = "tree_importance"
    weight: float | str = "auto"
    description: str = ""
    descriptions: Mapping[str, str] | None = None
    batch_size: int = 60
    context_tokens: int = 60_000
    temperature: float = 0.0
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    reply_format: str = "json"
    timeout: float = 300.0
    cache: str | Path | None = None
    max_calls: int = 200
    max_cost: float | None = None
    dry_run: bool | str | Path = False
    cv: Any = None
    random_state: Any = 0
    context: Context | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Ask the model. Raises ``UserError`` if it gives no usable ranking."""
        settings = Settings.of(self)
        check_limits(self, _LIMITS)
        target = getattr(y, "name", None)
        frame, y, context = self._read(X, y)
        context = with_words(context, frame, self.description, self.descriptions)
        context = replace(context, target=context.target or (str(target) if target else None))
        if not hasattr(X, "columns") and not context.descriptions and self.mode in ("text", "fused"):
            context.warn("The columns have no names, so the model has nothing to judge. Pass a data frame.")
        client = Client(settings, context)
        interview = Interview(client, self._material(frame, y, context), context.warn)
        scores = interview.scores(self.batch_size, self.context_tokens)
        prior = np.array([scores[name] for name in frame.columns])
        self.scores_, self.weight_ = (
            self._fuse(prior, frame, y, context) if self.mode == "fused" else (prior, 1.0)
        )
        self.reasons_ = interview.reasons
        self.usage_ = dict(client.usage)
        return self

    def _material(self, frame: pl.DataFrame, y: np.ndarray, context: Context) -> Material:
        classes = count_classes(y, context)
        if context.held_out is not None:
            frame, y = frame.filter(~context.held_out), y[~context.held_out]
        columns = describe_columns(frame, context)
        cells: dict[str, list[Any]] = {}
        targets: list[Any] = []
        if self.mode == "grounded":
            figures = evidence.statistics(frame, y, classes, self._seed())
            columns = {name: column | figures[name] for name, column in columns.items()}
        elif self.mode == "hybrid":
            rows = evidence.sample_rows(y, classes, self.rows, self._seed())
            cells = {column.name: [evidence.cell(value) for value in column] for column in frame[rows]}
            labels = context.classes if classes else ()
            targets = [evidence.cell(labels[value] if labels else value) for value in y[rows].tolist()]
        basis = "text" if self.mode == "fused" else self.mode
        return Material(basis, self.method, describe_task(context), columns, cells, targets)

    def _fuse(
        self, prior: np.ndarray, frame: pl.DataFrame, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, float]:
        partner = _PARTNERS[self.partner].load()
        data = (
            partner(self.k, cv=self.cv, random_state=self.random_state, context=context).fit(frame, y).scores_
        )
        if self.weight != "auto":
            return fusion.blend(prior, data, float(self.weight)), float(self.weight)
        classes = count_classes(y, context)
        sample = draw(frame, y, classes, _ROWS_FOR_THE_WEIGHT, self._folds(y, classes), None, self._seed())
        inner = partner(random_state=self.random_state, context=replace(context, weights=None))

        def rank(rows: np.ndarray) -> np.ndarray:
            return inner.fit(frame[sample.rows[rows]], sample.y[rows]).scores_

        weight = fusion.choose_weight(prior, sample, rank, context)
        if weight == 0:
            context.warn(
                f"The ranking of {self.model} did not help on a fit's inner folds, so it got no weight "
                f"there: that result is {self.partner}'s alone."
            )
        return fusion.blend(prior, data, weight), weight
