"""SPCA-Net: ADMM for structured sparse PCA, unrolled into a network that learns its own parameters."""

from typing import TYPE_CHECKING

from autofs.plugin import Float, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.spca_net.estimator import SPCANet

__all__ = ["SPCANet"]


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "spca_net",
            "autofs_plugins.spca_net.estimator:SPCANet",
            space={
                "penalty": Float(0.03, 1, log=True, default=0.1),
                "l1_ratio": Float(0.02, 0.98, default=0.5),
            },
            description="Sparse PCA by an unrolled network; needs no labels",
            input="unscaled",
            cost=1.0,
        )
    ]


__getattr__ = export_class(*selector())
