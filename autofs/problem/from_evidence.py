"""What a run settles from its rows where the recipe is silent: the split, the gap, and whose keys stay out."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from autofs.problem.dataset import Dataset, FoundSplit
from autofs.problem.overlap import span_in_name, span_in_targets
from autofs.problem.related_labels import with_label_gap
from autofs.problem.settings import OrderedSetting
from autofs.problem.split_candidates import Candidate, candidates
from autofs.problem.split_evidence import Comparison, compare_splits
from autofs.recipe.schema import Data
from autofs.sources.repeats import fingerprints
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import SECOND
from autofs.table.cells import quoted
from autofs.table.entities import named_like_person, names_people
from autofs.table.kinds.clues import named_like_id
from autofs.table.variation import Variation
from autofs.terms import Notice

_FEWEST_ROWS = 50


def settled(data: Dataset, section: Data, named: Collection[str] = ()) -> Dataset:
    """``named`` are columns that the user's own list of features reads, which therefore stay."""
    if not data.has_order:
        # A database gives its rows in any order, so chance goes by what they hold.
        prints = fingerprints(data.table.frame.hstack([] if data.y is None else [pl.Series("\0", data.y)]))
        data = replace(
            data, splitter=replace(data.splitter, places=np.argsort(np.argsort(prints, kind="stable")))
        )
    if data.y is not None and data.task != "clustering" and len(data.rows) >= _FEWEST_ROWS:
        is_open = not (data.time or data.group or data.splitter.given or data.first_validation)
        data = _with_split(data) if is_open and section.split == "auto" else data
        if data.time and not (data.splitter.gap or section.horizon or section.target in section.allow):
            data = _with_gap(data)
    if data.found_split and data.time not in (*section.allow, *named) and data.features.keys() - {data.time}:
        # Trees would give all later rows the level of the last few. Its parts, such as the weekday, are still made.
        data = replace(
            data, features={name: kind for name, kind in data.features.items() if name != data.time}
        )
    kept = {*section.allow, *named}
    return _without_people(data if section.horizon else _without_keys(data, kept), kept)


def _with_split(data: Dataset) -> Dataset:
    assert data.y is not None
    alike = []
    for candidate in candidates(data, Variation.of(data.y[data.rows], data.task)):
        if (found := compare_splits(data, candidate)) and found.differs:
            return _split_by(data, candidate, found)
        alike += [candidate] if found and candidate.column else []
    return replace(data, notices=(*data.notices, *map(_stays_random, alike[:1])))


def _split_by(data: Dataset, candidate: Candidate, found: Comparison) -> Dataset:
    column, is_group = candidate.column, candidate.kind == "group"
    tested = (
        f"new values of {column!r}"
        if is_group
        else f"the latest rows by {column!r}"
        if column
        else "the last rows"
    )
    message = (
        f"The rows are not independent: a quick model's {'error' if data.task == 'regression' else 'log loss'} is "
        f"{found.at_random:.3g} under a random split, and {found.strict:.3g} on {tested}. So every split tests those. "
        "If new rows are drawn from among these, set data.split=random."
    )
    if column and not is_group and column in data.table.schema.kinds:
        message += f" If recent targets will be at hand, --time {shlex.quote(column)} uses them."
    notice = Notice("group" if is_group else "time" if column else "row_order", column, message)
    data = replace(
        data,
        notices=(*data.notices, notice),
        found_split=FoundSplit(
            "group" if is_group else "time" if column else "order", column, found.at_random, found.strict
        ),
    )
    if is_group:
        return replace(data, group=column, splitter=replace(data.splitter, groups=candidate.keys))
    return replace(
        data, time=column, setting=OrderedSetting(), splitter=replace(data.splitter, times=candidate.keys)
    )


def _stays_random(candidate: Candidate) -> Notice:
    name = str(candidate.column)
    message = (
        f"The raw table scores about the same when it is split by {name!r}, so the split is random. "
        f"To split by it, use --{candidate.kind} {shlex.quote(name)}."
    )
    return Notice(candidate.kind, name, message)


def _with_gap(data: Dataset) -> Dataset:
    assert data.y is not None and data.target and data.splitter.times is not None
    name, rows, frame = data.target.name, data.rows, data.table.frame
    dated = (frame if data.time in frame.columns else data.set_aside).schema[str(data.time)] == pl.Datetime
    step = float(np.median(np.diff(np.unique(data.splitter.times[rows])).tolist() or [np.inf]))
    span = span_in_name(name, step) if dated else None
    if span is None and data.task != "multiclass":
        span = span_in_targets(frame[rows], data.splitter.times[rows], data.y[rows])
    # Labels that lie a whole span apart do not overlap. Months differ in length by a tenth.
    if span is None or span <= 1.11 * step:
        return data
    unit, past = SECOND if dated else 1, data.sources.past
    message = (
        f"{name!r} is taken over {written_span(span * unit, dated)}, so the targets of neighbouring rows overlap. "
        f"The gap is set to that. Give another in data.gap, or set data.allow=[{name}] if each target is known at its "
        "row's time."
    )
    data = replace(
        data,
        splitter=replace(data.splitter, gap=span),
        sources=replace(data.sources, past=past and replace(past, gap=span * unit)),
        notices=(*data.notices, Notice("gap", name, message)),
    )
    return with_label_gap(data)


def _without_keys(data: Dataset, kept: Collection[str]) -> Dataset:
    """A key's number and the date tell a model which rows it has seen, and nothing of new ones. Categories stay."""
    placing = [
        name
        for name in data.sources.keys()  # noqa: SIM118
        if name not in kept and (name in data.dropped or not _is_category(data.table.frame.get_column(name)))
    ]
    features = {name: kind for name, kind in data.features.items() if name not in placing}
    return replace(data, features=features or data.features, placing=tuple(placing))


def _is_category(key: pl.Series) -> bool:
    is_label = key.dtype in (pl.String, pl.Boolean) and not named_like_id(key.name)
    return is_label and key.n_unique() <= len(key) / 2


def _without_people(data: Dataset, kept: Collection[str]) -> Dataset:
    """A model that reads a person's key holds it, and so do its report and its SQL."""
    found = data.found_split.column if data.found_split and data.found_split.by == "group" else None
    people = [
        name
        for name in data.features
        if name not in (*kept, *data.placing)
        and (names_people(data.table.frame.get_column(name)) or (name == found and named_like_person(name)))
    ]
    if not people or len(people) == len(data.features):
        return data
    message = (
        f"{quoted(people)} name{'s' * (len(people) == 1)} people, so no model, report or query holds those values. "
        f"They still split rows and join tables. To learn from them, set data.allow=[{', '.join(people)}]."
    )
    return replace(
        data,
        features={name: kind for name, kind in data.features.items() if name not in people},
        placing=(*data.placing, *people),
        notices=(*data.notices, Notice("people", people[0], message)),
    )
