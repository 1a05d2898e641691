"""Which trial wins: the smallest pipeline that no other leads by more than noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autofs.problem.settings import Evidence
from autofs.scoring.intervals import gain
from autofs.search.trials import Trial

# A pipeline must beat another by this many standard errors, and by this share of the loss. Most selectors
# lose a little and many are tried, so one that leads narrowly has probably been lucky.
_ERRORS, _ERRORS_OVER_RAW, _ERRORS_OF_SELECTOR = 0.5, 1.0, 1.5
_LEAST_GAIN = 0.001
_PLAIN = Evidence()


def best_raw(trials: Iterable[Trial]) -> Trial | None:
    """The raw table under the best of the evaluator's settings."""
    raw = [trial for trial in trials if trial.is_raw and trial.state == "complete"]
    return min(raw, key=lambda trial: trial.loss, default=None)


def pick_winner(candidates: Sequence[Trial], evidence: Evidence = _PLAIN) -> Trial | None:
    """The smallest of the complete trials that no other leads by more than noise."""
    candidates = [trial for trial in candidates if evidence.standing <= {*trial.plan.labels}] or candidates
    leading = sorted(candidates, key=lambda trial: trial.loss)

    def preference(trial: Trial) -> tuple[float, ...]:
        lacking = len(evidence.default_plugins - trial.active)
        if trial.scores[0].blocks < evidence.fewest_blocks:
            return (lacking, len(trial.plan.steps), not trial.move.startswith("add "))
        return (lacking, *trial.size)

    for trial in sorted(leading, key=preference):
        if not any(beats(other, trial, evidence) for other in leading[: leading.index(trial)]):
            return trial
    return None


def beats(trial: Trial, other: Trial, evidence: Evidence = _PLAIN) -> bool:
    """Whether a trial leads another by more than noise."""
    labels, rivals = ({step.label for step in one.plan.searched} for one in (other, trial))
    is_default = labels <= evidence.default_plugins
    lead = gain(trial.scores, other.scores)
    errors = _ERRORS_OVER_RAW if not labels or (is_default and labels != rivals) else _ERRORS
    if trial.plan.selector and not other.plan.selector:
        errors = _ERRORS_OF_SELECTOR
    if labels and is_default and other.scores[0].blocks < evidence.fewest_blocks:
        from scipy.special import stdtrit

        errors = float(stdtrit(max(1, lead.blocks - 1), evidence.sure))
    elif rivals < labels <= rivals | evidence.members:
        return lead.value > 0
    return lead.value > max(errors * lead.error, _LEAST_GAIN)
