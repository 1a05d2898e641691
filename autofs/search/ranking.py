"""Which trial wins: the smallest pipeline that no other leads by more than noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autofs.scoring.intervals import gain
from autofs.search.trials import Trial

# A pipeline must beat another by this many standard errors, and by this share of the loss. Most selectors
# lose a little and many are tried, so one that leads narrowly has probably been lucky.
_ERRORS, _ERRORS_OVER_RAW, _ERRORS_OF_SELECTOR = 0.5, 1.0, 1.5

_LEAST_GAIN = 0.001


def best_raw(trials: Iterable[Trial]) -> Trial | None:
    """The raw table under the best of the evaluator's settings."""
    raw = [trial for trial in trials if trial.is_raw and trial.state == "complete"]
    return min(raw, key=lambda trial: trial.loss, default=None)


def pick_winner(candidates: Sequence[Trial]) -> Trial | None:
    """The smallest of the complete trials that no other leads by more than noise."""
    leading = sorted(candidates, key=lambda trial: trial.loss)
    for trial in sorted(leading, key=lambda trial: trial.size):
        if not any(beats(other, trial) for other in leading[: leading.index(trial)]):
            return trial
    return None


def beats(trial: Trial, other: Trial) -> bool:
    """Whether a trial leads another by more than noise."""
    lead, errors = gain(trial.scores, other.scores), _ERRORS if other.plan.steps else _ERRORS_OVER_RAW
    if trial.plan.selector and not other.plan.selector:
        errors = _ERRORS_OF_SELECTOR
    return lead.value > max(errors * lead.error, _LEAST_GAIN)
