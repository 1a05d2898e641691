"""Sums, differences, products and ratios of two and more columns."""

from autofs.plugin import Choice, Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "arithmetic",
            "autofs_plugins.arithmetic.transformer:Arithmetic",
            space={"max_features": Int(2, 40, log=True, default=36), "wide": Choice([False, True])},
            description="Sums, differences, products and ratios of two and more columns",
            input="frame",
            kinds=("number",),
            cost=2.2,
            needs_target=True,
        )
    ]
