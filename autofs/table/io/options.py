"""What a user may state about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The recipe's data.sheet, data.header, data.separator and data.skip. None means "find out"."""

    sheet: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    skip: int | None = None
