"""Running a recipe, and printing how it went."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from autofs import cli
from autofs.cli.progress import progress_bar
from autofs.cli.terminal import print_table, say, warn
from autofs.fitting.plans import RAW
from autofs.recipe.schema import Recipe
from autofs.report.gains import GainRow, gain_rows
from autofs.report.in_use import cutoffs_sentence, question_sentence, use_sentence
from autofs.report.outcome import (
    average_sentence,
    has_gains,
    metric_title,
    next_commands,
    sample_sentence,
    trimming_sentence,
    untested_by_reason,
)
from autofs.run.result import Result
from autofs.run.searching import run_in_folder
from autofs.run.watcher import Watcher
from autofs.table.cells import shortened

_TOP, _MOST_LINES = 5, 10
_INTERRUPTED = 130


@contextmanager
def watching() -> Iterator[Watcher]:
    with progress_bar() as show:
        yield Watcher(warn, show, cli.started)


def run_and_print(recipe: Recipe, out: Path) -> None:
    with watching() as watcher:
        result = run_in_folder(recipe, out, watcher)
    _print_leaderboard(result)
    print_outcome(result, out)


def print_outcome(result: Result, out: Path) -> None:
    _print_features(result.summary)
    summary, folder = result.summary, shlex.quote(str(out))
    if average := average_sentence(summary):
        say(f"\n{average}")
    if summary["question"]:
        say(f"\n{question_sentence(summary)} {cutoffs_sentence(summary)} {use_sentence(summary)}".rstrip())
    say(f"\n{summary['sentence']}")
    for reason, labels in untested_by_reason(summary).items():
        say(f"Not tested: {', '.join(labels)}. {reason[:1].upper()}{reason[1:]}.")
    if sampled := sample_sentence(summary):
        say(sampled)
    say(f"\nThe report is {out / 'report.html'}. Next:")
    for command in next_commands(summary, folder):
        say(f"  {command}")
    if summary["ended"] == "interrupted":
        raise typer.Exit(_INTERRUPTED)


def _print_leaderboard(result: Result) -> None:
    summary, metric = result.summary, metric_title(result.summary)
    complete = [row for row in result.leaderboard.iter_rows(named=True) if row["state"] == "complete"]
    rows = [
        (
            "*" * row["chosen"],
            row["trial"],
            f"{row['score']:.5g}",
            f"{row['gain']:+.1%}" * has_gains(summary),
            row["columns"],
            row["pipeline"],
        )
        for rank, row in enumerate(complete)
        if rank < _TOP or row["chosen"] or row["trial"] == 0
    ]
    say(
        f"The best of {summary['trials']} trials in cross-validation (* the smallest within noise of the top):"
    )
    header = ("", "trial", metric, "gain" * has_gains(summary), "columns", "pipeline")
    print_table(header, rows, header[1:5])


def _print_features(summary: Mapping[str, Any]) -> None:
    new = [feature for feature in summary["features"] if feature["plugin"] != RAW]
    every = gain_rows(summary)
    lines = [row for row in every if row.is_kept]
    if new:
        told = ", each with the gain that it adds to those above it" * (len(lines) > 1)
        say(f"\n{len(new)} new feature{'s' * (len(new) > 1)}{told}:")
        formulas = {one["name"]: shortened(one["formula"], 100) for one in new}
        lines = lines or [GainRow([name], "", math.nan, None) for name in formulas]
        if len(lines) > _MOST_LINES:
            rest = lines[_MOST_LINES - 1 :]
            names = [name for row in rest for name in row.names]
            lines[_MOST_LINES - 1 :] = [GainRow(names, "", sum(row.gain for row in rest), None)]
        rows = [
            (f"({len(row.names)} more)", _gain(row), "")
            if row.names[1:] and place
            else (", ".join(row.names), _gain(row), formulas.get(row.names[0], ""))
            for place, row in enumerate(lines)
        ]
        header = ("name", "gain" * any(row[1] for row in rows), "formula")
        print_table(header, rows, header[1:2])
        if trimming := trimming_sentence(summary):
            say(trimming)
    if own := [row for row in every if not row.is_kept]:
        shown = ", ".join(f"{row.names[0]} ({_gain(row)})" for row in own[:_MOST_LINES])
        say(
            f"\nYour features that are not kept, with their gains: {shown}{', …' * (len(own) > _MOST_LINES)}."
        )


def _gain(row: GainRow) -> str:
    return "" if math.isnan(row.gain) else f"{row.gain:+z.1%}"
