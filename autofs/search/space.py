"""The pipelines that a recipe allows on a table, and their translation to and from Optuna's parameters."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from autofs.errors import UserError
from autofs.fitting.plans import Plan, Step
from autofs.plugin import Choice, Float, Int
from autofs.plugin.spaces import Space
from autofs.problem.problem import Problem
from autofs.problem.settings import Evidence
from autofs.recipe.options import Option, options_of
from autofs.recipe.schema import Recipe
from autofs.registry import OWN_FEATURES, installed
from autofs.search.trials import Trial
from autofs.terms import ROLES

if TYPE_CHECKING:
    import optuna

_NO_SELECTOR = "(none)"
_SHARE = Float(0.01, 0.95, log=True, default=0.6)
_UNSUPERVISED_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Plugins stand in the order in which they get their turn. ``skipped`` says why others take no part.

    With ``is_reconstruction``, the chosen columns are judged by how well they stand in for all of them.
    """

    representations: Mapping[str, Option]
    selectors: Mapping[str, Option]
    evaluator: Option
    required: frozenset[str]
    must_select: bool
    is_reconstruction: bool
    cap: int | None
    columns: int
    skipped: Mapping[str, str]
    evidence: Evidence

    @classmethod
    def of(cls, recipe: Recipe, problem: Problem, formulas: Mapping[str, str] = {}) -> SearchSpace:
        """``formulas`` are the recipe's own features."""
        required, skipped = frozenset(recipe.search.require) - formulas.keys(), {}
        usable: dict[str, dict[str, Option]] = {role: {} for role in ROLES}
        if formulas:
            pinned = [name for name in formulas if name in recipe.search.require]
            spec, fixed = (
                installed().find(OWN_FEATURES).spec,
                {"formulas": dict(formulas), "required": pinned},
            )
            usable["representation"][OWN_FEATURES] = Option(OWN_FEATURES, "representation", spec, fixed, {})
            required |= {OWN_FEATURES} if pinned else set()
        standing = frozenset(usable["representation"])
        for role in ROLES:
            # With a target, methods that use it go first: they are far likelier to help. So does extraction.
            for option in sorted(
                options_of(recipe, role),
                key=lambda o: (
                    o.spec.is_floor,
                    not o.spec.needs_target if role == "selector" else o.spec.stage == "combine",
                    not o.spec.needs_horizon,
                    o.spec.stage == "member",
                    not o.spec.needs_related,
                    o.spec.cost,
                ),
            ):
                reason = problem.obstacle(option.spec, role)
                if reason is None and role == "representation" and recipe.search.exportable:
                    reason = None if _writes_formulas(option) else "its features cannot be exported"
                if reason is None:
                    usable[role][option.label] = option
                elif role == "evaluator" or option.label in required:
                    raise UserError(f"The {role} {option.label} cannot run here: {reason}.")
                else:
                    skipped[option.label] = reason
        columns, selectors = len(problem.data.features), usable["selector"]
        if required & selectors.keys():
            selectors = {label: option for label, option in selectors.items() if label in required}
        # Without a target, all columns together are always the best; the job is to stand in for them.
        unsupervised = problem.data.task == "clustering" and bool(selectors)
        if unsupervised:
            k = recipe.search.max_features or min(_UNSUPERVISED_COLUMNS, max(1, columns // 2))
            selectors = {
                label: option if "k" in option.space else replace(option, fixed={"k": k, **option.fixed})
                for label, option in selectors.items()
            }
        must_select = unsupervised or bool(required & selectors.keys())
        (evaluator,) = usable["evaluator"].values()
        cap, specs = (
            recipe.search.max_features,
            {label: one.spec for label, one in usable["representation"].items()},
        )
        return cls(
            usable["representation"],
            selectors,
            evaluator,
            required,
            must_select,
            problem.metric.is_reconstruction,
            cap,
            columns,
            skipped,
            replace(problem.data.setting.evidence(problem.data, specs), standing=standing),
        )

    def option(self, label: str) -> Option:
        return self.representations.get(label) or self.selectors.get(label) or self.evaluator

    def cost(self, labels: Iterable[str]) -> float:
        """What the plugins say that they take, in fits of the evaluator."""
        return sum(self.option(label).spec.cost for label in labels)

    def first(self, label: str, share: float = _SHARE.first) -> Step:
        """A plugin with the parameters that are tried first."""
        option = self.option(label)
        sized = option.role != "selector" or "k" in option.first
        is_named = label in self.evidence.standing
        return Step(
            label,
            option.spec.name,
            option.first,
            None if sized else max(share, _SHARE.low),
            is_named=is_named,
        )

    def plan(
        self, evaluator: Step, representations: Iterable[Step] = (), selector: Step | None = None
    ) -> Plan:
        """A plan in its one canonical form. The standing steps are in every plan but the raw table."""
        order, given = list(self.representations), {step.label: step for step in representations}
        if given or selector:
            given |= {label: self.first(label) for label in self.evidence.standing}
        steps = tuple(given[label] for label in order if label in given)
        binds = self.cap is not None and bool(steps or self.columns > self.cap)
        return Plan(evaluator, steps, selector, self.cap if binds else None)

    def allows(self, trial: Trial) -> bool:
        """Whether a trial's pipeline may be the one that is saved."""
        plan = trial.plan
        return (
            self.required - {self.evaluator.label} <= set(plan.labels)
            and (plan.selector is not None or not self.must_select)
            and (self.cap is None or trial.columns <= self.cap)
        )

    def suggest(self, trial: optuna.Trial, banned: Collection[str]) -> Plan:
        chosen = [
            self._suggest_step(trial, option)
            for label, option in self.representations.items()
            if (trial.suggest_categorical(f"use {label}", (False, True)) or label in self.required)
            and label not in banned
        ]
        drawn = trial.suggest_categorical("selector", (_NO_SELECTOR, *self.selectors))
        usable = [
            name
            for name in (drawn, *(self.selectors if self.must_select else ()))
            if name in self.selectors and name not in banned
        ]
        selector = self._suggest_step(trial, self.selectors[usable[0]]) if usable else None
        return self.plan(self._suggest_step(trial, self.evaluator), chosen, selector)

    def as_params(self, plan: Plan) -> tuple[dict[str, Any], dict[str, Any]]:
        """Optuna's parameters for a plan, and their distributions."""
        from optuna.distributions import CategoricalDistribution

        params: dict[str, Any] = {f"use {label}": label in plan.labels for label in self.representations}
        distributions: dict[str, Any] = dict.fromkeys(params, CategoricalDistribution((False, True)))
        params["selector"] = plan.selector.label if plan.selector else _NO_SELECTOR
        distributions["selector"] = CategoricalDistribution((_NO_SELECTOR, *self.selectors))
        for step in (*plan.steps, plan.evaluator):
            values = [
                (name, step.params[name], space) for name, space in self.option(step.label).space.items()
            ]
            for name, value, space in values + ([("share", step.share, _SHARE)] if step.share else []):
                params[f"{step.label}.{name}"] = json.dumps(value) if isinstance(space, Choice) else value
                distributions[f"{step.label}.{name}"] = _distribution(space)
        return params, distributions

    def _suggest_step(self, trial: optuna.Trial, option: Option) -> Step:
        label = option.label
        params = {name: _suggest(trial, f"{label}.{name}", space) for name, space in option.space.items()}
        params = {**option.fixed, **params}
        sized = option.role != "selector" or "k" in params
        share = None if sized else round(_suggest(trial, f"{label}.share", _SHARE), 2)
        return Step(label, option.spec.name, params, share)


def _writes_formulas(option: Option) -> bool:
    from autofs.plugin import FormulaTransformer

    try:
        return issubclass(option.spec.load(), FormulaTransformer)
    except Exception:
        return False


def _choices(space: Choice) -> tuple[str, ...]:
    # As JSON, since Optuna takes no lists and cannot tell 1 from True.
    return tuple(dict.fromkeys(json.dumps(value) for value in space.values))


def _distribution(space: Space) -> Any:
    from optuna import distributions

    if isinstance(space, Choice):
        return distributions.CategoricalDistribution(_choices(space))
    if isinstance(space, Int):
        return distributions.IntDistribution(space.low, space.high, log=space.log)
    return distributions.FloatDistribution(space.low, space.high, log=space.log)


def _suggest(trial: optuna.Trial, name: str, space: Space) -> Any:
    if isinstance(space, Choice):
        return json.loads(trial.suggest_categorical(name, _choices(space)))
    if isinstance(space, Int):
        return trial.suggest_int(name, space.low, space.high, log=space.log)
    return trial.suggest_float(name, space.low, space.high, log=space.log)
