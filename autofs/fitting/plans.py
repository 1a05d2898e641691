"""A plan: the plugins that a trial tries, with their parameters."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

RAW = "raw"


@dataclass(frozen=True)
class Step:
    """A plugin with its parameters. A selector with no ``k`` among them keeps ``share`` of its columns.

    A representation reads the columns of earlier stages. Without a ``stage`` of its own, its spec gives one. If it
    ``is_named``, the user wrote its features: they keep their names, and the search never goes without them.
    """

    label: str
    plugin: str
    params: Mapping[str, Any]
    share: float | None = None
    stage: int | None = None
    is_named: bool = False

    @property
    def slot(self) -> str:
        """What its choices and its block go by. A label may have a step in several stages."""
        return f"{self.label} at stage {self.stage}" if self.stage else self.label

    @cached_property
    def key(self) -> str:
        return json.dumps([self.label, self.params, self.share], sort_keys=True)


@dataclass(frozen=True)
class Plan:
    """``cap`` is the most columns that may reach the evaluator."""

    evaluator: Step
    representations: Sequence[Step] = ()
    selector: Step | None = None
    cap: int | None = None

    @property
    def steps(self) -> list[Step]:
        """The steps before the evaluator."""
        return [*self.representations, *([self.selector] if self.selector else [])]

    @property
    def searched(self) -> list[Step]:
        """The steps that a search chose, and the user did not write."""
        return [step for step in self.steps if not step.is_named]

    @property
    def labels(self) -> list[str]:
        return [step.label for step in self.steps]

    @property
    def selects(self) -> bool:
        return self.selector is not None or self.cap is not None

    def added_to(self, parent: Plan | None) -> list[str]:
        """The labels of the steps that ``parent`` lacks, or has with other parameters."""
        old = {step.key for step in parent.steps} if parent else set()
        return [step.label for step in self.steps if step.key not in old]

    @cached_property
    def key(self) -> str:
        return json.dumps([[step.key for step in (*self.steps, self.evaluator)], self.cap])

    @property
    def title(self) -> str:
        title = " + ".join([RAW, *dict.fromkeys(step.label for step in self.representations)])
        return f"{title} → {self.selector.label}" if self.selector else title

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Plan:
        representations = tuple(Step(**step) for step in saved["representations"])
        selector = saved["selector"] and Step(**saved["selector"])
        return cls(Step(**saved["evaluator"]), representations, selector, saved["cap"])
