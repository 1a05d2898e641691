"""UDFS."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse

from autofs.plugin import Context
from autofs_plugins._sparse.columns import sample_rows
from autofs_plugins._sparse.graph import GRAPH_ROWS, nearest_rows
from autofs_plugins._sparse.linalg import Scatter, row_norms
from autofs_plugins._sparse.selector import Problem, StructureSelector
from autofs_plugins.baselines.reweighted import minimise


def local_discrimination(x: np.ndarray, neighbours: int) -> sparse.csr_array:
    """Σᵢ SᵢH(X̃ᵢX̃ᵢᵀ + λI)⁻¹HSᵢᵀ, where X̃ᵢ is row i with its neighbours, centred by H."""
    nearest, distances = nearest_rows(x, neighbours)
    patches = np.column_stack([np.arange(len(x)), nearest])
    size = patches.shape[1]
    rows, columns = np.broadcast_arrays(patches[:, :, None], patches[:, None, :])
    centring = np.eye(size) - 1 / size
    grams = centring @ (x @ x.T)[rows, columns] @ centring
    ridge = 0.1 * (distances.mean() or 1)
    blocks = centring @ np.linalg.inv(grams + ridge * np.eye(size)) @ centring
    return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())), shape=(len(x), len(x)))


@dataclass(eq=False, repr=False)
class UDFS(StructureSelector):
    """Unsupervised discriminative feature selection (Yang, Shen, Ma et al., 2011).

    It minimises Tr(WᵀXᵀMXW) + γ‖W‖₂,₁ over orthonormal W, where M sums the inverse scatter of each row's
    neighbourhood. ``penalty`` is γ as a multiple of the mean diagonal of XᵀMX. It starts from PCA. The
    other parameters and the attributes are those of ``DSCOFS`` and ``GraphAlign``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> UDFS(k=2).fit_transform(X).shape
    (100, 2)
    """

    k: int = 100
    n_components: int | None = None
    _: KW_ONLY
    penalty: float = 1.0
    n_neighbors: int = 5
    scale: bool | str = "auto"
    random_state: int | None = 0
    context: Context | None = None

    def _solve(self, problem: Problem) -> np.ndarray:
        x = sample_rows(problem.x, GRAPH_ROWS, self._rng())
        scatter = Scatter(x)
        local = local_discrimination(x, self.n_neighbors)
        diagonal = np.sum(x * (local @ x), axis=0)
        unit = diagonal.mean() or 1
        w, history = minimise(
            lambda w: x.T @ (local @ (x @ w)) / unit,
            diagonal / unit,
            scatter.components(self._width(problem, scatter)).axes,
            weight=self.penalty,
            power=1,
            deadline=problem.deadline,
        )
        self.loadings_, self.objective_ = self._in_all_columns(w), np.array(history)
        return row_norms(w)
