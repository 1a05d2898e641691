"""The leaderboard, and what it says of the search: the gain over time, and what made a difference."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import polars as pl

from autofs.report.charts import Chart, Dot, Scale, Shape, level
from autofs.report.figures import figure, signed

_MOST_DOTS = 400
# With fewer trials, parameters that changed together cannot be told apart.
_LEAST_FOR_ROUGH = 8

# A parameter's value in each of some trials, with the trial's gain.
Tries = list[tuple[Any, float]]


@dataclass(frozen=True)
class LeaderboardRow:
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
    """``values`` are best first, and ``spread`` is the gain between the two ends.

    It is ``rough`` if other parameters changed along with this one.
    """

    name: str
    values: Sequence[str]
    spread: float
    rough: bool


def read_trials(leaderboard: bytes) -> list[LeaderboardRow]:
    def number(cell: str | None) -> float | None:
        return float(cell) if cell else None

    return [
        LeaderboardRow(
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
        for row in pl.read_csv(leaderboard, infer_schema=False).iter_rows(named=True)
    ]


def gain_over_time(trials: Iterable[LeaderboardRow]) -> Chart | None:
    scored = sorted(((t, t.gain) for t in trials if t.gain is not None), key=lambda pair: pair[0].finished)
    if len(scored) < 2:
        return None
    gains = [gain for _, gain in scored]
    # A few very bad trials would flatten the rest, so they sit on the lower edge.
    floor = min(-max(gains), 2 * median(gains), -0.02, *(gain for trial, gain in scored if trial.chosen))
    y = Scale.around([0, max(gains), max(min(gains), floor)])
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


def plugin_effects(trials: Sequence[LeaderboardRow]) -> list[PluginEffect]:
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


def parameter_effects(trials: Iterable[LeaderboardRow]) -> list[ParameterEffect]:
    alone: dict[str, dict[Any, Tries]] = defaultdict(lambda: defaultdict(list))
    together: dict[str, dict[Any, Tries]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.gain is None:
            continue
        flat = {f"{plugin}.{key}": v for plugin, params in trial.params.items() for key, v in params.items()}
        spelt = {(name, repr(value)) for name, value in flat.items()}
        for name, value in flat.items():
            others = frozenset(spelt - {(name, repr(value))})
            alone[name][trial.pipeline, others].append((value, trial.gain))
            together[name][trial.pipeline].append((value, trial.gain))
    effects = []
    for name in alone:
        tries, rough = _centred(alone[name].values()), False
        if not tries and len(mixed := _centred(together[name].values())) >= _LEAST_FOR_ROUGH:
            tries, rough = _halved(mixed), True
        by_value = defaultdict(list)
        for value, gain in tries:
            by_value[spell(value)].append(gain)
        means = sorted(((fmean(gains), value) for value, gains in by_value.items()), reverse=True)
        if len(means) > 1:
            effects.append(ParameterEffect(name, [v for _, v in means], means[0][0] - means[-1][0], rough))
    return sorted(effects, key=lambda found: -found.spread)


def _centred(groups: Iterable[Tries]) -> Tries:
    """The tries of the groups in which the value varies, each less its group's mean gain."""
    centred = []
    for group in groups:
        if any(value != group[0][0] for value, _ in group):
            mean = fmean(gain for _, gain in group)
            centred += [(value, gain - mean) for value, gain in group]
    return centred


def _halved(tries: Tries) -> Tries:
    """Pool numbers into a lower and an upper half, since few of them are tried twice."""
    if not all(type(value) in (int, float) for value, _ in tries):
        return tries
    values = sorted({value for value, _ in tries})
    middle = values[(len(values) - 1) // 2]
    return [(f"{'up to' if value <= middle else 'over'} {spell(middle)}", gain) for value, gain in tries]


def spell(value: Any) -> str:
    """A parameter's value, briefly."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:60]
