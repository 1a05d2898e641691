"""The progress bar: time left, and the best gain so far."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from autofs.cli.terminal import note, plain
from autofs.run.watcher import Show
from autofs.search.loop import Progress

# Where there is no terminal to redraw, a line is printed at most this often.
_LINE_SECONDS = 10.0


@contextmanager
def progress_bar() -> Iterator[Show]:
    console = Console(stderr=True)
    if console.is_terminal:
        with Live(Text("Reading the table"), console=console, transient=True, redirect_stdout=False) as live:
            yield lambda progress: live.update(_bar(progress))
        return
    last = -_LINE_SECONDS

    def line(progress: Progress) -> None:
        nonlocal last
        if progress.trials and progress.elapsed >= last + _LINE_SECONDS:
            last = progress.elapsed
            note(_words(progress))

    yield line


def _done(progress: Progress) -> float:
    by_time = progress.elapsed / progress.budget if progress.budget else 0
    return min(1.0, max(by_time, progress.trials / progress.total if progress.total else 0))


def _words(progress: Progress) -> str:
    if not (progress.budget or progress.total):
        return plain(progress.activity)
    # Trials take too unlike times to tell the seconds from their number.
    left = f"{max(0, progress.budget - progress.elapsed):.0f} s left" if progress.budget else ""
    gain = "" if progress.gain is None else f"best gain {progress.gain:+.1%}"
    count = f"{progress.trials} of {progress.total}" if progress.total else str(progress.trials)
    trials = f"{count} trial{'s' * ((progress.total or progress.trials) != 1)}"
    return " · ".join(filter(None, (left, trials, gain, plain(progress.activity))))


def _bar(progress: Progress) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_column(width=20)
    row.add_column(no_wrap=True)
    row.add_row(ProgressBar(1.0, _done(progress), width=20), Text(_words(progress)))
    return row
