"""Which trial wins: the smallest pipeline that no other leads by more than noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from autofs.registry import OWN_FEATURES
from autofs.scoring.intervals import gain
from autofs.scoring.rolling import FEWEST_BLOCKS
from autofs.search.trials import Trial

# A pipeline must beat another by this many standard errors, and by this share of the loss. Most selectors
# lose a little and many are tried, so one that leads narrowly has probably been lucky.
_ERRORS, _ERRORS_OVER_RAW, _ERRORS_OF_SELECTOR = 0.5, 1.0, 1.5
# A few short series are tested in under FEWEST_BLOCKS. Their standard errors are rough, and a wrong choice can
# double the error, so the presumed plugins stay as they start unless a t-test is this sure of a lead.
_SURE = 0.99

_LEAST_GAIN = 0.001


def best_raw(trials: Iterable[Trial]) -> Trial | None:
    """The raw table under the best of the evaluator's settings."""
    raw = [trial for trial in trials if trial.is_raw and trial.state == "complete"]
    return min(raw, key=lambda trial: trial.loss, default=None)


def pick_winner(candidates: Sequence[Trial], presumed: Set[str] = frozenset()) -> Trial | None:
    """The smallest of the complete trials that no other leads by more than noise.

    The ``presumed`` plugins take the raw table's place: a pipeline needs evidence to go without them. A recipe's
    own features, which were screened already, are never gone without.
    """
    candidates = [trial for trial in candidates if OWN_FEATURES in trial.plan.labels] or candidates
    leading = sorted(candidates, key=lambda trial: trial.loss)

    def preference(trial: Trial) -> tuple[float, ...]:
        is_without = presumed.isdisjoint(trial.plan.labels)
        if _has_few_blocks(trial, presumed):
            return (is_without, len(trial.plan.steps), not trial.move.startswith("add "))
        return (is_without, *trial.size)

    for trial in sorted(leading, key=preference):
        if not any(beats(other, trial, presumed) for other in leading[: leading.index(trial)]):
            return trial
    return None


def beats(trial: Trial, other: Trial, presumed: Set[str] = frozenset()) -> bool:
    """Whether a trial leads another by more than noise."""
    labels = {*other.plan.labels} - {OWN_FEATURES}
    is_plain = not labels or (labels <= presumed and labels != {*trial.plan.labels} - {OWN_FEATURES})
    lead, errors = gain(trial.scores, other.scores), _ERRORS_OVER_RAW if is_plain else _ERRORS
    if trial.plan.selector and not other.plan.selector:
        errors = _ERRORS_OF_SELECTOR
    if labels and labels <= presumed and _has_few_blocks(other, presumed):
        from scipy.special import stdtrit

        errors = float(stdtrit(max(1, lead.blocks - 1), _SURE))
    return lead.value > max(errors * lead.error, _LEAST_GAIN)


def _has_few_blocks(trial: Trial, presumed: Set[str]) -> bool:
    return bool(presumed) and trial.scores[0].blocks < FEWEST_BLOCKS
