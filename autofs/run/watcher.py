"""Who hears of a run's progress and warnings."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autofs.fitting.jobs import Failure, Job
from autofs.pipeline.fitted_pipeline import Warn, log_notice
from autofs.search.loop import Progress
from autofs.terms import Notice

Show = Callable[[Progress], None]


@dataclass(frozen=True)
class Watcher:
    """``started`` is when the run's budget began."""

    warn: Warn = log_notice
    show: Show = lambda _: None
    started: float | None = None


@dataclass
class Warnings:
    """Passes each warning on once, and keeps it for the summary."""

    warn: Warn
    heard: list[Notice] = field(default_factory=list)

    def add(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            if notice not in self.heard:
                self.heard.append(notice)
                self.warn(notice)


def log_traceback(job: Job, failure: Failure) -> None:
    logging.getLogger("autofs").info("%s failed.\n%s", job.plan.title, failure.traceback)
