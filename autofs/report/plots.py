"""Each feature's small plot against the target, or of its own values where there is no target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl

from autofs.report.binning import Bins, cut
from autofs.report.charts import Bar, Chart, Dot, Scale, Segment, Shape, Tick, band, level
from autofs.report.figures import counted, figure, percent

SAMPLE_ROWS = 10_000
_MOST_READ_ROWS, _RUNS = 2_000_000, 20
_MOST_CLASSES = 8


@dataclass(frozen=True, eq=False)
class Plots:
    """``legend`` names the classes where there are over two, and ``rows`` counts the rows drawn."""

    by_feature: Mapping[str, Chart | list[Bar]]
    legend: Sequence[str]
    rows: int


def read_sample(path: Path | bytes, names: Sequence[str]) -> pl.DataFrame:
    """Some columns of a Parquet file or its content, on the same random rows every time."""
    # By position and with no glob, since a name or a path could be taken for a pattern.
    scan = pl.scan_parquet(path, glob=False)
    places = {name: place for place, name in enumerate(scan.collect_schema())}
    scan, rows = scan.select(pl.nth([places[name] for name in names])), scan.select(pl.len()).collect().item()
    if rows > _MOST_READ_ROWS:
        # Runs of rows from all over the file, since reading it whole would take gigabytes.
        starts = np.linspace(0, rows, _RUNS, endpoint=False).astype(int)
        scan = pl.concat(
            scan.slice(int(start), _MOST_READ_ROWS // _RUNS // 10).collect() for start in starts
        ).lazy()
    frame = scan.collect()
    return frame.sample(SAMPLE_ROWS, seed=0) if frame.height > SAMPLE_ROWS else frame


def draw(frame: pl.DataFrame, target: str | None, classes: Sequence[str]) -> Plots:
    """Plot every column but the target. ``classes`` is empty for regression."""
    if target is None:
        return Plots({column.name: _spread(cut(column, even=True)) for column in frame}, (), frame.height)
    frame = frame.filter(frame.get_column(target).alias("y").is_not_null())
    y = frame.get_column(target).alias("y")
    binned = {column.name: cut(column) for column in frame if column.name != target}
    if len(classes) > 2:
        shares = _class_shares(_labels(y))
        return Plots(
            {name: _by_class(bins, shares) for name, bins in binned.items()}, [*shares], frame.height
        )
    values = (_labels(y) == classes[-1]).astype(float) if classes else y.to_numpy()
    say = _percents_for(values) if classes else _digits_for(values)
    means = {name: bins.means(values)[_sizeable(bins)] for name, bins in binned.items()}
    # No plot is magnified much beyond the strongest, so a weak feature looks weak.
    least = max(np.ptp(found) for found in means.values()) / 8
    low, high = np.clip(values.mean() + np.array([-least, least]), values.min(), values.max())
    scales = {name: Scale.around([low, high, *found], margin=0.12) for name, found in means.items()}
    if classes:
        scales = {name: Scale(max(s.low, -1e-9), min(s.high, 1 + 1e-9)) for name, s in scales.items()}
    return Plots(
        {name: _by_mean(binned[name], values, scales[name], say) for name in binned}, (), frame.height
    )


def _labels(y: pl.Series) -> np.ndarray:
    """Spelt as the summary spells the classes."""
    return np.array([str(label) for label in y.to_list()])


def _percents_for(values: np.ndarray) -> Callable[[float], str]:
    rarer = max(1e-4, min(values.mean(), 1 - values.mean()))
    return lambda share: percent(share, int(rarer < 0.05) + int(rarer < 0.005))


def _digits_for(values: np.ndarray) -> Callable[[float], str]:
    digits = 3 + int(np.log10(max(1.0, abs(values.mean()) / (values.std() or np.inf))))
    return lambda value: figure(value, digits)


def _sizeable(bins: Bins) -> np.ndarray:
    """The bins that are large enough to set the scale."""
    return bins.sizes >= len(bins.of_row) / 200


def _class_shares(labels: np.ndarray) -> dict[str, np.ndarray]:
    ranked = [label for label, _ in Counter(labels.tolist()).most_common()]
    named = sorted(ranked if len(ranked) <= _MOST_CLASSES else ranked[: _MOST_CLASSES - 1])
    shares = {label: labels == label for label in named}
    if rest := len(ranked) - len(named):
        shares[f"{rest:,} other classes"] = ~np.isin(labels, named)
    return shares


def _by_mean(bins: Bins, y: np.ndarray, scale: Scale, say: Callable[[float], str]) -> Chart | list[Bar]:
    means, overall = bins.means(y), scale(y.mean())
    tips = [f"{tip}: {say(mean)}" for tip, mean in zip(_tips(bins), means, strict=True)]
    heights = [scale(mean) for mean in means.tolist()]
    if not bins.ordered:
        return [
            Bar(
                label,
                [Segment(min(overall, at), max(overall, at), "s0"), Segment(overall, overall, "foot")],
                say(mean),
                tip,
            )
            for label, at, mean, tip in zip(bins.labels, heights, means, tips, strict=True)
        ]
    reach = 2 * np.sqrt(bins.means((y - means[bins.of_row]) ** 2) / np.maximum(bins.sizes - 1, 1))
    xs, joined = _places(bins), len(means) - bins.missing
    lows, highs = ([scale(value) for value in (means + side * reach)[:joined].tolist()] for side in (-1, 1))
    shapes = [
        level(overall),
        band(xs[:joined], lows, highs, "s0"),
        Shape(list(zip(xs, heights[:joined], strict=False)), "s0"),
    ]
    dots = [Dot(x, heights[i], "s0" if i < joined else "s0 hollow", tips[i]) for i, x in enumerate(xs)]
    return Chart(_x_ticks(bins), scale.ticks(say, 4), shapes, dots)


def _by_class(bins: Bins, classes: Mapping[str, np.ndarray]) -> Chart | list[Bar]:
    shares = np.array([bins.means(rows) for rows in classes.values()]).T
    tops = [[0.0, *(round(100 * top, 1) for top in accumulate(parts))] for parts in shares.tolist()]
    if not bins.ordered:
        return [
            Bar(
                label,
                [Segment(top[i], top[i + 1], f"s{i}") for i in range(len(classes))],
                "",
                f"{tip}: " + ", ".join(map("{} {:.0%}".format, classes, parts)),
            )
            for label, top, parts, tip in zip(bins.labels, tops, shares, _tips(bins), strict=True)
        ]
    shapes = [
        _columns(bins, [top[i] for top in tops], [top[i + 1] for top in tops], f"s{i}")
        for i in range(len(classes))
    ]
    return Chart(_x_ticks(bins), [Tick(at, f"{at}%") for at in (0, 50, 100)], shapes)


def _spread(bins: Bins) -> Chart | list[Bar]:
    shares = (bins.sizes / len(bins.of_row)).tolist()
    scale = Scale(0, 1.05 * max(shares))
    if not bins.ordered:
        return [
            Bar(label, [Segment(0, scale(share), "s0")], percent(share), tip)
            for label, share, tip in zip(bins.labels, shares, _tips(bins), strict=True)
        ]
    shape = _columns(bins, [0.0] * len(shares), [scale(share) for share in shares], "s0")
    return Chart(_x_ticks(bins), scale.ticks(percent, 4), [shape])


def _columns(bins: Bins, lows: Sequence[float], highs: Sequence[float], style: str) -> Shape:
    """A column for each bin, as one outline that has no height between them."""
    half = 42 / (len(bins.labels) + _gap(bins))
    points = []
    for x, low, high in zip(_places(bins), lows, highs, strict=True):
        left, right = round(x - half, 1), round(x + half, 1)
        points += [(left, 0.0), (left, high), (right, high), (right, low), (left, low), (left, 0.0)]
    return Shape(points, f"solid {style}")


def _gap(bins: Bins) -> float:
    """The room between the values and the missing ones, in bins."""
    return bins.missing * len(bins.labels) / 9


def _places(bins: Bins) -> list[float]:
    count = len(bins.labels)
    slots = [*range(count - 1), count - 1 + _gap(bins)]
    return [round(100 * (slot + 0.5) / (count + _gap(bins)), 1) for slot in slots]


def _x_ticks(bins: Bins) -> list[Tick]:
    last, places = len(bins.labels) - 1 - bins.missing, _places(bins)
    roomy = max(map(len, bins.labels[: last + 1])) <= 6
    if roomy:
        ticks = [
            Tick(places[i], bins.labels[i]) for i in (range(last + 1) if last < 4 else (0, last // 2, last))
        ]
    else:
        inner = 2 * last // 3
        second = Tick(places[inner], bins.labels[inner]) if bins.missing else Tick(100, bins.labels[last])
        ticks = [Tick(0, bins.labels[0]), second]
    return [*ticks, Tick(places[-1], "n/a")] if bins.missing else ticks


def _tips(bins: Bins) -> list[str]:
    sizes = bins.sizes.tolist()
    return [f"{span[:80]} ({counted(size, 'row')})" for span, size in zip(bins.spans, sizes, strict=True)]
