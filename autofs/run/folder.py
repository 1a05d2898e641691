"""A run's folder: claiming it, telling a resume from a clash, and writing the results."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autofs.errors import UserError
from autofs.files import replacing
from autofs.fitting.jobs import Failure, Job
from autofs.recipe.loading import to_yaml
from autofs.recipe.schema import Recipe
from autofs.run.problem_setup import Sizes
from autofs.run_folder import (
    ERRORS,
    FEATURES,
    FORMAT,
    IDENTITY,
    JOURNAL,
    LEADERBOARD,
    PIPELINE,
    RECIPE,
    REPORT,
    SUMMARY,
    read_identity,
)
from autofs.table.io.addresses import is_url
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.typed_formats import parquet_parts

RESULTS = (PIPELINE, FEATURES, LEADERBOARD, SUMMARY)
# How long and where a search runs may change from one command to the next. What it searches may not.
_LIMITS = ("budget", "trials", "patience")
_FREE = {"search": {*_LIMITS, "jobs", "cluster", "memory", "timeout"}, "compare": True}


class Folder:
    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.path, self._recipe = path, recipe
        self.journal = path / JOURNAL
        fields = recipe.model_dump(mode="json", exclude=_FREE, exclude_defaults=True)  # type: ignore[arg-type]
        with_digests(fields["data"])
        self._fields = fields
        self._limits = {name: getattr(recipe.search, name) for name in _LIMITS}
        self._saved: dict[str, Any] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this run, once it is sure that nothing in it would be lost."""
        self._check()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock")
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another run is using {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot use {self.path} as a folder: {error.strerror}. Choose another --out."
            ) from None
        try:
            self._check()
            for draft in self.path.glob(".*.draft"):
                draft.unlink()
            yield
        finally:
            lock.release()

    @property
    def is_finished(self) -> bool:
        """Whether this very command has already run to its end here."""
        return self._saved.get("finished") == self._limits and all(
            (self.path / name).exists() for name in RESULTS
        )

    @property
    def had_verdict(self) -> bool:
        return (self.path / SUMMARY).exists()

    def begin(self, sizes: Sizes) -> Sizes:
        """Mark the folder as this run's. A resumed run keeps the rows and folds that its trials were scored on."""
        if self._saved and self._has_trials():
            sizes = Sizes(**self._saved["sizes"])
        else:
            self.journal.unlink(missing_ok=True)
        self._saved = {"format": FORMAT, "recipe": self._fields, "sizes": asdict(sizes)}
        self.write({IDENTITY: json.dumps(self._saved).encode(), RECIPE: to_yaml(self._recipe).encode()})
        return sizes

    def mark_finished(self) -> None:
        self.write({IDENTITY: json.dumps({**self._saved, "finished": self._limits}).encode()})

    def keep_traceback(self, job: Job, failure: Failure) -> None:
        # A full disk is reported by the journal.
        with suppress(OSError), (self.path / ERRORS).open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{job.plan.title}, split {job.part}\n{failure.traceback or failure.reason}\n")

    def write(self, files: Mapping[str, bytes | Path]) -> None:
        with replacing(*(self.path / name for name in files)) as drafts:
            for draft, content in zip(drafts, files.values(), strict=True):
                if isinstance(content, Path):
                    shutil.move(content, draft)
                else:
                    draft.write_bytes(content)

    def _has_trials(self) -> bool:
        return self.journal.exists() and self.journal.read_bytes().count(b"\n") > 1

    def _check(self) -> None:
        if (saved := read_identity(self.path)) is None:
            for name in (*RESULTS, JOURNAL, RECIPE, REPORT):
                if (self.path / name).exists():
                    raise UserError(
                        f"{self.path} is not a run's folder, and its {name} would be overwritten. Choose another --out."
                    )
            return
        self._saved, change = saved, difference(saved["recipe"], self._fields, ())
        # A run that failed before its first trial left nothing to protect.
        if change and (self._has_trials() or self.had_verdict):
            raise UserError(
                f"{self.path} holds a run with {change}. Nothing was overwritten. "
                "Choose another --out, or delete that folder first."
            )


def with_digests(data: dict[str, Any]) -> None:
    """Put a digest of each table's content in place of where it is, in a recipe's dumped section ``data``."""
    tables, address = [data, *data.get("related", {}).values()], data.pop("database", None)
    whole = address and not is_url(address) and digest_of(Path(address))
    for table in tables:
        if table.get("table"):
            table["path"] = whole or DatabaseTable(address, table["table"]).digest()
        else:
            table["path"] = digest_of(Path(table["path"]))


def digest_of(path: Path) -> str:
    if not path.exists():
        raise UserError(f"There is no file at {path}. Check the path.")
    digest = hashlib.sha256()
    for part in parquet_parts(path) if path.is_dir() else [path]:
        # A subfolder's name can be a column's value.
        digest.update(os.fsencode("/".join(part.relative_to(path).parts)))
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def difference(before: Any, now: Any, place: tuple[str, ...]) -> str | None:
    if isinstance(before, dict) and isinstance(now, dict):
        changes = (difference(before.get(key), now.get(key), (*place, key)) for key in {**before, **now})
        return next(filter(None, changes), None)
    if before == now:
        return None
    if place[0] == "data" and place[-1] == "path":
        return f"other data: the file at {'.'.join(place)} has changed"
    if len(place) == 1 and place[0] == "search":
        return difference(before or {}, now or {}, place)
    was, is_now = (
        "not given" if value is None else "given" if value == {} else value for value in (before, now)
    )
    return f"another recipe: {'.'.join(place)} was {was}, and is now {is_now}"
