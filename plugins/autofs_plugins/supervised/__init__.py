"""The data-driven selectors that learn from the target. Each ranks every column."""

from autofs.plugin import Spec, hookimpl

_SELECTORS = (
    ("tree_importance", "trees:TreeImportance", 0.5, "The gain of each column in a small LightGBM"),
    ("lasso", "linear:Lasso", 1.0, "The order in which columns enter the lasso path"),
    ("mrmr", "information:MRMR", 1.0, "Minimum redundancy, maximum relevance, by mutual information"),
    ("mutual_info", "information:MutualInfo", 1.5, "Mutual information of each column with the target"),
    ("forward", "linear:Forward", 1.5, "Forward sequential selection with a cross-validated linear model"),
    ("backward", "linear:Backward", 1.5, "Backward sequential selection with a cross-validated linear model"),
    ("rfe", "linear:RFE", 2.0, "Recursive elimination of a linear model's smallest coefficients"),
)


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            name,
            f"{__name__}.{estimator}",
            description=description,
            input="frame",
            tasks=("binary", "multiclass", "regression"),
            needs_target=True,
            cost=cost,
        )
        for name, estimator, cost, description in _SELECTORS
    ]
