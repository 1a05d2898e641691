"""The contract of a member of a forecast's average. It is shown no later target, so it cannot leak one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from autofs.conformance.checks import Checks
from autofs.conformance.harness import ContractError, difference, through_a_file
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.representing import represent
from autofs.pipeline.average import Member
from autofs.pipeline.fitted import Fitted


class MemberFit(NamedTuple):
    fold: FoldContext
    member: Member

    def forecast(self, rows: slice = slice(None)) -> pl.DataFrame:
        assert self.fold.sources.panel is not None
        return pl.DataFrame({"forecast": self.member.forecast(self.fold.sources.panel, self.fold.test[rows])})


class Averaged(Checks[MemberFit]):
    checks = ("cloning", "fitting", "parameters", "seeding", "row independence", "odd input", "saving")

    def fit(self, fold: FoldContext, params: Mapping[str, Any] | None = None) -> MemberFit:
        member = represent(fold, self.harness.step(params), JobLog()).member
        assert member is not None
        (result := MemberFit(fold, member)).forecast()
        return result

    def outcome(self, result: MemberFit) -> pl.DataFrame:
        return result.forecast()

    def row_independence(self) -> None:
        fit = self.results["regression"]
        for part in (slice(0, 1), slice(None, None, -2)):
            if found := difference(fit.forecast()[part], fit.forecast(part)):
                raise ContractError(
                    f"A window's forecast depends on the others of its batch: {found} without them."
                )

    def saving(self) -> None:
        fit = self.results["regression"]
        loaded = Fitted.from_state(through_a_file(fit.member.fitted.get_state()), self.harness.own)
        if found := difference(
            fit.forecast(), fit._replace(member=replace(fit.member, fitted=loaded)).forecast()
        ):
            raise ContractError(
                f"A loaded copy forecasts otherwise: {found}. Put all that it learned in get_state."
            )
