"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the next step, and is shown with no traceback."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or the first few names when none is close."""
    names = list(valid)
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    if not names:
        return "There is nothing to choose from."
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."
