"""The evaluator for runs with no target to predict."""

from autofs.plugin import Spec, hookimpl, lazy_exports

__getattr__ = lazy_exports(__name__, Clustering="estimator")


@hookimpl
def evaluator() -> list[Spec]:
    return [
        Spec(
            "clustering",
            "autofs_plugins.clustering:Clustering",
            description="Scores columns by the neighbours that they keep, or by k-means against given labels",
            input="unscaled",
            tasks=("clustering",),
            cost=0.3,
        )
    ]
