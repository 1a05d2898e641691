"""The best one-line rule as the base that the model starts from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from autofs.plugin import Context, Expression, FormulaTransformer, Screen, UserError, call


class RuleBase(FormulaTransformer):
    """The model learns how far the target lies from the one-line rule that did best on the training rows.

    Trees cannot follow a customer who spends ten times what any other did, and a rule such as the past rate can.

    Parameters
    ----------
    scale : {"level", "difference"}
        ``difference`` is the target less the rule. ``level`` divides that by the rule's size.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    def __init__(
        self,
        scale: str = "level",
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        super().__init__(2, cv, random_state, n_jobs, context)
        self.scale = scale

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        if self.scale not in ("level", "difference"):
            raise UserError(f"scale is level or difference, not {self.scale!r}.")
        # A rule is a factor times a formula, which says nothing of a target on both sides of 0.
        if screen.y is None or np.quantile(screen.y, 0.25) < 0 or (rule := screen.best_rule()) is None:
            return {}
        usual = float(f"{np.abs(screen.y).mean():.3g}")
        level = {"target_level": call("scale_by", call("add", call("abs", rule), usual))}
        return {"target_base": call("shift_by", rule), **(level if self.scale == "level" else {})}
