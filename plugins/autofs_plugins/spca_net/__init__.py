"""SPCA-Net: ADMM for structured sparse PCA, unrolled into a network that learns its own parameters."""

from autofs.plugin import Float, Spec, hookimpl, lazy_exports

__getattr__ = lazy_exports(__name__, SPCANet="estimator")


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "spca_net",
            "autofs_plugins.spca_net:SPCANet",
            space={
                "penalty": Float(0.03, 1, log=True, default=0.1),
                "l1_ratio": Float(0.02, 0.98, default=0.5),
            },
            description="Sparse PCA by an unrolled network; needs no labels",
            input="unscaled",
            cost=1.0,
        )
    ]
