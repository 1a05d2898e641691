"""A linear model of texts' embeddings, from a pretrained encoder."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from autofs.plugin import Context, Screen, UserError
from autofs_plugins._hub import revision_of
from autofs_plugins.models.base import Predictor
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import apply, cross_fit_ridge

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_COLUMNS, _MOST_TOKENS, _BATCH, _MOST_REMEMBERED = 4, 128, 32, 100_000
# A folder has no revision, so a change of its model is told by this text's vector.
_PROBE = "The quick check of 12 words tells one model from another."


class Embedding(Predictor):
    """The out-of-fold prediction of a ridge regression on the mean token vector of each text column.

    It needs ``autofs[embedding]``. The saved pipeline names the model and its revision, and predicting loads that.

    Parameters
    ----------
    model : str
        A name on the Hugging Face Hub, or a folder, with safetensors weights. None of its own code is run.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        super().__init__(cv, random_state, n_jobs, context)
        self.model = model

    def learn(self, screen: Screen) -> pl.DataFrame:
        names = [name for name, kind in screen.context.kinds.items() if kind == "text"][:_MOST_COLUMNS]
        if not names or not screen.cv:
            return pl.DataFrame()
        self.model_, outcome = {"columns": names}, Outcome.of(screen)
        encoder = _encoder(self.model, None)
        self.model_ |= {"revision": encoder.revision, "probe": encoder.vectors([_PROBE])[0]}
        predictions, weights, intercept = cross_fit_ridge(
            screen.frame, self._design, outcome.values, screen.cv
        )
        self.model_ |= {"weights": weights, "intercept": intercept}
        return self.named("embedding", outcome.names, names, predictions)

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        now = self._encoder.vectors([_PROBE])[0]
        if now.shape != (then := self.model_.get("probe", now)).shape or not np.allclose(
            now, then, atol=1e-3
        ):
            raise UserError(
                f"The embedding model {self.model!r} has changed since the fit. Restore it, or refit."
            )
        return apply(frame, self._design, self.model_["weights"]) + self.model_["intercept"]

    @property
    def _encoder(self) -> _Encoder:
        return _encoder(self.model, self.model_.get("revision"))

    def _design(self, frame: pl.DataFrame) -> sparse.csr_array:
        texts = (frame.get_column(name).fill_null("").to_list() for name in self.model_["columns"])
        # Twice the unit length, as text_model's vectors have, since both try the same penalties.
        return sparse.csr_array(2 * np.hstack([self._encoder.vectors(some) for some in texts]), dtype=float)


class _Encoder:
    """It remembers its vectors, since every fold asks for the same texts."""

    def __init__(self, model: str, revision: str | None) -> None:
        try:
            from transformers import AutoModel, AutoTokenizer
            from transformers.utils.logging import disable_progress_bar
        except ImportError:
            raise UserError(
                "transformers is not installed. Install autofs with its extra: autofs[embedding]."
            ) from None
        disable_progress_bar()
        try:
            self._network = AutoModel.from_pretrained(
                model, revision=revision, trust_remote_code=False, use_safetensors=True
            ).eval()
            self._tokenizer = AutoTokenizer.from_pretrained(model, revision=revision, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise UserError(f"The embedding model {model!r} did not load: {error}") from error
        self.revision = revision_of(model, revision)
        self._known: dict[str, np.ndarray] = {}

    def vectors(self, texts: list[str]) -> np.ndarray:
        import torch

        if len(known := self._known) > _MOST_REMEMBERED:
            known = self._known = {}
        # Texts of like length need little padding.
        new = sorted({*texts} - known.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            tokens = self._tokenizer(
                batch, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            )
            with torch.inference_mode():
                sums = (self._network(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(
                    dim=1
                )
            known.update(zip(batch, torch.nn.functional.normalize(sums.float()).numpy(), strict=True))
        return np.array([known[text] for text in texts])


_encoder = cache(_Encoder)
