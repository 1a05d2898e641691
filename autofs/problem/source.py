"""A recipe's rows: read from its table, or made from its question."""

import polars as pl

from autofs.problem.foreign_keys import with_foreign_keys
from autofs.problem.reading import read_source
from autofs.recipe.schema import Data


def read_rows(data: Data) -> tuple[Data, pl.DataFrame]:
    """The section with what the database settles written out, and the rows."""
    if data.entity is not None:
        from autofs.problem.questions.rows import labelled_rows

        return labelled_rows(data)
    return with_foreign_keys(data, raw := read_source(data)), raw
