"""CatBoost and XGBoost as evaluators. Each needs its extra."""

from autofs.plugin import Spec, hookimpl


@hookimpl
def evaluator() -> list[Spec]:
    return [
        Spec(
            name.lower(),
            f"autofs_plugins.boosting.{name.lower()}_model:{name}",
            description=f"{name} with early stopping and native categories. It needs autofs[{name.lower()}]",
            input="codes",
            tasks=("binary", "multiclass", "regression"),
            needs_target=True,
        )
        for name in ("CatBoost", "XGBoost")
    ]
