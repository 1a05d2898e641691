"""``report.html``, built from the other files in a run's folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError
from polars.exceptions import PolarsError

from autofs.errors import UserError
from autofs.report import gains, in_use, outcome, plots, trials
from autofs.report.backtest import backtest_chart, backtest_sentence, read_backtest
from autofs.report.charts import Scale
from autofs.report.figures import signed, usage_lines
from autofs.report.forecast import forecast_charts
from autofs.report.rendering import render
from autofs.storage.files import replacing
from autofs.storage.run_folder import (
    BACKTEST,
    FEATURES,
    LEADERBOARD,
    RECIPE,
    REPORT,
    SUMMARY,
    read_identity,
    read_summary,
)

# The plots read at most this many cells, so a long table gets fewer of them.
_MOST_CELLS, _MOST_PLOTS, _LEAST_PLOTS = 12_000_000, 60, 12
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, UndefinedError, PolarsError)


@dataclass(frozen=True, eq=False)
class RunContent:
    """All that the page shows. It holds no row of the table."""

    summary: Mapping[str, Any]
    leaderboard: bytes
    plots: plots.Plots
    recipe: str
    backtest: bytes = b""

    @classmethod
    def of(
        cls, summary: Mapping[str, Any], leaderboard: bytes, features: Path | bytes, recipe: str
    ) -> RunContent:
        target, listed = summary["target"], outcome.read_features(summary["features"])
        names = [*_worth_plotting(listed, summary["rows"]), *([] if target is None else [target])]
        drawn = plots.draw(plots.read_sample(features, names), target, summary["classes"])
        return cls(summary, leaderboard, drawn, recipe)


def write_report(folder: Path) -> Path:
    """Write ``report.html`` from the files in a run's folder, and return its path."""
    read_identity(folder)
    for name in (SUMMARY, LEADERBOARD, FEATURES, RECIPE):
        if not (folder / name).is_file():
            raise UserError(
                f"There is no {name} in {folder}. Name the folder of a finished autofs fit or autofs run."
            )
    try:
        summary, recipe = read_summary((folder / SUMMARY).read_bytes()), (folder / RECIPE).read_text("utf-8")
        content = RunContent.of(summary, (folder / LEADERBOARD).read_bytes(), folder / FEATURES, recipe)
        if (folder / BACKTEST).is_file():
            content = replace(content, backtest=(folder / BACKTEST).read_bytes())
        page = run_page(content, folder.resolve().name)
    except _DAMAGE as error:
        raise UserError(
            f"The files in {folder} are damaged or were edited ({type(error).__name__}: {str(error)[:200]}). "
            "Get a fresh copy, or fit again."
        ) from error
    with replacing(folder / REPORT) as (draft,):
        draft.write_text(page, encoding="utf-8")
    return folder / REPORT


def run_page(content: RunContent, name: str | None) -> str:
    """``name`` is that of the run's folder, if it has one."""
    summary, board = content.summary, trials.read_trials(content.leaderboard)
    features, dropped = (outcome.read_features(summary[key]) for key in ("features", "dropped"))
    rows = gains.gain_rows(summary)
    gain = Scale.around([0, *summary["holdout"]["interval"]], margin=0.25)
    return render(
        "run.html",
        summary=summary,
        name=name,
        headline=outcome.headline(summary),
        question=in_use.question_sentence(summary),
        cutoffs=in_use.cutoffs_sentence(summary),
        use=in_use.use_sentence(summary),
        calibration=in_use.calibration(summary),
        backtest=_backtest(content),
        rivals=outcome.RIVALS,
        explanation=outcome.explanation(summary),
        compared=not outcome.raw_won(summary),
        is_plain=outcome.trails_naive(summary) or not outcome.has_gains(summary),
        has_gains=outcome.has_gains(summary),
        untested=outcome.untested_by_reason(summary),
        on_sample=outcome.sample_sentence(summary),
        gain=gain,
        gain_ticks=gain.ticks(lambda share: signed(share, 0 if gain.high - gain.low > 0.06 else 2), 6),
        forecast="forecast" in summary and forecast_charts(summary["forecast"]),
        average=outcome.average_sentence(summary),
        features=features,
        dropped=dropped,
        gain_rows=rows,
        trimming=outcome.trimming_sentence(summary),
        gain_scale=Scale.around([0, *(bound for row in rows for bound in row.interval or ())], 0.02),
        gain_curve=gains.gain_curve(summary["gain_curve"]),
        plots=content.plots,
        trials=board,
        progress=outcome.has_gains(summary) and trials.gain_over_time(board),
        plugins=trials.plugin_effects(board),
        parameters=trials.parameter_effects(board),
        spell=trials.spell,
        usage=usage_lines(summary["usage"]),
        recipe=content.recipe,
        split=_split(summary),
    )


def _backtest(content: RunContent) -> dict[str, Any] | None:
    if not (rows := read_backtest(content.backtest)):
        return None
    sentence = backtest_sentence(rows, content.summary["higher_is_better"])
    return {
        "sentence": sentence,
        "chart": backtest_chart(rows),
        "rival": outcome.RIVALS[rows[0]["baseline_is"]],
    }


def _worth_plotting(features: Sequence[outcome.ReportedFeature], rows: int) -> list[str]:
    """The new features come first, but leave a third of the room to the raw columns."""
    room = min(_MOST_PLOTS, max(_LEAST_PLOTS, _MOST_CELLS // rows))
    new, raw = ([f.name for f in features if f.is_new is wanted] for wanted in (True, False))
    new = new[: max(room - len(raw), 2 * room // 3)]
    return [*new, *raw[: room - len(new)]]


def _split(summary: Mapping[str, Any]) -> str:
    """How the held-out rows were chosen."""
    if summary["split"]:
        return summary["split"]
    time, group = summary["time"], summary["group"]
    chosen = f"the latest by {time}" if time else "drawn at random"
    return f"{chosen}, with no {group} on both sides" if group else chosen
