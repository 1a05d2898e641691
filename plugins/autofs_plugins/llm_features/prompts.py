"""The request for new columns, with a guide to the expression language."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from autofs_plugins._llm.briefing import DATA_NOTICE
from autofs_plugins._llm.client import Prompt, object_schema

# x and y are numbers, c is a category, s is text, and t and u are times.
LANGUAGE = {
    "Arithmetic": (
        "(x + y) * 2 - x / y",
        "x % 7",
        "power(x, 2)",
        "sqrt(x)",
        "log(x)",
        "exp(x)",
        "abs(x)",
        "floor(x)",
        "hypot(x, y)",
    ),
    "Conditions, which give 1 or 0": (
        "x > y and not x = 0",
        "x < 1 or y >= 2",
        "c = 'level'",
        "is_missing(x)",
        "if(x > 0, x, y)",
    ),
    "Across columns": (
        "least(x, y)",
        "greatest(x, y)",
        "sum_of(x, y)",
        "mean_of(x, y)",
        "coalesce(x, y)",
        "count_missing(x, c)",
    ),
    "Times": ("year(t)", "month(t)", "day(t)", "weekday(t)", "hour(t)", "days_between(t, u)"),
    "Text": (
        "length(s)",
        "word_count(s)",
        "has_word(s, 'word')",
        "first_number(s)",
        "first_word(s)",
        "prefix(s, 3)",
    ),
    "Statistics of the rows that share one or more keys": (
        "count_by(c)",
        "mean_by(x, c)",
        "std_by(x, c)",
        "distinct_by(s, c)",
    ),
}
_ROLE = (
    "You design new input columns for a predictive model. Use what you know of the subject to combine the "
    "given columns in ways that a tree model would not find alone. A monotone function of one column adds "
    "nothing."
)
_GUIDE = "\n".join(
    [
        "Write each as one formula in this language, which is neither Python nor full SQL. Here x and y "
        "stand for numbers, c for a category, s for text, and t and u for times.",
        *(f"{topic}: {'; '.join(examples)}" for topic, examples in LANGUAGE.items()),
        "Put a column's name in double quotes unless it is a plain word. Use the listed columns only.",
    ]
)
_FEEDBACK = (
    'Under "earlier" are your earlier proposals, each with its outcome on the training rows. Build on '
    "those that helped, mend those that were refused, and repeat none."
)
_FORMAT = (
    "Propose up to {count} columns. Answer with one JSON object and no other text, as "
    '{{"features": [{{"name": "<a_short_name>", "reason": "<one short sentence>", '
    '"formula": "<formula>"}}, ...]}}.'
)
_FIELDS = {"name": 60, "reason": 120, "formula": 200}


def make_prompt(
    task: Mapping[str, Any],
    columns: Sequence[Mapping[str, Any]],
    earlier: Sequence[Mapping[str, str]],
    count: int,
    correction: str = "",
) -> Prompt:
    parts = [
        _ROLE,
        _GUIDE,
        _FEEDBACK if earlier else "",
        DATA_NOTICE,
        _FORMAT.format(count=count),
        correction,
    ]
    data = {"task": task, "columns": columns} | ({"earlier": earlier} if earlier else {})
    proposal = object_schema(
        {field: {"type": "string", "maxLength": most} for field, most in _FIELDS.items()}
    )
    schema = object_schema(
        {"features": {"type": "array", "items": proposal, "minItems": 1, "maxItems": count}}
    )
    return Prompt("\n\n".join(filter(None, parts)), data, schema)
