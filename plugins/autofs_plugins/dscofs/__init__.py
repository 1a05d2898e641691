"""DSCOFS: sparse PCA with a limit on both the rows and the entries of its loadings."""

from autofs.plugin import Float, Spec, hookimpl, lazy_exports

__getattr__ = lazy_exports(__name__, DSCOFS="estimator")


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "dscofs",
            "autofs_plugins.dscofs:DSCOFS",
            space={
                "density": Float(0.1, 0.9, default=0.5),
                "penalty": Float(0.03, 10, log=True, default=1.0),
            },
            description="Sparse PCA with double sparsity; needs no labels",
            input="unscaled",
            cost=0.2,
        )
    ]
