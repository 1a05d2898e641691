"""The contract of an evaluator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.conformance.checks import Checks, during
from autofs.conformance.harness import ContractError, Unchecked, difference, through_a_file
from autofs.conformance.tables import strange_rows
from autofs.fitting.evaluating import NO_WEIGHTS, fit_evaluator, score_model
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.stages import assemble
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.model import predict_with


@dataclass(frozen=True, eq=False)
class EvaluatorFit:
    fold: FoldContext
    model: Fitted

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        context = self.fold.problem.context
        x = self.model.encoder.encode(rows)
        values = predict_with(self.model.estimator, x, context.task, len(context.classes))
        if len(values) != rows.height or not np.isfinite(values).all():
            raise ContractError(
                f"For {rows.height} rows it must predict {rows.height} finite values, and did not."
            )
        return pl.DataFrame({f"output {i}": part for i, part in enumerate(values.reshape(rows.height, -1).T)})


class Evaluator(Checks[EvaluatorFit]):
    checks = (
        "cloning",
        "fitting",
        "parameters",
        "seeding",
        "row independence",
        "weights",
        "odd input",
        "saving",
    )

    def fit(self, fold: FoldContext, params: Mapping[str, Any] | None = None) -> EvaluatorFit:
        step, log = self.harness.step(params), JobLog()
        model, columns = fit_evaluator(fold, step, assemble(fold, []), log)
        score_model(fold, step, model, columns, log)
        return EvaluatorFit(fold, model)

    def outcome(self, result: EvaluatorFit) -> pl.DataFrame:
        return result.predict(result.fold.test)

    def try_strange_rows(self, result: EvaluatorFit) -> None:
        result.predict(strange_rows(result.fold.test))

    def fitting(self) -> None:
        for fit in self._supervised():
            values, y = self.outcome(fit).to_numpy(), fit.fold.labels(fit.fold.test_rows)
            classes = len(fit.fold.problem.context.classes)
            if classes and (values.min() < 0 or not np.allclose(values.sum(axis=1), 1, atol=1e-4)):
                raise ContractError("predict_proba must give probabilities that sum to 1 in each row.")
            truth = np.eye(classes)[y] if classes else y[:, None]
            if np.corrcoef((values - values.mean(axis=0)).ravel(), truth.ravel())[0, 1] < -0.2:
                raise ContractError(
                    "Its predictions run against a plain signal. predict gives the target itself, and "
                    "predict_proba a column for each class code in order."
                )

    def row_independence(self) -> None:
        for fit in self.results.values():
            batch = self.outcome(fit)
            for part in (slice(0, 1), slice(None, None, -2)):
                if found := difference(batch[part], fit.predict(fit.fold.test[part])):
                    raise ContractError(
                        f"A row's prediction depends on the other rows of its batch: {found} without them. "
                        "Learn every statistic in fit."
                    )

    def weights(self) -> None:
        for fit in self._supervised()[:1]:
            problem = fit.fold.problem
            data = replace(problem.data, weights=np.linspace(0.5, 1.5, problem.data.table.frame.height))
            try:
                self.fit(FoldContext(replace(problem, data=data), "all", 1))
            except Exception as error:
                if NO_WEIGHTS not in str(error):
                    raise
                raise Unchecked(NO_WEIGHTS) from error

    def saving(self) -> None:
        # A run without a target saves no model.
        for fit in self._supervised():
            with during("In saving and loading"):
                loaded = replace(fit, model=Fitted.from_state(through_a_file(fit.model.get_state())))
                found = difference(self.outcome(fit), self.outcome(loaded))
            if found:
                raise ContractError(
                    f"Saving and loading changes the predictions: {found}. "
                    "get_state must hold all that predicting reads, and set_state must restore it."
                )

    def _supervised(self) -> list[EvaluatorFit]:
        return [fit for task, fit in self.results.items() if task != "clustering"]
