"""Text that a spreadsheet would run as a formula when it opens a CSV file."""

import polars as pl

_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^[-+]?\d*\.?\d*$"
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def _is_formula(text: pl.Series) -> pl.Series:
    return (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)


def _quoted(text: pl.Series) -> pl.Series:
    return ("'" + text).zip_with(_is_formula(text), text).alias(text.name)


def first_formula(frame: pl.DataFrame) -> str | None:
    """Among the names of the columns and their cells."""
    texts = (column.cast(pl.String) for column in frame.get_columns() if column.dtype in _TEXT)
    for text in (pl.Series(frame.columns, dtype=pl.String), *texts):
        if len(found := text.filter(_is_formula(text))):
            return found[0]
    return None


def as_text_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before each name and cell that would be a formula."""
    names = _quoted(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(
        [
            (_quoted(column.cast(pl.String)) if column.dtype in _TEXT else column).alias(name)
            for name, column in zip(names, frame.get_columns(), strict=True)
        ]
    )
