"""LLM4FS: a language model scores the columns (Li and Xiu, 2025)."""

from typing import TYPE_CHECKING

from autofs.plugin import Choice, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.llm4fs.estimator import LLM4FS

__all__ = ["LLM4FS"]


@hookimpl
def selector() -> list[Spec]:
    # The mode is left out of the space, so that rows leave the machine only where a recipe says so.
    return [
        Spec(
            "llm4fs",
            "autofs_plugins.llm4fs.estimator:LLM4FS",
            space={"weight": Choice(["auto", 0.25, 0.5, 0.75, 1.0])},
            description="A language model scores the columns, from their names, statistics or sample rows",
            input="frame",
            tasks=("binary", "multiclass", "regression"),
            cost=5.0,
            needs_target=True,
            needs_network=True,
            environment={"model": "AUTOFS_LLM_MODEL"},
        )
    ]


__getattr__ = export_class(*selector())
