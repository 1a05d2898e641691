"""The default evaluator: gradient-boosted trees."""

from autofs.plugin import Spec, hookimpl


@hookimpl
def evaluator() -> list[Spec]:
    return [
        Spec(
            "lightgbm",
            "autofs_plugins.lightgbm.estimator:LightGBM",
            description="Gradient-boosted trees with early stopping, native categories and missing values",
            input="codes",
            tasks=("binary", "multiclass", "regression"),
            needs_target=True,
        )
    ]
