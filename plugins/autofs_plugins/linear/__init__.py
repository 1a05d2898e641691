"""A linear evaluator."""

from autofs.plugin import Spec, hookimpl


@hookimpl
def evaluator() -> list[Spec]:
    return [
        Spec(
            "linear",
            "autofs_plugins.linear.estimator:Linear",
            description="L2 logistic or ridge regression on standardised numbers and one-hot categories",
            input="codes",
            tasks=("binary", "multiclass", "regression"),
            cost=0.3,
            is_linear=True,
            needs_target=True,
        )
    ]
