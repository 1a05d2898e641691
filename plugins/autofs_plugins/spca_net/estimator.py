"""The SPCA-Net estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from autofs.plugin import Context
from autofs_plugins._devices import choose_device
from autofs_plugins._limits import COUNT, POSITIVE, Limit, one_of, whole
from autofs_plugins._sparse.linalg import Scatter, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.spca_net.network import loss_weights, train


@dataclass(eq=False, repr=False)
class SPCANet(StructureSelector):
    """Select columns by sparse PCA, solved by an unrolled ADMM that learns its own parameters.

    It minimises ½‖X − XWWᵀ‖² + λ‖W‖₂,₁ + μ‖W‖₁ over orthonormal W, and ranks columns by the norms of W's
    rows (Chen and Xiu, "Tuning-Free Structured Sparse PCA via Deep Unfolding Networks", 2025). Unlike the
    paper, the training loss has fixed weights on the two norms, and Newton–Schulz steps replace the SVD.

    Parameters
    ----------
    k : int
        How many columns to keep. A table with fewer keeps them all.
    n_components : int, optional
        The columns of W, at most ``k`` and the table's rank. By default it is the run's number of
        clusters or else √(rows / 2) up to 30, but at most ``k / 2`` and the components that stand above noise.
    penalty : float
        The weight of the two norms in the training loss.
    l1_ratio : float
        The share of that weight on ‖W‖₁, strictly between 0 and 1.
    stages : int
        The ADMM rounds that are unrolled.
    shared : bool
        Whether all stages share one set of parameters.
    steps : int
        The training steps. 0 gives plain ADMM at the starting parameters.
    scale : "auto" or bool
        Whether to standardise the columns. ``"auto"`` does so when their units seem to differ.
    device : str
        The name of a torch device, or ``"auto"`` for a CUDA GPU where there is one.
    context : Context, optional
        Filled in by a run.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        Higher is better, and the top ``k`` are the support.
    loadings_ : array of shape (n_features, n_components)
        The orthonormal W.
    parameters_ : array of shape (stages, 5)
        Each stage's η, α, β, λ and μ, from the step with the lowest loss.
    objective_ : array
        The loss before training and after each step.
    scaled_ : bool
        Whether the columns were standardised.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> X[:, :3] += 3 * rng.normal(size=(200, 1))
    >>> SPCANet(k=3).fit(X).get_support(indices=True)
    array([0, 1, 2])
    """

    _limits: ClassVar[dict[str, Limit]] = {
        "l1_ratio": Limit(
            "a number strictly between 0 and 1", lambda value: POSITIVE.holds(value) and value < 1
        ),
        "stages": COUNT,
        "shared": one_of(True, False),
        "steps": whole(0),
    }

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    penalty: float = 0.1
    l1_ratio: float = 0.5
    stages: int = 5
    shared: bool = False
    steps: int = 30
    scale: bool | str = "auto"
    device: str = "cpu"
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        scatter = Scatter(problem.x)
        start = scatter.normalise(self._width(problem, scatter))
        end = train(
            scatter,
            start,
            stages=self.stages,
            shared=self.shared,
            weights=loss_weights(start.shape, self.penalty, self.l1_ratio),
            steps=self.steps,
            deadline=problem.deadline,
            device=choose_device(self.device, "spca_net"),
        )
        self.loadings_, self.parameters_ = self._in_all_columns(end.w), end.parameters
        self.objective_ = np.array(end.history)
        return row_norms(end.w)
