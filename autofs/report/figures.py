"""Numbers in the form that a reader wants. An unknown one is a dash."""

from __future__ import annotations

import math
from collections.abc import Mapping

_UNKNOWN = "–"
_USAGE = {
    "llm_calls": "Calls to the model",
    "llm_cached_replies": "Replies from the cache",
    "llm_input_tokens": "Tokens sent",
    "llm_output_tokens": "Tokens received",
    "llm_cost_usd": "Cost",
    "llm_proposals": "Formulas proposed",
    "llm_refused_proposals": "Formulas refused",
}


def figure(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return _UNKNOWN
    whole = 10 ** (digits - 1) <= abs(value) < 1e10
    return _with_minus(f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}")


def fixed(value: float | None, decimals: int, sign: str = "") -> str:
    return _UNKNOWN if value is None else _with_minus(f"{value:{sign}z,.{decimals}f}")


def percent(share: float | None, decimals: int = 0) -> str:
    return _UNKNOWN if share is None else _with_minus(f"{share:z.{decimals}%}")


def signed(share: float | None, decimals: int = 1) -> str:
    if share is None or not math.isfinite(share):
        return _UNKNOWN
    return _with_minus(f"{share:+z.{decimals}%}") if share else "0%"


def duration(seconds: float) -> str:
    if seconds < 200:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def usage_lines(usage: Mapping[str, float | None]) -> list[tuple[str, str]]:
    """What the plugins counted, such as a language model's tokens."""

    def amount(name: str, value: float | None) -> str:
        if value is None:
            return "unknown"
        if name.endswith("_usd"):
            return f"${value:,.4f}"
        return f"{value:,.0f}" if value == round(value) else figure(value)

    return [(_USAGE.get(name, name), amount(name, value)) for name, value in usage.items()]


def _with_minus(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
