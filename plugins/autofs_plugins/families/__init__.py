"""Sums, extremes and counts across families of like columns."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "families",
            "autofs_plugins.families.transformer:Families",
            space={"max_features": Int(2, 16, log=True, default=8)},
            description="Sums, extremes and counts across families of like columns",
            input="frame",
            kinds=("number", "boolean", "category"),
            cost=4.5,
            needs_target=True,
        )
    ]
