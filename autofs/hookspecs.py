"""The four hooks. A plugin implements any of them in a module named by an ``autofs`` entry point.

No hook takes an argument. All but ``functions`` return a list of ``Spec``. The class that a spec names is a
scikit-learn estimator. Where its constructor has these parameters, the core fills them:

``k``             how many columns a selector keeps
``cv``            a list of ``(train, test)`` index arrays over the rows being fitted. They respect groups and
                  time, so with time the earliest rows are in no test part.
``random_state``  the run's seed
``n_jobs``        the threads that this fit may use
``context``       a ``Context``: the task, the columns' kinds, the time allowed, and more

``y`` holds floats for regression and the codes 0, 1, … for classes. It is ``None`` for clustering.

What must outlive the run is saved without pickle. Define ``get_state()``, returning a dict of JSON values,
NumPy arrays and polars frames, and ``set_state(state)``, which restores it on an instance built with the
recipe's parameters. Without them the estimator is saved with skops.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from autofs.language.function import Function
    from autofs.plugin.spec import Spec

hookspec = pluggy.HookspecMarker("autofs")


@hookspec
def representation() -> list[Spec]:
    """Transformers that make new columns.

    ``fit_transform(X, y)`` and ``transform(X)`` return the new columns alone, as an array or a frame, and
    may return none. One that learns from the target cross-fits in ``fit_transform``. A row's features depend
    on that row and on fitted state only. Those of the stage ``combine`` also see the columns of ``extract``.

    One of the stage ``member`` has ``fit(windows)`` and ``predict(windows)`` instead. The second gives a row of
    forecasts for each window, in the target's units. ``reads_`` names the columns that it reads beside the target.

    Optional: ``get_feature_names_out()``; ``formulas_``, a description of each column in order; and
    ``reasons_``, a dict from column name to a sentence for the report.
    """
    raise NotImplementedError


@hookspec
def selector() -> list[Spec]:
    """Selectors that pick among raw and new columns.

    After ``fit(X, y)``, ``get_support()`` is a mask over the columns of ``X``. One that ranks sets
    ``scores_``, higher for better columns. Optional: ``reasons_``, as above.
    """
    raise NotImplementedError


@hookspec
def evaluator() -> list[Spec]:
    """Models that score a set of columns, and then predict for new rows.

    After ``fit(X, y)``, with ``sample_weight`` if the run has weights, ``predict_proba(X)`` serves classes
    and ``predict(X)`` regression. Optional: ``feature_importances_``, one for each column of ``X``, which
    the report shows and ``max_features`` needs; ``refit_params_``, the parameters with which ``autofs refit`` repeats
    a fit that a deadline cut short; and ``lightgbm_models()``, for ``export --predict``.

    For clustering with the metric ``acc`` or ``nmi``, ``predict`` gives cluster numbers, one column for
    each restart. With ``neighbour_error``, ``y`` is the matrix of all raw columns and ``predict`` estimates it.
    """
    raise NotImplementedError


@hookspec
def functions() -> list[Function]:
    """Functions of one row, and aggregates, for the expression language.

    Each then works in every formula, on newer events and in SQL. The plugins ``related`` and ``history`` try each
    aggregate that takes no constant. A saved pipeline that calls one names the plugin that it needs.
    """
    raise NotImplementedError
