"""Adding new rows to the known ones, so that a row which comes again counts once."""

from __future__ import annotations

from hashlib import blake2b

import numpy as np
import polars as pl

from autofs.table.calendar.units import SECOND, time_numbers


def fingerprints(frame: pl.DataFrame) -> np.ndarray:
    """A number for each row's values. Unlike polars's own hash, it is the same in every version."""
    state = np.zeros(frame.height, dtype=np.uint64)
    for column in (one.alias("value") for one in frame.get_columns()):
        if column.dtype == pl.String:
            labels = column.drop_nulls().unique().sort()
            digests = b"".join(blake2b(label.encode(), digest_size=8).digest() for label in ("", *labels))
            cells = np.frombuffer(digests, "<u8")[column.rank("dense").fill_null(0).to_numpy()]
        else:
            # Adding 0 turns -0.0 into 0.0.
            numbers = time_numbers(column) / (SECOND if column.dtype == pl.Datetime else 1)
            cells = (np.nan_to_num(numbers, nan=np.inf) + 0.0).view(np.uint64)
        state ^= cells
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            state = (state ^ (state >> np.uint64(29))) * np.uint64(multiplier) + np.uint64(1)
    return state


def unrepeated(known: pl.DataFrame, new: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which known and which new rows make up the history. Both frames have ``print`` and ``target``.

    Rows with one fingerprint are paired off, first those whose targets agree. Of a pair the new row stays,
    since it may bring a late or corrected target, unless it has none.
    """
    known, new = known.with_row_index("old"), new.with_row_index("new")
    stays_old, stays_new = np.ones(known.height, dtype=bool), np.ones(new.height, dtype=bool)
    for alike in (["print", "target"], ["print"]):
        turn = pl.int_range(pl.len()).over(alike).alias("turn")
        pairs = (
            new.sort("target", nulls_last=True)
            .with_columns(turn)
            .join(known.sort("target").with_columns(turn), [*alike, "turn"])
        )
        stays_old[pairs.drop_nulls("target")["old"].to_numpy()] = False
        stays_new[pairs.filter(pl.col("target").is_null())["new"].to_numpy()] = False
        known, new = known.join(pairs, "old", "anti"), new.join(pairs, "new", "anti")
    return np.flatnonzero(stays_old), np.flatnonzero(stays_new)
