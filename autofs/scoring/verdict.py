"""The one look at the holdout: did the features help?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from autofs.scoring.intervals import CONFIDENCE, Gain, across_periods, gain, interval
from autofs.scoring.metrics import Metric, Score

# The luckiest of a few dozen idle trials leads by about two standard errors.
_LUCKIEST, _BEYOND_LUCK = 2.0, 3.0

Word = Literal["better", "unclear", "worse"]


@dataclass(frozen=True)
class Verdict:
    """``raw``, ``best`` and ``chance`` are in the metric's own units. ``gain`` is the share of the loss saved."""

    word: Word
    raw: float
    best: float
    gain: float
    interval: tuple[float, float]
    chance: float | None


def judge(
    metric: Metric,
    best: Score,
    raw: Score,
    chance: Score | None,
    training: float = 0.0,
    periods: Sequence[float] = (),
) -> Verdict:
    """``training`` is the standard deviation that fitting again adds to the gain.

    ``periods`` are earlier ones' gains.
    """
    found = gain([best], [raw])
    low, high = across_periods(found, interval(found, training), periods)
    # On noise, a pipeline can beat the raw table just by overfitting less. That is no gain to report.
    informed = chance is None or (over := gain([best], [chance])).value > over.error
    word: Word = "better" if low > 0 and informed else "worse" if high < 0 else "unclear"
    at_chance = None if chance is None else metric.shown(chance)
    return Verdict(word, metric.shown(raw), metric.shown(best), found.value, (low, high), at_chance)


def is_refuted(verdict: Verdict, searched: Gain, is_learned: bool = False) -> bool:
    """Whether the raw columns are the better bet, given the winner's lead in the search's folds.

    The folds test more rows than the holdout, so a loss that could be chance outweighs only a lead that could be luck.
    A column that ``is_learned`` from the target can mislead another model badly, so the holdout must bear its
    lead out, by about a standard error, which is half the way to the interval's end.
    """
    is_borne_out = verdict.interval[0] > -verdict.gain and searched.value > _LUCKIEST * searched.error
    is_doubtful = verdict.gain < 0 or (is_learned and verdict.word == "unclear" and not is_borne_out)
    return verdict.word == "worse" or (is_doubtful and searched.value <= _BEYOND_LUCK * searched.error)


def sentence(verdict: Verdict, metric: Metric, why_raw: str | None, saved_raw: bool) -> str:
    """The verdict in plain words. ``why_raw`` says why the search ended on the raw columns, if it did."""
    title = metric.title
    if why_raw:
        return f"Unclear: {why_raw}, so they are saved as they are (holdout {title} {_figure(verdict.raw)})."
    if metric.is_reconstruction and not saved_raw:
        return (
            f"On held-out rows, the chosen columns find each row's neighbours with error {_figure(verdict.best)}, "
            f"where all columns have {_figure(verdict.raw)} and a blind guess about 1."
        )
    low, high = verdict.interval
    change = _change(metric, verdict.gain)
    facts = (
        f"on held-out rows, {title} went from {_figure(verdict.raw)} with the raw columns to {_figure(verdict.best)}, "
        f"{change} ({CONFIDENCE:.0%} interval of the gain: {low:+.1%} to {high:+.1%})"
    )
    if verdict.word == "better":
        return f"Better: {facts}."
    if verdict.word == "unclear":
        doubt = "but no better than guessing" if low > 0 else "which could be chance"
        if saved_raw:
            return f"Unclear: {facts}, {doubt}. The raw columns are saved instead."
        return f"Unclear: {facts}, {doubt}.{' The pipeline is saved all the same.' * (verdict.gain < 0)}"
    kept = "so the raw columns are saved instead" if saved_raw else "but this pipeline was asked for"
    return f"Worse: {facts}, {kept}."


def known_sentence(metric: Metric, group: str, raw: float, best: float) -> str:
    went = f"is {_figure(raw)}" if raw == best else f"went from {_figure(raw)} to {_figure(best)}"
    return f" That is for new values of {group!r}. For new rows of known ones, {metric.title} {went}."


def rival_sentence(metric: Metric, name: str, rival: Score, saved: Score) -> tuple[bool, str]:
    """Whether the pipeline clearly beats a rule that needs no model, and that in words."""
    found = gain([saved], [rival])
    low, high = interval(found)
    facts = (
        f"{name}: its {metric.title} is {_figure(metric.shown(saved))} against "
        f"{_figure(metric.shown(rival))}, {_change(metric, found.value)} "
        f"({CONFIDENCE:.0%} interval of the gain: {low:+.1%} to {high:+.1%})."
    )
    if low > 0:
        return True, f"It beats {facts}"
    return False, f"The pipeline does not {'clearly ' * (found.value > 0)}beat {facts}"


def _change(metric: Metric, share: float) -> str:
    words = ("less error", "more error") if metric.higher_is_better else ("lower", "higher")
    return f"{abs(share):.1%} {words[share < 0]}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
