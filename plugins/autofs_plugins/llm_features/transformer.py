"""The representation that asks a model for formulas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from autofs.plugin import Context, Expression, FormulaTransformer, Screen
from autofs_plugins._limits import COUNT, check_limits
from autofs_plugins._llm.briefing import describe_columns, describe_task, with_words
from autofs_plugins._llm.client import Client, Settings
from autofs_plugins._llm.replies import CutOff, records
from autofs_plugins.llm_features.prompts import make_prompt
from autofs_plugins.llm_features.proposals import Proposal, examine

_MOST_COLUMNS = 150
_NO_JSON = "An earlier answer held no formulas in this form."


@dataclass(eq=False, repr=False)
class LLMFeatures(FormulaTransformer):
    """New columns that a language model proposes from the task's description and the columns' names.

    Each proposal is parsed as a formula of the expression language, and screened like any other candidate. No
    row is sent, and nothing from the model is run as code. Of a wide table, the model sees the 150 most
    important columns. The parameters that are not listed here are those of ``LLM4FS``.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    proposals : int
        How many formulas to ask for in each round.
    rounds : int
        How often to ask. A later round is told which formulas helped, and why any were refused.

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
        client, task = Client(settings, context), describe_task(context)
        described = describe_columns(screen.frame, context)
        # In the table's own order, the first request is the same for every fold, and is paid for once.
        shown = (
            list(described)
            if len(described) <= _MOST_COLUMNS
            else screen.columns(*set(context.kinds.values()))
        )
        columns = [described[name] for name in shown[:_MOST_COLUMNS]]
        client.announce([make_prompt(task, columns, [], self.proposals)])
        seen: dict[Expression | str, Proposal] = {}
        kept: list[Expression] = []
        for _ in range(self.rounds):
            earlier = [{"formula": one.text, "outcome": _outcome(one, kept)} for one in seen.values()]
            before = len(seen)
            for record in self._ask(client, task, columns, earlier):
                proposal = examine(record, screen)
                seen.setdefault(proposal.node or proposal.text, proposal)
            if len(seen) == before:
                break
            kept = screen.select([one.node for one in seen.values() if one.node], self.max_features) or kept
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

    def _ask(
        self,
        client: Client,
        task: Mapping[str, Any],
        columns: Sequence[Mapping[str, Any]],
        earlier: Sequence[Mapping[str, str]],
    ) -> list[dict[str, Any]]:
        count, correction = self.proposals, ""
        while True:
            prompt = make_prompt(task, columns, earlier, count, correction)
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
            if (found := [record for record in found if record.get("formula")]) or earlier:
                return found
            if correction:
                raise client.unusable(prompt, "gave no formulas as JSON, even when asked again")
            correction = _NO_JSON


def _outcome(proposal: Proposal, kept: Sequence[Expression]) -> str:
    if proposal.node is None:
        return f"refused: {proposal.refusal}"
    return "helped" if proposal.node in kept else "did not help"
