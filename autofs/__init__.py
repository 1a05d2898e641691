"""Automated feature engineering: readable features, a saved pipeline and an honest verdict."""

from typing import TYPE_CHECKING

from autofs.errors import UserError
from autofs.lazy import lazy_exports

if TYPE_CHECKING:
    from autofs.estimator import AutoFS
    from autofs.pipeline.pipeline import load
    from autofs.search.run import run
    from autofs.table.kinds import read_table

__all__ = ["AutoFS", "UserError", "load", "read_table", "run"]
__getattr__ = lazy_exports(
    __name__, AutoFS="estimator", load="pipeline.pipeline", read_table="table.kinds", run="search.run"
)
