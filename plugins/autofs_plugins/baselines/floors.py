"""The two selectors that any method has to beat."""

from __future__ import annotations

import numpy as np
from sklearn.utils import check_random_state

from autofs_plugins._sparse.columns import centre
from autofs_plugins._sparse.selector import RankingSelector


class Variance(RankingSelector):
    """Keep the ``k`` columns of highest variance, in their own units.

    Examples
    --------
    >>> Variance(k=1).fit([[0, 0, 5], [1, 9, 5]]).get_support(indices=True)
    array([1])
    """

    def __init__(self, k: int = 100) -> None:
        self.k = k

    def _score(self, x: np.ndarray) -> np.ndarray:
        x = centre(x)
        return np.nan_to_num(np.einsum("ij,ij->j", x, x) / len(x), posinf=1e300)


class RandomColumns(RankingSelector):
    """Keep ``k`` columns drawn at random by ``random_state``, whatever they hold.

    Examples
    --------
    >>> RandomColumns(k=2).fit_transform(np.eye(5)).shape
    (5, 2)
    """

    def __init__(self, k: int = 100, *, random_state: int | None = 0) -> None:
        self.k = k
        self.random_state = random_state

    def _score(self, x: np.ndarray) -> np.ndarray:
        return check_random_state(self.random_state).random_sample(x.shape[1])
