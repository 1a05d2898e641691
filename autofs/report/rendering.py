"""Filling the templates. Whatever they are given is escaped."""

from __future__ import annotations

import shlex
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autofs.report import figures
from autofs.terms import HIGHER_IS_BETTER, TITLES


def render(template: str, metric: str, **values: Any) -> str:
    named = {"metric": TITLES.get(metric, metric), "higher_is_better": metric in HIGHER_IS_BETTER}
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
    filters = (figures.figure, figures.percent, figures.signed, figures.duration, figures.counted)
    environment.filters.update({function.__name__: function for function in filters}, shell=shlex.quote)
    return environment
