"""Which plan to try next.

A sampler needs dozens of trials to learn what each plugin is worth, and a budget buys few. So the search
opens with deliberate moves from the best pipeline so far: each representation is added, cheap ones first;
near misses are retried together; each kept one is taken out again; and the selectors get a turn. Optuna
samples from there on, one change at a time, which keeps the other blocks cached, and each plugin's chance to be
the one that changes follows its gain per second so far. The next move depends on the trials alone,
so a resumed search goes on where it was.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from autofs.fitting.plans import Plan
from autofs.plugin import Choice
from autofs.scoring.intervals import gain
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

SAMPLED = "sampled"
# From this many columns on, selection is likelier to help than new columns are, and makes trials cheaper.
_WIDE = 200
_OPENING_SELECTORS = 2
# A plugin of this cost may take the rest of the budget, so idle steps are taken out before it as well as after.
_DEAR = 10
# What a plugin is hoped to gain before it is tried. It fades with each trial that says otherwise.
_HOPE = 0.005
_SELECTORS = "(selectors)"

Move = tuple[str, Plan]


def raw_moves(space: SearchSpace, trials: Sequence[Trial]) -> Iterator[Move]:
    """The raw table comes first, and gets every setting of the evaluator that another pipeline got."""
    yield "raw", Plan(space.first(space.evaluator.label))
    for trial in trials:
        if trial.scores:
            yield "raw", Plan(trial.plan.evaluator)


def opening_moves(
    space: SearchSpace, trials: Sequence[Trial], winner: Trial | None, banned: Collection[str]
) -> Iterator[Move]:
    """Moves in order of preference. The caller passes over those already made."""
    selectors = [label for label in space.selectors if label not in banned]
    if winner is None:
        required = [space.first(label) for label in space.representations if label in space.required]
        for label in selectors if space.must_select else [""]:
            selector = space.first(label) if label else None
            yield f"select {label}", space.plan(space.first(space.evaluator.label), required, selector)
        return
    best = winner.plan
    evaluator, kept = best.evaluator, list(best.representations)

    def selecting(label: str, share: float | None = None) -> Move:
        step = space.first(label) if share is None else space.first(label, share)
        return f"select {label} {share or ''}".strip(), space.plan(evaluator, kept, step)

    def dropping(move: str) -> Iterator[Move]:
        # The dearest steps are the most worth losing.
        for step in sorted(kept, key=lambda step: -space.option(step.label).spec.cost):
            if step.label not in space.required:
                rest = [other for other in kept if other is not step]
                yield f"{move} {step.label}", space.plan(evaluator, rest, best.selector)

    def adding(label: str) -> Move:
        return f"add {label}", space.plan(evaluator, [*kept, space.first(label)], best.selector)

    absent = [label for label in space.representations if label not in best.labels and label not in banned]
    if space.must_select:
        yield from map(selecting, selectors)
    elif space.columns >= _WIDE and selectors:
        yield from (selecting(selectors[0], share) for share in (0.03, 0.2))
    yield from (adding(label) for label in absent if label in space.evidence.default_plugins)
    for step in kept:
        # What is extracted shapes all later steps, so each of its choices has its turn first.
        option = space.option(step.label)
        for name, values in option.space.items() if option.spec.stage == "extract" else ():
            for value in values.values if isinstance(values, Choice) else ():
                other = replace(step, params={**step.params, name: value})
                steps = [other if one is step else one for one in kept]
                if not any(other in trial.plan.representations for trial in trials):
                    yield f"set {step.label} {name} {value}", space.plan(evaluator, steps, best.selector)
    for label in absent:
        if space.cost([label]) >= _DEAR:
            yield from dropping("drop early")
        yield adding(label)
    near_misses = [
        step
        for trial in trials
        if trial.move.startswith("add ") and trial.state == "complete" and trial.parent is not None
        for step in trial.plan.representations
        if trial.move == f"add {step.label}" and step.label not in (*best.labels, *banned)
        if gain(trial.scores, trials[trial.parent].scores).value > 0
    ]
    yield "merge", space.plan(evaluator, [*kept, *near_misses], best.selector)
    yield from dropping("drop")
    yield from map(selecting, selectors[:_OPENING_SELECTORS])
    if trials[-1].move == SAMPLED:
        yield from map(selecting, selectors)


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


def one_change(space: SearchSpace, best: Plan, drawn: Plan, rates: Mapping[str, float], seed: int) -> Plan:
    """The best plan so far, with one of the changes that a drawn plan makes to it."""
    kept = {step.label: step for step in best.representations}
    offered = {step.label: step for step in drawn.representations}
    changes = {
        _SELECTORS: space.plan(best.evaluator, kept.values(), drawn.selector),
        space.evaluator.label: space.plan(drawn.evaluator, kept.values(), best.selector),
    }
    for label in space.representations:
        steps = [step for step in (kept | {label: offered.get(label)}).values() if step]
        changes[label] = space.plan(best.evaluator, steps, best.selector)
    names = [name for name, plan in changes.items() if plan.key != best.key]
    if not names:
        return best
    return changes[random.Random(seed).choices(names, [rates[name] for name in names])[0]]
