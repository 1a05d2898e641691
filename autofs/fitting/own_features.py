"""The representation that makes a recipe's own ``features``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from autofs.language.parsing import parse_untyped
from autofs.plugin import Context, Expression, FormulaTransformer, Screen


class OwnFeatures(FormulaTransformer):
    """Makes every formula, so that later plugins can build on any. ``idle_`` names those that screening rejects."""

    def __init__(
        self,
        formulas: Mapping[str, str],
        required: Sequence[str] = (),
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        super().__init__(len(formulas), cv, random_state, n_jobs, context)
        self.formulas, self.required = formulas, required

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        nodes = {name: parse_untyped(text) for name, text in self.formulas.items()}
        optional = {name: node for name, node in nodes.items() if name not in self.required}
        helpful = screen.select(optional.values(), len(optional))
        self.idle_ = [name for name, node in optional.items() if node not in helpful]
        return nodes
