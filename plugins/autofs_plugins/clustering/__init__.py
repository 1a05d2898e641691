"""The evaluator for runs with no target to predict."""

from autofs.plugin import Spec, hookimpl


@hookimpl
def evaluator() -> list[Spec]:
    return [
        Spec(
            "clustering",
            "autofs_plugins.clustering.estimator:Clustering",
            description="Scores columns by the neighbours that they keep, or by k-means against given labels",
            input="unscaled",
            tasks=("clustering",),
            cost=0.3,
        )
    ]
