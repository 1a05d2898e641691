"""The contract of a selector. It is never saved or applied to new rows: the names that it chose are."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import polars as pl

from autofs.conformance.checks import Checks
from autofs.conformance.harness import ContractError
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.selecting import Selection, select
from autofs.fitting.stages import assemble


class Selector(Checks[Selection]):
    checks = ("cloning", "fitting", "parameters", "seeding", "odd input")

    def fit(self, fold: FoldContext, params: Mapping[str, Any] | None = None) -> Selection:
        columns = assemble(fold, [])
        offered = [name for name, kind in columns.kinds.items() if kind in self.spec.kinds]
        step, log = self.harness.step(params), JobLog()
        selection = select(fold, step, columns, log)
        if selection.ranking is not None and len(selection.ranking) != len(offered):
            raise ContractError(f"scores_ has {len(selection.ranking)} values, for {len(offered)} columns.")
        k = step.params.get("k") or max(1, round(len(offered) / 2))
        kept = len(set(selection.kept) & set(offered))
        # A selector may find nothing worth keeping, and the core then keeps everything.
        found_none = any("no column" in notice.message for notice in log.notices)
        if kept > k and not found_none and "k" in inspect.signature(self.spec.load()).parameters:
            raise ContractError(f"It kept {kept} columns when k was {k}. get_support() must mark at most k.")
        return selection

    def outcome(self, result: Selection) -> pl.DataFrame:
        return pl.DataFrame({"its choice": [", ".join(result.kept)]})
