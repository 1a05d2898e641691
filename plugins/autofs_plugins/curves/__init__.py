"""What a linear model needs to follow a curve."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "curves",
            "autofs_plugins.curves.transformer:Curves",
            space={"max_features": Int(4, 60, log=True, default=30)},
            description="For linear models: logarithms, splines, and bins with their weight of evidence",
            input="frame",
            kinds=("number", "category"),
            cost=1,
            needs_target=True,
            is_linear=True,
        )
    ]
