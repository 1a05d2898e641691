"""Estimators as skops files: which types they may hold, and how a user's own are found again by name alone."""

from __future__ import annotations

import inspect
import io
import json
import pickle
import sys
import zipfile
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.storage.archive import check_size

# A saved file names a user's classes and functions as members of this module, wherever they were defined.
_SUPPLIED = "autofs_supplied"
_CODE: ContextVar[Mapping[str, Any]] = ContextVar("code")
_BOOSTING = ("lightgbm", "xgboost", "catboost")
# The containers of numbers, and the plain functions, that estimators of these libraries keep.
_PLAIN = """builtins.object collections.OrderedDict collections.defaultdict lightgbm.basic.Booster numpy.dtype
    numpy.mean numpy.median scipy._lib.array_api_compat.numpy._aliases.asarray scipy.interpolate._bsplines.BSpline
    sklearn.calibration._CalibratedClassifier sklearn.cluster._bisect_k_means._BisectingTree
    sklearn.cluster._kmeans._kmeans_single_lloyd sklearn.compose._column_transformer.make_column_selector
    sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor sklearn.neighbors._ball_tree.BallTree
    sklearn.neighbors._kd_tree.KDTree sklearn.tree._tree.Tree sklearn.utils._bunch.Bunch xgboost.core.Booster"""
_PLAIN_MODULES = """sklearn._loss._loss sklearn._loss.link sklearn._loss.loss sklearn.metrics._dist_metrics
    sklearn.feature_selection._mutual_info sklearn.feature_selection._univariate_selection sklearn.metrics._scorer
    sklearn.metrics._classification sklearn.metrics._ranking sklearn.metrics._regression
    sklearn.model_selection._split sklearn.neural_network._stochastic_optimizers"""


class _Supplied(type(sys)):  # type: ignore[misc]
    def __getattr__(self, name: str) -> Any:
        try:
            return _CODE.get()[name]
        except LookupError:
            raise AttributeError(name) from None


def dump(estimator: Any, plugin: str, code: Mapping[str, Any]) -> tuple[bytes, list[str]]:
    """The file, and the names in ``code`` that it needs."""
    from skops.io import dumps

    content, needs = dumps(_swapped(estimator, _as_plain) if code else estimator), set[str]()

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        name = node.get("__class__")
        if isinstance(name, str) and name in code and node.get("__module__") == code[name].__module__:
            needs.add(name)
            return node | {"__module__": _SUPPLIED}
        return node

    if code:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            for member in old.namelist():
                data = old.read(member)
                is_schema = member == "schema.json"
                new.writestr(member, json.dumps(json.loads(data, object_hook=renamed)) if is_schema else data)
        content = buffer.getvalue()
    _trusted_types(content, plugin, None if code else type(estimator), code)
    return content, sorted(needs)


def load(content: bytes, plugin: str, own: Any, code: Mapping[str, Any]) -> Any:
    """``own`` is an installed plugin's class."""
    from skops.io import loads

    check_size(content)
    trusted = _trusted_types(content, plugin, own, code)
    sys.modules.setdefault(_SUPPLIED, _Supplied(_SUPPLIED))
    token = _CODE.set(code)
    try:
        estimator = loads(content, trusted=trusted)
    finally:
        _CODE.reset(token)
    return _swapped(estimator, _as_table) if code else estimator


def _trusted_types(content: bytes, plugin: str, own: Any, code: Mapping[str, Any]) -> list[str]:
    """The types beyond skops's own list that a dump holds, if all are supplied, plain, or related estimators."""
    from skops.io import get_untrusted_types

    names = get_untrusted_types(data=content)
    packages = {
        "sklearn",
        *_BOOSTING,
        *(one.__module__.split(".")[0] for one in (own, *code.values()) if one),
    }
    for name in names:
        module, _, attribute = name.rpartition(".")
        if module.split(".")[0] in _BOOSTING:
            __import__(module.split(".")[0])
        # Looked up and never imported, so the file cannot make any other module run.
        found = getattr(sys.modules.get(module), attribute, None)
        is_estimator = inspect.isclass(found) and hasattr(found, "get_params")
        is_plain = name in _PLAIN.split() or (
            module in _PLAIN_MODULES.split() and getattr(found, "__module__", None) == module
        )
        is_supplied = module == _SUPPLIED and attribute in code
        if not (
            is_supplied
            or is_plain
            or (own and found is own)
            or (is_estimator and module.split(".")[0] in packages)
        ):
            raise UserError(
                f"The plugin {plugin!r} holds a {name}, which cannot be saved or loaded safely. "
                "Give its class get_state() and set_state()."
            )
    return names


def _swapped(estimator: Any, swap: Callable[[Any], Any]) -> Any:
    """A copy in memory, with ``swap`` applied to all that it holds."""
    held: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if (new := swap(value)) is value and not (inspect.isclass(value) or inspect.isfunction(value)):
                return None
            held.append(new)
            return len(held) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return held[place]

    Writer(buffer := io.BytesIO()).dump(estimator)
    return Reader(io.BytesIO(buffer.getvalue())).load()


def _as_plain(value: Any) -> Any:
    """skops saves no table of pandas or polars, so one becomes Parquet."""
    import pandas as pd

    kinds = {
        "index": pd.Index,
        "series": pd.Series,
        "frame": pd.DataFrame,
        "column": pl.Series,
        "polars": pl.DataFrame,
    }
    if not (kind := next((name for name, one in kinds.items() if isinstance(value, one)), None)):
        return value
    frame, buffer = value.to_frame() if hasattr(value, "to_frame") else value, io.BytesIO()
    if isinstance(frame, pl.DataFrame):
        frame.write_parquet(buffer)
        return {"$table": kind, "parquet": buffer.getvalue()}
    frame.set_axis([str(i) for i in range(frame.shape[1])], axis=1).to_parquet(buffer)
    names = [getattr(value, "name", None)] if kind == "series" else frame.columns.tolist()
    return {"$table": kind, "parquet": buffer.getvalue(), "columns": names}


def _as_table(value: Any) -> Any:
    if type(value) is not dict or "$table" not in value:
        return value
    import pandas as pd

    kind, content = value["$table"], io.BytesIO(value["parquet"])
    if kind in ("column", "polars"):
        return pl.read_parquet(content) if kind == "polars" else pl.read_parquet(content).to_series()
    frame = pd.read_parquet(content).set_axis(pd.Index(value["columns"]), axis=1)
    return frame if kind == "frame" else frame.index if kind == "index" else frame.iloc[:, 0]
