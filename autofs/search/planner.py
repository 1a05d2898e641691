"""Which plan to try next.

A sampler needs dozens of trials to learn what each plugin is worth, and a budget buys few. So the search opens with
deliberate moves from the best pipeline so far, which give every plugin a turn. Where time is short, the turn is on a
sample first, and those that lead there get the folds. Optuna samples from there on, one change at a time, which keeps
the other blocks cached, and each plugin's chance to be the one that changes follows its gain per second so far. The
next move depends on the trials alone, so a resumed search goes on where it was.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from autofs.fitting.plans import Plan, Step
from autofs.plugin import Choice
from autofs.scoring.intervals import gain
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

SAMPLED = "sampled"
# From this many columns on, selection is likelier to help than new columns are, and makes trials cheaper.
_WIDE = 200
# A plugin of this cost may take the rest of the budget, so it waits for the others.
DEAR = 10
# Up to this cost, a turn on a sample would save little.
_QUICK = 2.3
# What a plugin is hoped to gain before it is tried. It fades with each trial that says otherwise.
_HOPE = 0.005
_SELECTORS = "(selectors)"


class Move(NamedTuple):
    """One that ``is_spare`` seldom gains, so it may not take time that the final fits could use."""

    name: str
    plan: Plan
    is_spare: bool = False
    on_sample: bool = False


def raw_moves(space: SearchSpace, trials: Sequence[Trial]) -> Iterator[Move]:
    """The raw table comes first, and gets every setting of the evaluator that another pipeline got."""
    yield Move("raw", Plan(space.first(space.evaluator.label)))
    for trial in trials:
        if trial.scores:
            yield Move("raw", Plan(trial.plan.evaluator))


def opening_moves(
    space: SearchSpace,
    trials: Sequence[Trial],
    winner: Trial | None,
    banned: Collection[str],
    is_pressed: Callable[[Sequence[str]], bool],
) -> Iterator[Move]:
    """Moves in order of preference. The caller passes over those already made.

    ``is_pressed`` tells whether the time is too short for these plugins to have a full turn each.
    """
    selectors = [label for label in space.selectors if label not in banned]
    if winner is None:
        required = [space.first(label) for label in space.representations if label in space.required]
        for label in selectors if space.must_select else [""]:
            selector = space.first(label) if label else None
            yield Move(f"select {label}", space.plan(space.first(space.evaluator.label), required, selector))
        return
    moves = _Moves(space, trials, winner)
    absent = [one for one in space.representations if one not in winner.plan.labels and one not in banned]
    specs = {label: space.option(label).spec for label in space.representations}
    # A sample tells little of what is extracted, and a model's replies would be paid for twice.
    first = [
        one
        for one in absent
        if specs[one].stage != "combine" or specs[one].needs_network or specs[one].cost <= _QUICK
    ]
    cheap = [one for one in absent if one not in first and specs[one].cost < DEAR]
    dear = [one for one in absent if one not in (*first, *cheap)]
    if space.must_select:
        yield from map(moves.selecting, selectors)
    elif space.columns >= _WIDE and selectors:
        yield from (moves.selecting(selectors[0], share) for share in (0.03, 0.2))
    yield from (moves.adding(label) for label in absent if label in space.evidence.default_plugins)
    # What is extracted shapes all later steps, so each of its choices has its turn first.
    yield from moves.setting(one for one, spec in specs.items() if spec.stage == "extract")
    yield from map(moves.adding, first)
    leads = {trial.move.removeprefix("sample "): trial.lead for trial in trials if trial.lead}
    if leads or is_pressed(moves.untried(cheap)):
        yield from moves.on_sample(map(moves.adding, moves.untried(cheap)))
    yield from map(moves.adding, _by_promise(cheap, leads))
    yield moves.merging(banned)
    yield from moves.dropping()
    spare = [
        *moves.setting(one for one, spec in specs.items() if spec.stage == "combine" and spec.cost < DEAR),
        *map(moves.adding, dear),
        *map(moves.selecting, selectors),
    ]
    yield from (move._replace(is_spare=True) for move in spare)
    local = [one for one in selectors if not space.option(one).spec.needs_network]
    last = [*map(moves.selecting, moves.untried(local)), *map(moves.adding, moves.untried([*cheap, *dear]))]
    yield from moves.on_sample(move._replace(is_spare=True) for move in last)


def _by_promise(labels: Sequence[str], leads: Mapping[str, Sequence[float]]) -> list[str]:
    """Those near the best on the sample keep their order, in which formulas come before the dearer models."""
    hopes = {label: lead + error / 2 for label, (lead, error) in leads.items() if label in labels}
    enough = max(hopes.values(), default=0.0) / 2
    return sorted(labels, key=lambda label: -min(hopes.get(label, 0.0), enough))


class _Moves:
    """The plans that are one change from the best one."""

    def __init__(self, space: SearchSpace, trials: Sequence[Trial], winner: Trial) -> None:
        self._space, self._trials, self._winner, self._best = space, trials, winner, winner.plan
        self._kept = list(winner.plan.representations)

    def untried(self, labels: Iterable[str]) -> list[str]:
        tried = {label for trial in self._trials for label in trial.plan.labels}
        return [label for label in labels if label not in tried]

    def adding(self, label: str) -> Move:
        return self._with(f"add {label}", [*self._kept, self._space.first(label)])

    def selecting(self, label: str, share: float | None = None) -> Move:
        step = self._space.first(label) if share is None else self._space.first(label, share)
        plan = self._space.plan(self._best.evaluator, self._kept, step)
        return Move(f"select {label} {share or ''}".strip(), plan)

    def on_sample(self, moves: Iterable[Move]) -> Iterator[Move]:
        return (move._replace(name=f"sample {move.name.split(' ', 1)[1]}", on_sample=True) for move in moves)

    def setting(self, labels: Iterable[str]) -> Iterator[Move]:
        """Each listed choice of these steps that no trial has had."""
        wanted = {*labels}
        for step in (step for step in self._kept if step.label in wanted):
            for name, values in self._space.option(step.label).space.items():
                for value in values.values if isinstance(values, Choice) else ():
                    other = replace(step, params={**step.params, name: value})
                    if not any(other in trial.plan.representations for trial in self._trials):
                        steps = [other if one is step else one for one in self._kept]
                        yield self._with(f"set {step.label} {name} {value}", steps)

    def merging(self, banned: Collection[str]) -> Move:
        """With all the near misses."""
        trials = self._trials
        near_misses = [
            step
            for trial in trials
            if trial.state == "complete" and trial.parent is not None
            for step in trial.plan.representations
            if trial.move == f"add {step.label}" and step.label not in (*self._best.labels, *banned)
            if gain(trial.scores, trials[trial.parent].scores).value > 0
        ]
        return self._with("merge", [*self._kept, *near_misses])

    def dropping(self) -> Iterator[Move]:
        """The dearest steps are the most worth losing."""
        staying = staying_in(self._space, self._winner)
        for step in sorted(self._kept, key=lambda step: -self._space.cost([step.label])):
            if step.label not in staying:
                yield self._with(f"drop {step.label}", [one for one in self._kept if one is not step])

    def _with(self, name: str, steps: Iterable[Step]) -> Move:
        return Move(name, self._space.plan(self._best.evaluator, steps, self._best.selector))


def staying_in(space: SearchSpace, winner: Trial) -> set[str]:
    """The steps that no move takes out. A model's column could stand in for formulas, and would hide them.

    Those that are idle go when the features are trimmed.
    """
    written = (label for label, choice in winner.choices.items() if choice.formulas)
    return {*space.required, *(label for label in written if space.option(label).spec.stage == "combine")}


def found_nothing(trials: Sequence[Trial]) -> set[str]:
    """The representations that left every fold's score as it was when they were added, so made no column."""
    return {
        trial.move.removeprefix("add ")
        for trial in trials
        if trial.move.startswith("add ") and trial.scores and trial.parent is not None
        if all(new == old for new, old in zip(trial.scores, trials[trial.parent].scores, strict=False))
    }


def gain_rates(space: SearchSpace, trials: Sequence[Trial], timed: bool) -> dict[str, float]:
    """What bringing in or changing each plugin has gained, for each fit of the evaluator that it has cost.

    Selectors count as one. Unless ``timed``, a plugin costs what it says, so that every process agrees.
    """
    unit = max(trials[0].costs[space.evaluator.label].seconds, 1e-3)
    found: dict[str, list[tuple[float, float]]] = {}
    for trial in trials:
        if trial.parent is None or not trial.scores:
            continue
        parent = trials[trial.parent]
        new = trial.plan.added_to(parent.plan)
        if trial.plan.evaluator.key != parent.plan.evaluator.key:
            new.append(trial.plan.evaluator.label)
        if len(new) == 1:
            (label,), lead = new, gain(trial.scores, parent.scores)
            cost = trial.costs[label].seconds / unit if timed and label in trial.costs else space.cost(new)
            name = _SELECTORS if label in space.selectors else label
            found.setdefault(name, []).append((max(0.0, lead.value + lead.error / 2), cost + 1))
    rates = {}
    for name in (*space.representations, _SELECTORS, space.evaluator.label):
        stated = space.cost([name]) + 1 if name in space.representations else 2.0
        gains, costs = zip(*found.get(name, [(_HOPE, stated)]), strict=True)
        rates[name] = (_HOPE / 10 + sum(gains)) / sum(costs)
    return rates


def one_change(space: SearchSpace, winner: Trial, drawn: Plan, rates: Mapping[str, float], seed: int) -> Plan:
    """The best plan so far, with one of the changes that a drawn plan makes to it."""
    best, staying = winner.plan, staying_in(space, winner)
    kept = {step.label: step for step in best.representations}
    offered = {step.label: step for step in drawn.representations}
    changes = {
        _SELECTORS: space.plan(best.evaluator, kept.values(), drawn.selector),
        space.evaluator.label: space.plan(drawn.evaluator, kept.values(), best.selector),
    }
    for label in (one for one in space.representations if one in offered or one not in staying):
        steps = [step for step in (kept | {label: offered.get(label)}).values() if step]
        changes[label] = space.plan(best.evaluator, steps, best.selector)
    names = [name for name, plan in changes.items() if plan.key != best.key]
    if not names:
        return best
    return changes[random.Random(seed).choices(names, [rates[name] for name in names])[0]]
