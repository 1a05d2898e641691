"""The plugins that the search could not judge, each with the reason."""

from __future__ import annotations

from autofs.search.loop import Loop


def untested_plugins(loop: Loop, ended: str) -> dict[str, str]:
    """Those that apply to the table, but have no trial that was complete or pruned."""
    judged = {
        label for one in loop.trials if one.state in ("complete", "pruned") for label in one.plan.labels
    }
    labels = [*loop.space.representations, *loop.space.selectors]
    return {
        label: _reason(loop, label, ended)
        for label in labels
        if label not in {*judged, *loop.without_candidates}
    }


def _reason(loop: Loop, label: str, ended: str) -> str:
    trial = next((trial for trial in reversed(loop.trials) if label in trial.plan.labels), None)
    if trial is not None and trial.state == "failed":
        return f"its trial failed ({trial.note.rstrip('.')})"
    if trial is not None and trial.culprit and loop.budget.clock.budget is None:
        return "its trial was stopped; raise search.timeout"
    if trial is not None or ended == "budget" or label in loop.short_of_time:
        # In round figures, so that plugins share a line.
        minutes = 1 + int(loop.budget.seconds_to_try(label, loop.trials) / 60)
        return f"there was no time; each needs about {60 * minutes} s more of --budget"
    return {
        "trials": "the trials were used up; raise --trials",
        "interrupted": "the run was interrupted; run it again",
    }.get(ended, "the search had stopped finding gains; raise search.patience")
