"""Which plan to try next.

A sampler needs dozens of trials to learn what each plugin is worth, and a budget buys few. So the search
opens with deliberate moves from the best pipeline so far: each representation is added, cheap ones first;
near misses are retried together; each kept one is taken out again; and the selectors get a turn. Optuna
samples from there on, one change at a time, which keeps the other blocks cached. The next move depends on the
trials alone, so a resumed search goes on where it was.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from autofs.search.metrics import gain
from autofs.search.plans import Plan
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

SAMPLED = "sampled"
# From this many columns on, selection is likelier to help than new columns are, and makes trials cheaper.
_WIDE = 200
_OPENING_SELECTORS = 2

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

    if space.must_select:
        yield from map(selecting, selectors)
    elif space.columns >= _WIDE and selectors:
        yield from (selecting(selectors[0], share) for share in (0.03, 0.2))
    for label in space.representations:
        if label not in best.labels and label not in banned:
            yield f"add {label}", space.plan(evaluator, [*kept, space.first(label)], best.selector)
    near_misses = [
        step
        for trial in trials
        if trial.move.startswith("add ") and trial.state == "complete" and trial.parent is not None
        for step in trial.plan.representations
        if trial.move == f"add {step.label}" and step.label not in (*best.labels, *banned)
        if gain(trial.scores, trials[trial.parent].scores).value > 0
    ]
    yield "merge", space.plan(evaluator, [*kept, *near_misses], best.selector)
    # The dearest steps are the most worth losing.
    for step in sorted(kept, key=lambda step: -space.option(step.label).spec.cost):
        if step.label not in space.required:
            rest = [other for other in kept if other is not step]
            yield f"drop {step.label}", space.plan(evaluator, rest, best.selector)
    yield from map(selecting, selectors[:_OPENING_SELECTORS])
    if trials[-1].move == SAMPLED:
        yield from map(selecting, selectors)


def one_change(space: SearchSpace, best: Plan, drawn: Plan, choice: int) -> Plan:
    """The best plan so far, with one of the changes that a drawn plan makes to it."""
    kept = {step.label: step for step in best.representations}
    offered = {step.label: step for step in drawn.representations}
    changed = [
        space.plan(best.evaluator, kept.values(), drawn.selector),
        space.plan(drawn.evaluator, kept.values(), best.selector),
    ]
    for label in space.representations:
        steps = [step for step in (kept | {label: offered.get(label)}).values() if step]
        changed.append(space.plan(best.evaluator, steps, best.selector))
    changed = [plan for plan in changed if plan.key != best.key]
    return changed[choice % len(changed)] if changed else best
