"""Automated feature engineering: readable features, a saved pipeline and an honest verdict."""

from typing import TYPE_CHECKING

from autofs.errors import UserError
from autofs.lazy import lazy_exports

# Not deferred: the first import of the package autofs.run would otherwise replace the function of that name.
from autofs.run import run

if TYPE_CHECKING:
    from autofs.estimator import AutoFS
    from autofs.pipeline.pipeline import load
    from autofs.table.read_table import read_table

__all__ = ["AutoFS", "UserError", "load", "read_table", "run"]
__getattr__ = lazy_exports(
    __name__, AutoFS="autofs.estimator", load="autofs.pipeline.pipeline", read_table="autofs.table.read_table"
)


def _load_pyfunc(path: str) -> object:
    """What MLflow calls for a model that was logged with ``loader_module="autofs"``."""
    from autofs.pipeline.pipeline import load

    return load(path)
