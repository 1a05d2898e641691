"""DSCOFS: sparse PCA with a limit on both the rows and the entries of its loadings."""

from typing import TYPE_CHECKING

from autofs.plugin import Float, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.dscofs.estimator import DSCOFS

__all__ = ["DSCOFS"]


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "dscofs",
            "autofs_plugins.dscofs.estimator:DSCOFS",
            space={
                "density": Float(0.1, 0.9, default=0.5),
                "penalty": Float(0.03, 10, log=True, default=1.0),
            },
            description="Sparse PCA with double sparsity; needs no labels",
            input="unscaled",
            cost=0.2,
        )
    ]


__getattr__ = export_class(*selector())
