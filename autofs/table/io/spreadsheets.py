"""Text that a spreadsheet would run as a formula when it opens a CSV file."""

import polars as pl

_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^[-+]?\d*\.?\d*$"
# A sign before plain words, as in +ve, calls nothing. At worst a spreadsheet shows an error for it.
_INERT = r"^[-+@][\w .,%]*$"
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def as_text_cells(frame: pl.DataFrame, every_sign: bool = True) -> pl.DataFrame:
    """With an apostrophe before each name and cell that would be a formula.

    An inert one gets it with ``every_sign``.
    """

    def as_text(text: pl.Series) -> pl.Series:
        is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER if every_sign else _INERT)
        return ("'" + text).zip_with(is_formula.fill_null(False), text)

    names = as_text(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(
        [
            (as_text(column.cast(pl.String)) if column.dtype in _TEXT else column).alias(name)
            for name, column in zip(names, frame.get_columns(), strict=True)
        ]
    )
