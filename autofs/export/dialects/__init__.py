"""Where the engines' SQL differs. In each, users' text is written so that it stays text."""

from autofs.export.dialects.base import Dialect
from autofs.export.dialects.duckdb import DuckDB
from autofs.export.dialects.postgres import PostgreSQL
from autofs.export.dialects.spark import Spark
from autofs.export.dialects.sqlite import SQLite

DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "sqlite": SQLite(),
    "spark": Spark(),
}
