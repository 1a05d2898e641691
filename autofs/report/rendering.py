"""Filling the templates. Whatever they are given is escaped."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from autofs.report import figures, outcome


def render(template: str, **values: Any) -> str:
    """``values`` include a ``summary``, which names the metric."""
    summary = values["summary"]
    named = {"metric": outcome.metric_title(summary), "higher_is_better": summary["higher_is_better"]}
    return _environment().get_template(template).render(**named, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # The optimiser takes longer than the one rendering that it would speed up.
        optimized=False,
    )
    filters = (
        figures.figure,
        figures.fixed,
        figures.percent,
        figures.signed,
        figures.duration,
        figures.counted,
    )
    environment.filters.update({function.__name__: function for function in filters})
    environment.filters.update(shell=shlex.quote, breakable=_breakable, gravest_first=_gravest_first)
    return environment


def _breakable(name: str) -> Markup:
    """Let a long name wrap between its words. Joining escapes each of them."""
    return Markup("_<wbr>").join(name.split("_"))


def _gravest_first(warnings: Iterable[Mapping[str, str]]) -> list[Mapping[str, str]]:
    """A leak makes the verdict worthless, and a plugin's trouble says nothing of the data."""
    return sorted(warnings, key=lambda warning: {"leak": 0, "plugin": 2}.get(warning["kind"], 1))
