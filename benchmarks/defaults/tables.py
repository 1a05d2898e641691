"""The catalogued tables with a target, less their catalogued leaks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from autofs.table.io.reading import read_file
from benchmarks.wider.tables import folder


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    fields: dict[str, Any]

    @property
    def target(self) -> str:
        return str(self.fields["target"])

    def read(self) -> pl.DataFrame:
        return read_file(self.folder / self.fields["file"]).drop(list(self.fields["drop"]), strict=False)


def catalogued(shared: Path) -> Iterator[Entry]:
    for place in (shared / "data", shared / "data/text", folder()):
        for fields in json.loads((place / "catalog.json").read_text()):
            if fields["task"] != "clustering":
                yield Entry(fields["name"], place, fields)
