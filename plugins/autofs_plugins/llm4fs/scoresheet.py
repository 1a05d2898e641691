"""Reading the scores in one reply."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autofs_plugins._llm.cache import Reply
from autofs_plugins._llm.replies import records, sentence

# The authors' prompt makes a model number the key: concept-1, concept-2 and so on.
_NAME_KEY = re.compile(r"(name|column|feature|concept)([-_ ]?(\d+|name))?")


@dataclass(frozen=True)
class Scoresheet:
    """The usable scores, from 0 to 1, and for each other column that was asked about, what is wrong."""

    scores: dict[str, float]
    reasons: dict[str, str]
    faults: dict[str, str]
    invented: tuple[str, ...]
    scale: float


def read_scores(reply: Reply, names: Sequence[str]) -> Scoresheet:
    """Match a reply to the columns that it was asked about. Raises ``CutOff`` if it ends midway.

    Examples
    --------
    >>> sheet = read_scores(Reply('[{"concept-1": " AGE", "score": 0.9}]'), ["age", "job"])
    >>> sheet.scores, sheet.faults
    ({'age': 0.9}, {'job': 'no score'})
    """
    spellings = defaultdict(list)
    for name in names:
        spellings[_loosely(name)].append(name)
    given: dict[str, set[float]] = {name: set() for name in names}
    reasons, invented = {}, []
    for record in records(reply, "score"):
        said = str(next((value for key, value in record.items() if _NAME_KEY.fullmatch(key)), ""))
        matches = [said] if said in given else spellings.get(_loosely(said), [])
        if len(matches) != 1:
            invented.append(sentence(said)[:60])
        elif (score := _number(record.get("score"))) is not None:
            given[matches[0]].add(score)
            reasons[matches[0]] = sentence(record.get("reason") or record.get("reasoning"))
    scale = _scale([score for scores in given.values() for score in scores])
    faults = {name: fault for name, scores in given.items() if (fault := _fault(scores, scale))}
    usable = {name: min(scores) / scale for name, scores in given.items() if name not in faults}
    return Scoresheet(usable, {name: reasons[name] for name in usable}, faults, tuple(invented), scale)


def _loosely(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and not isinstance(value, bool) else None


def _scale(scores: Sequence[float]) -> float:
    """10 or 100 where the reply as a whole is on that scale. One stray score is a fault, not a scale."""
    if sum(score > 1 for score in scores) <= max(1, len(scores) / 2):
        return 1.0
    # The numbers 1 to n may be places, where the smallest is best.
    if sorted(scores) == list(range(1, len(scores) + 1)):
        return 1.0
    return next((scale for scale in (10.0, 100.0) if max(scores) <= scale), 1.0)


def _fault(scores: set[float], scale: float) -> str | None:
    if len(scores) != 1:
        return "several scores" if scores else "no score"
    return None if 0 <= min(scores) <= scale else "a score outside 0 to 1"
