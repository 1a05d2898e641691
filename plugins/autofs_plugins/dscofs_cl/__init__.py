"""DSCOFS-CL: double sparsity under a contrastive loss, with a learned low-rank graph of the rows."""

from typing import TYPE_CHECKING

from autofs.plugin import Float, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.dscofs_cl.estimator import DSCOFSCL

__all__ = ["DSCOFSCL"]


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "dscofs_cl",
            "autofs_plugins.dscofs_cl.estimator:DSCOFSCL",
            space={
                "density": Float(0.1, 0.9, default=0.5),
                "learning_rate": Float(0.01, 0.3, log=True, default=0.03),
            },
            description="Double sparsity with contrastive learning; needs no labels",
            input="unscaled",
            cost=1.5,
        )
    ]


__getattr__ = export_class(*selector())
