"""The request for new columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autofs_plugins._llm.briefing import DATA_NOTICE
from autofs_plugins._llm.client import Prompt, object_schema

_ROLE = (
    "You design new input columns for a predictive model. Use what you know of the subject to combine the "
    "given columns in ways that a tree model would not find alone. A monotone function of one column adds "
    "nothing."
)
_SOURCES = (
    'The rows to predict have the "columns". Most of what is known of them lies in other rows, so propose mostly '
    "aggregates or lags, with the windows, conditions and ratios that an analyst of this subject would try."
)
_EXISTING = 'Under "existing" are features that the model has already. Add to them, and do not repeat them.'
_FEEDBACK = (
    'Under "earlier" are your earlier proposals, each with its gain on the training rows, or its error. Build on '
    "those that helped, mend those that were refused, and repeat none."
)
_FORMAT = (
    "Propose up to {count} columns. Answer with one JSON object and no other text, as "
    '{{"features": [{{"name": "<a_short_name>", "reason": "<one short sentence>", '
    '"formula": "<formula>"}}, ...]}}.'
)
_FIELDS = {"name": 60, "reason": 120, "formula": 300}


def make_prompt(data: Mapping[str, Any], language: str, count: int, correction: str = "") -> Prompt:
    """``data`` is all that the model is told of the problem."""
    parts = [
        _ROLE,
        _SOURCES * bool({"tables", "own_past", "forecast"} & {*data}),
        "Write each column as one formula, from the listed columns and tables only.",
        language,
        _FEEDBACK * ("earlier" in data),
        _EXISTING * ("existing" in data),
        DATA_NOTICE,
        _FORMAT.format(count=count),
        correction,
    ]
    proposal = object_schema(
        {field: {"type": "string", "maxLength": most} for field, most in _FIELDS.items()}
    )
    schema = object_schema(
        {"features": {"type": "array", "items": proposal, "minItems": 1, "maxItems": count}}
    )
    return Prompt("\n\n".join(filter(None, parts)), dict(data), schema)
