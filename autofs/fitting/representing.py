"""Fitting a representation on one split, and standing the blocks of several beside the raw columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.jobs import Cost, Feature
from autofs.fitting.plans import RAW, Step
from autofs.pipeline import archive
from autofs.pipeline.blocks import Block, Opaque, block_state, compute, output_columns
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.inputs import pick
from autofs.plugin.expressions.formulas import Formulas
from autofs.plugin.expressions.printing import formula
from autofs.plugin.expressions.tree import Column
from autofs.registry import installed
from autofs.terms import Kind


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """A representation's columns on both sides of a split. Only the refit keeps the fitted ``block``."""

    features: Sequence[Feature]
    train: pl.DataFrame
    test: pl.DataFrame
    block: Block | None
    cost: Cost = Cost(0.0)  # noqa: RUF009

    @property
    def size(self) -> int:
        return int(self.train.estimated_size() + self.test.estimated_size())


@dataclass(frozen=True, eq=False)
class Columns:
    """Raw and new columns side by side. ``sources`` gives a new one's block, and its name there."""

    features: Mapping[str, Feature]
    kinds: Mapping[str, Kind]
    train: pl.DataFrame
    test: pl.DataFrame
    sources: Mapping[str, tuple[int, str]]

    def only(self, names: Iterable[str]) -> Columns:
        wanted = set(names)
        kept = [name for name in self.features if name in wanted]
        return Columns(
            {name: self.features[name] for name in kept},
            {name: self.kinds[name] for name in kept},
            pick(self.train, kept),
            pick(self.test, kept),
            {name: source for name, source in self.sources.items() if name in wanted},
        )


def represent(fold: FoldContext, step: Step, log: JobLog) -> FittedBlock:
    with fold.running(step, log):
        kinds = fold.problem.columns_for(installed().find(step.plugin).spec)
        fitted, x = fold.prepare(step, fold.train, kinds, log)
        estimator = fitted.estimator
        if hasattr(estimator, "fit_transform"):
            output = estimator.fit_transform(x, fold.y)
        else:
            output = estimator.fit(x, fold.y).transform(x)
        columns = output_columns(output, fold.train.height)
        block, descriptions = _describe(step, fitted, output, len(columns))
        train = pl.DataFrame(dict(zip(block.features, columns, strict=True)))
        test = train.clear()
        if columns and fold.test.height:
            y = fold.problem.data.y
            known = y[fold.test_rows] if y is not None and fold.y is not None else None
            test = compute(block, fold.test, known)
        if fold.part == 0 and isinstance(block, Opaque) and columns:
            # Better to learn at the first trial than after the last that it cannot be saved.
            archive.pack(block_state(block))
        reasons = getattr(estimator, "reasons_", None) or {}
        features = [
            Feature(name, description, step.plugin, reason=reasons.get(name))
            for name, description in zip(block.features, descriptions, strict=True)
        ]
    return FittedBlock(features, train, test, block if fold.part == "all" else None, log.costs[step.label])


def assemble(fold: FoldContext, blocks: Sequence[FittedBlock]) -> Columns:
    data = fold.problem.data
    features = {name: Feature(name, formula(Column(name)), RAW) for name in data.features}
    kinds, sources = dict(data.features), {}
    train, test = pick(fold.train, kinds).get_columns(), pick(fold.test, kinds).get_columns()
    # SQL engines and spreadsheets ignore letter case in names.
    taken = {name.casefold() for name in data.columns}
    known: set[str] = set()
    for number, made in enumerate(blocks):
        for feature in made.features:
            if feature.formula in known:
                continue
            name = _fresh(feature.name, taken)
            column = made.train.get_column(feature.name)
            features[name], sources[name] = replace(feature, name=name), (number, feature.name)
            kinds[name] = "category" if column.dtype == pl.String else "number"
            train.append(column.alias(name))
            test.append(made.test.get_column(feature.name).alias(name))
        known.update(feature.formula for feature in made.features)
    return Columns(features, kinds, pl.DataFrame(train), pl.DataFrame(test), sources)


def _fresh(name: str, taken: set[str]) -> str:
    fresh, number = name, 1
    while fresh.casefold() in taken:
        number += 1
        fresh = f"{name}_{number}"
    taken.add(fresh.casefold())
    return fresh


def _describe(step: Step, fitted: Fitted, output: Any, count: int) -> tuple[Block, list[str]]:
    estimator = fitted.estimator
    if isinstance(formulas := getattr(estimator, "_formulas", None), Formulas):
        return formulas, [formula(node) for node in formulas.features.values()]
    inputs = list(fitted.encoder.kinds)
    if hasattr(output, "columns"):
        given = [str(name) for name in output.columns]
    elif hasattr(estimator, "get_feature_names_out"):
        given = [str(name) for name in estimator.get_feature_names_out(inputs)]
    else:
        given = [f"{step.label}_{i}" for i in range(count)]
    taken: set[str] = set()
    names = [
        _fresh(f"{step.label}_{name}" if name in inputs or name.isdigit() else name, taken) for name in given
    ]
    shown = ", ".join(inputs) if len(inputs) <= 4 else f"{len(inputs)} columns"
    descriptions = getattr(estimator, "formulas_", None)
    if descriptions is None:
        descriptions = [f"{step.label}({shown})[{i}]" for i in range(count)]
    if len(names) != count or len(descriptions) != count:
        raise ValueError(f"it returned {count} columns, {len(names)} names and {len(descriptions)} formulas")
    return Opaque(fitted, {name: i for i, name in enumerate(names)}), [str(text) for text in descriptions]
