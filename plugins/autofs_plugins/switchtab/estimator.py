"""SwitchTab as a scikit-learn transformer."""

from __future__ import annotations

import math
import time
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from joblib import effective_n_jobs
from scipy.special import softmax
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from autofs.plugin import Context, UserError
from autofs_plugins.switchtab.columns import Coding, Rows, learn_coding
from autofs_plugins.switchtab.inputs import as_frame, as_labels, fold_masks
from autofs_plugins.switchtab.model import Head, run
from autofs_plugins.switchtab.network import MAX_PERIODIC_COLUMNS, Shape, Weights

PARTS = ("head", "salient", "mutual")
# The least value of each whole-number parameter, and the range of each other number.
COUNTS = {"width": 2, "salient_dim": 1, "mutual_dim": 1, "batch_size": 2, "max_epochs": 1, "repeats": 1}
RANGES = {
    "corruption": (0, 1),
    "fine_tune": (0, 1),
    "alpha": (0, math.inf),
    "learning_rate": (1e-12, math.inf),
}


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
        The transformer is the paper's: 3 layers and 2 heads. It takes at most 100 columns.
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

    def __init__(
        self,
        outputs: str = "auto",
        *,
        encoder: str = "mlp",
        width: int = 96,
        salient_dim: int = 16,
        mutual_dim: int = 16,
        corruption: float = 0.3,
        switching: bool = True,
        alpha: float = 1.0,
        fine_tune: float = 0.4,
        learning_rate: float = 0.012,
        batch_size: int = 256,
        max_epochs: int = 100,
        repeats: int = 3,
        device: str = "auto",
        cv: Any = 5,
        random_state: int | None = None,
        n_jobs: int | None = None,
        context: Context | None = None,
    ) -> None:
        self.outputs = outputs
        self.encoder = encoder
        self.width = width
        self.salient_dim = salient_dim
        self.mutual_dim = mutual_dim
        self.corruption = corruption
        self.switching = switching
        self.alpha = alpha
        self.fine_tune = fine_tune
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.repeats = repeats
        self.device = device
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.context = context

    def fit(self, X: Any, y: Any = None) -> SwitchTab:
        """Train the networks. A missing value in ``y`` marks a row that has no label."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Train the networks, and return the rows' features with the head's out of fold."""
        return self._features(*self._fit(X, y))

    def transform(self, X: Any) -> np.ndarray:
        """The features of new rows. The head's are the mean over all folds' networks."""
        check_is_fitted(self)
        frame = self._align(X)
        try:
            return self._features(frame, self._head.output(frame, self._coding) if self._head else None)
        except pl.exceptions.InvalidOperationError as error:
            cause = str(error).splitlines()[0]
            raise UserError(f"A column has another type than in training: {cause}. Convert it.") from error

    def _fit(self, X: Any, y: Any) -> tuple[pl.DataFrame, np.ndarray | None]:
        self._check_parameters()
        # Imported here so that loading and applying a pipeline needs no torch.
        from autofs_plugins.switchtab.fitting import MIN_ROWS, Fit, Settings
        from autofs_plugins.switchtab.training import torch_settings

        frame = everything = as_frame(X)
        if not frame.width:
            raise UserError(f"Found 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required.")
        if frame.height < MIN_ROWS:
            raise UserError(
                f"switchtab needs {MIN_ROWS} rows, and has {frame.height} sample(s). Give it more."
            )
        context = self.context or Context("clustering")
        labels, self._classes = as_labels(y, frame.height, self.context)
        self._parts = self._choose_parts(labels is not None, context)
        self._remember_columns(frame.columns, hasattr(X, "columns"))
        if context.unlabelled is not None and len(context.unlabelled):
            everything = pl.concat([frame, self._align(context.unlabelled)], how="vertical_relaxed")
        self._coding = learn_coding(everything)
        if self.encoder == "transformer" and self._coding.width > MAX_PERIODIC_COLUMNS:
            raise UserError(
                f"The transformer takes at most {MAX_PERIODIC_COLUMNS} inputs, and this table makes "
                f"{self._coding.width}. Set encoder to mlp."
            )

        shape = Shape(self.encoder, self.width, self.salient_dim, self.mutual_dim)
        settings = Settings(shape, **{f.name: getattr(self, f.name) for f in fields(Settings)[1:]})
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        fit = Fit(Rows(everything, self._coding), frame.height, settings, context, seed)
        self._autoencoder: Weights = {}
        self._head: Head | None = None
        out_of_fold, deadline = None, context.deadline
        embedded = len(set(self._parts) - {"head"})
        with torch_settings(effective_n_jobs(self.n_jobs)):
            if labels is not None and "head" in self._parts:
                folds = list(fold_masks(self.cv, labels, np.random.default_rng(seed)))
                until = time.monotonic() + context.seconds_left * (0.75 if embedded else 1)
                self._head, out_of_fold = fit.head(labels, folds, until)
            if embedded:
                self._autoencoder = fit.autoencoder(deadline, embedded)
        return frame, out_of_fold

    def _check_parameters(self) -> None:
        if self.outputs != "auto" and not set(str(self.outputs).split("+")) <= set(PARTS):
            raise UserError(
                f"switchtab's outputs cannot be {self.outputs!r}. "
                "Choose auto, head, salient or mutual, or join some, as in head+salient."
            )
        if self.encoder not in ("mlp", "transformer"):
            raise UserError(f"switchtab's encoder cannot be {self.encoder!r}. Choose mlp or transformer.")
        for name, least in COUNTS.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise UserError(
                    f"switchtab's {name} cannot be {value!r}. Give a whole number from {least} up."
                )
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise UserError(
                    f"switchtab's {name} cannot be {value!r}. Give a number from {low} to {high}."
                )
        if not self.alpha and not self.fine_tune:
            raise UserError("With alpha and fine_tune both 0 the head never learns. Raise one of them.")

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

    def _remember_columns(self, columns: list[str], named: bool) -> None:
        self._columns, self.n_features_in_ = columns, len(columns)
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _align(self, X: Any) -> pl.DataFrame:
        """The training columns: by name where both tables have names, else by position."""
        frame = as_frame(X)
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            present = set(frame.columns)
            if missing := [name for name in self._columns if name not in present]:
                raise UserError(
                    f"The column {missing[0]!r} was there in training and is missing now. Add it."
                )
            return pl.DataFrame([frame[name] for name in self._columns])
        if frame.width != self.n_features_in_:
            raise UserError(
                f"X has {frame.width} features, but SwitchTab is expecting {self.n_features_in_} "
                "features as input. Give the columns that it was trained on."
            )
        return pl.DataFrame(dict(zip(self._columns, frame, strict=True)))

    def _features(self, frame: pl.DataFrame, head: np.ndarray | None) -> np.ndarray:
        blocks = [run(self._autoencoder, frame, self._coding, part) for part in self._parts if part != "head"]
        if head is not None:
            if self._classes:
                head = softmax(head, axis=1)[:, len(self._classes) == 2 :]
            blocks.insert(0, head)
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _described(self) -> list[tuple[str, str]]:
        check_is_fitted(self)
        columns = []
        if self._head and not self._classes:
            columns.append(("prediction", "the target as predicted by SwitchTab's head, out of fold"))
        elif self._head:
            columns += [
                (f"probability_{label}", f"the probability of {label} from SwitchTab's head, out of fold")
                for label in self._classes[len(self._classes) == 2 :]
            ]
        for part in self._parts[bool(self._head) :]:
            size = self._autoencoder[f"{part}.bias"].shape[1]
            columns += [
                (f"{part}_{i}", f"{part} feature {i} of {size} from SwitchTab, learned without labels")
                for i in range(1, size + 1)
            ]
        return columns

    @property
    def formulas_(self) -> list[str]:
        return [formula for _, formula in self._described()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"switchtab_{name}" for name, _ in self._described()], dtype=object)

    def get_state(self) -> dict[str, Any]:
        """All that ``transform`` needs, as JSON values and NumPy arrays."""
        check_is_fitted(self)
        state: dict[str, Any] = {
            "parts": self._parts,
            "classes": self._classes,
            "columns": self._columns,
            "named": hasattr(self, "feature_names_in_"),
            "targets": self._head.targets if self._head else None,
        }
        head = self._head.weights if self._head else {}
        for group, values in (
            ("coding", vars(self._coding)),
            ("autoencoder", self._autoencoder),
            ("head", head),
        ):
            state |= {f"{group}.{name}": value for name, value in values.items()}
        # As pairs, since the order of the columns matters and JSON objects need not keep it.
        state["coding.levels"] = [[name, levels] for name, levels in self._coding.levels.items()]
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore what ``get_state`` gave."""

        def group(name: str) -> dict[str, Any]:
            return {
                key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"{name}.")
            }

        self._parts, self._classes = list(state["parts"]), list(state["classes"])
        self._remember_columns(list(state["columns"]), state["named"])
        coding = group("coding")
        coding["levels"] = dict(coding["levels"])
        self._coding = Coding(**coding)
        self._autoencoder = group("autoencoder")
        self._head = Head(group("head"), state["targets"]) if "head" in self._parts else None

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "_head", None) or getattr(self, "_autoencoder", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
