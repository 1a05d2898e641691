"""The representation that asks a model for formulas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from autofs.plugin import Context, Expression, FormulaTransformer, Screen
from autofs_plugins._limits import COUNT, check_limits
from autofs_plugins._llm.briefing import describe_columns, describe_task, with_words, without_values
from autofs_plugins._llm.client import Client, Settings
from autofs_plugins._llm.replies import CutOff, records
from autofs_plugins.llm_features.problem import commonest, describe_sources
from autofs_plugins.llm_features.prompts import make_prompt
from autofs_plugins.llm_features.proposals import Proposal, examine

_MOST_COLUMNS, _MOST_EXISTING = 150, 30
_NO_JSON = "An earlier answer held no formulas in this form."


@dataclass(eq=False, repr=False)
class LLMFeatures(FormulaTransformer):
    """New columns that a language model proposes from the task's description and the names of its columns and tables.

    It is told the keys and times, a forecast's series and horizon, and the language. Each proposal is parsed as a
    formula, and screened like any other candidate. No row is sent, and nothing from the model is run as code. Of a
    wide table, the model sees the 150 most important columns. The parameters that are not listed here are those
    of ``LLM4FS``.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    proposals : int
        How many formulas to ask for in each round.
    rounds : int
        How often to ask. A later round is told each formula's gain or error, and the features that the search has.
    values : int
        How many of each category's commonest values to send, so that the model can write conditions on them. They
        are cells of your tables, so none is sent by default.

    Attributes
    ----------
    reasons_ : dict
        The model's reason for each new column.
    refused_ : dict
        Each formula that was refused, with the cause.
    usage_ : dict
        The calls, tokens and dollars of this fit.

    Examples
    --------
    >>> import tempfile
    >>> from autofs.plugin import UserError
    >>> X, y = {"mass": [60, 85, 72, 90], "height": [1.7, 1.6, 1.8, 1.75]}, ["no", "yes", "no", "yes"]
    >>> with tempfile.TemporaryDirectory() as folder:  # doctest: +ELLIPSIS
    ...     try:
    ...         LLMFeatures(model="deepseek/deepseek-flash", dry_run=folder).fit(X, y)
    ...     except UserError as stop:
    ...         print(stop)
    Dry run: nothing was sent. The 1 opening request(s) of this fit are in ...
    """

    max_features: int = 10
    _: KW_ONLY
    model: str | None = None
    api_base: str | None = None
    proposals: int = 20
    rounds: int = 2
    values: int = 0
    description: str = ""
    descriptions: Mapping[str, str] | None = None
    temperature: float = 0.0
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    reply_format: str = "json"
    timeout: float = 300.0
    cache: str | Path | None = None
    max_calls: int = 200
    max_cost: float | None = None
    dry_run: bool | str | Path = False
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def choose(self, screen: Screen) -> dict[str, Expression]:
        settings = Settings.of(self)
        check_limits(self, {"max_features": COUNT, "proposals": COUNT, "rounds": COUNT})
        context = with_words(screen.context, screen.frame, self.description, self.descriptions)
        client, problem = Client(settings, context), self._problem(screen, context)
        client.announce([make_prompt(problem, context.language, self.proposals)])
        existing = [
            context.made[name] for name in screen.columns("number", "category") if name in context.made
        ]
        seen: dict[Expression | str, Proposal] = {}
        gains: dict[Expression, float] = {}
        kept: list[Expression] = []
        for number in range(self.rounds):
            nodes = [one.node for one in seen.values() if one.node and one.node not in gains]
            gains |= zip(nodes, screen.gains(nodes), strict=True)
            told = {
                "earlier": [{"formula": one.text, **_outcome(one, kept, gains)} for one in seen.values()],
                "existing": [*map(str if self.values else without_values, existing[:_MOST_EXISTING])]
                * bool(number),
            }
            before = len(seen)
            for record in self._ask(client, problem | {k: v for k, v in told.items() if v}, context.language):
                proposal = examine(record, screen)
                seen.setdefault(proposal.node or proposal.text, proposal)
            if len(seen) == before:
                break
            kept = screen.select([one.node for one in seen.values() if one.node], self.max_features) or kept
        context.count("llm_proposals", len(seen))
        context.count("llm_refused_proposals", sum(one.node is None for one in seen.values()))
        self.refused_ = {one.text: one.refusal for one in seen.values() if one.node is None}
        self.usage_ = dict(client.usage)
        if self.refused_:
            text, refusal = next(iter(self.refused_.items()))
            context.warn(f"Proposals of {self.model} were refused, such as {text[:80]!r}: {refusal}")
        features: dict[str, Expression] = {}
        for node in kept:
            name = seen[node].name
            while name in features or name in context.kinds:
                name += "_"
            features[name] = node
        self.reasons_ = {name: seen[node].reason for name, node in features.items()}
        return features

    def _problem(self, screen: Screen, context: Context) -> dict[str, Any]:
        """In the table's own order, the first request is the same for every fold, and is paid for once."""
        described = describe_columns(screen.frame, context)
        # A name that starts with a space is the core's own, such as a forecast's origin.
        names = [name for name in described if name not in context.made and not name.startswith(" ")]
        if len(names) > _MOST_COLUMNS:
            names = [name for name in screen.columns(*set(context.kinds.values())) if name in names]
        columns = [
            described[name]
            | commonest(screen.frame.get_column(name), self.values * (context.kinds[name] == "category"))
            for name in names[:_MOST_COLUMNS]
        ]
        return {"task": describe_task(context), "columns": columns, **describe_sources(context, self.values)}

    def _ask(self, client: Client, data: Mapping[str, Any], language: str) -> list[dict[str, Any]]:
        count, correction = self.proposals, ""
        while True:
            prompt = make_prompt(data, language, count, correction)
            try:
                found = records(client.ask(prompt), "formula")[: self.proposals]
            except CutOff:
                if count == 1:
                    raise client.unusable(
                        prompt, "was cut off even with one proposal", "Raise max_tokens"
                    ) from None
                count //= 2
                continue
            # In a later round, having nothing to add is a fair answer.
            if (found := [record for record in found if record.get("formula")]) or "earlier" in data:
                return found
            if correction:
                raise client.unusable(prompt, "gave no formulas as JSON, even when asked again")
            correction = _NO_JSON


def _outcome(
    proposal: Proposal, kept: Sequence[Expression], gains: Mapping[Expression, float]
) -> dict[str, str]:
    if proposal.node is None:
        return {"outcome": f"refused: {proposal.refusal}"}
    outcome = "helped" if proposal.node in kept else "did not help"
    return {"outcome": outcome, "gain": f"{max(0.0, gains[proposal.node]):.1%}"}
