"""Getting a score for every column out of a model, or saying why there is none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.stats import spearmanr

from autofs.plugin import UserError
from autofs_plugins._llm.client import Client, Prompt
from autofs_plugins._llm.replies import CutOff
from autofs_plugins.llm4fs import batches
from autofs_plugins.llm4fs.prompts import Material
from autofs_plugins.llm4fs.scoresheet import Scoresheet, read_scores

_FOLLOW_UPS = 3
_INCOMPLETE = "An earlier answer was unusable. Give each listed column exactly one score, from 0 to 1."
_CONSTANT = "An earlier answer gave all columns one score. Give the more useful columns higher scores."


class Interview:
    """The requests of one fit. ``reasons`` collects the model's words on each column."""

    def __init__(self, client: Client, material: Material, warn: Callable[[str], None]) -> None:
        self.reasons: dict[str, str] = {}
        self._client, self._material, self._warn = client, material, warn
        self._doubts: dict[str, str] = {}
        self._varied = False
        self._last: Prompt

    def scores(self, batch_size: int, context_tokens: int) -> dict[str, float]:
        """A score from 0 to 1 for each column."""
        material = self._material
        names = batches.shuffled(material.columns)
        room = context_tokens - material.opening_tokens()
        widest = max(names, key=material.column_tokens)
        if material.column_tokens(widest) > room:
            raise UserError(
                f"The task and the column {widest[:60]!r} alone do not fit in {context_tokens:,} tokens. "
                "Raise context_tokens, shorten the descriptions or, in hybrid mode, lower rows."
            )
        planned = batches.plan(names, batch_size, room, material.column_tokens)
        self._client.announce([material.prompt(batch) for batch in planned])
        scores = batches.merge([self._score(batch) for batch in planned])
        if len(names) > 1 and not self._varied:
            self._score(planned[0], _CONSTANT)
            if not self._varied:
                raise self._client.unusable(
                    self._last, "gave every column the same score, so it ranks nothing"
                )
            scores = batches.merge([self._score(batch, _CONSTANT) for batch in planned])
        if len(planned) > 1:
            scores |= self._final_round(scores, min(map(len, planned[:-1])))
        if len(names) >= 6 and Counter(scores.values()).most_common(1)[0][1] > 0.75 * len(names):
            self._doubts["ties"] = "gave most columns the same score, so their order is arbitrary"
        for doubt in self._doubts.values():
            self._warn(f"The model {self._client.settings.model} {doubt}.")
        low, high = min(0.0, *scores.values()), max(1.0, *scores.values())
        return {name: (score - low) / (high - low) for name, score in scores.items()}

    def _final_round(self, scores: Mapping[str, float], size: int) -> dict[str, float]:
        """The best columns of all batches meet in one request, which settles their order."""
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:size]
        final = self._score(batches.shuffled(best))
        if len(set(final.values())) == 1:
            return {}
        floor = max((scores[name] for name in scores.keys() - set(best)), default=0.0)
        span = max(scores[best[0]] - floor, 1e-3)
        return {name: floor + span * (final[name] + 1e-3) / (max(final.values()) + 1e-3) for name in best}

    def _score(self, names: Sequence[str], correction: str = "", follow_ups: int = 0) -> dict[str, float]:
        self._last = prompt = self._material.prompt(names, correction)
        try:
            sheet = read_scores(self._client.ask(prompt), names)
        except CutOff:
            if len(names) < 3:
                fault = f"was cut off, or ran out of context, even with {len(names)} column(s)"
                raise self._client.unusable(
                    prompt, fault, "Raise max_tokens or, in hybrid mode, lower rows"
                ) from None
            return batches.merge(
                [self._score(half, correction, follow_ups) for half in batches.halves(names)]
            )
        self._note(sheet)
        if not sheet.faults:
            return sheet.scores
        # A few scored columns go with those asked again, to tie the two answers together.
        scored = sorted(sheet.scores, key=sheet.scores.__getitem__)
        anchors = {scored[0], scored[len(scored) // 2], scored[-1]} if scored else set()
        again = [name for name in names if name in sheet.faults or name in anchors]
        if follow_ups >= _FOLLOW_UPS or (follow_ups and len(again) == len(names)):
            raise self._client.unusable(prompt, _complaint(sheet))
        second = self._score(
            again, f"{_INCOMPLETE} {correction.replace(_INCOMPLETE, '')}".strip(), follow_ups + 1
        )
        return batches.merge([sheet.scores, second]) if anchors else second

    def _note(self, sheet: Scoresheet) -> None:
        self.reasons |= {name: reason for name, reason in sheet.reasons.items() if reason}
        values = list(sheet.scores.values())
        self._varied |= len(set(values)) > 1
        if sheet.invented:
            self._doubts["invented"] = (
                f"scored columns that do not exist, such as {sheet.invented[0]!r}; they are ignored"
            )
        if sheet.scale != 1:
            self._doubts["scale"] = f"scored out of {sheet.scale:g}, not 1; the scores are scaled down"
        if _follows_the_prompt(values):
            self._doubts["order"] = (
                "gave scores that follow the shuffled order of the prompt. Do not trust this ranking"
            )


def _follows_the_prompt(values: Sequence[float]) -> bool:
    if len(values) < 6 or len(set(values)) < 4:
        return False
    return bool(
        abs(spearmanr(np.arange(len(values)), values).statistic) > (0.95 if len(values) < 12 else 0.85)
    )


def _complaint(sheet: Scoresheet) -> str:
    if not sheet.scores and set(sheet.faults.values()) == {"no score"}:
        return "gave no JSON scores for the columns that it was asked about, even when asked again"
    shown = [f"{fault} for {name!r}" for name, fault in list(sheet.faults.items())[:3]]
    more = f" and {len(sheet.faults) - 3} more" if len(sheet.faults) > 3 else ""
    return f"gave {', '.join(shown)}{more}, even when asked again"
