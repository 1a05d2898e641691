"""From a model's words to expressions. They are only ever parsed, so the worst outcome is a refusal."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from autofs.plugin import Column, Expression, Screen, UserError
from autofs_plugins._llm.replies import sentence

_LONGEST_FORMULA = 500


@dataclass(frozen=True)
class Proposal:
    """``node`` is None for one that was refused, and ``refusal`` then says why."""

    text: str
    name: str
    reason: str
    node: Expression | None
    refusal: str = ""


def examine(record: Mapping[str, Any], screen: Screen) -> Proposal:
    text = record["formula"]
    # The name becomes a column of users' files, so only plain words are taken.
    name = "_".join(re.findall("[A-Za-z0-9]+", str(record.get("name") or "")[:60])) or "proposal"
    reason = sentence(record.get("reason") or record.get("reasoning"))
    try:
        return Proposal(sentence(text), name, reason, _expression(text, screen))
    except UserError as error:
        return Proposal(sentence(text), name, reason, None, sentence(error))


def _expression(text: Any, screen: Screen) -> Expression:
    if not isinstance(text, str) or len(text) > _LONGEST_FORMULA or not " ".join(text.split()).isprintable():
        raise UserError(f"A formula is plain text of at most {_LONGEST_FORMULA} characters.")
    node = screen.parse(text)
    if isinstance(node, Column) and not node.table:
        raise UserError("It is a column of the table already.")
    try:
        screen.values([node])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        # The library's message may quote a cell, and this one is sent back to the model.
        raise UserError("It cannot be computed on this table.") from None
    return node
