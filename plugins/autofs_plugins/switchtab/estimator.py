"""SwitchTab as a scikit-learn transformer."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
import polars as pl
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from autofs.plugin import Context, UserError
from autofs_plugins._limits import COUNT, NOT_NEGATIVE, POSITIVE, SHARE, Limit, check_limits, one_of, whole
from autofs_plugins.switchtab.columns import Rows, learn_coding
from autofs_plugins.switchtab.inputs import aligned, as_frame, as_labels, fold_masks
from autofs_plugins.switchtab.model import PARTS, Model
from autofs_plugins.switchtab.network import MAX_PERIODIC_COLUMNS, Shape

_LIMITS = {
    "outputs": Limit(
        "'auto', 'head', 'salient' or 'mutual', or join some, as in 'head+salient'",
        lambda value: value == "auto" or set(str(value).split("+")) <= set(PARTS),
    ),
    "encoder": one_of("mlp", "transformer"),
    "width": whole(2),
    "salient_dim": COUNT,
    "mutual_dim": COUNT,
    "corruption": SHARE,
    "switching": one_of(True, False),
    "alpha": NOT_NEGATIVE,
    "fine_tune": SHARE,
    "learning_rate": POSITIVE,
    "batch_size": whole(2),
    "max_epochs": COUNT,
    "repeats": COUNT,
}


@dataclass(eq=False, repr=False)
class SwitchTab(TransformerMixin, BaseEstimator):
    """Features from a network that parts each row into what it shares with others and what sets it apart.

    With z = f(corrupt(x)), m = p_m(z) and s = p_s(z), SwitchTab (Wu et al., AAAI 2024) minimises::

        MSE(x₁, d(m₁, s₁)) + MSE(x₂, d(m₂, s₂)) + MSE(x₁, d(m₂, s₁)) + MSE(x₂, d(m₁, s₂))

    and, with labels, α times the cross-entropy or RMSE of a head that reads z. It departs from the paper so:
    the head reads the uncorrupted row; numbers get periodic embeddings; the default encoder is an MLP; the
    optimiser is a preconditioned Adam with averaged weights; and training stops early.

    No row's feature has seen its label. Salient and mutual features come from a network that is given no
    label, and ``fit_transform`` returns the head's out-of-fold predictions. So ``fit(X, y).transform(X)``
    differs from ``fit_transform(X, y)``, and only the latter is safe to train a later model on.

    Parameters
    ----------
    outputs : str
        ``"head"``, ``"salient"``, ``"mutual"``, or several joined by ``+``. ``"auto"`` is the head where
        there are labels, and the salient features elsewhere.
    encoder : {"mlp", "transformer"}
        The transformer is the paper's: 3 layers and 2 heads. It takes at most 100 inputs, and a date is four.
    width : int
        The size of z, and of the MLP's layers.
    salient_dim, mutual_dim : int
        The sizes of s and m.
    corruption : float
        The share of cells that are replaced by a draw from their own column.
    switching : bool
        Whether the loss has its two switched terms.
    alpha : float
        The weight of the head's loss in pre-training. With 0, pre-training is self-supervised.
    fine_tune : float
        The share of the head's training that is fine-tuning, on the head's loss alone.
    learning_rate : float
        The peak rate.
    batch_size : int
        Rows in a step. A small table gets smaller batches.
    max_epochs : int
        The most passes over the rows.
    repeats : int
        How many networks are averaged in each fold. Under a deadline, as many of them as fit.
    device : str
        ``"auto"`` for a CUDA GPU where there is one, or the name of a torch device. Only training uses it.
    cv : int, splitter, or list of (train, test) indices
        The head's folds. A row that is in no test part gets NaN from ``fit_transform``.
    random_state : int or None
        The seed.
    n_jobs : int or None
        torch's threads while fitting.
    context : Context or None
        The task, row weights, unlabelled rows, deadline and progress callback. Without it, a numeric target
        with fractions or over 20 values is a regression, and any other holds classes.

    Attributes
    ----------
    formulas_ : list of str
        What each output column is.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = X[:, 0] * X[:, 1]
    >>> model = SwitchTab(outputs="head+salient", salient_dim=2, max_epochs=15, repeats=1, random_state=0)
    >>> features = model.fit_transform(X, y)
    >>> model.get_feature_names_out().tolist()
    ['switchtab_prediction', 'switchtab_salient_1', 'switchtab_salient_2']
    >>> bool(np.corrcoef(features[:, 0], y)[0, 1] > 0.9)
    True
    """

    outputs: str = "auto"
    _: KW_ONLY
    encoder: str = "mlp"
    width: int = 96
    salient_dim: int = 16
    mutual_dim: int = 16
    corruption: float = 0.3
    switching: bool = True
    alpha: float = 1.0
    fine_tune: float = 0.4
    learning_rate: float = 0.012
    batch_size: int = 256
    max_epochs: int = 100
    repeats: int = 3
    device: str = "auto"
    cv: Any = 5
    random_state: int | None = None
    n_jobs: int | None = None
    context: Context | None = None

    def fit(self, X: Any, y: Any = None) -> SwitchTab:
        """Train the networks. A missing value in ``y`` marks a row that has no label."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Train the networks, and return the rows' features with the head's out of fold."""
        frame, out_of_fold = self._fit(X, y)
        return self._model.features(frame, out_of_fold)

    def transform(self, X: Any) -> np.ndarray:
        """The features of new rows. The head's are the mean over all folds' networks."""
        check_is_fitted(self)
        frame = aligned(X, self._model.columns, self._model.named)
        try:
            return self._model.features(frame)
        except pl.exceptions.InvalidOperationError as error:
            cause = str(error).splitlines()[0]
            raise UserError(f"A column has another type than in training: {cause}. Convert it.") from error

    def _fit(self, X: Any, y: Any) -> tuple[pl.DataFrame, np.ndarray | None]:
        check_limits(self, _LIMITS)
        if not self.alpha and not self.fine_tune:
            raise UserError("With alpha and fine_tune both 0 the head never learns. Raise one of them.")
        # Imported here so that loading and applying a pipeline needs no torch.
        from autofs_plugins.switchtab.fitting import MIN_ROWS, Settings, SwitchTabFit
        from autofs_plugins.switchtab.training import torch_settings

        frame = everything = as_frame(X)
        if not frame.width:
            raise UserError(f"Found 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required.")
        if frame.height < MIN_ROWS:
            raise UserError(
                f"switchtab needs {MIN_ROWS} rows, and has {frame.height} sample(s). Give it more."
            )
        context, named = self.context or Context("clustering"), hasattr(X, "columns")
        labels, classes = as_labels(y, frame.height, self.context)
        parts = self._choose_parts(labels is not None, context)
        if context.unlabelled is not None and len(context.unlabelled):
            unlabelled = aligned(context.unlabelled, frame.columns, named)
            everything = pl.concat([frame, unlabelled], how="vertical_relaxed")
        coding = learn_coding(everything)
        if self.encoder == "transformer" and coding.width > MAX_PERIODIC_COLUMNS:
            raise UserError(
                f"The transformer takes at most {MAX_PERIODIC_COLUMNS} inputs, and this table makes "
                f"{coding.width}. Set encoder to mlp."
            )

        shape = Shape(self.encoder, self.width, self.salient_dim, self.mutual_dim)
        settings = Settings(shape, **{f.name: getattr(self, f.name) for f in fields(Settings)[1:]})
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        fit = SwitchTabFit(Rows(everything, coding), frame.height, settings, context, seed)
        head, out_of_fold, embedded = None, None, len(set(parts) - {"head"})
        with torch_settings(effective_n_jobs(self.n_jobs)):
            if labels is not None and "head" in parts:
                folds = list(fold_masks(self.cv, labels, np.random.default_rng(seed)))
                until = time.monotonic() + context.seconds_left * (0.75 if embedded else 1)
                head, out_of_fold = fit.head(labels, folds, until)
            autoencoder = fit.autoencoder(context.deadline, embedded) if embedded else {}
        self._keep(Model(frame.columns, named, coding, parts, classes, autoencoder, head))
        return frame, out_of_fold

    def _choose_parts(self, labelled: bool, context: Context) -> list[str]:
        if self.outputs == "auto":
            return ["head" if labelled else "salient"]
        parts = [part for part in PARTS if part in self.outputs.split("+")]
        if labelled or "head" not in parts:
            return parts
        if parts == ["head"]:
            raise UserError("switchtab's head needs labels. Give a target, or set outputs to salient.")
        context.warn("switchtab has no labels, so it leaves out the head's features.")
        return parts[1:]

    def _keep(self, model: Model) -> None:
        self._model, self.n_features_in_ = model, len(model.columns)
        if model.named:
            self.feature_names_in_ = np.array(model.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    @property
    def formulas_(self) -> list[str]:
        check_is_fitted(self)
        return [formula for _, formula in self._model.described()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"switchtab_{name}" for name, _ in self._model.described()], dtype=object)

    def get_state(self) -> dict[str, Any]:
        """All that ``transform`` needs, as JSON values and NumPy arrays."""
        check_is_fitted(self)
        return self._model.get_state()

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore what ``get_state`` gave."""
        self._keep(Model.from_state(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
