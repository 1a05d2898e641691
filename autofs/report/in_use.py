"""What the model does, in the user's terms: the report's opening."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autofs.language.parsing import parse_untyped
from autofs.language.words import in_words
from autofs.report.charts import Chart, Dot, Scale, Shape, Tick
from autofs.report.figures import counted, figure, percent


def question_sentence(summary: Mapping[str, Any]) -> str:
    """Empty unless the run was asked a question."""
    if not (question := summary["question"]):
        return ""
    target, where = (
        text and in_words(parse_untyped(text)) for text in (summary["target"], question["where"])
    )
    among = f" where {where.removeprefix('whether ')}" if where else ""
    return f"For {question['entity']}{among}, it predicts {target}."


def cutoffs_sentence(summary: Mapping[str, Any]) -> str:
    if not (question := summary["question"]):
        return ""
    cutoffs = question["cutoffs"]
    return (
        f"It learned from {counted(summary['rows'], 'row')} at {counted(len(cutoffs), 'cut-off')}, one every "
        f"{question['every']} from {cutoffs[0]['cutoff']} to {cutoffs[-1]['cutoff']}, with a gap of {question['gap']}."
    )


def use_sentence(summary: Mapping[str, Any]) -> str:
    """Of the held-out rows. Empty if they are few."""
    if not (use := summary["in_use"]):
        return ""
    if "tenths" not in use:
        return (
            f"It names the right class for {percent(use['right'])} of new rows. Always naming the commonest is "
            f"right for {percent(use['commonest'])}."
        )
    if forecast := summary.get("forecast"):
        miss = f"{figure(use['miss'], 3)} on average, where the mean is {figure(use['mean'], 3)}"
        ahead = f"{counted(forecast['horizon'], 'step')} of {forecast['step']} ahead"
        return f"Up to {ahead}, its forecasts of {summary['target']} miss by {miss}."
    say, question = spelling(summary), summary["question"]
    top, mean = say(use["tenths"][-1][1]), say(use["mean"])
    tenth = f"the tenth of {question['entity'] if question else 'rows'} that it ranks highest"
    if not summary["classes"]:
        return f"In {tenth}, {'the outcome' if question else summary['target']} averages {top}, against {mean} in all."
    outcome = "that is so for" if question else f"{summary['target']} is {summary['classes'][-1]} for"
    return f"In {tenth}, {outcome} {top}, against {mean} on average."


def spelling(summary: Mapping[str, Any]) -> Callable[[float], str]:
    if not summary["classes"]:
        return lambda value: figure(value, 3)
    return lambda share: percent(share, int(summary["in_use"]["mean"] < 0.05))


def calibration(summary: Mapping[str, Any]) -> Chart | None:
    """For each tenth, what was predicted and what came."""
    if "tenths" not in (use := summary["in_use"] or {}):
        return None
    across, say = Scale(-0.5, 9.5), spelling(summary)
    up = Scale.around(
        [0] * bool(summary["classes"]) + [value for pair in use["tenths"] for value in pair], 0.04
    )
    lines = {"s0": ("predicted", 0), "s2": ("came", 1)}
    points = {
        style: [(across(at), up(pair[side])) for at, pair in enumerate(use["tenths"])]
        for style, (_, side) in lines.items()
    }
    dots = [
        Dot(x, y, style, f"Tenth {at + 1}: {say(use['tenths'][at][side])} {word}")
        for style, (word, side) in lines.items()
        for at, (x, y) in enumerate(points[style])
    ]
    ticks = [Tick(0, "lowest tenth"), Tick(100, "highest tenth")]
    return Chart(ticks, up.ticks(say), [Shape(line, style) for style, line in points.items()], dots)
