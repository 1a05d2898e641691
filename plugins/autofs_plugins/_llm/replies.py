"""Finding the JSON in a model's reply."""

from __future__ import annotations

import json
import re
from typing import Any

from autofs_plugins._llm.cache import Reply

_OPENING = re.compile(r"[\[{]")
_CLOSING = re.compile(r"[\]}]")
_LONGEST_REPLY = 2_000_000
_MOST_FALSE_STARTS = 200
_LONGEST_SENTENCE = 500


class CutOff(Exception):
    """The reply ends midway, so no part of it may be used."""


class _Object(dict[str, Any]):
    """A JSON object that remembers a key given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def records(reply: Reply, value_key: str) -> list[dict[str, Any]]:
    """The reply's objects that have ``value_key``, past any reasoning, code fence and prose.

    They may come as a list, a list inside an object, one to a line, or an object keyed by name.

    Examples
    --------
    >>> records(Reply('<think>[1]</think> Here: {"age": 0.5}'), "score")
    [{'name': 'age', 'score': 0.5}]
    """
    if reply.too_long or len(reply.text) > _LONGEST_REPLY:
        raise CutOff
    values = _json_values(_after_reasoning(reply.text))
    for value in reversed(values):
        if _is_record(value, value_key):
            return [_lowered(value) for value in values if _is_record(value, value_key)]
        if found := _records_in(value, value_key):
            return found
    return []


def sentence(text: Any) -> str:
    """The model's words as one short line, with nothing that a terminal would act on."""
    printable = "".join(
        letter if letter.isprintable() else " " for letter in str(text or "")[:_LONGEST_SENTENCE]
    )
    return " ".join(printable.split())


def _after_reasoning(text: str) -> str:
    text = text.strip()
    if text.startswith(("[", "{", "```")):
        return text
    # Some servers keep the opening tag in the prompt, so only the closing one comes back.
    _, closed, answer = text.partition("</think>")
    if not closed and text.startswith("<think>"):
        raise CutOff
    return answer if closed else text


def _json_values(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_Object, strict=False)
    values, position, false_starts = [], 0, 0
    while (opening := _OPENING.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        try:
            value, position = decoder.raw_decode(text, opening.start())
            values.append(value)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or not _CLOSING.search(text, error.pos):
                raise CutOff from None
            position, false_starts = max(error.pos, opening.end()), false_starts + 1
        except (RecursionError, ValueError):
            return []
    return values


def _lowered(record: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in record.items()}


def _is_record(value: Any, value_key: str) -> bool:
    # In an object keyed by name, a column may itself be called "score".
    return (
        isinstance(value, dict)
        and not isinstance(_lowered(value).get(value_key, {}), dict | list)
        and any(isinstance(part, str) for part in value.values())
    )


def _records_in(value: Any, value_key: str) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [_lowered(item) for item in value if _is_record(item, value_key)]
    if not isinstance(value, _Object):
        return []
    if lists := [part for part in value.values() if isinstance(part, list)]:
        return [record for part in lists for record in _records_in(part, value_key)]
    only = value.pairs[0][1] if len(value.pairs) == 1 else None
    if isinstance(only, _Object) and isinstance(_lowered(only).get(value_key, {}), dict):
        value = only
    return [
        {"name": name, **(_lowered(part) if isinstance(part, dict) else {value_key: part})}
        for name, part in value.pairs
    ]
