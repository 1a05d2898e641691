"""A run's folder: claiming it, telling a resume from a clash, and writing the results."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autofs.errors import UserError
from autofs.fitting.jobs import Failure, Job
from autofs.problem.settings import Sizes
from autofs.recipe.loading import to_yaml
from autofs.recipe.plugin_files import is_file
from autofs.recipe.schema import Recipe
from autofs.run.result import Result
from autofs.storage.files import replacing
from autofs.storage.migrations import resume_warnings
from autofs.storage.run_folder import (
    ERRORS,
    FEATURE_LIST,
    FEATURES,
    FORMAT,
    IDENTITY,
    JOURNAL,
    LEADERBOARD,
    PIPELINE,
    RECIPE,
    REPORT,
    ROWS,
    SUMMARY,
    read_identity,
)
from autofs.table.io.addresses import is_url
from autofs.table.io.connections import files_in
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.reading import check_fetched
from autofs.table.io.typed_formats import parquet_parts
from autofs.terms import Notice

RESULTS = (PIPELINE, FEATURES, LEADERBOARD, SUMMARY)
_NEW_FEATURE_LIST = "features.new.yaml"
# A larger table of features stays on disk until it is asked for.
_HELD_BYTES = 2**28
# How long and where a search runs may change from one command to the next. What it searches may not.
_LIMITS = ("budget", "trials", "patience")
_FREE = {"search": {*_LIMITS, "jobs", "cluster", "memory", "timeout"}, "compare": True}


class Folder:
    """``refit`` is a digest of the features that a run with no search is to fit."""

    def __init__(self, path: Path, recipe: Recipe, refit: str | None = None) -> None:
        self.path, self._recipe = path, recipe
        self.journal = path / JOURNAL
        fields = recipe.model_dump(mode="json", exclude=_FREE)  # type: ignore[arg-type]
        with_digests(fields["data"])
        if recipe.plugins:
            fields["plugins"] = [digest_of(Path(one)) if is_file(one) else one for one in recipe.plugins]
        self._fields = ({"refit": refit} if refit else {}) | fields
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

    def finished_result(self, warn: Callable[[Notice], None]) -> Result | None:
        """The result, if this very command has already run to its end here."""
        out = self.path
        if self._saved.get("finished") != self._limits or not all((out / name).exists() for name in RESULTS):
            return None
        warn(Notice("resume", None, f"{out} already holds this run, finished. Nothing was redone."))
        held = [name for name in RESULTS if name != FEATURES or (out / name).stat().st_size < _HELD_BYTES]
        held += [ROWS] * (out / ROWS).exists()
        return Result({name: (out / name).read_bytes() for name in held}, out, self._recipe.own)

    def resume_notices(self, is_reconstruction: bool) -> list[Notice]:
        message = "This run had a verdict already, so its holdout is now used a second time."
        return [Notice("resume", None, message)] * self.had_verdict + resume_warnings(
            self._saved, is_reconstruction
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
        listed = self._saved.get("feature_list")
        self._saved = {
            "format": FORMAT,
            "recipe": self._fields,
            "sizes": asdict(sizes),
            "feature_list": listed,
        }
        self.write({IDENTITY: json.dumps(self._saved).encode(), RECIPE: to_yaml(self._recipe).encode()})
        return sizes

    def write_results(self, files: Mapping[str, bytes | Path]) -> list[Notice]:
        """A feature list that someone edited or put here stays as it is, and the run's goes beside it."""
        files, path = dict(files), self.path / FEATURE_LIST
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() != self._saved["feature_list"]:
            files[_NEW_FEATURE_LIST] = files.pop(FEATURE_LIST)
            self.write(files)
            return [
                Notice("resume", None, f"{path} was edited, and is kept. This run's is {_NEW_FEATURE_LIST}.")
            ]
        text = files[FEATURE_LIST]
        assert isinstance(text, bytes)
        self._saved["feature_list"] = hashlib.sha256(text).hexdigest()
        self.write({**files, IDENTITY: json.dumps(self._saved).encode()})
        return []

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
    if data.get("validation"):
        data["validation"] = digest_of(Path(data["validation"]))
    files = files_in(Path(address)) if address and Path(address).is_dir() else None
    whole = digest_of(Path(address)) if address and not is_url(address) and files is None else ""
    # SQLite and DuckDB keep their newest rows in a log beside the file.
    for log in (Path(f"{address}{ending}") for ending in ("-wal", ".wal") if whole):
        whole += digest_of(log) if log.is_file() and log.stat().st_size else ""
    for table in tables:
        if table.get("table") and files is not None:
            table["path"] = digest_of(files[DatabaseTable(address, table["table"]).parts()[0]])
        elif table.get("table"):
            table["path"] = whole or DatabaseTable(address, table["table"]).digest()
        elif table.get("path"):
            check_fetched(Path(table["path"]), table.pop("how_to_get", None))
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
        keys = sorted({**before, **now}, key=lambda key: (*place, key) != ("refit",))
        changes = (difference(before.get(key), now.get(key), (*place, key)) for key in keys)
        return next(filter(None, changes), None)
    if before == now:
        return None
    if place == ("refit",):
        return "other features" if before and now else "a search" if now else "no search"
    if place == ("plugins",):
        return "other code in its plugin files"
    if place[0] == "data" and place[-1] in ("path", "validation"):
        return f"other data: the file at {'.'.join(place)} has changed"
    was, is_now = (
        "not given" if value is None else "given" if value == {} else value for value in (before, now)
    )
    return f"another recipe: {'.'.join(place)} was {was}, and is now {is_now}"
