"""The prompt of each mode."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autofs_plugins._llm.briefing import DATA_NOTICE
from autofs_plugins._llm.client import Prompt, object_schema

METHODS = {
    "random_forest": "the impurity importance of a random forest",
    "forward": "forward sequential selection, where a column that is added earlier scores higher",
    "backward": "backward sequential selection, where a column that is removed later scores higher",
    "rfe": "recursive feature elimination, where a column that survives longer scores higher",
    "mrmr": "minimum redundancy maximum relevance, where a column that is picked earlier scores higher",
    "mutual_info": "each column's mutual information with the target",
}
_ROLE = "You help to choose the input columns of a predictive model."
_BASES = {
    "text": "Judge each column from its name, its description and what you know of the subject.",
    "grounded": (
        "Each column comes with statistics measured on the training rows: the share missing, the number of "
        "distinct values, the rank correlation and the mutual information with the target, and its share "
        "of a random forest's importance. Weigh them with what you know of the subject, and discount what "
        "looks like chance."
    ),
    "hybrid": (
        'Under "rows" is a sample of the training data. Each row holds the values of "columns" in order, and '
        "then the target. Work out the scores from those rows by {method}."
    ),
}
_FORMAT = (
    'Give every entry of "columns" a score from 0 (useless for predicting the target) to 1 (essential). '
    "Avoid ties. The order of the list means nothing. Answer with one JSON object and no other text, as "
    '{"<column name, copied exactly>": {"reason": "<one short sentence>", "score": <number>}, ...}, '
    "with each column exactly once."
)
# Servers enforce a list of values, but not the bounds of a fraction.
_SCORE = {"enum": [step / 100 for step in range(101)]}
_ENTRY = object_schema({"reason": {"type": "string", "maxLength": 120}, "score": _SCORE})
# Digits and punctuation make short tokens, so this is well under the usual four characters.
_CHARACTERS_OF_A_TOKEN = 2.0
_TOKENS_OF_AN_ANSWER = 60


@dataclass(frozen=True, eq=False)
class Material:
    """All that a fit may send. ``cells`` and ``targets`` are empty outside hybrid mode."""

    basis: str
    method: str
    task: Mapping[str, Any]
    columns: Mapping[str, Mapping[str, Any]]
    cells: Mapping[str, Sequence[Any]]
    targets: Sequence[Any]

    def prompt(self, names: Sequence[str], correction: str = "") -> Prompt:
        basis = _BASES[self.basis].format(method=METHODS[self.method])
        data = {"task": self.task, "columns": [self.columns[name] for name in names]}
        if self.targets:
            data["rows"] = list(zip(*(self.cells[name] for name in names), self.targets, strict=True))
        schema = object_schema({name: {"$ref": "#/$defs/entry"} for name in names}) | {
            "$defs": {"entry": _ENTRY}
        }
        return Prompt(
            "\n\n".join(filter(None, [_ROLE, basis, DATA_NOTICE, _FORMAT, correction])), data, schema
        )

    def opening_tokens(self) -> float:
        """A high estimate of a prompt's tokens before any column."""
        return _tokens(self.prompt([]).messages())

    def column_tokens(self, name: str) -> float:
        """A high estimate of the tokens that a column adds to the prompt and to its answer."""
        return _tokens([self.columns[name], self.cells.get(name), name]) + _TOKENS_OF_AN_ANSWER


def _tokens(value: Any) -> float:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) / _CHARACTERS_OF_A_TOKEN
