"""Stopping a run whose pipeline has found a formula for the target itself."""

from __future__ import annotations

from collections.abc import Collection

from autofs.fitting.jobs import JobResult
from autofs.language.evaluation import from_other_rows
from autofs.language.lookups import lookups_in
from autofs.language.parsing import parse_untyped
from autofs.language.tree import columns_of
from autofs.problem.leaks import refuse_exact_formulas
from autofs.problem.problem import Problem


def refuse_telling_features(problem: Problem, scored: JobResult, allowed: Collection[str]) -> None:
    """Only formulas of several of a row's own columns count. A part of one, such as a word, is often an honest sign."""
    if not scored.samples:
        return
    sample, data = scored.samples[0], problem.data
    texts = {one.formula for choice in scored.choices.values() for one in choice.formulas or ()}
    values, reads = {}, {}
    for name, feature in sample.columns.features.items():
        if feature.formula in texts:
            node = parse_untyped(feature.formula)
            if from_other_rows([node]) or any(lookups_in(node)):
                continue
            columns = [*dict.fromkeys(columns_of(node))]
            if {*columns} <= data.features.keys() - {*allowed} and len(columns) > 1:
                values[feature.formula], reads[feature.formula] = (
                    sample.columns.train.get_column(name),
                    columns,
                )
    refuse_exact_formulas(data, sample.split[0], values, reads)
