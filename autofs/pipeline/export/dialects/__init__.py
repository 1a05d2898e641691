"""Where the engines' SQL differs. In each, users' text is written so that it stays text."""

from autofs.pipeline.export.dialects.base import Dialect
from autofs.pipeline.export.dialects.duckdb import DuckDB
from autofs.pipeline.export.dialects.postgres import PostgreSQL
from autofs.pipeline.export.dialects.spark import Spark
from autofs.pipeline.export.dialects.sqlite import SQLite

DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "sqlite": SQLite(),
    "spark": Spark(),
}
