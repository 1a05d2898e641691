"""The one error that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the next step, and is shown with no traceback."""

    def __init__(self, message: object = "") -> None:
        # A database's address may be typed wherever a file is asked for, and be quoted back with its password.
        super().__init__(re.sub(r"(:/+[^/:\s]*:)\S*@", r"\1***@", str(message)))


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or the first few names when none is close."""
    names = list(valid)
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    if not names:
        return "There is nothing to choose from."
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."
