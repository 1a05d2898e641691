"""The contract of an evaluator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.conformance.rig import Breach, Unchecked, difference, through_a_file
from autofs.conformance.subject import Subject, during
from autofs.conformance.tables import strange_rows
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.model import predict_with
from autofs.search.bench import Bench, Ledger
from autofs.search.evaluating import fit_evaluator, score_model
from autofs.search.representing import assemble


@dataclass(frozen=True, eq=False)
class Fit:
    bench: Bench
    model: Fitted

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        context = self.bench.problem.context
        x = self.model.encoder.encode(rows)
        values = predict_with(self.model.estimator, x, context.task, len(context.classes))
        if len(values) != rows.height or not np.isfinite(values).all():
            raise Breach(f"For {rows.height} rows it must predict {rows.height} finite values, and did not.")
        return pl.DataFrame({f"output {i}": part for i, part in enumerate(values.reshape(rows.height, -1).T)})


class Evaluator(Subject[Fit]):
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

    def fit(self, bench: Bench, params: Mapping[str, Any] | None = None) -> Fit:
        step, ledger = self.rig.step(params), Ledger()
        model, columns = fit_evaluator(bench, step, assemble(bench, []), ledger)
        score_model(bench, step, model, columns, ledger)
        return Fit(bench, model)

    def outcome(self, result: Fit) -> pl.DataFrame:
        return result.predict(result.bench.test)

    def try_strange_rows(self, result: Fit) -> None:
        result.predict(strange_rows(result.bench.test))

    def fitting(self) -> None:
        for fit in self._supervised():
            values, y = self.outcome(fit).to_numpy(), fit.bench.labels(fit.bench.test_rows)
            classes = len(fit.bench.problem.context.classes)
            if classes and (values.min() < 0 or not np.allclose(values.sum(axis=1), 1, atol=1e-4)):
                raise Breach("predict_proba must give probabilities that sum to 1 in each row.")
            truth = np.eye(classes)[y] if classes else y[:, None]
            if np.corrcoef((values - values.mean(axis=0)).ravel(), truth.ravel())[0, 1] < -0.2:
                raise Breach(
                    "Its predictions run against a plain signal. predict gives the target itself, and "
                    "predict_proba a column for each class code in order."
                )

    def row_independence(self) -> None:
        for fit in self.results.values():
            batch = self.outcome(fit)
            for part in (slice(0, 1), slice(None, None, -2)):
                if found := difference(batch[part], fit.predict(fit.bench.test[part])):
                    raise Breach(
                        f"A row's prediction depends on the other rows of its batch: {found} without them. "
                        "Learn every statistic in fit."
                    )

    def weights(self) -> None:
        for fit in self._supervised()[:1]:
            problem = fit.bench.problem
            data = replace(problem.data, weights=np.linspace(0.5, 1.5, problem.data.table.frame.height))
            try:
                self.fit(Bench(replace(problem, data=data), "all", 1))
            except Exception as error:
                if "unexpected keyword argument 'sample_weight'" not in str(error):
                    raise
                raise Unchecked(
                    "fit takes no sample_weight, so a run with data.weight cannot use it."
                ) from error

    def saving(self) -> None:
        # A run without a target saves no model.
        for fit in self._supervised():
            with during("In saving and loading"):
                loaded = replace(fit, model=Fitted.from_state(through_a_file(fit.model.get_state())))
                found = difference(self.outcome(fit), self.outcome(loaded))
            if found:
                raise Breach(
                    f"Saving and loading changes the predictions: {found}. "
                    "get_state must hold all that predicting reads, and set_state must restore it."
                )

    def _supervised(self) -> list[Fit]:
        return [fit for task, fit in self.results.items() if task != "clustering"]
