"""Files as untyped frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from autofs.errors import UserError
from autofs.table.frames import to_frame


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    skip: int | None = None


_FOUND_OUT = ReadOptions()


def read_file(path: Path, options: ReadOptions = _FOUND_OUT, *, expected: Sequence[str] = ()) -> pl.DataFrame:
    if not path.exists():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.suffix == ".parquet":
        return to_frame(pl.read_parquet(path.resolve(), glob=False))
    return to_frame(pl.read_csv(path.resolve(), glob=False, infer_schema=False, raise_if_empty=False))


def read_batches(
    path: Path, options: ReadOptions = _FOUND_OUT, *, expected: Sequence[str] = (), rows: int = 100_000
) -> Iterator[pl.DataFrame]:
    yield from read_file(path, options, expected=expected).iter_slices(rows)
