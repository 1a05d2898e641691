"""A finished run, as ``autofs.run`` returns it."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.pipeline import Pipeline
from autofs.storage.run_folder import FEATURES, LEADERBOARD, PIPELINE, ROWS, SUMMARY, read_summary


class Result:
    """A finished run.

    Attributes
    ----------
    summary : dict
        The content of ``summary.json``.
    verdict : str
        ``better``, ``unclear`` or ``worse``.
    leaderboard : polars.DataFrame
        The trials, best first.
    features : polars.DataFrame
        Every input row's features, cross-fitted, with the target.
    pipeline : Pipeline
        For new rows.
    folder : Path or None
        Where all of it is stored.
    """

    def __init__(self, files: Mapping[str, bytes], folder: Path | None, own: OwnCode = NO_CODE) -> None:
        """Features that are too large to hold are not among ``files``, and are read from the folder."""
        self._files, self.folder, self._own = files, folder, own
        self.summary: dict[str, Any] = read_summary(files[SUMMARY])
        self.verdict: str = self.summary["verdict"]
        text = dict.fromkeys(("pipeline", "representations", "selector", "note"), pl.String)
        self.leaderboard = pl.read_csv(files[LEADERBOARD], infer_schema_length=None, schema_overrides=text)

    @property
    def features(self) -> pl.DataFrame:
        if FEATURES not in self._files and self.folder:
            return pl.read_parquet(self.folder / FEATURES, glob=False)
        return pl.read_parquet(io.BytesIO(self._files[FEATURES]))

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self._files[PIPELINE], own=self._own, rows=self._files.get(ROWS))

    def __repr__(self) -> str:
        return f"<autofs run. {self.summary['sentence']}>"

    def _repr_html_(self) -> str:
        from autofs.report import notebook_summary

        return notebook_summary(self.summary)
