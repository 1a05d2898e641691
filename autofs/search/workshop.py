"""Running jobs: represent, select and evaluate on one split, with a cache of the blocks already made."""

from __future__ import annotations

import io
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.pipeline.drift import profile_of
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.parts import Parts
from autofs.search.bench import Bench, Ledger, StepError
from autofs.search.evaluating import fit_evaluator, most_important, score_chance, score_model
from autofs.search.plans import Activity, Failure, Job, Outcome, Step
from autofs.search.problem import Part, Problem
from autofs.search.representing import Columns, Made, assemble, represent
from autofs.search.selecting import select


class Workshop:
    """Lives in each worker. The cache holds at most ``cache_bytes`` of blocks, the least used going first."""

    def __init__(self, problem: Problem, threads: int, cache_bytes: float) -> None:
        self.problem, self.threads, self.cache_bytes = problem, threads, cache_bytes
        self._benches: dict[Part, Bench] = {}
        self._blocks: OrderedDict[tuple[str, Part], Made] = OrderedDict()
        self._outcomes: dict[tuple[str, Part], Outcome] = {}

    def run(self, job: Job, report: Callable[[Activity], None] = lambda _: None) -> Outcome | Failure:
        ledger, start = Ledger(job.seconds, report), time.monotonic()
        try:
            # A library's warnings would repeat for every fold; plugins speak through context.warn.
            with warnings.catch_warnings(action="ignore"):
                outcome = self._run(job, ledger)
        except StepError as error:
            return Failure(error.label, str(error), usage=dict(ledger.usage))
        # A cached outcome may come from a plan with further, empty blocks.
        costs = {**outcome.costs, **ledger.costs}
        return replace(
            outcome,
            costs={
                label: costs[label]
                for label in (*job.plan.labels, job.plan.evaluator.label)
                if label in costs
            },
            notices=ledger.notices,
            usage=dict(ledger.usage),
            busy=ledger.busy,
            elapsed=time.monotonic() - start,
        )

    def _run(self, job: Job, ledger: Ledger) -> Outcome:
        plan, bench = job.plan, self._bench(job.part)
        blocks = [self._block(bench, step, ledger) for step in plan.representations]
        # A representation that found nothing leaves the plan as it was, and its score too.
        useful = [step for step, made in zip(plan.representations, blocks, strict=True) if made.features]
        key = (replace(plan, representations=useful).key, job.part)
        if key in self._outcomes:
            return self._outcomes[key]
        offered = columns = assemble(bench, blocks)
        if plan.selector:
            selection = select(bench, plan.selector, columns, ledger, plan.cap)
            explained = {
                name: replace(feature, reason=selection.reasons.get(name, feature.reason))
                for name, feature in columns.features.items()
            }
            offered = replace(columns, features=explained)
            columns = offered.only(selection.kept[: plan.cap] if selection.ranking else selection.kept)
        if plan.cap and len(columns.features) > plan.cap:
            columns = columns.only(most_important(bench, plan.evaluator, columns, plan.cap, ledger))
        model = None
        if job.part != "all" or bench.y is not None:
            model, columns = fit_evaluator(bench, plan.evaluator, columns, ledger)
        outcome = Outcome(list(columns.features.values()), dict(ledger.costs))
        if job.part == "all":
            rejected = [feature for name, feature in offered.features.items() if name not in columns.features]
            with bench.running(plan.evaluator, ledger):
                pipeline = _parts(bench, blocks, columns, model).to_bytes()
            return replace(outcome, rejected=rejected, pipeline=pipeline, table=_table(bench, columns))
        assert model is not None
        outcome = replace(outcome, score=score_model(bench, plan.evaluator, model, columns, ledger))
        if job.part == "holdout":
            return replace(outcome, chance=score_chance(bench))
        if plan.selector is None:
            self._outcomes[key] = outcome
        return outcome

    def _bench(self, part: Part) -> Bench:
        if not isinstance(part, int):
            return Bench(self.problem, part, self.threads)
        if part not in self._benches:
            self._benches[part] = Bench(self.problem, part, self.threads)
        return self._benches[part]

    def _block(self, bench: Bench, step: Step, ledger: Ledger) -> Made:
        key = (step.key, bench.part)
        if key in self._blocks:
            self._blocks.move_to_end(key)
            ledger.costs[step.label] = self._blocks[key].cost
            return self._blocks[key]
        made = represent(bench, step, ledger)
        if isinstance(bench.part, int):
            self._blocks[key] = made
            while sum(block.size for block in self._blocks.values()) > self.cache_bytes:
                self._blocks.popitem(last=False)
        return made


def _parts(bench: Bench, made: Sequence[Made], columns: Columns, model: Fitted | None) -> Parts:
    data, blocks = bench.problem.data, []
    for number, one in enumerate(made):
        names = {old: new for new, (source, old) in columns.sources.items() if source == number}
        if names and one.block is not None:
            blocks.append(one.block.renamed(names))
    read = {*columns.features, *(name for block in blocks for name in block.inputs)}
    schema = data.table.schema.select([name for name in data.table.schema.kinds if name in read])
    outputs, profile = tuple(columns.features), profile_of(bench.train, schema.kinds)
    return Parts(schema, data.columns, tuple(blocks), outputs, data.target, model, profile, data.weight)


def _table(bench: Bench, columns: Columns) -> bytes:
    """Every input row in order, cross-fitted, with the target."""
    data, table = bench.problem.data, columns.train
    if len(bench.test_rows):
        table = pl.concat([table, columns.test])[
            np.argsort(np.concatenate([bench.train_rows, bench.test_rows]))
        ]
    if data.target is not None and data.y is not None:
        table = table.hstack([data.target.decode(data.y)])
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression_level=1)
    return buffer.getvalue()
