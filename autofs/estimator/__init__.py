"""``AutoFS``, the scikit-learn face of autofs."""

from autofs.estimator.estimator import AutoFS

__all__ = ["AutoFS"]
