"""The leaderboard, and what it says of the search: the gain over time, and what made a difference."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl

from autofs.report.charts import Chart, Dot, Scale, Shape, level
from autofs.report.figures import figure, signed

_MOST_DOTS = 400


@dataclass(frozen=True)
class Trial:
    """A row of the leaderboard. A trial that got through no fold has no score, gain, error or columns."""

    number: int
    pipeline: str
    plugins: frozenset[str]
    params: Mapping[str, Mapping[str, Any]]
    state: str
    chosen: bool
    score: float | None
    gain: float | None
    error: float | None
    columns: float | None
    seconds: float
    finished: float
    note: str


@dataclass(frozen=True)
class PluginEffect:
    """``effect`` is the mean change in gain over ``pairs`` of pipelines that differ in this plugin alone."""

    name: str
    trials: int
    chosen: bool
    effect: float | None
    pairs: int


@dataclass(frozen=True)
class ParameterEffect:
    """``spread`` is the gain between the best and the worst of ``values``, within the same pipeline."""

    name: str
    values: Sequence[str]
    best: str
    spread: float


def read_trials(path: Path) -> list[Trial]:
    def number(cell: str | None) -> float | None:
        return float(cell) if cell else None

    return [
        Trial(
            int(row["trial"]),
            row["pipeline"],
            frozenset([*(row["representations"] or "").split(), *filter(None, [row["selector"]])]),
            json.loads(row["params"]),
            row["state"],
            row["chosen"].lower() == "true",
            number(row["score"]),
            number(row["gain"]),
            number(row["error"]),
            number(row["columns"]),
            float(row["seconds"]),
            float(row["finished"]),
            row["note"] or "",
        )
        for row in pl.read_csv(path.read_bytes(), infer_schema=False).iter_rows(named=True)
    ]


def gain_over_time(trials: Iterable[Trial]) -> Chart | None:
    scored = sorted(((t, t.gain) for t in trials if t.gain is not None), key=lambda pair: pair[0].finished)
    if len(scored) < 2:
        return None
    gains = [gain for _, gain in scored]
    # A few very bad trials would flatten the rest, so they sit on the lower edge.
    y = Scale.around([0, max(gains), max(min(gains), -max(max(gains), 0.02))])
    x = Scale(0, 1.03 * scored[-1][0].finished or 1)
    steps: list[tuple[float, float]] = []
    for trial, gain in scored:
        if trial.state == "complete" and (not steps or y(gain) > steps[-1][1]):
            steps += [(x(trial.finished), height) for height in (*[s[1] for s in steps[-1:]], y(gain))]
    every = -(-len(scored) // _MOST_DOTS)
    dots = [
        Dot(
            x(trial.finished),
            y(gain),
            "s1 chosen" if trial.chosen else "s0" if trial.state == "complete" else "faint hollow",
            f"Trial {trial.number}, {trial.pipeline}: {signed(gain)}",
        )
        for place, (trial, gain) in enumerate(scored)
        if trial.chosen or place % every == 0
    ]
    line = Shape([*steps, *((100, height) for _, height in steps[-1:])], "s0")
    return Chart(
        x.ticks(lambda seconds: f"{figure(seconds, 3)} s", 7),
        y.ticks(lambda share: signed(share, 0 if y.high - y.low > 0.05 else 2), 6),
        [level(y(0)), line],
        sorted(dots, key=lambda dot: "chosen" in dot.style),
    )


def plugin_effects(trials: Sequence[Trial]) -> list[PluginEffect]:
    """Each set of plugins stands for its best trial, a complete one if it has any."""
    best: dict[frozenset[str], tuple[bool, float]] = {}
    for trial in trials:
        if trial.gain is not None:
            result = (trial.state == "complete", trial.gain)
            best[trial.plugins] = max(result, best.get(trial.plugins, result))
    effects = []
    for name in sorted({name for trial in trials for name in trial.plugins}):
        changes = [
            gain - best[plugins - {name}][1]
            for plugins, (_, gain) in best.items()
            if name in plugins and plugins - {name} in best
        ]
        using = [trial for trial in trials if name in trial.plugins]
        effect = fmean(changes) if changes else None
        effects.append(PluginEffect(name, len(using), any(t.chosen for t in using), effect, len(changes)))
    return sorted(effects, key=lambda found: (found.effect is None, -(found.effect or 0)))


def parameter_effects(trials: Iterable[Trial]) -> list[ParameterEffect]:
    """Each parameter is judged in the pipeline that tried the most values of it."""
    gains: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.gain is not None:
            for plugin, params in trial.params.items():
                for name, value in params.items():
                    gains[f"{plugin}.{name}", trial.pipeline][spell(value)].append(trial.gain)
    effects: dict[str, ParameterEffect] = {}
    for (name, _), by_value in sorted(gains.items(), key=lambda item: len(item[1])):
        if len(by_value) > 1:
            means = {value: fmean(found) for value, found in by_value.items()}
            ranked = sorted(means, key=lambda value: -means[value])
            effects[name] = ParameterEffect(name, ranked, ranked[0], means[ranked[0]] - means[ranked[-1]])
    return sorted(effects.values(), key=lambda found: -found.spread)


def spell(value: Any) -> str:
    """A parameter's value, briefly."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:60]
